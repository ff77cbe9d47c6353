"""From nodes of the trie to rows that name their items."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.frequent.mining import Itemsets
from minespark.frequent.trie import Trie
from minespark.runtime.arrays import whole
from minespark.runtime.stored import Everywhere

ROW_BYTES = 200  # about what a row of a result costs to write
BATCH = 1 << 18  # rows
SHOWN, LONGEST_NAME = 15, 100  # in the report


class Names:
    """Spells itemsets, each with its items in order."""

    def __init__(self, items: pa.Table) -> None:
        order = pc.sort_indices(items["item"]).to_numpy()
        self._sorted, self._places = whole(items["item"]).take(order), np.argsort(order)

    def of(self, trie: Trie, nodes: np.ndarray) -> pa.Array:
        offsets, places = trie.lists(nodes.astype(np.int64), self._places)
        return pa.LargeListArray.from_arrays(offsets, self._sorted.take(places))


def shared(found: Itemsets, partitions: int) -> list[Everywhere]:
    return [Everywhere(rows, partitions) for rows in (found.trie, found.items)]


def batches(rows: int) -> Iterator[slice]:
    return (slice(start, start + BATCH) for start in range(0, max(1, rows), BATCH))


def shown(rows: pa.Table) -> list[dict[str, Any]]:
    """Rows for the report, with items as text."""
    return [
        {
            name: [str(item)[:LONGEST_NAME] for item in value] if isinstance(value, list) else value
            for name, value in row.items()
            if name != "conviction"  # which can be infinite
        }
        for row in rows.to_pylist()
    ]
