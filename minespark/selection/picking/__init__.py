"""Choosing k rows that maximise a submodular objective."""
