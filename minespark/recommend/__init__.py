"""Recommenders. Each kind trains to the same thing: a vector and a bias for each user and item."""
