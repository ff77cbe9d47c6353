"""Fewer dimensions: SVD, PCA, CUR and random projection."""
