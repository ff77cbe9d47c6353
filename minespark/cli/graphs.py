"""The commands of link analysis."""

from functools import partial
from typing import Annotated, Any

from cyclopts import Parameter

from minespark.cli.parameters import FLAT, SPARK, Out, Spark
from minespark.cli.spark_options import SparkOptions
from minespark.errors import MinesparkError
from minespark.graph.options import GraphOptions, LinkOptions, PageRankOptions, TrustRankOptions
from minespark.runtime.options import JobOptions, require

Edges = Annotated[
    list[str], Parameter(help="Files, folders, globs or URIs of Parquet, CSV or edge lists.")
]
Vertices = Annotated[
    str | None, Parameter(help="A table of nodes, which may be isolated. Its columns are kept.")
]


def pagerank(
    edges: Edges,
    *,
    output: Out,
    vertices: Vertices = None,
    teleport: str | None = None,
    personalize: tuple[str, ...] = (),
    options: Annotated[PageRankOptions, FLAT] = PageRankOptions(),  # noqa: B008
    spark: Spark = SPARK,
) -> None:
    """Rank the nodes of a graph.

    Parameters
    ----------
    teleport
        A table of the nodes to teleport to: id, and optionally topic and weight.
    personalize
        Teleport only to this id. Repeat it for a ranking around each of several.
    """
    require(not (teleport and personalize), "Pass --teleport or --personalize, not both.")
    sets = {node: node for node in personalize} if len(personalize) > 1 else personalize
    _run("pagerank", edges, output, options, spark, vertices, teleport, sets)


def trustrank(
    edges: Edges,
    *,
    output: Out,
    trusted: str,
    vertices: Vertices = None,
    options: Annotated[TrustRankOptions, FLAT] = TrustRankOptions(),  # noqa: B008
    spark: Spark = SPARK,
) -> None:
    """Find TrustRank and spam mass, beside PageRank.

    Parameters
    ----------
    trusted
        A table of trusted nodes: id, and optionally weight.
    """
    _run("trustrank", edges, output, options, spark, vertices, trusted)


def hits(
    edges: Edges,
    *,
    output: Out,
    root: str | None = None,
    vertices: Vertices = None,
    options: Annotated[LinkOptions, FLAT] = LinkOptions(),  # noqa: B008
    spark: Spark = SPARK,
) -> None:
    """Score hubs and authorities.

    Parameters
    ----------
    root
        A table of ids. Only these nodes and their neighbours are scored.
    """
    _run("hits", edges, output, options, spark, vertices, root)


def _plain_command(name: str, purpose: str) -> Any:
    def command(
        edges: Edges,
        *,
        output: Out,
        vertices: Vertices = None,
        options: Annotated[GraphOptions, FLAT] = GraphOptions(),  # noqa: B008
        spark: Spark = SPARK,
    ) -> None:
        _run(name, edges, output, options, spark, vertices)

    command.__name__, command.__doc__ = name, purpose
    return command


components = _plain_command("components", "Label each node with its component's smallest id.")
triangles = _plain_command("triangles", "Count the triangles that each node is in.")


def _run(
    command: str,
    edges: list[str],
    output: str,
    options: GraphOptions,
    spark: SparkOptions,
    vertices: str | None,
    seeds: str | None = None,
    listed: Any = None,
) -> None:
    from minespark.cli.running import run_once
    from minespark.graph.commands import ANALYSES
    from minespark.graph.inputs import GraphInputs
    from minespark.graph.job import GraphJob
    from minespark.graph.seeds import listed_seeds
    from minespark.graph.summary import summarise
    from minespark.runtime.listing import list_files

    others = {"vertices": vertices, "seeds": seeds}
    files = {"edges": list_files(edges, options)}
    files |= {
        role: list_files([path], options) for role, path in others.items() if path is not None
    }
    inputs = GraphInputs.of(files, options, listed_seeds(listed) if listed else None)

    def job(run: Any, target: Any) -> dict[str, Any]:
        return GraphJob(command, run, inputs, options, target).finish(ANALYSES[command])

    run_once(inputs.together(command), output, options, spark, job, summarise)


def blend(
    result: str,
    /,
    *,
    output: Out,
    topic: list[str],
    options: Annotated[JobOptions, FLAT] = JobOptions(),  # noqa: B008
    spark: Spark = SPARK,
) -> None:
    """Mix the topics of a pagerank result, as if it had been run with that mix.

    Parameters
    ----------
    result
        The output of pagerank --teleport.
    topic
        NAME=WEIGHT. Repeat it for each topic.
    """
    from minespark.cli.running import run_once
    from minespark.graph import blending
    from minespark.graph.summary import summarise
    from minespark.runtime.listing import list_files
    from minespark.runtime.manifest import (
        list_parquet_parts,
        read_manifest,
    )
    from minespark.runtime.places import Place

    folder = Place.of(result)
    record = read_manifest(folder)
    shares = blending.blend_shares(record, dict(map(_weighted, topic)))
    inputs = list_files([folder / name for name in list_parquet_parts(record, "ranks")], options)
    inputs.territory.append(folder.resolved())
    inputs.given.append(shares)
    job = partial(blending.blend, folder, record, shares, inputs.record(options))
    run_once(inputs, output, options, spark, job, summarise)


def _weighted(text: str) -> tuple[str, float]:
    name, _, weight = text.rpartition("=")
    try:
        return name, float(weight)
    except ValueError:
        raise MinesparkError(f"--topic takes NAME=WEIGHT, not {text!r}.") from None


COMMANDS = pagerank, blend, trustrank, hits, components, triangles
