"""Feature hashing (Weinberger, Dasgupta, Langford, Smola and Attenberg, 2009)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.runtime.arrays import whole
from minespark.runtime.options import require
from minespark.sketches.cells import cells
from minespark.sketches.values import as_arrow, item_values, keys_of, number_values


def hash_features(rows: Any, features: int = 1 << 20, *, signed: bool = True, seed: int = 1) -> Any:
    """A scipy CSR matrix, with a row for each list of tokens or mapping of tokens to numbers.

    With `signed`, half the tokens count negatively, which keeps inner products unbiased.

    >>> matrix = hash_features([["a", "b", "a"], {"a": 0.5}], signed=False)
    >>> (matrix @ matrix.T).toarray().tolist()
    [[5.0, 1.0], [1.0, 0.25]]

    Cost: linear in the tokens, on this machine.
    """
    from scipy.sparse import csr_array

    require(features in range(1, 2**31), "features must be from 1 to 2^31 - 1.")
    amounts: Any
    if not isinstance(rows, pa.Array | pa.ChunkedArray):
        rows = [() if row is None else row for row in rows]
        require(
            not any(isinstance(row, str | bytes) for row in rows), "Split text into tokens first."
        )
        tokens, lengths = [token for row in rows for token in row], list(map(len, rows))
        amounts = [
            v for r in rows for v in (r.values() if isinstance(r, Mapping) else [1] * len(r))
        ]
    else:
        rows = whole(rows)
        if is_map := pa.types.is_map(rows.type):
            rows = rows.cast(pa.list_(pa.struct([rows.type.key_field, rows.type.item_field])))
        lengths, flat = pc.list_value_length(rows).fill_null(0), rows.flatten()
        tokens, amounts = flat.flatten() if is_map else (flat, np.ones(len(flat)))
    tokens, _ = item_values(as_arrow(tokens), True)
    amounts, faults = number_values(as_arrow(amounts), True)
    require(not faults, "A mapping's values must be numbers.")
    (draws,) = cells(keys_of(tokens, seed), 1, 2 * features)
    values = amounts.fill_null(0).to_numpy() * tokens.is_valid().to_numpy(False)
    values = values * (1 - 2 * (draws & signed))
    owners = np.repeat(np.arange(len(rows)), np.asarray(lengths, np.int64))
    matrix = csr_array((values, (owners, draws >> 1)), (len(rows), features))
    matrix.eliminate_zeros()
    return matrix
