"""Chosen nodes, in named sets: where PageRank teleports to, whom TrustRank trusts, HITS's root."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.errors import MinesparkError
from minespark.graph.ranges import Ranges
from minespark.runtime.arrays import array, arrays, table, whole
from minespark.runtime.blocks import Each, Input
from minespark.runtime.options import require
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task
from minespark.runtime.values import id_values, ids_like, weight_values

MOST_TOPICS = 10_000
NO_TOPIC = ""  # the name of the only set
TOO_MANY = (
    f"There may be {MOST_TOPICS:,} teleport sets in a run. Is the topic column the right one?"
)


def listed_seeds(seeds: Collection[Any]) -> pa.Table:
    """From ids, a mapping of ids to weights, or a mapping of topics to either."""
    require(isinstance(seeds, Collection), "Chosen nodes are a table, or a collection of ids.")
    require(len(seeds), "There are no chosen nodes.")
    one_set = not isinstance(seeds, Mapping) or all(isinstance(v, Real) for v in seeds.values())
    sets: Any = {NO_TOPIC: seeds} if one_set else seeds
    rows = []
    for topic, members in sets.items():
        members = [members] if isinstance(members, str | bytes | Real) else members
        require(len(members), f"The topic {topic!r} has no nodes.")
        weights = members if isinstance(members, Mapping) else dict.fromkeys(members, 1)
        rows += [(node, str(topic), weight) for node, weight in weights.items()]
    nodes, topics, given = zip(*rows, strict=True)
    try:
        ids, gaps = id_values(pa.array(nodes), True)
        shares, faults = weight_values(pa.array(given), True)
    except (pa.ArrowException, TypeError, OverflowError) as error:
        raise MinesparkError(f"Chosen nodes need ids of one type, and numbers: {error}") from None
    for at, cause in (gaps | faults).items():
        raise MinesparkError(f"The chosen node {nodes[at]!r} or its weight {cause}.")
    return table(id=ids, topic=topics, weight=shares)


@dataclass(frozen=True)
class Seeds:
    rows: Stored  # by range: position, topic, weight
    totals: dict[str, float]  # of each set's weights, in the order of their names
    unknown: int  # rows whose id is not in the graph


def place_seeds(run: Run, given: Stored | pa.Table, ranges: Ranges, nodes: Stored) -> Seeds:
    """Find the chosen nodes. Cost: one shuffle of their table."""
    source: Input = run.even(given) if isinstance(given, Stored) else Each([given])
    with run.scope():
        typed = run.step(partial(_typed, nodes.schema.field("id").type), source)
        routed = typed.exchange("route chosen nodes", ranges)
        rows = run.step(_find, routed, nodes.select("id")).save("find chosen nodes")
    topics = sorted({topic for note in routed.notes for topic in note["topics"]})
    require(len(topics) <= MOST_TOPICS, TOO_MANY)
    totals: Counter[str] = Counter()
    for note in rows.notes:
        totals.update(note["totals"])
    for topic in topics or [NO_TOPIC]:
        whose = f" of the set {topic!r}" if topic else ""
        require(totals[topic], f"No chosen node{whose} is in the graph, with a weight above 0.")
    found = sum(note["found"] for note in rows.notes)
    unknown = sum(note["rows"] for note in routed.notes) - found
    return Seeds(rows, {topic: totals[topic] for topic in topics}, unknown)


def _typed(kind: pa.DataType, task: Task, seeds: pa.Table) -> pa.Table:
    ids = ids_like(whole(seeds["id"]), kind)
    topics = seeds["topic"] if "topic" in seeds.column_names else pa.nulls(len(seeds))
    topics = topics.cast(pa.large_string()).fill_null(NO_TOPIC)
    require(len(names := topics.unique()) <= MOST_TOPICS, TOO_MANY)
    task.notes.update(topics=names.to_pylist(), rows=len(seeds))
    rows = table(id=ids, topic=topics, weight=seeds["weight"].cast(pa.float64()))
    return rows.filter(ids.is_valid())


def _find(task: Task, seeds: pa.Table, nodes: pa.Table) -> pa.Table:
    seeds = seeds.append_column("position", pc.index_in(seeds["id"], whole(nodes["id"])))
    seeds = seeds.filter(seeds["position"].is_valid())
    # As with edges, a repeat counts once unless there are weights.
    once = seeds.group_by(["position", "topic"], use_threads=False).aggregate([("weight", "sum")])
    rows = table(
        position=once["position"], topic=once["topic"], weight=once["weight_sum"].fill_null(1.0)
    )
    sums = rows.group_by("topic", use_threads=False).aggregate([("weight", "sum")]).to_pydict()
    task.notes.update(totals=dict(zip(sums["topic"], sums["weight_sum"], strict=True)))
    task.notes["found"] = len(seeds)
    return rows


def spread(seeds: pa.Table, totals: Mapping[str, float], out: np.ndarray) -> None:
    """Write the distribution of each of these sets into a column of `out`."""
    columns = pc.index_in(seeds["topic"], pa.array(list(totals), pa.large_string()))
    seeds = seeds.append_column("column", columns).filter(columns.is_valid())
    positions, weights = arrays(seeds, "position", "weight")
    column = array(seeds, "column")
    out[positions, column] = weights / np.array(list(totals.values()))[column]
