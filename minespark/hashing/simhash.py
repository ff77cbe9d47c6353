"""SimHash (Charikar, 2002): 64 bits, each of which a text's distinct shingles vote on.

Two texts differ in a bit with probability angle / pi, for the angle between their sets.
"""

import numpy as np

from minespark.hashing.mix import mix64
from minespark.jit import kernel

BITS = 64


@kernel
def simhashes(values: np.ndarray, offsets: np.ndarray, seed: int) -> np.ndarray:
    """Of each set of 64-bit hashes."""
    result, votes = np.zeros(len(offsets) - 1, np.uint64), np.empty(BITS, np.int32)
    masks, salt = np.uint32(1) << np.arange(32, dtype=np.uint32), mix64(np.uint64(seed + 1))
    for item in range(len(result)):
        votes[:] = 0
        total = np.uint64(0)  # breaks ties, which would otherwise make short texts alike
        for at in range(offsets[item], offsets[item + 1]):
            word = mix64(values[at] ^ salt)
            low, high, total = np.uint32(word), np.uint32(word >> np.uint64(32)), total + word
            for bit in range(32):
                votes[bit] += np.int32(low & masks[bit] != 0)
                votes[32 + bit] += np.int32(high & masks[bit] != 0)
        total = mix64(total)
        for bit in range(BITS):
            lead = 2 * votes[bit] - (offsets[item + 1] - offsets[item])
            if lead > 0 or (lead == 0 and (total >> np.uint64(bit)) & np.uint64(1)):
                result[item] |= np.uint64(1) << np.uint64(bit)
    return result
