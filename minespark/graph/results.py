"""What the graph functions return."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from minespark.errors import MinesparkError
from minespark.graph.blending import blend, blend_shares
from minespark.graph.job import TABLES
from minespark.graph.reading import Chunks
from minespark.graph.summary import summarise
from minespark.runtime.arrays import whole
from minespark.runtime.commit import Output
from minespark.runtime.options import require
from minespark.runtime.result import TablesResult
from minespark.runtime.session import has_class
from minespark.runtime.tables import named_parts
from minespark.runtime.task import Task

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


@dataclass(frozen=True, eq=False)
class GraphResult(TablesResult):
    """It has `vertices` and `edges`, so it can be the input of another graph function."""

    _chunks: Chunks = field(repr=False)
    _edges: "DataFrame | None" = field(repr=False)  # the caller's, if they passed a DataFrame

    @cached_property
    def vertices(self) -> "DataFrame":
        """The result: each node's `id`, its attributes, and what was computed."""
        return self._table(TABLES[self._record["command"]])

    @cached_property
    def edges(self) -> "DataFrame":
        """The DataFrame that was passed, or the `src`, `dst` and `weight` that were read."""
        if self._edges is not None:
            return self._edges
        self._space.check_open()
        output, chunks = Output.create_scratch(self._folder / "edges"), self._chunks
        with output.claimed():
            step = self._space.run.step(_spelled, chunks.edges, chunks.ids)
            drafts, _ = step.write("write edges", "parquet", output.drafts)
            output.commit(named_parts({"rows": drafts}, "parquet"), [], {})
        return self._table("edges/rows")

    def summary(self) -> str:
        return summarise(self._record)

    def to_graphframe(self) -> Any:
        """A `GraphFrame` of `vertices` and `edges`. The session needs GraphFrames' jars."""
        require("topics" not in self.metrics, "A node has a rank for each topic. Blend them first.")
        try:
            from graphframes import GraphFrame
        except ImportError:
            raise MinesparkError("This needs: pip install 'minespark[graphframes]'") from None
        if not has_class("org.graphframes.GraphFrame"):
            raise MinesparkError(
                "Spark was started without GraphFrames' jars. Start it with "
                "--packages io.graphframes:graphframes-spark4_2.13:VERSION, as in docs/graphs.md."
            )
        return GraphFrame(self.vertices, self.edges)


def _spelled(_: Task, edges: pa.Table, ids: pa.Table) -> pa.Table:
    names = whole(ids["id"])
    edges = edges.set_column(0, "src", names.take(whole(edges["src"])))
    return edges.set_column(1, "dst", names.take(whole(edges["dst"])))


class RanksResult(GraphResult):
    @property
    def ranks(self) -> "DataFrame":
        return self.vertices

    def blend(self, weights: Mapping[Any, float]) -> "RanksResult":
        """The ranks for teleporting to each topic's set with a chance in proportion to its weight.

        The two results share scratch files, so closing one closes both. Cost: no round, no shuffle.
        """
        self._space.check_open()
        shares = blend_shares(self._record, weights)
        inputs = replace(self._inputs, given=[*self._inputs.given, shares])
        with self._space.target() as target:
            facts = inputs.record(self.options)
            record = blend(self._folder, self._record, shares, facts, self._space.run, target)
        return replace(self, _record=record, _inputs=inputs, _folder=target.output.place)


class HitsResult(GraphResult):
    @property
    def scores(self) -> "DataFrame":
        return self.vertices


class ComponentsResult(GraphResult):
    @property
    def components(self) -> "DataFrame":
        return self.vertices


class TrianglesResult(GraphResult):
    @property
    def triangles(self) -> "DataFrame":
        return self.vertices
