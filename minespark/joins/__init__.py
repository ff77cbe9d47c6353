"""Joins in one round, at the replication rate that `minespark.cost` predicts."""

from minespark.joins.pairs import all_pairs
from minespark.joins.result import JoinResult
from minespark.joins.shares import natural_join

__all__ = ["JoinResult", "all_pairs", "natural_join"]
