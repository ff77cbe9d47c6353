"""The nearest neighbours of vectors, exactly or by indexes."""
