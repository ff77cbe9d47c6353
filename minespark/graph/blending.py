"""The ranks for a mix of teleport sets, from each set's own ranks (Haveliwala, 2002).

Dead ends teleport to the set, so ranks are not linear in it, and a plain average would be wrong.
Ranks divided by the share of rank that teleports in a step are linear: they solve y = d P y + v.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from minespark.graph.leaders import leaders_of, overall
from minespark.runtime.arrays import array
from minespark.runtime.blocks import Each
from minespark.runtime.job import Target
from minespark.runtime.manifest import (
    list_parquet_parts,
)
from minespark.runtime.options import require
from minespark.runtime.places import Place
from minespark.runtime.stages import Run
from minespark.runtime.tables import named_parts
from minespark.runtime.task import Task


def blend_shares(record: dict[str, Any], weights: Mapping[Any, float]) -> dict[str, float]:
    """What each topic's ranks contribute, given the `run.json` of their run."""
    topics = record.get("metrics", {}).get("topics")
    require(topics, "Only a pagerank result with named teleport sets can be blended.")
    require(list_parquet_parts(record, "ranks"), "Only a result in Parquet can be blended.")
    require(record["options"]["damping"] < 1, "Ranks with damping 1 cannot be blended.")
    shares = {}
    for name, weight in weights.items():
        known = ", ".join(list(topics)[:20])
        require(str(name) in topics, f"There is no topic {str(name)!r}. There are: {known}.")
        require(0 <= weight < math.inf, f"The weight of {name!r} must be 0 or more.")
        shares[str(name)] = weight / topics[str(name)]["teleported"]
    total = sum(shares.values())
    require(total > 0, "Give at least one topic a weight above 0.")
    return {name: share / total for name, share in shares.items() if share}


def blend(
    folder: Place,
    record: dict[str, Any],
    shares: Mapping[str, float],
    facts: dict[str, Any],
    run: Run,
    target: Target,
) -> dict[str, Any]:
    """Commit the blend to a claimed output. Cost: a pass over the topics' files, and no shuffle."""
    output, form = target.output, target.form
    topics, before = record["metrics"]["topics"], len(run.ledger)
    batches = 1 + max(topic["batch"] for topic in topics.values())
    files = np.reshape(
        list_parquet_parts(record, "ranks"), (batches, -1)
    )  # a column for each stripe
    parts = [
        [(folder / stripe[topics[name]["batch"]], name, share) for name, share in shares.items()]
        for stripe in files.T
    ]
    drafts, notes = run.step(_blend, Each(parts)).write("blend", form, output.drafts)
    blended = {
        "command": "blend",
        "counts": {"nodes": record["counts"]["nodes"]},
        "metrics": {"shares": dict(shares)},
        "cost": run.ledger.cost(since=before).to_json(),
        **facts,
        "report": {"leaders": {"PageRank": overall(note["leaders"] for note in notes)}},
    }
    return output.commit(named_parts({"ranks": drafts}, form), [], blended)


def _blend(task: Task, parts: list[tuple[Place, str, float]]) -> pa.Table:
    def read(place: Place, topic: str, columns: list[str] | None = None) -> pa.Table:
        with place.open() as file:
            return pq.read_table(file, columns=columns, filters=[("topic", "=", topic)])

    ranks: Any = sum(
        array(read(file, t, ["pagerank"]), "pagerank") * share for file, t, share in parts
    )
    nodes = read(*parts[0][:2]).drop_columns(["topic", "pagerank"])
    task.records_in += len(nodes) * len(parts) - len(parts)
    task.notes["leaders"] = leaders_of(nodes["id"], ranks)
    return nodes.append_column("pagerank", [ranks])
