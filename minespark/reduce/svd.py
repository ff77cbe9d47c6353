"""SVD and PCA."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pyarrow as pa

from minespark.reduce.krylov import Goal, Spectrum, exactly, iteratively
from minespark.reduce.options import USUAL_ENERGY, SVDOptions
from minespark.reduce.products import add_transposed, centred, sparse_product
from minespark.runtime.arrays import Arrays, matrix_column, unbundle
from minespark.runtime.checkpoints import Reached
from minespark.runtime.options import require
from minespark.vectors.job import Record, VectorJob
from minespark.vectors.model import Model, require_room
from minespark.vectors.nearest import scale_below_one
from minespark.vectors.points import Partition, Points
from minespark.vectors.reading import Form

# The whole scatter takes width^2 operations a row, and iterating 4 width x block in each pass.
USUAL_PASSES, WIDEST_WHOLE, NARROW = 6, 2048, 512
SINGLE_RANGE = 30  # float32 products serve singular values down to this factor below the largest
NEAR, TAME = 4, 1e10  # the mean's energy over the scatter's, and scales that float32 can square
REPORTED_VALUES = 500


@dataclass(frozen=True, eq=False, kw_only=True)
class Basis(Model):
    """A row is about `mean + reduced @ components`. For an SVD, the mean is 0."""

    table = "reduced"

    components: np.ndarray
    singular_values: np.ndarray
    mean: np.ndarray
    energy: np.ndarray  # each component's share of the sum of squares

    def to_stored(self) -> dict[str, Any]:
        return super().to_stored() | {
            "components": self.components,
            "singular_values": self.singular_values,
            "mean": self.mean,
            "energy": self.energy,
        }

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        return cls._create(
            stored,
            components=stored["components"],
            singular_values=stored["singular_values"],
            mean=stored["mean"],
            energy=stored["energy"],
        )

    @property
    def size(self) -> int:
        return len(self.components)

    @cached_property
    def _columns(self) -> tuple[np.ndarray, np.ndarray]:
        return np.ascontiguousarray(self.components.T), self.components @ self.mean

    def project(self, points: Any) -> np.ndarray:
        if not isinstance(points, np.ndarray):
            return sparse_product(points, *self._columns)
        offsets = centred(points, self.mean, 1.0, points.dtype) if self.mean.any() else points
        return offsets @ self._columns[0].astype(points.dtype, copy=False)

    def outputs(self, points: Any) -> dict[str, pa.Array]:
        return {"features": matrix_column(self.project(points))}

    def inverse_transform(self, reduced: np.ndarray) -> np.ndarray:
        return np.asarray(reduced) @ self.components + self.mean


def decompose(job: VectorJob) -> Record:
    """The command is `svd`, or `pca`, which takes the mean away first."""
    points = load(job)
    model, metrics, report = find_basis(job, points, job.command == "pca")
    numbers = np.arange(model.size, dtype=np.int32)
    about = {"singular_value": model.singular_values, "energy": model.energy}
    tables = {
        "components": job.small(component=numbers, **about, vector=matrix_column(model.components)),
        **job.write_applied(model, points)[0],
    }
    return job.finish(model, tables, metrics, report)


def load(job: VectorJob) -> Points:
    width, rank = job.choice.width, job.options.rank or 1
    require(rank <= width, f"The rank, {rank:,}, is above the {width:,} values of a row.")
    block = Goal(job.options.rank, 0, 0, 0).block
    require_room(min(block, width), width, "vectors")
    return job.load(
        Form(dense=False, keyed=job.command == "cur"),
        16 * width * (width if _is_narrow(job, block) else block),
    )


def _is_narrow(job: VectorJob, block: int) -> bool:
    cheaper = 2 * block if job.choice.sparse else max(4 * USUAL_PASSES * block, NARROW)
    return job.choice.width <= min(cheaper, WIDEST_WHOLE) or job.choice.width <= 2 * block


def find_basis(
    job: VectorJob, points: Points, centre: bool
) -> tuple[Basis, dict[str, Any], dict[str, Any]]:
    """Also its metrics, and its part of the report."""
    options: SVDOptions = job.options
    mean, scatter = points.moments.means[0], points.moments.scatters.sum()
    shift = mean * (0 if centre else np.sqrt(points.count))
    total, most = float(scatter + shift @ shift), min(points.count, points.width)
    require(total, "All rows are the same." if centre else "All rows are zero.")
    require((options.rank or 1) <= most, f"The rank, {options.rank}, is above the {most:,} rows.")
    goal = Goal(options.rank, options.energy or USUAL_ENERGY, total, most)

    def compute() -> Reached:
        values, vectors, *facts = _spectrum(job, points, shift, goal)
        signs = np.sign(vectors[np.arange(len(vectors)), np.abs(vectors).argmax(axis=1)])
        found = job.hold({"values": values, "vectors": vectors * signs[:, None]})
        return [found], dict(zip(("passes", "converged"), facts, strict=True))

    (held,), facts = job.checkpoints.reach("spectrum", compute)
    job.discard([held])
    values, vectors = map(np.array, unbundle(held.collect()).values())
    kept = values[: len(vectors)]
    parts: dict[str, Any] = {"singular_values": kept, "energy": np.square(kept) / total}
    model = Basis(**job.about, components=vectors, mean=mean * centre, **parts)
    energy, whole = min(1, float(model.energy.sum())), "variance" if centre else "sum of squares"
    findings = [f"Rank {len(kept):,} keeps {energy:.2%} of the {whole}."]
    if not facts["converged"]:
        findings.append(f"After {facts['passes']} passes it had not converged. See --passes.")
    metrics = {"rank": len(kept), "energy": energy, "singular_values": kept.tolist(), **facts}
    return (
        model,
        metrics,
        {"findings": findings, "spectrum": values[:REPORTED_VALUES].tolist(), "total": total},
    )


def _spectrum(job: VectorJob, points: Points, shift: np.ndarray, goal: Goal) -> Spectrum:
    options: SVDOptions = job.options
    # At this scale no entry of the scatter is above 1, so that float32 cannot overflow.
    scale = scale_below_one(np.sqrt(points.moments.scatters.sum()))
    scaled = goal._replace(total=goal.total * scale**2)

    def solve(kind: type) -> Spectrum:
        multiply = partial(_multiply, points, scale, kind)
        if _is_narrow(job, goal.block):
            return exactly(multiply(None), shift * scale, scaled)
        return iteratively(
            multiply, shift * scale, scaled, options.tol, options.passes, options.seed
        )

    found = solve(np.float32 if points.single else np.float64)
    # Squaring the matrix squares the range of its singular values. The mean's is not in play.
    largest = found.values[int(found.values[0] > 1 and len(found.values) > 1)]
    if points.single and largest > SINGLE_RANGE * found.values[len(found.vectors) - 1]:
        again = solve(np.float64)
        found = again._replace(passes=found.passes + again.passes)
    return found._replace(values=found.values / scale)


def _multiply(points: Points, scale: float, kind: type, block: np.ndarray | None) -> np.ndarray:
    """The scatter times a block of columns, or the scatter itself. Cost: one pass."""
    if block is None and points.sparse:
        block = np.eye(points.width)
    mean, scatter = points.moments.means[0], points.moments.scatters.sum()
    # Near the origin, it costs no digits to take the mean away afterwards, and saves a copy.
    near = points.count * mean @ mean <= NEAR * scatter and 1 / TAME < scale < TAME
    given = {"mean": mean * (not near)}
    if block is not None:
        given["block"] = block.astype(kind, copy=False)
    work = partial(_scatter, 1.0 if near else scale, kind)
    product = points.total("multiply", work, given)["product"]
    if near:
        product = product - np.outer(points.count * mean, mean if block is None else mean @ block)
    return product * scale**2 if near else product


def _scatter(scale: float, kind: type, partition: Partition, given: Arrays) -> Arrays:
    mean, block = given["mean"], given.get("block")
    product = np.zeros((len(mean), len(mean)) if block is None else block.shape)
    shift, sums = None, 0
    for _at, (points, *_rest) in partition:
        if isinstance(points, np.ndarray):
            plain = scale == 1 and points.dtype == kind and not mean.any()
            offsets = points if plain else centred(points, mean, scale, kind)
            # This way round, BLAS need not transpose the long side, which is 1.4 times as fast.
            product += ((offsets if block is None else offsets @ block).T @ offsets).T
        else:
            assert block is not None
            shift = mean @ block if shift is None else shift
            factors = sparse_product(points, block, shift) * scale**2
            add_transposed(points, factors, product)
            sums += factors.sum(axis=0)
    if shift is not None:
        product -= np.outer(mean, sums)
    return {"product": product}
