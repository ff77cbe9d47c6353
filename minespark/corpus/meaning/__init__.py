"""Documents that mean the same, by their embeddings."""
