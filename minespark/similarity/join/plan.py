"""A similarity join: sample, plan, find the candidates, and verify each."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement, product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.runtime.arrays import array, table
from minespark.runtime.blocks import added
from minespark.runtime.keys import KeyIndex
from minespark.runtime.options import require
from minespark.runtime.stages import Step
from minespark.runtime.stored import Everywhere
from minespark.runtime.task import Task
from minespark.similarity.candidates import Met, bucket_pairs, meeting
from minespark.similarity.items import ITEM, Items, ItemsJob, Picked, Side
from minespark.similarity.join.options import SimilarityJoinOptions
from minespark.similarity.join.planner import Census, Plan, choose_plan, refuse
from minespark.similarity.metrics import Cosine, Distance, Hamming, Jaccard, Metric
from minespark.similarity.shapes import set_shape, vector_shape
from minespark.vectors.job import Record

SAMPLE_ROWS, SAMPLE_BYTES, FEWEST_SAMPLED = 1200, 16 << 20, 50
PAIRS_PER_ROW, USUAL_MOST_PAIRS = 100, 100_000_000
PROBE_WORK, FEWEST_PROBES = 1e9, 200  # nanoseconds, and rows, for measuring the recall
TASK_WORK, TASKS_PER_CORE, BINS = 2e8, 3, 40


def join(job: ItemsJob) -> Record:
    options: SimilarityJoinOptions = job.options
    metric = _metric(options)
    if isinstance(metric, Distance):
        shapes = [vector_shape(job.parts[0], options, directed := options.metric == "cosine")]
        shapes += [
            vector_shape(part, options, directed, shapes[0].names, lenient=True)
            for part in job.parts[1:]
        ]
        require(
            shapes[0].width == shapes[-1].width,
            f"The inputs hold {' and '.join(s.description for s in shapes)}.",
        )
    else:
        shapes = [set_shape(part, options, options.metric == "hamming") for part in job.parts]
    items = job.load(shapes)
    alone, (left, right) = len(shapes) == 1, (items.sides[at] for at in (0, -1))
    limit = (
        max(USUAL_MOST_PAIRS, PAIRS_PER_ROW * items.rows.rows)
        if options.max_pairs is None
        else options.max_pairs
    )

    row_bytes = items.rows.nbytes / max(1, items.rows.rows)
    size = min(SAMPLE_ROWS, max(FEWEST_SAMPLED, int(SAMPLE_BYTES / max(1, row_bytes))))
    samples = items.samples(size, options.seed)
    plan = Plan(None, 0, 0, 1)
    if all(map(len, samples)):
        with job.locally("plan", sum(map(len, samples)), 1):
            some, others = (metric.items(samples[at]["features"]) for at in (0, -1))
            sampled = _pair_count(len(samples[0]), len(samples[-1]), alone)
            pairs = _pair_count(left.size, right.size, alone)
            census = Census.of(metric, some, others, alone, sampled, pairs)
            census.refuse_over(limit)
            plan = choose_plan(metric, census, some, items.rows.rows, row_bytes, options)

    affordable = int(PROBE_WORK / plan.pair_cost / max(1, right.size))
    probes, best = samples[0][: max(FEWEST_PROBES, affordable)], float(metric.loosest < 1)
    edges = np.linspace(min(options.threshold, best), max(options.threshold, best), BINS + 1)
    output = _Output(
        metric, left, right, alone, not job.inputs.has_order, limit, array(probes, ITEM), edges
    )
    if plan.scheme:
        candidates = bucket_pairs(items, plan.scheme, metric.items, plan.sent, not alone)
        files, notes = job.write(meeting(items, candidates, output.verify), "verify")
    else:
        files, notes = job.write(_all_pairs(items, output, plan.pair_cost), "compare all")
    totals = added(notes)
    refuse(totals["pairs"] > limit, f"{totals['pairs']:,}", limit)

    metrics = {
        "method": str(plan.scheme or "the exact join"),
        "estimated_pairs": round(plan.results),
    }
    findings = [f"Found {totals['pairs']:,} pairs by {metrics['method']}, and verified each."]
    if plan.scheme:
        truth = _true_pairs(items, metric, probes, alone)
        metrics |= {"recall": totals["probed"] / truth if truth else None, "sampled_pairs": truth}
        findings.append(
            f"Recall is {metrics['recall']:.2%}, on the {truth:,} true pairs of a sample."
            if truth
            else f"Recall could not be measured: {len(probes):,} sampled rows have no pair."
        )
    report = {
        "findings": findings,
        "scores": {"counts": totals["bins"].tolist(), "edges": edges.tolist()},
    }
    return job.finish(
        {"pairs": files},
        metrics,
        report,
        pairs=totals["pairs"],
        candidates=totals.get("candidates", 0),
    )


def _metric(options: SimilarityJoinOptions) -> Metric:
    if options.metric == "jaccard":
        return Jaccard(options.metric, options.threshold, options.bits)
    kinds: dict[str, type[Cosine | Hamming]] = {"cosine": Cosine, "hamming": Hamming}
    return kinds.get(options.metric, Distance)(options.metric, options.threshold)


def _pair_count(left: int, right: int, alone: bool) -> int:
    return math.comb(left, 2) if alone else left * right


@dataclass(frozen=True)
class _Output:
    """From pairs that passed to the result's rows."""

    metric: Metric
    left: Side
    right: Side
    alone: bool
    by_id: bool  # the rows have no order, so the smaller id goes left
    limit: int
    probes: np.ndarray
    edges: np.ndarray

    def verify(self, task: Task, batches: Iterator[Met]) -> Iterator[pa.Table]:
        self._begin(task)
        for met in batches:
            ends = (self.metric.items(rows["features"]) for rows in met[:2])
            i, j, scores = self.metric.passing(next(ends), next(ends), met.i, met.j)
            yield self._rows(task, Met(met.left, met.right, i, j), scores)

    def compare(self, task: Task, left: pa.Table, right: pa.Table) -> Iterator[pa.Table]:
        self._begin(task)
        left, right = left.combine_chunks(), right.combine_chunks()
        same = len(left) and len(right) and left[ITEM][0] == right[ITEM][0]
        task.records_in += 0 if same else len(right)
        nothing = np.empty(0, np.int64)
        yield self._rows(task, Met(left, right, nothing, nothing), np.empty(0))
        ends = (self.metric.items(rows["features"]) for rows in (left, right))
        for i, j, scores in self.metric.pairs(next(ends), next(ends), bool(same)):
            if len(i):
                yield self._rows(task, Met(left, right, i, j), scores)

    def _begin(self, task: Task) -> None:
        task.notes |= {"pairs": 0, "probed": 0, "bins": 0}

    def _rows(self, task: Task, met: Met, scores: np.ndarray) -> pa.Table:
        task.notes["pairs"] += len(scores)
        refuse(task.notes["pairs"] > self.limit, f"over {task.notes['pairs'] - 1:,}", self.limit)
        task.notes["bins"] += np.histogram(scores.clip(*self.edges[[0, -1]]), self.edges)[0]
        probed = KeyIndex(self.probes)
        for rows, places in ((met.left, met.i), (met.right, met.j)):
            task.notes["probed"] += int((probed.find(array(rows, ITEM)[places]) >= 0).sum())
        left, right = (
            self.left.names(met.left["id"].take(met.i)),
            self.right.names(met.right["id"].take(met.j)),
        )
        if self.alone and self.by_id:
            ordered = pc.less_equal(left, right)
            left, right = pc.if_else(ordered, left, right), pc.if_else(ordered, right, left)
        return table(left=left, right=right, score=scores)


def _all_pairs(items: Items, output: _Output, pair_cost: float) -> Step:
    """Each two groups of rows meet in one task. Cost: a row is read once for each other group."""
    run = items.run
    work = items.sides[0].size * items.sides[-1].size * pair_cost
    busy = math.sqrt(min(TASKS_PER_CORE * run.cores, work / TASK_WORK))
    groups = [
        items.of(side, math.ceil(max(busy, items.nbytes(side) / run.task_bytes)))
        for side in range(len(items.sides))
    ]
    counts = [range(rows.partitions) for rows in groups]
    meetings = combinations_with_replacement(counts[0], 2) if output.alone else product(*counts)
    lefts, rights = zip(*meetings, strict=True)
    return run.step(output.compare, Picked(groups[0], lefts), Picked(groups[-1], rights))


def _true_pairs(items: Items, metric: Metric, probes: pa.Table, alone: bool) -> int:
    """Of the probes, by the exact join. Cost: one pass."""
    run, rows = items.run, items.of(-1, items.run.partitions(items.nbytes(-1))).select("features")
    held = Everywhere.of(run.work, probes.select(["features"]), rows.partitions)
    notes = run.step(partial(_count_pairs, metric), rows, held).notes("measure recall")
    return added(notes)["pairs"] - len(probes) * alone


def _count_pairs(metric: Metric, task: Task, rows: pa.Table, probes: pa.Table) -> None:
    ends = metric.items(rows["features"]), metric.items(probes["features"])
    task.notes["pairs"] = sum(len(found[0]) for found in metric.pairs(*ends, False))
