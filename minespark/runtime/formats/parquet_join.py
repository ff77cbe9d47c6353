"""Join Parquet files of one schema without decoding them.

The row groups are copied as they are, and one footer lists them all at their new offsets. The files
have no page indexes or Bloom filters, whose offsets would also have to move.
"""

from collections.abc import Sequence
from typing import Any

from thrift.Thrift import TType

from minespark.runtime.formats.parquet_footer import (
    CHUNK_METADATA,
    CHUNK_OFFSET,
    FILE_GROUPS,
    FILE_ROWS,
    GROUP_CHUNKS,
    GROUP_OFFSET,
    GROUP_ORDINAL,
    MAGIC,
    TAIL,
    Struct,
    append_tail,
    decode_footer,
    encode_footer,
    get_items,
    read_footer,
)
from minespark.runtime.formats.reader import BATCH_BYTES
from minespark.runtime.places import Place

PAGE_OFFSETS = (9, 10, 11)  # data, index and dictionary


def _shift(fields: Struct, numbers: Sequence[int], distance: int) -> None:
    for number in numbers:
        if number in fields and fields[number][1]:  # an offset of 0 means none
            fields[number][1] += distance


def join_files(parts: Sequence[Place], sink: Any) -> None:
    sink.write(MAGIC)
    groups: list[Struct] = []
    rows = distance = 0
    for part in parts:
        with part.open() as file:
            encoded = read_footer(file)
            footer, end = decode_footer(encoded), file.size() - TAIL.size - len(encoded)
            for start in range(len(MAGIC), end, BATCH_BYTES):
                sink.write(file.read_at(min(BATCH_BYTES, end - start), start))
        for group in get_items(footer, FILE_GROUPS):
            _shift(group, [GROUP_OFFSET], distance)
            group.pop(GROUP_ORDINAL, None)
            for chunk in get_items(group, GROUP_CHUNKS):
                _shift(chunk, [CHUNK_OFFSET], distance)
                _shift(chunk[CHUNK_METADATA][1], PAGE_OFFSETS, distance)
            groups.append(group)
        rows += footer[FILE_ROWS][1]
        distance += end - len(MAGIC)

    footer[FILE_ROWS][1], footer[FILE_GROUPS][1] = rows, [TType.STRUCT, groups]
    sink.write(append_tail(encode_footer(footer)))
