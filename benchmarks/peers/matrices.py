"""A column of arrays or of sparse MLlib vectors, as a matrix."""

import numpy as np
import pyarrow as pa
from scipy import sparse


def matrix(column: pa.ChunkedArray) -> np.ndarray | sparse.csr_array:
    values = column.combine_chunks()
    if not pa.types.is_struct(values.type):
        return values.flatten().to_numpy().reshape(len(values), -1)
    _, sizes, axes, numbers = values.flatten()
    parts = numbers.flatten().to_numpy(), axes.flatten().to_numpy(), axes.offsets.to_numpy()
    return sparse.csr_array(parts, (len(values), sizes[0].as_py()))
