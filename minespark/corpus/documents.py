"""A corpus as it is read: which columns make a document, and how documents are ordered."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.corpus.options import CorpusOptions
from minespark.corpus.priority import sortable
from minespark.errors import MinesparkError
from minespark.hashing.mix import mix64
from minespark.hashing.values import text_hashes
from minespark.runtime.arrays import whole
from minespark.runtime.columns import Column, Columns, OpenSplit
from minespark.runtime.formats.reader import DataFile, Split, same_name
from minespark.runtime.ordering import Order
from minespark.runtime.values import as_ids


def corpus_columns(files: Sequence[DataFile], options: CorpusOptions) -> Columns:
    return usual_text(files, options, partial(named_columns, options), ["text"])


def usual_text(
    files: Sequence[DataFile],
    options: CorpusOptions,
    columns_for: Callable[[list[str]], Columns],
    usual: Sequence[str],
) -> Columns:
    """The columns to read, checked against the first file that has any records."""
    columns = columns_for([*options.text_column] or [usual[0]])
    for file in files:
        whole_file = Split(file, 0, file.size)
        if (names := OpenSplit(whole_file, options, columns).names) is None:
            continue
        others = [name for name in names if not same_name(name, columns["id"].name)]
        # A lone column needs no naming, unless its "name" may be a headerless file's first row.
        if not options.text_column and len(others) == 1 and re.fullmatch(r"\w+", others[0]):
            columns = columns_for(others)
        elif not options.text_column:
            found = [name for name in usual if any(same_name(name, other) for other in names)]
            columns = columns_for([*found, *usual][:1])
        OpenSplit(whole_file, options, columns).resolve()
        break
    return columns


def named_columns(options: CorpusOptions, texts: Sequence[str]) -> Columns:
    columns = {f"text{i}": Column(name, "--text-column", text=True) for i, name in enumerate(texts)}
    columns["id"] = Column(
        options.id_column or "id", "--id-column", required=bool(options.id_column)
    )
    groups = enumerate(getattr(options, "group_by", ()))
    columns |= {f"group{i}": Column(name, "--group-by") for i, name in groups}
    if name := getattr(options, "keep", "").partition(":")[2]:
        columns["priority"] = Column(name, "--keep")
    return columns


def text_keys(keys: Iterable[str], prefix: str = "") -> list[str]:
    return [key for key in keys if key.startswith(prefix + "text")]


def text_of(rows: pa.Table, prefix: str = "") -> pa.Array:
    """Each document's text as bytes: its text columns, joined by line breaks."""
    parts = [rows[key] for key in text_keys(rows.column_names, prefix)]
    if len(parts) == 1:
        return whole(parts[0])
    line_break = pa.scalar(b"\n", pa.large_binary())
    return whole(pc.binary_join_element_wise(*parts, line_break, null_handling="replace"))


def identity(rows: pa.Table, keep: str = "first") -> dict[str, pa.Array | pa.ChunkedArray]:
    """What every sketch holds: the `id`, and a `priority` if `--keep` needs one."""
    if pa.types.is_nested(kind := rows["id"].type):
        raise MinesparkError(f"An id cannot be a {kind}. Name another column with --id-column.")
    columns = {"id": as_ids(rows["id"])}
    if keep == "longest":
        columns["priority"] = pc.utf8_length(text_of(rows).view(pa.large_string()))
    elif name := keep.partition(":")[2]:
        columns["priority"] = sortable(rows["priority"], name)
    return columns


def group_of(rows: pa.Table) -> np.ndarray:
    """A 64-bit hash of each document's group. Values count as text, so 7 and "7" are one group."""
    groups = np.zeros(len(rows), np.uint64)
    for key in rows.column_names:
        if key.startswith("group"):
            try:
                groups = mix64(groups ^ text_hashes(rows[key]))
            except pa.ArrowException:
                kind = rows[key].type
                raise MinesparkError(f"Documents cannot be grouped by a {kind}.") from None
    return groups


def document_order(keep: str, has_order: bool) -> Order | None:
    """How to sort sketches so that earlier means preferred; None if they already are.

    A DataFrame has no order, so its ids stand in for one, and then its texts' digests.
    """
    if keep == "first" and has_order:
        return None
    policy = keep.partition(":")[0]
    ties = ["row"] if has_order else ["id", "digest", "row"]
    order = [(name, "descending" if policy == "last" else "ascending") for name in ties]
    if policy in ("first", "last"):
        return order
    return [("priority", "ascending" if policy == "min" else "descending"), *order]
