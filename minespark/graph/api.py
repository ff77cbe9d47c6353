"""Link analysis from Python.

`edges` is a path, folder, glob or URI, a list of them, a Spark DataFrame, or anything with
`.vertices` and `.edges`, such as a GraphFrame. `vertices` is a table whose `id`s are nodes even
without edges, and whose other columns are kept in the result.

Chosen nodes (`teleport`, `trusted`, `root`) are a path or DataFrame of a table with `id`, a
collection of ids, or a mapping from ids to weights.
"""

import os
from typing import TYPE_CHECKING, Any

from minespark.graph.commands import ANALYSES
from minespark.graph.inputs import GraphInputs, edge_columns
from minespark.graph.job import GraphJob
from minespark.graph.options import GraphOptions, LinkOptions, PageRankOptions, TrustRankOptions
from minespark.graph.results import (
    ComponentsResult,
    GraphResult,
    HitsResult,
    RanksResult,
    TrianglesResult,
)
from minespark.graph.seeds import listed_seeds
from minespark.runtime.options import require
from minespark.runtime.workspace import Workspace, is_frame, matched_columns

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def pagerank(
    edges: Any,
    *,
    vertices: Any = None,
    teleport: Any = None,
    spark: "SparkSession | None" = None,
    **options: Any,
) -> RanksResult:
    """Rank nodes by where a random surfer spends its time (Page et al., 1999). Ranks sum to 1.

    Parameters
    ----------
    teleport
        Where the surfer teleports to, from dead ends too. By default, anywhere. For many sets in
        one run, a table with a `topic` column, or a mapping from topics to chosen nodes.
    **options
        The fields of `PageRankOptions`, such as `damping=0.85`, `tol=1e-8` and `weight_column`.

    Examples
    --------
    >>> edges = spark.createDataFrame([("a", "b")], "src string, dst string")
    >>> with pagerank(edges) as result:
    ...     [(row.id, round(row.pagerank, 6)) for row in result.ranks.sort("id").collect()]
    [('a', 0.350877), ('b', 0.649123)]

    Cost: one pass, one shuffle of the links, and in each round one of slices of the rank vector.
    The driver holds the list of files, and a sample of the edges.
    """
    return _run(
        "pagerank", RanksResult, PageRankOptions(**options), spark, edges, vertices, teleport
    )


def trustrank(
    edges: Any,
    *,
    trusted: Any,
    vertices: Any = None,
    spark: "SparkSession | None" = None,
    **options: Any,
) -> RanksResult:
    """PageRank, TrustRank from the `trusted` nodes, and spam mass: `1 - trustrank / pagerank`.

    Cost: that of `pagerank`, with two vectors. The options are those of `TrustRankOptions`.
    """
    require(trusted is not None, "Name the trusted nodes.")
    chosen = TrustRankOptions(**options)
    return _run("trustrank", RanksResult, chosen, spark, edges, vertices, trusted)


def hits(
    edges: Any,
    *,
    root: Any = None,
    vertices: Any = None,
    spark: "SparkSession | None" = None,
    **options: Any,
) -> HitsResult:
    """Hub and authority scores (Kleinberg, 1999), which each sum to 1.

    With `root`, only of those nodes and their neighbours, by the links among them.

    Cost: that of `pagerank`, with the links shuffled twice. The options are those of `LinkOptions`.
    """
    return _run("hits", HitsResult, LinkOptions(**options), spark, edges, vertices, root)


def components(
    edges: Any, *, vertices: Any = None, spark: "SparkSession | None" = None, **options: Any
) -> ComponentsResult:
    """Label each node with the smallest id in its weakly connected component.

    Cost: one pass, and shuffles of spanning forests. The options are those of `GraphOptions`.
    """
    return _run("components", ComponentsResult, GraphOptions(**options), spark, edges, vertices)


def triangles(
    edges: Any, *, vertices: Any = None, spark: "SparkSession | None" = None, **options: Any
) -> TrianglesResult:
    """Count the triangles that each node is in. Direction, self-loops and repeats are ignored.

    Cost: one pass, and one shuffle of a few copies of each edge. The options are `GraphOptions`.
    """
    return _run("triangles", TrianglesResult, GraphOptions(**options), spark, edges, vertices)


def _run[R: GraphResult](
    command: str,
    result: type[R],
    options: GraphOptions,
    spark: Any,
    edges: Any,
    vertices: Any,
    seeds: Any = None,
) -> R:
    if not is_frame(edges) and {"vertices", "edges"} <= set(dir(edges)):
        edges, vertices = edges.edges, edges.vertices if vertices is None else vertices
    frame = None
    if is_frame(edges):
        needed, names = matched_columns(edges, edge_columns(options))
        edges, frame = needed, edges.withColumnsRenamed({names["src"]: "src", names["dst"]: "dst"})
    listed = None
    if not (seeds is None or is_frame(seeds) or isinstance(seeds, str | os.PathLike)):
        listed, seeds = listed_seeds(seeds), None
    others = {"vertices": vertices, "seeds": seeds}
    sources = {"edges": edges} | {role: s for role, s in others.items() if s is not None}

    space = Workspace(list(sources.values()), options, spark)
    with space.closing_on_error():
        inputs = GraphInputs.of(dict(zip(sources, space.inputs, strict=True)), options, listed)
        with space.target() as target:
            job = GraphJob(command, space.run, inputs, options, target)
            record = job.finish(ANALYSES[command])
    return result(space, record, options, job.inputs, target.output.place, job.chunks, frame)
