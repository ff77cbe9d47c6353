"""Lloyd's rounds over all the points. Each row's label, distance and clearance stay beside it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from minespark.cluster.lloyd import Round, Tally
from minespark.runtime.arrays import Arrays, array, table
from minespark.runtime.places import Place
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task
from minespark.vectors.points import Partition, Points, gather, leave


@dataclass(frozen=True)
class Assignment:
    centers: np.ndarray
    state: Stored
    tally: Tally
    searched: int  # rows that their bounds did not settle

    @classmethod
    def of(
        cls, points: Points, centers: np.ndarray, last: "Assignment | None" = None
    ) -> "Assignment":
        """Cost: one pass. Each task gets the centres, and gives their sums. `last` is used up."""
        given, inputs = {"centers": centers}, []
        if last and last.centers.shape == centers.shape:
            given["before"], inputs = last.centers, [last.state]
        state = points.step(partial(_assign, points.run.work), given, *inputs).save("assign")
        if last:
            last.state.remove()
        tally = Tally(**gather(points.run, state.notes, _added))
        return cls(centers, state, tally, sum(note["searched"] for note in state.notes))


def _assign(
    folder: Place, task: Task, partition: Partition, given: Arrays, last: pa.Table | None = None
) -> Iterator[pa.Table]:
    step, size = Round(given["centers"], given.get("before")), len(partition)
    labels, clearances, squares = np.empty(size, np.int32), np.empty(size), np.empty(size)
    if last is not None:
        labels[:], clearances[:] = array(last, "label"), array(last, "clearance")
    for at, block in partition:
        squares[at] = step.assign(block.points, block.weights, labels[at], clearances[at])
    task.notes["searched"] = step.searched
    leave(folder, task, step.tally._asdict())
    yield table(label=labels, square=squares, clearance=clearances)


def _added(parts: list[Arrays]) -> Arrays:
    return Tally.added([Tally(**part) for part in parts])._asdict()
