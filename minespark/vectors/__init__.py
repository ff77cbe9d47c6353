"""Rows of numbers: reading them, sampling them, and the models that apply to them."""
