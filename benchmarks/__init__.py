"""Generators, peers and the runner behind `make bench`."""
