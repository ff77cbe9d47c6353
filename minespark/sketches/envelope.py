"""The bytes of the sketches that have no public format. All numbers are little-endian.

    "MSK", then the format's version    4 bytes
    the lengths of header and body      4 and 8 bytes
    header                              JSON: the kind of sketch, and its parameters
    body, compressed with zstd          parts, each after its length in 8 bytes
    CRC-32 of all before it             4 bytes

The first part is JSON, of the state that is not arrays. Each other part is an array. Compression
makes a sketch that has seen little small, without a sparse form for each kind.
"""

import json
import struct
from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import pyarrow as pa
from zlib_ng.zlib_ng import crc32

from minespark.errors import MinesparkError

MAGIC, VERSION = b"MSK", 1
PREAMBLE, LENGTH, CHECK = struct.Struct("<3sBIQ"), struct.Struct("<Q"), struct.Struct("<I")
CODEC = pa.Codec("zstd", 1)
# Items that JSON has no form for are an object of one of these names.
SPELLINGS: dict[str, Any] = {
    "bytes": bytes.fromhex,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "decimal": Decimal,
}


def _spell(item: Any) -> dict[str, str]:
    if isinstance(item, bytes):
        return {"bytes": item.hex()}
    name = {datetime: "datetime", date: "date", Decimal: "decimal"}
    return {next(name[kind] for kind in name if isinstance(item, kind)): str(item)}


def _read(spelled: dict[str, str]) -> Any:
    ((name, text),) = spelled.items()
    return SPELLINGS[name](text)


_encode = json.JSONEncoder(default=_spell, separators=(",", ":")).encode
_decode = json.JSONDecoder(object_hook=_read).decode


def header_of(kind: str, parameters: dict[str, Any]) -> bytes:
    return _encode([kind, parameters]).encode()


def seal(header: bytes, facts: list[Any], arrays: Sequence[Any]) -> bytes:
    parts = [memoryview(part) for part in (_encode(facts).encode(), *arrays)]
    body = b"".join(piece for part in parts for piece in (LENGTH.pack(part.nbytes), part))
    data = PREAMBLE.pack(MAGIC, VERSION, len(header), len(body)) + header
    data += CODEC.compress(body, asbytes=True)
    return data + CHECK.pack(crc32(data))


def unseal(data: bytes) -> tuple[bytes, list[Any], list[memoryview]]:
    _, version, header_size, body_size = PREAMBLE.unpack_from(data)
    if version > VERSION:
        raise MinesparkError(f"This sketch has format {version}, and needs a newer minespark.")
    checked, start = memoryview(data)[: -CHECK.size], PREAMBLE.size + header_size
    if CHECK.pack(crc32(checked)) != data[-CHECK.size :]:
        raise ValueError("its checksum is wrong")
    body, parts = memoryview(CODEC.decompress(checked[start:], body_size)), []
    while len(body):
        end = LENGTH.size + LENGTH.unpack_from(body)[0]
        parts.append(body[LENGTH.size : end])
        body = body[end:]
    return data[PREAMBLE.size : start], _decode(str(parts[0], "ascii")), parts[1:]
