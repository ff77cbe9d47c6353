"""Random projection, sized by the Johnson-Lindenstrauss lemma."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from minespark.reduce.options import ProjectionOptions
from minespark.reduce.signs import bands_for, jl_dimensions, project
from minespark.runtime.arrays import matrix_column
from minespark.runtime.options import require
from minespark.vectors.draws import Sampler
from minespark.vectors.job import Record, VectorJob
from minespark.vectors.model import Model
from minespark.vectors.reading import Form

CHECKED_ROWS, CHECKED_VALUES, BINS = 1000, 1 << 23, 40


@dataclass(frozen=True, eq=False, kw_only=True)
class Projection(Model):
    """`bands` are the signs for each input column, or 0 if the matrix is dense."""

    table = "reduced"

    dimensions: int
    bands: int
    seed: int

    def to_stored(self) -> dict[str, Any]:
        return super().to_stored() | {
            "dimensions": self.dimensions,
            "bands": self.bands,
            "seed": self.seed,
        }

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        return cls._create(
            stored, dimensions=stored["dimensions"], bands=stored["bands"], seed=stored["seed"]
        )

    @property
    def size(self) -> int:
        return self.dimensions

    def project(self, points: Any) -> np.ndarray:
        return project(points, self.dimensions, self.bands, self.seed)

    def outputs(self, points: Any) -> dict[str, pa.Array]:
        return {"features": matrix_column(self.project(points))}


def random_projection(job: VectorJob) -> Record:
    options: ProjectionOptions = job.options
    points = job.load(Form(dense=False), 0)
    dimensions = options.dimensions or jl_dimensions(points.count, options.epsilon)
    require(
        options.dimensions or dimensions < points.width,
        f"{points.count:,} rows need {dimensions:,} dimensions at epsilon {options.epsilon}, "
        f"and have only {points.width:,}. Raise --epsilon, give --dimensions, or use pca.",
    )
    sparse = options.matrix == "sparse" if options.matrix else points.sparse
    bands = bands_for(points.count, dimensions) if sparse else 0
    model = Projection(**job.about, dimensions=dimensions, bands=bands, seed=options.seed)

    widest = max(dimensions, 1 if points.sparse else points.width)
    sample = Sampler(points, options.seed).even(
        max(10, min(CHECKED_ROWS, CHECKED_VALUES // widest))
    )
    changes = _changes(model, sample.points)
    worst = float(np.abs(changes).max(initial=0))
    counts, edges = np.histogram(changes, BINS, (-worst, worst) if worst else (-1, 1))
    finding = (
        f"Projected to {dimensions:,} dimensions. Of {len(changes):,} sampled squared distances, "
        f"none changed by more than {worst:.1%}."
    )
    report = {
        "findings": [finding],
        "changes": {"counts": counts.tolist(), "edges": edges.tolist()},
    }
    metrics = {"dimensions": dimensions, "bands": bands, "worst_change": worst}
    return job.finish(model, job.write_applied(model, points)[0], metrics, report)


def _changes(model: Projection, sample: Any) -> np.ndarray:
    """The share by which the squared distance from each row to the next changes."""
    steps = sample[1:].astype(np.float64) - sample[:-1]
    before, after = (
        (steps * steps).sum(axis=1),
        np.square(model.project(steps), dtype=float).sum(axis=1),
    )
    return after[before > 0] / before[before > 0] - 1
