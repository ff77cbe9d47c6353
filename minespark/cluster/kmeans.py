"""k-means||: oversampling rounds, local search on the candidates, then Lloyd's rounds."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from minespark.cluster.model import Clusters, assigned, in_order
from minespark.cluster.options import KMeansOptions
from minespark.cluster.oversampling import FEWEST_PER_CENTER, first_sample, next_sample, usual_size
from minespark.cluster.publish import publish
from minespark.cluster.rounds import Assignment
from minespark.cluster.search import Search
from minespark.cluster.silhouette import silhouette
from minespark.runtime.arrays import Arrays, arrays, unbundle
from minespark.runtime.checkpoints import Reached
from minespark.runtime.task import Task
from minespark.vectors.applying import named
from minespark.vectors.draws import Sample, Sampler
from minespark.vectors.job import Record, VectorJob
from minespark.vectors.model import require_room
from minespark.vectors.nearest import Finder
from minespark.vectors.picture import MOST_DOTS, picture
from minespark.vectors.points import Partition
from minespark.vectors.reading import Form

# The search's work on all the rows, its polish there, and its work on a sample. See `Search`.
WHOLE_WORK, POLISH_WORK, SAMPLE_WORK = 6e8, 3e8, 2.5e8
REAL_GAIN = 2e-3  # a smaller share of a sample's cost may be chance


def kmeans(job: VectorJob) -> Record:
    options: KMeansOptions = job.options
    counts = list(map(int, options.k))
    require_room(max(counts), job.choice.width, "centres")
    points = job.load(Form(unit=options.spherical), 16 * max(counts) * job.choice.width)
    sampler = Sampler(points, options.seed)
    fits = [job.checkpoints.reach(f"k={k}", partial(_fit, job, sampler, k)) for k in counts]
    (state, held), facts = max(fits, key=lambda fit: fit[1]["silhouette"] or -1)

    found = unbundle(held.collect())
    model = Clusters(**job.about, metric=options.metric, centers=found["centers"])
    metrics = {name: facts[name] for name in ("k", "cost", "costs", "iterations", "converged")}
    tables = {}
    if options.apply:
        work = partial(_labelled, job.is_nameless, options.spherical)
        step = points.step(work, {}, replace(state, bounds=points.stored.bounds))
        tables["assignments"], notes = job.write_rows(step, "write")
        metrics["zero_vectors"] = sum(note["zeros"] for note in notes)
    findings = [] if facts["converged"] else ["The centres were still moving. See --iterations."]
    if len(fits) > 1:
        choices = [{name: fit[name] for name in ("k", "cost", "silhouette")} for _, fit in fits]
        tables["choices"] = job.small(**pa.Table.from_pylist(choices).to_pydict())
        metrics["choices"] = choices
        findings.append(f"The result is for k = {facts['k']}, which has the best silhouette.")
    job.discard([table for tables_, _ in fits for table in tables_])
    about = {"size": found["sizes"], "cost": found["costs"]}
    report = {"picture": facts["picture"], "findings": findings}
    return publish(job, model, about, tables, metrics, report, facts["k"])


def _fit(job: VectorJob, sampler: Sampler, count: int) -> Reached:
    options, points = job.options, sampler.points
    size = usual_size(count, points.width) if options.sample_size is None else options.sample_size
    size = max(size, FEWEST_PER_CENTER * count + 30)
    sample = first_sample(sampler, size)
    whole = points.count <= size
    with job.locally("search", len(sample.weights), count):
        search = _search(sample, options, WHOLE_WORK if whole else SAMPLE_WORK)
        fit = search.best(count)
        centers = (search.polished(fit, POLISH_WORK) if whole else fit).centers
    now = Assignment.of(points, centers[in_order(centers)])
    costs = [now.tally.cost]

    # A small cluster that one sample has missed is far from every centre, so the next has it.
    for number in range(1, 1 if whole else options.rounds):
        if not now.tally.cost:
            break
        sample = next_sample(sampler, size, number, now)
        with job.locally("search", len(sample.weights), count):
            better = _reconsidered(_search(sample, options, SAMPLE_WORK), now.centers, count)
        if better is None:
            break
        now = Assignment.of(points, better[in_order(better)], now)
        costs.append(now.tally.cost)

    before = None
    for iteration in range(options.iterations + 1):
        centers, saving = now.tally.moved(now.centers, options.spherical, before)
        converged = saving <= options.tol * now.tally.cost
        if converged or iteration == options.iterations:
            break
        before, now = now.centers, Assignment.of(points, centers, now)
        costs.append(now.tally.cost)

    scale = 0.5 if options.spherical else 1
    facts = {"k": count, "cost": scale * costs[-1], "costs": [scale * cost for cost in costs]}
    facts |= {
        "iterations": iteration,
        "converged": converged,
        **_looks(sample, now.centers, options),
    }
    found = {"centers": now.centers, "sizes": now.tally.weights, "costs": scale * now.tally.costs}
    return [now.state, job.hold(found)], facts


def _search(sample: Sample, options: KMeansOptions, work: float) -> Search:
    return Search(sample.points, sample.weights, options.spherical, options.seed, work)


def _reconsidered(search: Search, centers: np.ndarray, count: int) -> np.ndarray | None:
    """Other centres, if they suit a fresh sample clearly better."""
    known = search.settled(centers)
    trial = search.breath(known, count, count // 4 + 1)
    fit = search.improved(min(known, trial, key=lambda fit: fit.cost), count)
    gained = fit.cost < known.cost * (1 - REAL_GAIN) or len(fit.centers) > len(centers)
    return fit.centers if gained else None


def _looks(sample: Sample, centers: np.ndarray, options: KMeansOptions) -> dict[str, Any]:
    shown = max(MOST_DOTS, 15 * len(centers))
    points, weights = sample.points[:shown], sample.weights[:shown]
    labels = Finder(centers).nearest(points)
    score = silhouette(points, weights, labels, options.spherical) if len(options.k) > 1 else None
    return {"silhouette": score, "picture": picture(points, labels, centers)}


def _labelled(
    nameless: bool, spherical: bool, task: Task, partition: Partition, _: Arrays, state: pa.Table
) -> Iterator[pa.Table]:
    labels, squares = arrays(state, "label", "square")
    task.notes["zeros"] = 0
    for at, block in partition:
        columns = assigned(block.points, labels[at], squares[at], spherical)
        task.notes["zeros"] += columns["cluster"].null_count
        yield named(block, nameless, columns)
