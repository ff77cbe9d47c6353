"""Clustering: k-means, coresets, BFR and CURE."""
