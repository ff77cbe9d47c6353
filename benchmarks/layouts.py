"""One table, saved in the ways that users save theirs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv
from zlib_ng import gzip_ng

TINY_FILES, TEXT_FILES = 3000, 100_000


def _parquet(rows: pa.Table, stem: Path) -> None:
    """With pandas's row groups, of a million rows."""
    pq.write_table(rows, stem.with_suffix(".parquet"))


def _lines(rows: pa.Table, stem: Path, ending: str = "") -> None:
    """JSON Lines for texts and lists, and else CSV."""
    as_json = "text" in rows.column_names or any(map(pa.types.is_nested, rows.schema.types))
    path = stem.with_suffix((".jsonl" if as_json else ".csv") + ending)
    with gzip_ng.open(path, "wb", 3) if ending else path.open("wb") as file:
        if not as_json:
            csv.write_csv(rows, file, csv.WriteOptions(quoting_style="none"))
        for batch in rows.to_batches(50_000) if as_json else ():
            lines = batch.to_pandas().to_json(
                orient="records", lines=True, force_ascii=False, double_precision=7
            )
            file.write(lines.encode())


def _in_files(count: int, write: Callable, rows: pa.Table, folder: Path) -> None:
    step = -(-len(rows) // count)
    for number, start in enumerate(range(0, len(rows), step)):
        write(rows.slice(start, step), folder / f"part-{number:04}")


def _documents(rows: pa.Table, folder: Path) -> None:
    for number, text in enumerate(rows["text"][:TEXT_FILES].to_pylist()):
        file = folder / f"{number // 1000:03}/{number:06}.txt"
        file.parent.mkdir(exist_ok=True)
        file.write_text(text, encoding="utf-8")


LAYOUTS = {
    "One Parquet file": partial(_in_files, 1, _parquet),
    "Tiny Parquet files": partial(_in_files, TINY_FILES, _parquet),
    "One text file": partial(_in_files, 1, _lines),
    "Tiny text files": partial(_in_files, TINY_FILES, _lines),
    "gzip shards": partial(_in_files, 8, partial(_lines, ending=".gz")),
}
OF_TEXTS = {
    "CSV shards": partial(_in_files, 8, lambda rows, stem: csv.write_csv(rows, f"{stem}.csv")),
    "A file for each document": _documents,
}


def laid_out(source: Path, name: str) -> Path:
    """Return a folder of Parquet files in the named layout, writing it if it is absent."""
    folder = source.with_name(name.lower().replace(" ", "-"))
    if not (folder / "_SUCCESS").exists():
        folder.mkdir(exist_ok=True)
        (LAYOUTS | OF_TEXTS)[name](pq.read_table(source), folder)
        (folder / "_SUCCESS").touch()
    return folder
