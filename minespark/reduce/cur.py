"""CUR (Mahoney and Drineas, 2009): A is about C U R, where C and R are its own columns and rows.

Both are picked by priority sampling, so none comes twice. U = C+ A R+ is the best for them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from minespark.reduce.options import CUROptions
from minespark.reduce.svd import find_basis, load
from minespark.runtime.arrays import Arrays, matrix_column
from minespark.vectors.draws import Sample, Sampler
from minespark.vectors.job import Record, VectorJob
from minespark.vectors.model import Model, require_room
from minespark.vectors.points import Partition
from minespark.vectors.reading import Block

PER_RANK, ROWS_PER_COLUMN, MOST_COLUMNS = 4, 2, 4096
NEGLIGIBLE = 1e-13  # of a Gramian's largest eigenvalue


@dataclass(frozen=True, eq=False, kw_only=True)
class Skeleton(Model):
    """A row is about `row[picked] @ u @ r`. `picked` counts columns from 0."""

    table = "reduced"

    picked: np.ndarray
    u: np.ndarray
    r: np.ndarray

    def to_stored(self) -> dict[str, Any]:
        return super().to_stored() | {"picked": self.picked, "u": self.u, "r": self.r}

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        return cls._create(stored, picked=stored["picked"], u=stored["u"], r=stored["r"])

    @property
    def size(self) -> int:
        return len(self.picked)

    def outputs(self, points: Any) -> dict[str, pa.Array]:
        return {"features": matrix_column(_dense(points[:, self.picked]))}

    def inverse_transform(self, reduced: np.ndarray) -> np.ndarray:
        return np.asarray(reduced) @ self.u @ self.r


def cur(job: VectorJob) -> Record:
    options: CUROptions = job.options
    points = load(job)
    basis, metrics, report = find_basis(job, points, centre=False)
    columns = min(options.keep_columns or PER_RANK * basis.size, points.width, MOST_COLUMNS)
    rows = min(options.keep_rows or ROWS_PER_COLUMN * columns, points.count)
    require_room(rows, points.width, "picked rows")

    total, (_, means, scatters) = report["total"], points.moments
    if options.sampling == "norm":
        shares = (scatters + points.count * np.square(means))[0] / total
        scoring = {"rate": np.array([1 / total])}
    else:
        real = basis.energy > NEGLIGIBLE * basis.energy[0]
        vectors, values = basis.components[real], basis.singular_values[real]
        shares = np.square(vectors).mean(axis=0)
        scoring = {"rate": np.array([1 / len(values)]), "turn": vectors.T / values}
    priorities = shares / np.random.default_rng(options.seed).random(points.width)
    picked = np.sort(
        np.argsort(-priorities, kind="stable")[: min(columns, np.count_nonzero(shares))]
    )
    sample = Sampler(points, options.seed).top("pick rows", rows, _shares, scoring)
    r = _dense(sample.points).astype(np.float64)

    # With R = W S Q, where Q has orthonormal rows, R+ = Q' S^-1 W'.
    w, s, q = np.linalg.svd(r, full_matrices=False)
    w, s, q = (part[s > s[0] * NEGLIGIBLE] for part in (w.T, s, q))
    sums = points.total("fit U", _overlaps, {"picked": picked, "q": np.ascontiguousarray(q.T)})
    lengths = np.sqrt(np.diag(sums["gram"]))[:, None] + np.finfo(float).tiny
    inverse = np.linalg.pinv(sums["gram"] / lengths / lengths.T, NEGLIGIBLE, hermitian=True)
    fitted = inverse @ (sums["cross"] / lengths) / lengths
    model = Skeleton(**job.about, picked=picked, u=fitted / s @ w, r=r)

    error = float(np.sqrt(max(0, 1 - (fitted * sums["cross"]).sum() / total)))
    best = float(np.sqrt(1 - metrics["energy"]))
    report["findings"].append(
        f"{len(picked):,} columns and {len(r):,} rows leave an error of {error:.2%} of the norm. "
        f"The SVD of rank {basis.size:,} leaves {best:.2%}."
    )
    tables = _tables(
        job, model, shares[picked], sample, _shares(scoring, Block(r, np.empty(0), None))
    )
    tables |= job.write_applied(model, points)[0]
    return job.finish(model, tables, {**metrics, "error": error, "svd_error": best}, report)


def _tables(
    job: VectorJob, model: Skeleton, column_shares: np.ndarray, rows: Sample, row_shares: np.ndarray
) -> dict[str, Any]:
    listed, names = job.choice.listed, job.choice.names
    spelled = [f"{names[0]}[{at}]" if listed else names[at] for at in model.picked.tolist()]
    named = dict(zip(rows.names.column_names, rows.names.columns, strict=True))
    u = matrix_column(model.u)
    return {
        "columns": job.small(column=model.picked, name=spelled, share=column_shares, u=u),
        "rows": job.small(**named, share=row_shares, features=matrix_column(model.r)),
    }


def _dense(points: Any) -> np.ndarray:
    return points if isinstance(points, np.ndarray) else points.toarray()


def _shares(given: Arrays, block: Block) -> np.ndarray:
    parts = block.points @ given["turn"] if "turn" in given else block.points.astype(np.float64)
    return (parts * parts).sum(axis=1) * given["rate"]


def _overlaps(partition: Partition, given: Arrays) -> Arrays:
    """C'C, and C'AQ'."""
    picked, q = given["picked"], given["q"]
    gram, cross = np.zeros((len(picked), len(picked))), np.zeros((len(picked), q.shape[1]))
    for _at, block in partition:
        c = block.points[:, picked].astype(np.float64)
        gram += _dense(c.T @ c)
        cross += c.T @ (block.points @ q)
    return {"gram": gram, "cross": cross}
