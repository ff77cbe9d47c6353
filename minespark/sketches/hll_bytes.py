"""HyperLogLog's bytes, in the layout of Apache DataSketches, which Spark's `hll_` functions use.

A coupon is 32 bits: a value of 1 to 63 above 26 bits that choose a register.

    bytes 0-7   preamble words, version 1, family 7, precision, log2 of a table, flags, count, mode
    list        up to 7 coupons
    set         their number in 4 bytes, then the coupons
    dense       an estimate that holds only before a merge, two sums of 2^-register, the number of
                empty registers, 4 spare bytes, and a byte for each register

Registers of 6 or 4 bits are read but not written. Those of 4 bits are offsets from the minimum in
byte 6. The spare bytes then count the registers that overflow, which follow as coupons.
"""

import struct

import numpy as np

from minespark.hashing.murmur import ADDRESS_BITS
from minespark.jit import kernel

FAMILY = 7
LIST, SET, DENSE = 0, 1, 2
FOUR_BIT_REGISTERS, SIX_BIT_REGISTERS, BYTE_REGISTERS = 0, 4, 8
REGISTER_BITS = {FOUR_BIT_REGISTERS: 4, SIX_BIT_REGISTERS: 6, BYTE_REGISTERS: 8}
EMPTY, COMPACT, MERGED = 4, 8, 16
LONGEST_LIST = 7
DENSE_PREAMBLE = struct.Struct("<8B3d2I")


def most_coupons(precision: int) -> int:
    """Beyond this, DataSketches' readers expect registers."""
    return 3 << (precision - 5) if precision >= 8 else LONGEST_LIST


@kernel
def sparse_bytes(
    coupons: np.ndarray, offsets: np.ndarray, precision: int
) -> tuple[np.ndarray, np.ndarray]:
    """A sketch of each run of distinct coupons, as words, and where each sketch's bytes end."""
    words, ends = np.empty(len(coupons) + 3 * len(offsets), np.uint32), np.zeros_like(offsets)
    at = 0
    for group in range(len(offsets) - 1):
        count, table = offsets[group + 1] - offsets[group], 5
        if count <= LONGEST_LIST:
            words[at] = 2 | 1 << 8 | FAMILY << 16 | precision << 24
            flags = COMPACT if count else COMPACT | EMPTY
            words[at + 1] = 3 | flags << 8 | count << 16 | (BYTE_REGISTERS | LIST) << 24
            at += 2
        else:
            while 4 * count > 3 << table:
                table += 1
            words[at] = 3 | 1 << 8 | FAMILY << 16 | precision << 24
            words[at + 1] = table | COMPACT << 8 | (BYTE_REGISTERS | SET) << 24
            words[at + 2] = count
            at += 3
        for i in range(offsets[group], offsets[group + 1]):
            words[at] = coupons[i]
            at += 1
        ends[group + 1] = 4 * at
    return words[:at], ends


@kernel
def tally(registers: np.ndarray) -> np.ndarray:
    """How many registers have each value."""
    counts = np.zeros((4, 64), np.int64)  # neighbours are often equal, and would wait on one count
    for at in range(len(registers)):
        counts[at & 3, registers[at]] += 1
    return counts.sum(0)


def dense_bytes(registers: np.ndarray, precision: int) -> bytes:
    counts = tally(registers)
    terms = counts * 0.5 ** np.arange(64)
    first = 10, 1, FAMILY, precision, 0, COMPACT | MERGED, 0, BYTE_REGISTERS | DENSE
    sums = terms[:32].sum(), terms[32:].sum()
    return DENSE_PREAMBLE.pack(*first, 0, *sums, counts[0], 0) + registers.tobytes()


def read(data: bytes) -> tuple[int, np.ndarray]:
    """The precision, and either the registers or some coupons. A ValueError says what is wrong."""
    words, version, _, precision, table, flags, count, mode = struct.unpack_from("8B", data)
    if version != 1 or not 4 <= precision <= 21 or words != (2, 3, 10, 0)[mode & 3]:
        raise ValueError("its preamble is not that of a HyperLogLog")
    if mode & 3 != DENSE:
        count = count if mode & 3 == LIST else struct.unpack_from("<I", data, 8)[0]
        slots = count if flags & COMPACT else 1 << table
        coupons = np.frombuffer(data, np.uint32, slots, 4 * words)
        return precision, coupons[coupons != 0]
    registers = _read_registers(data, 1 << precision, mode & ~3, flags)
    if registers.max() > 63:
        raise ValueError("a register is out of range")
    return precision, registers


def _read_registers(data: bytes, register_count: int, encoding: int, flags: int) -> np.ndarray:
    """Return one byte for each register of a dense sketch, whatever its `encoding`."""
    if encoding not in REGISTER_BITS:
        raise ValueError(f"its register encoding is {encoding >> 2}, expected 0, 1 or 2")
    bit_count = REGISTER_BITS[encoding]
    packed = np.frombuffer(data, np.uint8, register_count * bit_count // 8, DENSE_PREAMBLE.size)
    if encoding == BYTE_REGISTERS:
        return packed
    bits = np.unpackbits(packed, bitorder="little").reshape(register_count, bit_count)
    registers = np.packbits(bits, axis=1, bitorder="little").ravel()
    if encoding == FOUR_BIT_REGISTERS:
        _, _, _, _, log_table_size, _, minimum, *_, overflow_count = DENSE_PREAMBLE.unpack_from(
            data
        )
        slot_count = (
            overflow_count if flags & COMPACT or not overflow_count else 1 << log_table_size
        )
        coupons = np.frombuffer(data, np.uint32, slot_count, DENSE_PREAMBLE.size + len(packed))
        coupons = coupons[coupons != 0]
        registers += minimum
        registers[coupons % register_count] = coupons >> ADDRESS_BITS
    return registers
