"""A graph job's tables: the edges, and optionally vertices and chosen nodes ("seeds")."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

import pyarrow as pa

from minespark.graph.options import GraphOptions
from minespark.runtime.column_samples import list_unused_columns
from minespark.runtime.columns import Column, Columns, OpenSplit
from minespark.runtime.formats.reader import Split
from minespark.runtime.inputs import Inputs
from minespark.runtime.source import Source
from minespark.runtime.values import id_values, weight_values

ATTRIBUTE = "."  # before the name of each other column of the vertices


def _id_column(options: GraphOptions, name: str) -> Column:
    chosen = getattr(options, f"{name}_column")
    return Column(str(chosen or name), f"--{name}-column", leading=not chosen, values=id_values)


def edge_columns(options: GraphOptions) -> Columns:
    columns = {name: _id_column(options, name) for name in ("src", "dst")}
    if name := getattr(options, "weight_column", None):
        columns["weight"] = Column(name, "--weight-column", values=weight_values)
    return columns


def _seed_columns(options: GraphOptions) -> Columns:
    columns = {"id": _id_column(options, "id")}
    if hasattr(options, "topic_column"):
        topic = _id_column(options, "topic")
        columns["topic"] = replace(topic, required=not topic.leading)
    return columns | {
        "weight": Column("weight", "its header", required=False, values=weight_values)
    }


def _unused(inputs: Inputs, options: GraphOptions, columns: Columns, all_files: bool) -> list[str]:
    """The other columns of the first file, or of all. A missing column is refused here."""
    for file in inputs.files:
        split = OpenSplit(Split(file, 0, file.size), options, columns)
        if split.names is not None:
            split.resolve()
            if all_files:
                return list_unused_columns(split, inputs.files, options, columns)
            return split.unused
    return []


@dataclass(frozen=True)
class GraphInputs:
    files: Mapping[str, Inputs]
    columns: Mapping[str, Columns]
    unused: list[str]  # columns of the edges
    listed: pa.Table | None  # seeds that came as a list, and not from files

    @classmethod
    def of(
        cls, files: Mapping[str, Inputs], options: GraphOptions, listed: pa.Table | None = None
    ) -> "GraphInputs":
        wanted = {
            "edges": edge_columns(options),
            "vertices": {"id": _id_column(options, "id")},
            "seeds": _seed_columns(options),
        }
        unused = {
            role: _unused(inputs, options, wanted[role], role == "vertices")
            for role, inputs in files.items()
        }
        # A text table's reader leaves columns of lists as written, even if they look like numbers.
        is_text = "vertices" in files and all(f.format == "fields" for f in files["vertices"].files)
        attributes = {
            ATTRIBUTE + name: Column(name, "", required=False, lists=is_text)
            for name in unused.get("vertices", ())
        }
        wanted["vertices"] = {**wanted["vertices"], **attributes}
        return cls(files, wanted, unused["edges"], listed)

    def together(self, command: str) -> Inputs:
        inputs = Inputs.merged(list(self.files.values()))
        listed = repr(None if self.listed is None else self.listed.to_pydict()).encode()
        inputs.given += [command, list(self.files), hashlib.sha256(listed).hexdigest()]
        return inputs

    def source(self, role: str, options: GraphOptions, cores: int) -> Source:
        return Source.in_large_tasks(self.files[role].files, options, self.columns[role], cores)
