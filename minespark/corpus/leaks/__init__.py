"""Test items that have leaked into training data."""
