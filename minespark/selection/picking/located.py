"""How well the picks of facility location represent all points. Cost: one pass."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from minespark.jit import kernel
from minespark.runtime.arrays import frozen
from minespark.runtime.stored import Everywhere
from minespark.runtime.task import Task
from minespark.selection.picking.problems import BOUND_PAIRS, Locating
from minespark.similarity.items import Items
from minespark.vectors.nearest import squared_distance


def measure(
    items: Items, problem: Locating, chosen: pa.Table, room: float, sampled: bool
) -> tuple[np.ndarray, dict[str, Any]]:
    """The picks' gains over all points, in float64, and how far those are from them."""
    shared = Everywhere.of(items.run.work, chosen.select(["features"]), items.rows.partitions)
    step = items.run.step(partial(_distances, problem), items.rows, shared)
    totals = problem.scale * np.sum([n["totals"] for n in step.notes("measure gains")], axis=0)
    clients = problem.sample.rows if problem.sample and sampled else None
    estimated = clients and min(clients, BOUND_PAIRS / problem.count) < problem.count
    return -np.diff(totals, prepend=problem.scale * problem.reach * problem.count), {
        "mean_cost": totals[-1] / problem.count,
        "least_mean_cost": max(0, totals[-1] - room) / problem.count,
        "bound_is_estimated": bool(estimated),
    }


def _distances(problem: Locating, task: Task, rows: pa.Table, chosen: pa.Table) -> None:
    centers = problem.points(chosen).astype(np.float64)
    task.notes["totals"] = np.zeros(len(centers))
    for batch in rows.select(["features"]).to_batches():
        task.notes["totals"] += _running_costs(frozen(problem.points(pa.table(batch))), centers)


@kernel
def _running_costs(points: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """After each centre, the sum of the squared distances to the nearest so far."""
    totals = np.zeros(len(centers))
    for row in range(len(points)):
        least = np.inf
        for center in range(len(centers)):
            least = min(least, squared_distance(points, row, centers, center))
            totals[center] += least
    return totals
