"""64-bit hashes of a column's values, equal in every process."""

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from minespark.runtime.arrays import whole


def text_hashes(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Values count as text, so 7 and "7" agree. A null is the empty text."""
    values = whole(column)
    if "binary" not in str(values.type):
        values = values.cast(pa.large_string())
    coded = values.cast(pa.large_binary()).dictionary_encode("encode")
    hashes = [xxh3_64_intdigest(value or b"") for value in coded.dictionary.to_pylist()]
    return np.array(hashes, np.uint64)[coded.indices.to_numpy()]
