"""The tables and figures that every clustering has."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from minespark.cluster.model import Clusters
from minespark.runtime.arrays import matrix_column
from minespark.runtime.places import Place
from minespark.vectors.job import Record, VectorJob

REPORTED_SIZES = 200


def publish(
    job: VectorJob,
    model: Clusters,
    about: Mapping[str, Any],
    tables: Mapping[str, Sequence[Place]],
    metrics: Mapping[str, Any],
    report: Mapping[str, Any],
    asked: int,
) -> Record:
    """`about` are the columns of `centers/` after the first two, from `size` on."""
    count = len(model.centers)
    numbers, centers = np.arange(count, dtype=np.int32), matrix_column(model.centers)
    tables = {**tables, "centers": job.small(cluster=numbers, center=centers, **about)}
    cost = f", at a cost of {metrics['cost']:.8g}" if "cost" in metrics else ""
    findings = [f"Found {count:,} cluster{'s' * (count > 1)}{cost}.", *report.get("findings", ())]
    if count < asked:
        what = "direction" if model.form.unit else "point"
        where = "sample" if model.kind == "cure" else "input"
        found = f"the {where} has only {count:,} distinct {what}{'s' * (count > 1)}"
        findings.insert(1, f"That is fewer than k = {asked:,}, because {found}.")
    sizes = np.sort(about["size"])[::-1]
    sizes = sizes[np.linspace(0, count - 1, min(count, REPORTED_SIZES)).astype(int)]
    report = {**report, "findings": findings, "sizes": sizes.tolist()}
    return job.finish(model, tables, metrics, report, clusters=count)
