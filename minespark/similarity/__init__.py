"""Finding similar items: banding, buckets, and exact comparison of the candidates."""
