"""Repeated passages, lines and paragraphs."""
