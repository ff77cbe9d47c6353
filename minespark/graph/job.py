"""What every graph job does around its algorithm: read the graph, and commit the result."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from minespark.graph.inputs import GraphInputs
from minespark.graph.numbering import number_nodes
from minespark.graph.options import GraphOptions
from minespark.graph.ranges import Ranges
from minespark.graph.reading import Chunks, read_graph
from minespark.graph.seeds import Seeds, place_seeds
from minespark.graph.stripes import Direction, Stripes, build_stripes
from minespark.runtime.arrays import table, whole
from minespark.runtime.checkpoints import Reached
from minespark.runtime.job import Job, Target
from minespark.runtime.places import Place
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored, write_chunk

# Options that do not shape the stripes. A run that changes nothing else reuses the checkpoints.
LATER_OPTIONS = ("tol", "max_rounds", "damping", "iterations")
TABLES = {
    "pagerank": "ranks",
    "trustrank": "ranks",
    "blend": "ranks",
    "hits": "scores",
    "components": "components",
    "triangles": "triangles",
}


@dataclass
class Findings:
    drafts: list[Place]  # of the job's one table
    counts: dict[str, int]
    metrics: dict[str, Any] = field(default_factory=dict)
    report: dict[str, Any] = field(default_factory=dict)


class GraphJob(Job):
    def __init__(
        self, command: str, run: Run, graph: GraphInputs, options: GraphOptions, target: Target
    ) -> None:
        super().__init__(command, run, graph.together(command), options, target, LATER_OPTIONS)
        self._graph = graph

    def read(self, both_ways: bool) -> Chunks:
        self.chunks = read_graph(self.run, self.checkpoints, self._graph, self.options, both_ways)
        return self.chunks

    def stripes(self, *directions: Direction) -> tuple[Stored, Seeds | None, list[Stripes]]:
        """The nodes, the chosen ones, and matrices. It resumes from the checkpoint "stripes"."""
        run, both_ways = self.run, directions != ("in",)
        chunks = self.read(both_ways)

        def build() -> Reached:
            graph = number_nodes(run, chunks, both_ways)
            built = [build_stripes(run, graph, direction) for direction in directions]
            splitters = Stored.of([write_chunk(run.work, table(id=graph.ranges.splitters))])
            tables = [graph.nodes, splitters, *(rows for tables, _ in built for rows in tables)]
            return tables, {"stripes": [facts for _, facts in built]}

        (nodes, splitters, *tables), facts = self.checkpoints.reach("stripes", build)
        seeds, given = None, chunks.others.get("seeds", self._graph.listed)
        if given is not None:
            ranges = Ranges(nodes.partitions, whole(splitters.collect()["id"]), pa.array([]))
            seeds = place_seeds(run, given, ranges, nodes)
        each = enumerate(facts["stripes"])
        return nodes, seeds, [Stripes.near(run, tables[3 * i : 3 * i + 3], f) for i, f in each]

    def finish(self, analysis: Callable[["GraphJob"], Findings]) -> dict[str, Any]:
        """Run the algorithm, commit, and return `run.json`."""
        with self.run.scope():
            found = analysis(self)
        return self.commit(
            {TABLES[self.command]: found.drafts},
            self.chunks.sources,
            counts=self.chunks.counts | found.counts,
            metrics=found.metrics,
            unused_columns=self._graph.unused,
            report=found.report,
        )
