"""What every format provides."""

import codecs
import platform
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from minespark.errors import MinesparkError
from minespark.runtime.cuts import Cuts
from minespark.runtime.formats.compression import compressed
from minespark.runtime.options import JobOptions
from minespark.runtime.places import Place
from minespark.runtime.values import Faults

BATCH_BYTES = 4 << 20
MAX_RECORD_BYTES = 256 << 20
FRAME, TABLE = "The DataFrame", "The table"
TOO_LARGE = f"is larger than the limit of {MAX_RECORD_BYTES >> 20} MiB"
ENCODING_HINT = "Give the file's encoding, such as --encoding cp1252 or --encoding utf-16"

# What a column is also called, without case, spaces or punctuation, or an ending such as id.
SYNONYMS = {
    "src": "src source from start",
    "dst": "dst target to dest destination end tgt",
    "id": "id node vertex",
    "basket": "basket transaction order invoice receipt tid",
    "item": "item product article sku stockcode movie artist song track book business asin",
    "items": "items products basket transaction",
    "user": "user uid customer member reviewer listener",
    "rating": "rating score stars weight count plays playcount value",
    "time": "time timestamp ts date datetime",
    "query": "query keyword term search searchterm",
    "advertiser": "advertiser bidder campaign",
    "bid": "bid price cpc maxcpc bidvalue",
    "topic": "topic category label",
}


@dataclass(frozen=True)
class DataFile:
    place: Place
    name: str  # its path from the folder that holds all inputs
    size: int
    modified: int | None
    format: str
    compression: str | None
    pinned: str | None = None  # FRAME or TABLE, if it holds the rows of one
    version: str | None = None  # from `Place.read_version`
    listing_host: str = field(default_factory=platform.node)

    def __str__(self) -> str:
        return self.pinned or str(self.place)

    def has_changed(self) -> bool:
        """Whether the file has been modified, replaced or deleted since it was listed."""
        # Another host may have its own copy or mount of a local file, with another change time.
        is_comparable = not self.place.is_local or self.listing_host == platform.node()
        if self.version is not None and is_comparable:
            return self.place.read_version() != self.version
        info = self.place.info()
        return (info.size, info.mtime_ns) != (self.size, self.modified)


@dataclass(frozen=True)
class Split:
    """The records of a file that begin in a range of its bytes."""

    file: DataFile
    start: int
    end: int


class Reader[Batch](ABC):  # a batch is consecutive records, with a `len`
    """Reads one split. `wanted` are columns that must exist, by which a header can be found."""

    typed = True  # False where every value is text
    unnamed = False  # the file has no header, and `names` has numbered its columns
    nominal: tuple[str, ...] = ()  # columns that the file declares to hold names, not quantities

    def __init__(self, split: Split, options: JobOptions, wanted: Sequence[str]) -> None:
        self.split, self.file, self.options, self.wanted = split, split.file, options, wanted
        self.consumed = 0.0  # about how many of the file's bytes the batches so far stand for
        if self.file.has_changed():
            raise self.error("the file changed during the run.")

    @classmethod
    def splittable(cls, file: DataFile, options: JobOptions) -> bool:
        return False

    @abstractmethod
    def names(self) -> list[str] | None:
        """The file's columns, or None if it has no records to tell."""

    @abstractmethod
    def batches(self, names: list[str] | None) -> Iterator[Batch]:
        """The split's records, with at least these columns, or whole."""

    @abstractmethod
    def parse(self, batch: Batch, names: list[str]) -> tuple[list[pa.Array], Faults]:
        """The named columns, with nulls for the records that are faulty."""

    def writer(self, sink: Any) -> AbstractContextManager[Callable[[Batch, np.ndarray], None]]:
        """Gives a function that writes the records of a whole batch where a mask is true."""
        raise self.error("files of this format are read, but not written.")

    def cut(self, batch: Batch, name: str, cuts: Cuts) -> Batch:
        """A whole batch with less text in a column. The cuts' rows are positions in the batch."""
        raise self.error("files of this format are read, but not written.")

    def take(self, batch: Batch, positions: np.ndarray) -> Batch:
        """The records of a batch at these sorted positions."""
        return batch.take(positions)  # type: ignore[attr-defined]

    def expect(self, texts: list[str], ids: list[str], lists: list[str]) -> None:
        """Say which columns hold text, ids and lists, for formats without fixed types."""
        self.texts, self.ids, self.lists = texts, ids, lists

    def locate(self, batch: Batch, position: int) -> str:
        """Name a record of the latest batch as a person would look for it."""
        return str(self.file.place)

    def places(self, batch: Batch) -> np.ndarray:
        """Where in the file each record of the latest batch is, by row or by byte."""
        return np.arange(len(batch))  # type: ignore[arg-type]

    def raw(self, batch: Batch, position: int) -> bytes | None:
        """A record as it stands in the file, if it has such a form."""
        return None

    @classmethod
    def join(cls, parts: Sequence[Place], sink: Any) -> None:
        """Make one file of what the writers of its splits wrote."""
        for part in parts:
            with part.open() as file:
                shutil.copyfileobj(file, sink, min(BATCH_BYTES, file.size()))

    def error(self, cause: str) -> MinesparkError:
        return MinesparkError(f"{self.file}: {cause}")

    @contextmanager
    def open_decompressed(self, offset: int = 0) -> Iterator[Any]:
        """The file's decompressed bytes, from an offset if the file is splittable."""
        with self.file.place.open() as file:
            file.seek(offset)
            self._position = file.tell
            with compressed(file, self.file.compression, "rb") as stream:
                yield stream

    @contextmanager
    def utf8_input(self, offset: int = 0) -> Iterator[Any]:
        """The file's text as UTF-8, from an offset if the file is splittable."""
        with self.open_decompressed(offset) as stream:
            if self.options.encoding == "utf-8":
                yield stream
            else:
                yield pa.transcoding_input_stream(
                    pa.input_stream(stream), self.options.encoding, "utf-8"
                )

    @contextmanager
    def utf8_output(self, sink: Any) -> Iterator[Callable[[Any], Any]]:
        """The reverse of `utf8_input`: gives a function that takes whole characters."""
        with compressed(sink, self.file.compression, "wb") as stream:
            if self.options.encoding == "utf-8":
                yield stream.write
            else:
                encoder = codecs.getincrementalencoder(self.options.encoding)()
                yield lambda data: stream.write(encoder.encode(str(data, "utf-8")))


def same_name(a: str, b: str) -> bool:
    return a.strip().casefold() == b.strip().casefold()


def means(name: str, wanted: str) -> bool:
    """Whether a column's name is the wanted one, or a usual word for it.

    >>> means("FromNodeId", "src"), means("node_id", "id"), means("topic", "dst")
    (True, True, False)
    """
    words = SYNONYMS.get(wanted, "").replace(" ", "|")
    letters = re.sub(r"[\W_]", "", name.casefold())
    return same_name(name, wanted) or bool(
        words and re.fullmatch(f"({words})(node|no|number|name|description)?(id)?", letters)
    )
