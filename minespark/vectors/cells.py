"""Checks of coordinates, in columns of numbers, of arrays, and of MLlib's vectors.

Each returns the values and the faulty rows. A dense column comes back as lists of one size, in
float32 if that holds its type exactly and else in float64.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.runtime.arrays import matrix_column, offsets_of, whole
from minespark.runtime.lists import split_items
from minespark.runtime.values import MISSING, Faults, faults_at, is_text, numbers_or_gaps
from minespark.sketches.values import time_values

LARGEST = 1e100  # so that weighted sums of squares stay in range
NARROW = {pa.float32(), pa.float16(), pa.int8(), pa.uint8(), pa.int16(), pa.uint16(), pa.bool_()}
MLLIB_FIELDS = {"type", "size", "indices", "values"}
BRACKETS = r"^\s*[\[({](.*)[\])}]\s*$"


def is_mllib(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind) and {field.name for field in kind} == MLLIB_FIELDS


def is_listed(kind: pa.DataType) -> bool:
    return hasattr(kind, "value_field") and not pa.types.is_map(kind)


def _checked(values: pa.Array, unreadable: Faults) -> tuple[np.ndarray, Faults]:
    numbers = values.to_numpy(False)
    with np.errstate(all="ignore"):  # one quick pass clears nearly every batch
        if float(np.dot(numbers, numbers)) <= LARGEST**2:
            return numbers, unreadable
    bad = ~(np.abs(numbers, dtype=float) <= LARGEST)
    faults = faults_at(bad, f"holds a number beyond {LARGEST}")
    faults |= faults_at(np.isnan(numbers), "holds NaN, or has no value")
    return np.where(bad, 0, numbers) if faults else numbers, faults | unreadable


def _numbers(values: pa.Array) -> tuple[np.ndarray, Faults]:
    if values.type in NARROW:
        return _checked(values.cast(pa.float32()), {})
    return _checked(*numbers_or_gaps(values))


def coordinate_values(values: pa.Array, typed: bool) -> tuple[pa.Array, Faults]:
    """One coordinate of each point. Dates and times become seconds since 1970."""
    timed = values.type not in NARROW and not pa.types.is_floating(values.type)
    numbers, faults = _checked(*time_values(values, typed)) if timed else _numbers(values)
    if faults and is_text(values.type):  # 1.200.000 resembles a date
        numbers, faults = min((numbers, faults), _numbers(values), key=lambda pair: len(pair[1]))
    return pa.array(numbers), faults


def _in_rows(faults: Faults, offsets: np.ndarray) -> Faults:
    rows = np.searchsorted(offsets, list(faults), "right") - 1
    return dict(zip(rows.tolist(), faults.values(), strict=True))


def _lists(values: pa.Array) -> pa.Array:
    """Text such as `[1, 2]` or `1 2` is a list too."""
    values = values.storage if isinstance(values, pa.ExtensionArray) else values
    if is_text(values.type) or values.type == pa.null():
        texts = pc.replace_substring_regex(values.cast(pa.large_string()), BRACKETS, r"\1")
        return split_items(texts, ",; \t", quoting=False)[0]
    if not (is_listed(values.type) or is_mllib(values.type)):
        raise TypeError(f"holds {values.type}, not vectors")
    return values


def _sizes(lists: pa.Array) -> np.ndarray:
    return pc.list_value_length(lists).fill_null(0).to_numpy()


def measure(values: pa.Array) -> tuple[np.ndarray, int]:
    """Each vector's width, and how many values all of them store."""
    values = _lists(values)
    if not is_mllib(values.type):
        return (sizes := _sizes(values)), int(sizes.sum())
    sizes = _sizes(pc.struct_field(values, "values"))
    stated = pc.struct_field(values, "size").fill_null(-1).to_numpy()
    return np.where(stated < 0, sizes, stated), int(sizes.sum())


def vector_values(width: int, sparse: bool, values: pa.Array, _: bool) -> tuple[pa.Array, Faults]:
    values = _lists(values)
    widths, mllib = measure(values)[0], is_mllib(values.type)
    lists = pc.struct_field(values, "values") if mllib else values
    sizes, (numbers, bad) = _sizes(lists), _numbers(lists.flatten())
    offsets = offsets_of(sizes)
    faults = _in_rows(bad, offsets)
    for row in np.flatnonzero(widths != width).tolist():
        ragged = f"has {widths[row]:,} values, where other rows have {width:,}"
        faults[row] = ragged if widths[row] else MISSING
    listed = pc.struct_field(values, "indices") if mllib else None
    if not (faults or sparse or (mllib and listed.null_count < len(values))):  # type: ignore[union-attr]
        return matrix_column(numbers.reshape(len(values), width)), faults

    owners = np.repeat(np.arange(len(values)), sizes)
    axes = np.arange(len(numbers)) - offsets[owners]
    if listed is not None:
        has_own = listed.is_valid().to_numpy(False)
        usable = has_own & (_sizes(listed) == sizes)
        axes[usable[owners]] = listed.filter(usable).flatten().fill_null(-1).to_numpy()
        wrong = faults_at((axes < 0) | (axes >= width), "has an index out of range")
        uneven = faults_at(has_own & ~usable, "has indices and values of different lengths")
        faults = _in_rows(wrong, offsets) | uneven | faults
    if faults:
        kept = ~np.isin(owners, list(faults))
        numbers, axes, owners = numbers[kept], axes[kept], owners[kept]
        offsets = offsets_of(np.bincount(owners, minlength=len(values)))
    if sparse:
        return sparse_column(offsets, axes, numbers), faults
    dense = np.zeros((len(values), width), numbers.dtype)
    dense[owners, axes] = numbers
    return matrix_column(dense), faults


def sparse_column(offsets: np.ndarray, axes: np.ndarray, numbers: np.ndarray) -> pa.Array:
    parts = axes.astype(np.int32, copy=False), numbers.astype(np.float64, copy=False)
    entries = pa.StructArray.from_arrays(parts, ["axis", "value"])
    return pa.LargeListArray.from_arrays(offsets.astype(np.int64, copy=False), entries)


def matrix_of(column: pa.Array | pa.ChunkedArray, width: int) -> Any:
    """What `vector_values` gave, as an array or a sparse matrix, without a copy."""
    lists = whole(column)
    if pa.types.is_fixed_size_list(lists.type):
        return lists.flatten().to_numpy().reshape(len(lists), width)
    from scipy.sparse import csr_array

    offsets, (axes, numbers) = lists.offsets.to_numpy(), lists.flatten().flatten()
    parts = numbers.to_numpy(), axes.to_numpy(), (offsets - offsets[0]).astype(np.int32)
    return csr_array(parts, (len(lists), width))
