"""The KLL format of Apache DataSketches for doubles, which Spark's `kll_` functions use.

    bytes 0-7    preamble length in 4-byte words, serial version, family 15, flags, k (2 bytes),
                 the minimum level capacity, and an unused byte
    one value    version 2: the value follows
    more values  version 1: their count (8 bytes), min_k (2), the level count, an unused byte,
                 each level's offset (4), the minimum, the maximum, and the items from level 0 up

Offsets index a buffer of the sketch's total capacity, at whose end the items lie.
"""

import struct
import sys
from itertools import pairwise

import numpy as np

from minespark.sketches.kll_levels import (
    EMPTY_STATE,
    K_VALUES,
    MAX_COUNT,
    MAX_LEVEL_COUNT,
    MIN_LEVEL_CAPACITY,
    KllState,
    create_exact_state,
    get_total_capacity,
)

FAMILY = 15
EMPTY, LEVEL_ZERO_SORTED, SINGLE_ITEM = 1, 2, 4
SHORT_PREAMBLE_WORDS, FULL_PREAMBLE_WORDS = 2, 5
PREAMBLE, SIZES = struct.Struct("<4BHBx"), struct.Struct("<QHBx")


def serialize_kll(state: KllState, k: int) -> bytes:
    def pack_preamble(word_count: int, version: int, flags: int) -> bytes:
        return PREAMBLE.pack(word_count, version, FAMILY, flags, k, MIN_LEVEL_CAPACITY)

    if not state.value_count:
        return pack_preamble(SHORT_PREAMBLE_WORDS, 1, EMPTY)
    if state.value_count == 1:
        return pack_preamble(SHORT_PREAMBLE_WORDS, 2, SINGLE_ITEM) + state.items.tobytes()
    level_count = len(state.offsets) - 1
    free_count = get_total_capacity(k, level_count) - len(state.items)
    return b"".join(
        [
            pack_preamble(FULL_PREAMBLE_WORDS, 1, LEVEL_ZERO_SORTED),
            SIZES.pack(state.value_count, min(k, state.min_k), level_count),
            (state.offsets[:-1] + free_count).astype(np.int32).tobytes(),
            struct.pack("<2d", state.minimum, state.maximum),
            state.items.tobytes(),
        ]
    )


def deserialize_kll(data: bytes) -> tuple[KllState, int]:
    """Return the state and k. Raises ValueError or struct.error if `data` is not a valid sketch."""
    _, version, _, flags, k, min_level_capacity = PREAMBLE.unpack_from(data)
    if version not in (1, 2):
        raise ValueError(f"its serial version is {version}, expected 1 or 2")
    if k not in K_VALUES or min_level_capacity != MIN_LEVEL_CAPACITY:
        raise ValueError(f"it has k {k} and m {min_level_capacity}, expected k >= 8 and m 8")
    if flags & EMPTY:
        return EMPTY_STATE, k
    if flags & SINGLE_ITEM:
        state = create_exact_state(_read_doubles(data, PREAMBLE.size, 1))
    else:
        state = _read_levels(data, k)
    # The format does not name its item type. Read as doubles, most integers are NaN or subnormal.
    if not all(x == 0 or abs(x) >= sys.float_info.min for x in (state.minimum, state.maximum)):
        raise ValueError("it holds integers, where only kll_sketch_agg_double's bytes are read")
    return state, k


def _read_doubles(data: bytes, start: int, count: int) -> np.ndarray:
    if len(data) != (expected := start + 8 * count):
        raise ValueError(f"it has {len(data)} bytes, expected {expected} for a sketch of doubles")
    return np.frombuffer(data, np.float64, count, start).copy()


def _read_levels(data: bytes, k: int) -> KllState:
    value_count, min_k, level_count = SIZES.unpack_from(data, PREAMBLE.size)
    if not (1 <= level_count <= MAX_LEVEL_COUNT and min_k in K_VALUES):
        raise ValueError(f"it has {level_count} levels and min_k {min_k}")
    start = PREAMBLE.size + SIZES.size
    starts = struct.unpack_from(f"<{level_count}I", data, start)
    offsets = [offset - starts[0] for offset in (*starts, get_total_capacity(k, level_count))]
    sizes = [high - low for low, high in pairwise(offsets)]
    total_weight = sum(size << level for level, size in enumerate(sizes))
    if min(sizes) < 0 or total_weight != value_count or not 0 < value_count < MAX_COUNT:
        raise ValueError(f"its level sizes, {sizes}, do not represent {value_count} values")
    doubles = _read_doubles(data, start + 4 * level_count, 2 + sum(sizes))
    items = doubles[2:]
    items[: sizes[0]].sort()
    return KllState(
        items, np.array(offsets), value_count, float(doubles[0]), float(doubles[1]), min_k
    )
