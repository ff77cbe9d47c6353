"""The key types of the distinct-count sketches, whose bytes must agree with Spark's.

DataSketches hashes 7 and "7" differently, and its formats do not record which was hashed. Combining
a sketch of each would count every id twice. So the key type is kept beside the bytes, in the object
and in a result's `run.json`, and a mix is refused.
"""

from typing import Any, Self

import numpy as np
import pyarrow as pa

from minespark.errors import MinesparkError
from minespark.sketches.sketch import Prepared, Sketch
from minespark.sketches.values import library_hashes


def check_key_types(key_types: frozenset[str]) -> None:
    if len(key_types) > 1:
        raise MinesparkError(
            'HyperLogLog and theta hash the integer 7 and the string "7" differently, so integer '
            "and string keys cannot be combined. Convert the values to one type."
        )


class DistinctSketch(Sketch):
    """`key_types` has how whole numbers were hashed. It is empty after `from_bytes`."""

    key_types: frozenset[str] = frozenset()

    def _hash_values(self, values: pa.Array, spelled: bool, word: type) -> np.ndarray:
        hashes, key_type = library_hashes(values, spelled, word)
        if key_type:
            self.key_types |= {key_type}
        return hashes

    def _combine_key_types(self, other: Sketch) -> frozenset[str]:
        key_types = self.key_types | getattr(other, "key_types", frozenset())
        check_key_types(key_types)
        return key_types

    def add(self, prepared: Prepared) -> None:
        check_key_types(self.key_types)
        super().add(prepared)

    def update(self, values: Any, **others: Any) -> Self:
        previous_key_types = self.key_types
        try:
            return super().update(values, **others)
        except MinesparkError:
            self.key_types = previous_key_types
            raise

    def merge(self, other: Sketch) -> Self:
        key_types = self._combine_key_types(other)
        super().merge(other)
        self.key_types = key_types
        return self

    def blank(self) -> Self:
        blank = super().blank()
        blank.key_types = frozenset()
        return blank

    def copy(self) -> Self:
        copied = super().copy()
        copied.key_types = self.key_types
        return copied
