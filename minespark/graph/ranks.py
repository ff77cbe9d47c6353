"""The plans of PageRank and TrustRank."""

from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from minespark.graph.extrapolation import MEMORY
from minespark.graph.job import Findings, GraphJob
from minespark.graph.leaders import leaders_of, overall
from minespark.graph.numbering import with_columns
from minespark.graph.seeds import NO_TOPIC, Seeds
from minespark.graph.stripes import Stripes
from minespark.graph.surfer import Solution, Teleports, ranks_of, solve
from minespark.runtime.blocks import Notes
from minespark.runtime.places import Place
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task, Work

VECTOR_TASKS = 6  # the memory of the vectors solved together, in task_bytes
WIDEST = 32  # more vectors than this at once no longer share the cache
SHOWN_TOPICS = 12


def rank_pages(job: GraphJob) -> Findings:
    """PageRank: plain, or for each teleport set, as many at once as fit a task.

    Cost: one pass, one shuffle of the links, and in each round one of slices of the vectors.
    """
    nodes, seeds, (stripes,) = job.stripes("both" if job.options.undirected else "in")
    found = _findings(nodes, seeds, stripes)
    topics, solutions = {}, []
    for batch, teleports in enumerate(_batches(job, nodes, seeds, stripes)):
        names = list(teleports.totals) or [NO_TOPIC]
        solution, drafts, notes = _solved(job, nodes, seeds, stripes, teleports, _pagerank_rows)
        found.drafts += drafts
        solutions.append(solution)
        for column, name in enumerate(names):
            topics[name] = {"batch": batch, "teleported": float(solution.teleported[column])}
            if len(topics) <= SHOWN_TOPICS:
                title = f"PageRank for {name}" if name else "PageRank"
                found.report["leaders"][title] = overall(note[column] for note in notes)
    found.metrics = _convergence(found, solutions) | (
        {} if NO_TOPIC in topics else {"topics": topics}
    )
    return found


def rank_by_trust(job: GraphJob) -> Findings:
    """TrustRank (Gyöngyi, Garcia-Molina and Pedersen, 2004) and PageRank, in the same rounds."""
    nodes, seeds, (stripes,) = job.stripes("both" if job.options.undirected else "in")
    assert seeds
    found, teleports = _findings(nodes, seeds, stripes), Teleports(seeds.totals, 1 / nodes.rows)
    solution, found.drafts, notes = _solved(job, nodes, seeds, stripes, teleports, _trust_rows)
    for column, title in enumerate(["TrustRank", "PageRank", "PageRank less TrustRank"]):
        found.report["leaders"][title] = overall(note[column] for note in notes)
    found.metrics = _convergence(found, [solution])
    return found


def _findings(nodes: Stored, seeds: Seeds | None, stripes: Stripes) -> Findings:
    counts = {"nodes": nodes.rows, "links": stripes.links}
    counts["dead_ends"] = sum(stripes.facts["dead_ends"])
    return Findings(
        [], counts | ({"unknown_seeds": seeds.unknown} if seeds else {}), {}, {"leaders": {}}
    )


def _batches(
    job: GraphJob, nodes: Stored, seeds: Seeds | None, stripes: Stripes
) -> list[Teleports]:
    if not seeds:
        return [Teleports({}, 1 / max(1, nodes.rows))]
    each = 24 * max(stripes.facts["window"]) + (12 * MEMORY + 32) * max(stripes.facts["sizes"])
    width = min(max(1, VECTOR_TASKS * job.run.task_bytes // each), WIDEST)
    totals = iter(seeds.totals.items())
    return [
        Teleports(dict(islice(totals, width)), None) for _ in range(0, len(seeds.totals), width)
    ]


def _solved(
    job: GraphJob,
    nodes: Stored,
    seeds: Seeds | None,
    stripes: Stripes,
    teleports: Teleports,
    rows: Work,
) -> tuple[Solution, list[Place], Notes]:
    with job.run.scope():
        solution = solve(job.run, stripes, seeds, teleports, job.options)
        work = partial(_rows, rows, solution.totals, list(teleports.totals))
        step = job.run.step(work, nodes, solution.state, stripes.sums)
        drafts, notes = job.write(step, "write ranks")
    if isinstance(solution.state, Stored):
        solution.state.remove()
    return solution, drafts, notes


def _convergence(found: Findings, solutions: list[Solution]) -> dict[str, Any]:
    found.report["errors"] = max((solution.bounds for solution in solutions), key=len)
    return {
        "rounds": sum(len(solution.bounds) for solution in solutions),
        "error_bound": max(next(reversed(solution.bounds), 2.0) for solution in solutions),
    }


def _rows(
    rows: Work, totals: np.ndarray, topics: list[str], task: Task, nodes: pa.Table, *state: pa.Table
) -> Any:
    return rows(task, nodes, topics, ranks_of(totals, len(nodes), *state).T)


def _pagerank_rows(task: Task, nodes: pa.Table, topics: list[str], ranks: np.ndarray) -> pa.Table:
    """One table, so one file, with each topic's nodes in the same order, as `blend` expects."""
    parts = []
    for column, topic in enumerate(topics or [NO_TOPIC]):
        task.notes[column] = leaders_of(nodes["id"], ranks[column])
        named = {"topic": pa.repeat(topic, len(nodes))} if topic else {}
        parts.append(with_columns(nodes, **named, pagerank=ranks[column]))
    return pa.concat_tables(parts)


def _trust_rows(task: Task, nodes: pa.Table, _: list[str], ranks: np.ndarray) -> pa.Table:
    trust, plain = ranks
    for column, values in enumerate([trust, plain, plain - trust]):
        task.notes[column] = leaders_of(nodes["id"], values)
    mass = np.divide(plain - trust, plain, out=np.zeros(len(plain)), where=plain > 0)
    return with_columns(nodes, pagerank=plain, trustrank=trust, spam_mass=mass)
