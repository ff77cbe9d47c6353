"""Text files, each one document whose id is its name."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from minespark.runtime.cuts import Cuts, without
from minespark.runtime.formats.decoding import detect_encoding
from minespark.runtime.formats.reader import (
    BATCH_BYTES,
    ENCODING_HINT,
    MAX_RECORD_BYTES,
    TOO_LARGE,
    Reader,
)
from minespark.runtime.values import Faults


class DocumentReader(Reader[pa.LargeBinaryArray]):
    _is_cut = False

    def names(self) -> list[str]:
        return ["id", "text"]

    def batches(self, names: list[str] | None) -> Iterator[pa.LargeBinaryArray]:
        text = bytearray()
        with self.utf8_input() as stream:
            while data := stream.read(min(BATCH_BYTES, self.file.size + 1024)):
                text += data
                if len(text) > MAX_RECORD_BYTES:
                    raise self.error(f"the document {TOO_LARGE}.")
        if self.options.encoding == "utf-8" and (
            (encoding := detect_encoding(bytes(text))) != "utf-8"
        ):
            self.options = replace(self.options, encoding=encoding)
            text = bytearray(text.decode(encoding), "utf-8")
        self.consumed = self.file.size
        yield pa.array([text], pa.large_binary())

    def parse(self, batch: pa.LargeBinaryArray, names: list[str]) -> tuple[list[pa.Array], Faults]:
        faults = {}
        try:
            text = batch.cast(pa.large_string())
        except pa.ArrowInvalid:
            text, faults = pa.nulls(1, pa.large_string()), {0: f"not UTF-8 text. {ENCODING_HINT}"}
        columns = {"id": pa.array([self.file.name], pa.large_string()), "text": text}
        return [columns[name] for name in names], faults

    def raw(self, batch: pa.LargeBinaryArray, position: int) -> bytes:
        return bytes(batch[position].as_py())

    def cut(self, batch: pa.LargeBinaryArray, name: str, cuts: Cuts) -> pa.LargeBinaryArray:
        if name != "text":
            raise self.error(f"only its text can be cut, not {name!r}.")
        self._is_cut = True
        return without(batch, cuts)

    @contextmanager
    def writer(self, sink: Any) -> Iterator[Callable[[pa.LargeBinaryArray, np.ndarray], None]]:
        def copy(batch: pa.LargeBinaryArray, _: np.ndarray) -> None:
            if self._is_cut:
                with self.utf8_output(sink) as write:
                    write(batch[0].as_buffer())
            else:
                self.join([self.file.place], sink)

        yield copy
