"""Mergeable sketches. None of them needs Spark.

`minespark.sketch` builds them at scale, `sketches.functions` has them as Spark columns, and
`sketches.streaming` as the state of a stream.
"""

from minespark.sketches.bloom import BloomFilter, CountingBloomFilter
from minespark.sketches.count_min import CountMin
from minespark.sketches.count_sketch import AMS, CountSketch
from minespark.sketches.cuckoo import CuckooFilter
from minespark.sketches.decayed import DecayedCounts
from minespark.sketches.dgim import DGIM
from minespark.sketches.estimate import Estimate
from minespark.sketches.features import hash_features
from minespark.sketches.grouped.request import stored
from minespark.sketches.heavy import MisraGries, SpaceSaving
from minespark.sketches.hyperloglog import HyperLogLog
from minespark.sketches.kll import KLL
from minespark.sketches.learned import LearnedBloomFilter
from minespark.sketches.minhash import MinHash
from minespark.sketches.private import PrivateCountMean
from minespark.sketches.reservoir import Reservoir
from minespark.sketches.sketch import Sketch
from minespark.sketches.theta import Theta
from minespark.sketches.univmon import UnivMon

__all__ = [
    "AMS",
    "DGIM",
    "KLL",
    "BloomFilter",
    "CountMin",
    "CountSketch",
    "CountingBloomFilter",
    "CuckooFilter",
    "DecayedCounts",
    "Estimate",
    "HyperLogLog",
    "LearnedBloomFilter",
    "MinHash",
    "MisraGries",
    "PrivateCountMean",
    "Reservoir",
    "Sketch",
    "SpaceSaving",
    "Theta",
    "UnivMon",
    "hash_features",
    "stored",
]
