"""The nodes with the highest values, for the summary and the report."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

SHOWN = 10
LONGEST_ID = 200

Leaders = list[tuple[str, Any]]  # an id as text, and its value


def leaders_of(ids: pa.ChunkedArray, values: np.ndarray) -> Leaders:
    """One task's."""
    best = np.argpartition(values, -SHOWN)[-SHOWN:] if len(values) > SHOWN else np.arange(len(ids))
    names = (str(name)[:LONGEST_ID] for name in ids.take(best).to_pylist())
    return list(zip(names, values[best].tolist(), strict=True))


def overall(parts: Iterable[Leaders]) -> Leaders:
    rows = (row for part in parts for row in part if row[1] > 0)
    return sorted(rows, key=lambda row: (-row[1], row[0]))[:SHOWN]
