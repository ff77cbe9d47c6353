"""Bucket keys from signatures."""

import numpy as np
from numpy import uint64 as u64

from minespark.hashing.mix import mix64
from minespark.jit import kernel

PRIME = np.uint64(0xA0761D6478BD642F)


@kernel
def band_keys(signatures: np.ndarray, rows: int, salts: np.ndarray) -> np.ndarray:
    """Hash each band of `rows` values to 64 bits. Other bands and other salts give other keys."""
    count, bands = len(signatures), signatures.shape[1] // rows
    keys = np.empty((count, bands), np.uint64)
    for item in range(count):
        for band in range(bands):
            key = mix64(salts[item] * PRIME + u64(rows * bands + band))
            for row in range(rows):
                key = (key ^ (key >> u64(32)) ^ u64(signatures[item, band * rows + row])) * PRIME
            keys[item, band] = mix64(key)
    return keys
