"""Submodular selection and online matching."""
