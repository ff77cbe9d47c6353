"""Counting the triangles among the edges that one task holds.

Each edge points to its busier end, which leaves no node more than sqrt(2m) out-links. A triangle is
then found once, from its quietest node (Schank and Wagner, 2005).
"""

import numpy as np
from numpy import uint64 as u64

from minespark.graph.sparse import NO_WEIGHTS, Subset, compress, deal, looked_up, tally
from minespark.jit import kernel

BUCKET_BITS = 9


def local_triangles(
    a: np.ndarray, b: np.ndarray, span: int, colours: int, colour_sum: int
) -> tuple[np.ndarray, np.ndarray]:
    """The nodes of these edges, and how many triangles each is in. There may be no loops.

    A node's colour is its number modulo `colours`, and only triangles with this sum of them count.
    """
    used = Subset(span, a, b)
    a, b, count = used.places(a), used.places(b), len(used.numbers)
    order = np.argsort(-(tally(a, count) + tally(b, count)).astype(np.int64), kind="stable")
    ranks, nodes = np.empty(count, np.uint32), used.numbers[order]
    ranks[order] = np.arange(count)
    a, b = looked_up(ranks, a), looked_up(ranks, b)
    rows, shift = np.maximum(a, b), max(0, count.bit_length() - BUCKET_BITS)
    _, rows, columns, _ = deal(rows, shift, 1 << BUCKET_BITS, rows, np.minimum(a, b), NO_WEIGHTS)
    (starts, columns, _), _ = compress(rows, columns, NO_WEIGHTS, count, count)
    return nodes, _count(starts, columns, (nodes % colours).astype(np.int16), colour_sum)


@kernel
def _count(starts: np.ndarray, columns: np.ndarray, colours: np.ndarray, total: int) -> np.ndarray:
    counts = np.zeros(len(colours), np.int64)
    marks = np.full(len(colours), -1, np.int16)  # the colours of the current node's neighbours
    for u in range(len(colours)):
        near = columns[starts[u] : starts[u + 1]]
        for v in near:
            marks[v] = colours[v]
        for v in near:
            wanted, closed = total - colours[u] - colours[v], 0
            if wanted >= 0:
                for at in range(u64(starts[v]), u64(starts[v + 1])):
                    hit = marks[columns[at]] == wanted
                    counts[columns[at]] += hit
                    closed += hit
                counts[u] += closed
                counts[v] += closed
        for v in near:
            marks[v] = -1
    return counts
