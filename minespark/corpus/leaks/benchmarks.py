"""The test items, read as a small corpus of their own."""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from minespark.corpus.documents import identity, named_columns, text_keys, usual_text
from minespark.corpus.leaks.options import DecontaminateOptions
from minespark.corpus.options import CorpusOptions
from minespark.corpus.reading import Corpus
from minespark.runtime.arrays import table, whole
from minespark.runtime.columns import Columns
from minespark.runtime.inputs import Inputs
from minespark.runtime.listing import list_files
from minespark.runtime.options import require
from minespark.runtime.source import Addresses
from minespark.runtime.stored import Stored

USUAL = "text", "question", "prompt", "problem"
MOST_TASKS = 2
FLAGS = {"--text-column": "--against-column", "--id-column": "--against-id-column"}


class _BenchmarkOptions(CorpusOptions):
    allows_skip = False


class Benchmarks(NamedTuple):
    inputs: Inputs
    options: CorpusOptions
    columns: Columns

    @classmethod
    def of(cls, corpus: Inputs, chosen: DecontaminateOptions, given: Inputs | None) -> "Benchmarks":
        """They do not share the corpus's options for files. No bad row may hide a leak."""
        require(chosen.against or given, "Name the test items with --against.")
        options = _BenchmarkOptions(
            text_column=chosen.against_column,
            id_column=chosen.against_id_column,
            encoding=chosen.against_encoding,
            task_bytes=chosen.task_bytes,
        )
        inputs = given or list_files(chosen.against, options)
        own = {file.place.resolved() for file in corpus.files}
        for file in inputs.files:
            require(
                file.place.resolved() not in own,
                f"{file} is both test items and input, so all of it would go. Pass --exclude.",
            )
        named = partial(_renamed, options)
        return cls(inputs, options, usual_text(inputs.files, options, named, USUAL))

    @property
    def names(self) -> list[str]:
        return [self.columns[key].name for key in text_keys(self.columns)]

    def read(self, corpus: Corpus) -> tuple[Stored, Addresses | None]:
        """A row for each item, with its text columns. Cost: a pass over them."""
        label = corpus.label + "test-"
        tests = Corpus(
            corpus.run, corpus.checkpoints, self.inputs, self.options, self.columns, label
        )
        items, totals = tests.read(partial(_item, corpus.run.task_bytes))
        _require_room(totals["bytes"], corpus.run.task_bytes)
        require(items.rows, "There are no test items.")
        if not self.inputs.has_order:
            return items, None
        paths = pa.array([str(file.place) for file in self.inputs.files], pa.large_string())
        return items, tests.source.addresses()._replace(names=paths)


def _renamed(options: CorpusOptions, texts: list[str]) -> Columns:
    columns = named_columns(options, texts).items()
    return {
        key: replace(column, option=FLAGS[column.option], key_group="item" if column.text else None)
        for key, column in columns
    }


def _require_room(nbytes: int, task_bytes: int) -> None:
    require(
        nbytes <= MOST_TASKS * task_bytes,
        f"The test items' text fills more than {MOST_TASKS} times --task-bytes. Is --against the "
        "training data? If not, raise that, or search for them in parts.",
    )


def _item(task_bytes: int, rows: pa.Table, totals: Counter[str]) -> pa.Table:
    texts = {key: rows[key] for key in text_keys(rows.column_names)}
    totals["bytes"] += sum(column.nbytes for column in texts.values())
    _require_room(totals["bytes"], task_bytes)
    return table(**identity(rows), **texts)


def text_columns(items: pa.Table) -> list[pa.Array]:
    return [whole(items[key]) for key in text_keys(items.column_names)]
