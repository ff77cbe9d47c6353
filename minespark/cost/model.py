"""The cost model of one round (Afrati, Das Sarma, Salihoglu and Ullman, 2013).

A reducer's size q is the most inputs that it receives, and bounds its memory. The replication rate
r is the number of reducers that the average input goes to, and is what the shuffle costs. Making q
smaller makes r larger, in a way that depends on the problem.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from minespark.errors import MinesparkError


def replication_rate(reducer_sizes: Iterable[int], inputs: int) -> float:
    """r: all that the reducers receive, over the number of inputs.

    >>> replication_rate([200, 200, 200], inputs=300)
    2.0
    """
    return sum(reducer_sizes) / inputs


def all_pairs_bound(n: int, q: int) -> float:
    """The least r at which every two of n inputs meet in a reducer of size q: about n/q.

    An input meets q - 1 others in each reducer, and must meet n - 1.

    >>> round(all_pairs_bound(1_000_000, q=10_000))
    100
    """
    _check_reducer_size(q)
    return max(1, (n - 1) / (q - 1))


def all_pairs_groups(n: int, q: int) -> int:
    """The fewest groups g such that any two fit a reducer. Then r = g - 1, twice the bound.

    >>> all_pairs_groups(1_000_000, q=10_000)
    200
    """
    _check_reducer_size(q)
    return 2 if n <= q else math.ceil(n / (q // 2))


def _check_reducer_size(q: int) -> None:
    if q < 2:
        raise MinesparkError("A reducer must hold at least 2 inputs for any to meet.")


def combined_records(key_counts: Iterable[int], mappers: int) -> float:
    """How many records a shuffle is expected to carry if each mapper sends one for each key.

    `key_counts` says how often each key occurs. Records fall on the mappers at random.

    >>> round(combined_records([1_000_000, 1, 1], mappers=100))
    102
    """
    counts = np.fromiter(key_counts, float)
    return float(mappers * (1 - (1 - 1 / mappers) ** counts).sum())


def share_replication(attributes: Collection[str], shares: Mapping[str, int]) -> int:
    """r for one relation of a shares join: the product of the shares that it lacks.

    >>> share_replication("ab", {"a": 4, "b": 4, "c": 4})
    4
    """
    return math.prod(share for name, share in shares.items() if name not in attributes)


def optimal_shares(
    relations: Sequence[Collection[str]], sizes: Sequence[float], reducers: int
) -> dict[str, int]:
    """How many buckets to hash each attribute of a multiway join into (Afrati and Ullman, 2010).

    Each relation is given by its attributes. The shares are the whole numbers, with a product of at
    most `reducers`, that make a reducer's expected size least, and then the shuffle.

    >>> optimal_shares(["ab", "bc", "ca"], sizes=[1000, 1000, 1000], reducers=64)
    {'a': 4, 'b': 4, 'c': 4}
    """
    if reducers < 1 or len(relations) != len(sizes):
        raise MinesparkError("Shares need at least one reducer, and a size for each relation.")
    names = list(Counter(name for relation in relations for name in relation))
    holders = {name: {i for i, r in enumerate(relations) if name in r} for name in names}
    # An attribute gets no share if another is in every relation that it is in.
    free: list[str] = []
    for name in sorted(names, key=lambda name: -len(holders[name])):
        if not any(holders[name] <= holders[other] for other in free):
            free.append(name)
    chosen = _search([holders[name] for name in free], sizes, reducers)
    return dict.fromkeys(names, 1) | dict(zip(free, chosen, strict=True))


def _search(holders: list[set[int]], sizes: Sequence[float], reducers: int) -> tuple[int, ...]:
    """Branch and bound, one attribute at a time. `loads` is what a reducer gets of each size."""
    best: tuple[float, int, tuple[int, ...]] = (math.inf, 0, ())

    def extend(shares: tuple[int, ...], loads: Sequence[float], left: int) -> None:
        nonlocal best
        rest = holders[len(shares) :]
        if not rest:
            best = min(best, (float(f"{sum(loads):.12g}"), math.prod(shares), shares))
            return
        reached = set().union(*rest)
        if sum(x / left if i in reached else x for i, x in enumerate(loads)) > best[0] * (1 + 1e-9):
            return
        # Of the shares that leave the same number for the rest, only the largest is worth trying.
        small = range(1, math.isqrt(left) + 1)
        for share in sorted({*small, *(left // k for k in small)}) if rest[1:] else [left]:
            divided = [x / share if i in rest[0] else x for i, x in enumerate(loads)]
            extend((*shares, share), divided, left // share)

    extend((), sizes, reducers)
    return best[2]
