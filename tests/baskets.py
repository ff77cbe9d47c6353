"""Baskets, and their itemsets and rules by brute force."""

from collections import Counter
from itertools import combinations

import numpy as np


def subsets(items):
    items = sorted(set(items))
    return (each for size in range(1, len(items) + 1) for each in combinations(items, size))


def brute_itemsets(baskets, least, longest=None):
    counts = Counter(each for basket in baskets for each in subsets(basket))
    return {s: n for s, n in counts.items() if n >= least and len(s) <= (longest or len(s))}


def brute_rules(itemsets, confidence):
    return {
        (left, tuple(item for item in whole if item not in left)): count / itemsets[left]
        for whole, count in itemsets.items()
        for left in subsets(whole)
        if left != whole and count / itemsets[left] >= confidence
    }


def shop(seed, count=3000, items=60):
    """Skewed items, and a few patterns that are bought in part."""
    rng = np.random.default_rng(seed)
    patterns = [rng.choice(items, 5) for _ in range(6)]
    return [
        [*(int(items * x**2) for x in rng.random(3)), *map(int, pattern[rng.random(5) < 0.7])]
        for pattern in rng.choice(patterns, count)
    ]


def dat(baskets):
    return "".join(" ".join(map(str, basket)) + "\n" for basket in baskets)


def found(outcome):
    rows = outcome.table("itemsets").to_pylist()
    result = {tuple(row["items"]): row["freq"] for row in rows}
    assert len(result) == len(rows)
    return result
