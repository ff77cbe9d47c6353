"""Sketches of each group of rows, built where the rows lie."""
