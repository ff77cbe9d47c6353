"""The compact theta format of Apache DataSketches, which Spark's `theta_` functions use.

    byte 0      preamble length, in 8-byte words
    bytes 1-2   serial version, and family 3
    bytes 3-4   version 3: unused. Version 4: bits per delta, and the length of the hash count
    bytes 5-7   flags, and a 16-bit hash of the hash function's seed

Version 3 continues with the hash count (if the preamble has 2 or 3 words), theta (if it has 3) and
the 64-bit hashes. Version 4, which Spark writes, continues with theta (if the preamble has 2
words), the hash count, and the deltas between the sorted hashes, packed most significant bit first.

We write version 3, with the sketch's precision in the unused byte 3.
"""

import struct
from typing import NamedTuple

import numpy as np
from numpy import uint64 as u64

from minespark.jit import kernel

FAMILY = 3
UNCOMPRESSED_VERSION, COMPRESSED_VERSION = 3, 4
READ_ONLY, EMPTY, COMPACT, ORDERED = 2, 4, 8, 16
SEED_HASH = 0x93CC  # the low 16 bits of MurmurHash3 of DataSketches' default seed, 9001
MAX_THETA = 2**63 - 1
PRECISIONS = range(5, 27)
PREAMBLE, WORD = struct.Struct("<6BH"), struct.Struct("<Q")


class ThetaState(NamedTuple):
    """All distinct hashes below `theta`, in ascending order."""

    hashes: np.ndarray
    theta: int

    @property
    def is_empty(self) -> bool:
        """Whether the set is known to be empty. With a lower theta, it may only be small."""
        return self.theta == MAX_THETA and not len(self.hashes)


def serialize_theta(state: ThetaState, precision: int | None) -> bytes:
    hash_count = len(state.hashes)
    word_count = 3 if state.theta < MAX_THETA else 2 if hash_count > 1 else 1
    flags = READ_ONLY | COMPACT | ORDERED | EMPTY * state.is_empty
    preamble = PREAMBLE.pack(
        word_count, UNCOMPRESSED_VERSION, FAMILY, precision or 0, 0, flags, SEED_HASH
    )
    preamble += WORD.pack(hash_count) + WORD.pack(state.theta)
    return preamble[: WORD.size * word_count] + state.hashes.tobytes()


def deserialize_theta(data: bytes) -> tuple[ThetaState, int | None]:
    """Return the state, and the precision if `data` has one.

    Raises ValueError or struct.error if `data` is not a valid sketch.
    """
    word_count, version, _, byte_3, byte_4, flags, seed_hash = PREAMBLE.unpack_from(data)
    if version not in (UNCOMPRESSED_VERSION, COMPRESSED_VERSION):
        raise ValueError(f"its serial version is {version}, expected 3 or 4")
    precision = byte_3 if version == UNCOMPRESSED_VERSION and byte_3 in PRECISIONS else None
    if flags & EMPTY:
        return ThetaState(np.empty(0, np.uint64), MAX_THETA), precision
    if seed_hash != SEED_HASH:
        raise ValueError(f"its seed hash is {seed_hash}, expected {SEED_HASH} (seed 9001)")
    if version == COMPRESSED_VERSION:
        hashes, theta = _read_compressed(data, word_count, byte_3, byte_4)
    else:
        hashes, theta = _read_uncompressed(data, word_count)
    if not flags & ORDERED:
        hashes.sort()
    if not 0 < theta <= MAX_THETA or (hashes[-1:] >= theta).any():
        raise ValueError(f"its theta, {theta}, is out of range or not above all its hashes")
    if (hashes[1:] <= hashes[:-1]).any():
        raise ValueError("its hashes are not distinct and ascending")
    return ThetaState(hashes, theta), precision


def _read_uncompressed(data: bytes, word_count: int) -> tuple[np.ndarray, int]:
    hash_count = struct.unpack_from("<I", data, 8)[0] if word_count > 1 else 1
    theta = WORD.unpack_from(data, 16)[0] if word_count > 2 else MAX_THETA
    return np.frombuffer(data, np.uint64, hash_count, WORD.size * word_count).copy(), theta


def _read_compressed(
    data: bytes, word_count: int, delta_bits: int, count_length: int
) -> tuple[np.ndarray, int]:
    if not (1 <= delta_bits <= 63 and 1 <= count_length <= 4):
        raise ValueError(f"it has {delta_bits}-bit deltas and a {count_length}-byte hash count")
    theta = WORD.unpack_from(data, 8)[0] if word_count > 1 else MAX_THETA
    count_start = WORD.size * word_count
    deltas_start = count_start + count_length
    hash_count = int.from_bytes(data[count_start:deltas_start], "little")
    packed = np.frombuffer(data, np.uint8, -(-hash_count * delta_bits // 8), deltas_start)
    return _unpack_deltas(packed, hash_count, delta_bits), theta


@kernel
def _unpack_deltas(packed: np.ndarray, hash_count: int, delta_bits: int) -> np.ndarray:
    """Return the prefix sums of `hash_count` big-endian integers of `delta_bits` bits each."""
    hashes, total = np.empty(hash_count, np.uint64), u64(0)
    for index in range(hash_count):
        position, end, delta = index * delta_bits, (index + 1) * delta_bits, u64(0)
        while position < end:
            unread_bits = 8 - (position & 7)
            bit_count = min(unread_bits, end - position)
            bits = (packed[position >> 3] >> (unread_bits - bit_count)) & ((1 << bit_count) - 1)
            delta = delta << u64(bit_count) | u64(bits)
            position += bit_count
        total += delta
        hashes[index] = total
    return hashes
