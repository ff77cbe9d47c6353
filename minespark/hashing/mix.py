"""Bits: counting them, and MurmurHash3's finalisers, in which each affects all the others."""

from typing import Any

import numpy as np

from minespark.jit import kernel


@kernel
def mix32(x: Any) -> Any:
    x = np.uint32(x)
    x = np.uint32(np.uint32(x ^ (x >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    x = np.uint32(np.uint32(x ^ (x >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.uint32(x ^ (x >> np.uint32(16)))


@kernel
def mix64(x: Any) -> Any:
    """Mix one uint64, or an array of them."""
    x = (x ^ (x >> np.uint64(33))) * np.uint64(0xFF51AFD7ED558CCD)
    x = (x ^ (x >> np.uint64(33))) * np.uint64(0xC4CEB9FE1A85EC53)
    return x ^ (x >> np.uint64(33))


@kernel
def ones(word: Any) -> Any:
    """How many bits of a uint64 are set. The compiler makes one instruction of this."""
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    word = (word & np.uint64(0x3333333333333333)) + (
        (word >> np.uint64(2)) & np.uint64(0x3333333333333333)
    )
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return (word * np.uint64(0x0101010101010101)) >> np.uint64(56)


@kernel
def leading_zeros(word: Any) -> Any:
    """Of a uint64. The compiler makes one instruction of this."""
    count = np.uint64(64)
    while word:
        word >>= np.uint64(1)
        count -= np.uint64(1)
    return count
