"""From the picks to `selected/`, the metrics and the report."""

import math
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from minespark.runtime.job import Job
from minespark.runtime.tables import write_table
from minespark.selection.picking.greedy import Limits
from minespark.selection.picking.options import MOST_PICKS, SelectOptions

PLOTTED, LISTED = 1000, 10


class Outcome(NamedTuple):
    ids: Any
    gains: np.ndarray
    costs: np.ndarray | None
    headroom: float  # what the best set could add to the picks
    metrics: dict[str, Any]


def limits_of(options: SelectOptions) -> Limits:
    return Limits(options.k or MOST_PICKS, math.inf if options.budget is None else options.budget)


def publish(job: Job, outcome: Outcome) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """The tables, the metrics, and the report's section."""
    ids, gains, costs, room, own = outcome
    rows = pa.table({"id": ids, "rank": 1 + np.arange(len(gains)), "gain": gains})
    value = float(gains.sum())
    metrics = {"picks": len(gains), "value": value, "upper_bound": value + room}
    if costs is not None:
        rows, metrics = rows.append_column("cost", [costs]), metrics | {"cost": float(costs.sum())}
    first = [row | {"id": str(row["id"])} for row in rows[:LISTED].to_pylist()]
    report = {"panel": "select", "gains": gains[:PLOTTED].tolist(), "first": first}
    drafts = [write_table(rows, job.target.form, job.target.output.drafts)]
    return {"selected": drafts}, metrics | own, report
