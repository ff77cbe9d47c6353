"""Decode and encode a Parquet footer, for the changes that Arrow has no API for.

A file is "PAR1", row groups, a Thrift footer, the footer's length and "PAR1". Field numbers are
those of parquet.thrift. Thrift in Python is slow, so the schema, which precedes the row groups'
metadata, can be read and replaced without decoding the rest.
"""

import struct
from typing import Any

import pyarrow as pa
from thrift.protocol.TCompactProtocol import TCompactProtocol
from thrift.Thrift import TType
from thrift.transport.TTransport import TMemoryBuffer

MAGIC = b"PAR1"
TAIL = struct.Struct("<I4s")

FILE_SCHEMA, FILE_ROWS, FILE_GROUPS = 2, 3, 4
GROUP_CHUNKS, GROUP_OFFSET, GROUP_ORDINAL = 1, 5, 7
CHUNK_OFFSET, CHUNK_METADATA = 2, 3

SCALARS = {
    TType.BOOL: "Bool",
    TType.BYTE: "Byte",
    TType.I16: "I16",
    TType.I32: "I32",
    TType.I64: "I64",
    TType.DOUBLE: "Double",
    TType.STRING: "Binary",
}

Struct = dict[int, list[Any]]  # field number: [type, value]; a list's value is [type, items]


def read_footer(file: pa.NativeFile) -> bytes:
    """Return the Thrift bytes of the footer with which `file` ends."""
    end = file.size() - TAIL.size
    length, _ = TAIL.unpack(file.read_at(TAIL.size, end))
    return bytes(file.read_at(length, end - length))


def append_tail(footer: bytes) -> bytes:
    """Return `footer` followed by its length and the magic number."""
    return footer + TAIL.pack(len(footer), MAGIC)


def decode_footer(footer: bytes) -> Struct:
    fields: Struct = _read_value(TCompactProtocol(TMemoryBuffer(footer)), TType.STRUCT)
    return fields


def encode_footer(fields: Struct) -> bytes:
    buffer = TMemoryBuffer()
    _write_value(TCompactProtocol(buffer), TType.STRUCT, fields)
    return bytes(buffer.getvalue())


def get_items(fields: Struct, number: int) -> list[Struct]:
    """Return the items of the list in field `number`."""
    items: list[Struct] = fields[number][1][1]
    return items


def decode_schema(footer: bytes) -> list[Struct]:
    """Return the schema elements of `footer`, in depth-first order."""
    return get_items(_decode_prefix(footer)[0], FILE_SCHEMA)


def replace_schema(footer: bytes, elements: list[Struct]) -> bytes:
    fields, end = _decode_prefix(footer)
    get_items(fields, FILE_SCHEMA)[:] = elements
    return encode_footer(fields)[:-1] + footer[end:]  # without the struct's stop byte


def _decode_prefix(footer: bytes) -> tuple[Struct, int]:
    """Return the fields up to and including the schema, and the offset at which they end."""
    buffer, fields = TMemoryBuffer(footer), Struct()
    protocol = TCompactProtocol(buffer)
    protocol.readStructBegin()
    while FILE_SCHEMA not in fields:
        _, field_type, number = protocol.readFieldBegin()
        fields[number] = [field_type, _read_value(protocol, field_type)]
        protocol.readFieldEnd()
    return fields, buffer.cstringio_buf.tell()


def _read_value(protocol: Any, value_type: int) -> Any:
    if value_type == TType.STRUCT:
        fields = {}
        protocol.readStructBegin()
        while (field := protocol.readFieldBegin())[1] != TType.STOP:
            fields[field[2]] = [field[1], _read_value(protocol, field[1])]
            protocol.readFieldEnd()
        protocol.readStructEnd()
        return fields
    if value_type == TType.LIST:
        item_type, size = protocol.readListBegin()
        items = [_read_value(protocol, item_type) for _ in range(size)]
        protocol.readListEnd()
        return [item_type, items]
    return getattr(protocol, f"read{SCALARS[value_type]}")()


def _write_value(protocol: Any, value_type: int, value: Any) -> None:
    if value_type == TType.STRUCT:
        protocol.writeStructBegin("")
        for number, (field_type, field) in value.items():
            protocol.writeFieldBegin("", field_type, number)
            _write_value(protocol, field_type, field)
            protocol.writeFieldEnd()
        protocol.writeFieldStop()
        protocol.writeStructEnd()
    elif value_type == TType.LIST:
        protocol.writeListBegin(value[0], len(value[1]))
        for item in value[1]:
            _write_value(protocol, value[0], item)
        protocol.writeListEnd()
    else:
        getattr(protocol, f"write{SCALARS[value_type]}")(value)
