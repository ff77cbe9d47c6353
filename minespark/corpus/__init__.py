"""Cleaning text corpora."""
