"""File formats: each reads a split's records, and writes chosen ones back as they were."""

from typing import Any

from minespark.runtime.formats.baskets import BasketsReader
from minespark.runtime.formats.delimited import DelimitedReader
from minespark.runtime.formats.documents import DocumentReader
from minespark.runtime.formats.fields import FieldsReader
from minespark.runtime.formats.jsonl import JsonLinesReader
from minespark.runtime.formats.matrices import NpyReader, VecsReader
from minespark.runtime.formats.numbers import ArffReader, NumbersReader
from minespark.runtime.formats.parquet import ParquetReader
from minespark.runtime.formats.reader import Reader
from minespark.runtime.formats.warc import WarcReader

READERS: dict[str, type[Reader[Any]]] = {
    "jsonl": JsonLinesReader,
    "csv": DelimitedReader,
    "fields": FieldsReader,
    "baskets": BasketsReader,
    "numbers": NumbersReader,
    "arff": ArffReader,
    "npy": NpyReader,
    "vecs": VecsReader,
    "parquet": ParquetReader,
    "text": DocumentReader,
    "warc": WarcReader,
}

EXTENSIONS = {
    **dict.fromkeys(["jsonl", "ndjson", "json"], "jsonl"),
    **dict.fromkeys(["csv", "tsv"], "csv"),
    **dict.fromkeys(["parquet", "pq"], "parquet"),
    **dict.fromkeys(["txt", "text", "md"], "text"),
    **dict.fromkeys(["warc", "wet"], "warc"),
}
# For jobs that read tables of short fields, where text files are tables too.
FIELD_EXTENSIONS = dict.fromkeys(["edges", "edgelist", "el", "dat"], "csv") | EXTENSIONS
VECTOR_EXTENSIONS = {
    **EXTENSIONS,
    **dict.fromkeys(["dat", "data"], "csv"),
    **dict.fromkeys(["fvecs", "ivecs", "bvecs"], "vecs"),
    "npy": "npy",
    "arff": "arff",
}
