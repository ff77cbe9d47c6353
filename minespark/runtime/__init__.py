"""Sessions, sources and the four operations: scan, exchange, iterate and commit.

This package and the cost ledger are the only code that touches RDDs or py4j.
"""
