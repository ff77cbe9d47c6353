"""Tokeniser, shingles and hash families. Kernels only: arrays in, arrays out."""
