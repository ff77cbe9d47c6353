"""Giving queries to advertisers as they arrive."""
