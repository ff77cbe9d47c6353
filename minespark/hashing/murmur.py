"""MurmurHash3, x64 and 128 bits (Appleby, 2011), as Apache DataSketches and Spark apply it.

An integer is hashed as its eight bytes, the least significant first. An array of 64 bits gets the
first half of each hash. One of 32 gets HyperLogLog's coupon: one more than the leading zeros of the
second half, above 26 bits of the first.
"""

from typing import Any

import numpy as np
from numpy import uint64 as u64

from minespark.hashing.mix import leading_zeros, mix64
from minespark.jit import kernel

C1, C2 = u64(0x87C37B91114253D5), u64(0x4CF5AD432745937F)
ADDRESS_BITS = 26
MINUS, NINE = b"-9"


@kernel
def _turned(word: Any, bits: int) -> Any:
    return word << u64(bits) | word >> u64(64 - bits)


@kernel
def _halves(h1: Any, h2: Any, k1: Any, k2: Any, length: Any) -> tuple[Any, Any]:
    """`k1` and `k2` are the bytes after the last whole block of 16, padded with zeros."""
    h1 ^= _turned(k1 * C1, 31) * C2 ^ length
    h2 ^= _turned(k2 * C2, 33) * C1 ^ length
    h1 += h2
    h1, h2 = mix64(h1), mix64(h2 + h1)
    return h1 + h2, h1 + h2 + h2


@kernel
def _finish(first: Any, second: Any, coupons: bool) -> Any:
    if not coupons:
        return first
    value = leading_zeros(second | u64(2)) + u64(1)
    return value << u64(ADDRESS_BITS) | first & u64((1 << ADDRESS_BITS) - 1)


@kernel
def hash_integers(values: np.ndarray, seed: int, hashes: np.ndarray) -> None:
    coupons = hashes.itemsize == 4
    for i in range(len(values)):
        first, second = _halves(u64(seed), u64(seed), u64(values[i]), u64(0), u64(8))
        hashes[i] = _finish(first, second, coupons)


@kernel
def mix_integers(values: np.ndarray, seed: int, hashes: np.ndarray) -> None:
    """Murmur's finaliser alone."""
    salt = mix64(u64(seed) + C1)
    for i in range(len(values)):
        hashes[i] = mix64(u64(values[i]) ^ salt)


@kernel
def _word(data: np.ndarray, at: Any) -> Any:
    word = u64(0)
    for i in range(8):  # one load, once compiled
        word |= u64(data[at + u64(i)]) << u64(8 * i)
    return word


@kernel
def _low_bytes(word: Any, count: Any) -> Any:
    return word & ((u64(1) << u64(4) * count << u64(4) * count) - u64(1))


@kernel
def _leads_number(byte: Any) -> Any:
    return np.uint8(byte - MINUS) <= NINE - MINUS


@kernel
def hash_texts(
    data: np.ndarray, offsets: np.ndarray, seed: int, hashes: np.ndarray, seconds: Any = None
) -> bool:
    """Return whether any text begins as an integer does and is as short. `seconds` gets halves."""
    coupons, padded, numeric = hashes.itemsize == 4, np.zeros(16, np.uint8), False
    for row in range(len(hashes)):
        at, end = u64(offsets[row]), u64(offsets[row + 1])
        h1, h2, length = u64(seed), u64(seed), end - at
        if u64(16) <= length <= u64(20):
            numeric |= _leads_number(data[at])
        while end - at >= u64(16):
            h1 ^= _turned(_word(data, at) * C1, 31) * C2
            h1 = (_turned(h1, 27) + h2) * u64(5) + u64(0x52DCE729)
            h2 ^= _turned(_word(data, at + u64(8)) * C2, 33) * C1
            h2 = (_turned(h2, 31) + h1) * u64(5) + u64(0x38495AB5)
            at += u64(16)
        # Reading past the text and masking has no branch that depends on its length.
        if at + u64(16) <= u64(len(data)):
            k1, k2 = _word(data, at), _word(data, at + u64(8))
        else:
            for i in range(end - at):
                padded[i] = data[at + u64(i)]
            k1, k2 = _word(padded, u64(0)), _word(padded, u64(8))
        k1, k2 = (
            _low_bytes(k1, min(end - at, u64(8))),
            _low_bytes(k2, max(end - at, u64(8)) - u64(8)),
        )
        numeric |= _leads_number(np.uint8(k1)) & (length < u64(16))
        first, second = _halves(h1, h2, k1, k2, length)
        hashes[row] = _finish(first, second, coupons)
        if seconds is not None:
            seconds[row] = second
    return numeric
