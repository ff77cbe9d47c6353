"""BFR: clusters from one pass, which stores no point."""

from collections.abc import Callable
from functools import partial

import numpy as np

from minespark.cluster.model import Clusters, in_order
from minespark.cluster.options import BFROptions
from minespark.cluster.publish import publish
from minespark.cluster.search import Search
from minespark.cluster.summaries import SHAPELY, Summaries, room_for, threshold
from minespark.runtime.arrays import Arrays, matrix_column, unbundle
from minespark.runtime.blocks import Notes
from minespark.runtime.options import require
from minespark.runtime.places import Place
from minespark.runtime.source import Scan
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task
from minespark.vectors.job import NOTHING_COUNTS, Record, VectorJob, splits_of
from minespark.vectors.model import require_room
from minespark.vectors.moments import Moments
from minespark.vectors.nearest import Finder
from minespark.vectors.picture import picture
from minespark.vectors.points import gather, leave
from minespark.vectors.reading import Form, Reading

SEARCH_WORK = 3e8


def bfr(job: VectorJob) -> Record:
    options: BFROptions = job.options
    width, room = job.choice.width, room_for(options.k)
    require_room(room, width, "summaries")
    fresh = partial(Summaries, width, room, threshold(options.confidence, width), options.seed)

    def summarise() -> tuple[list[Stored], Notes]:
        work = partial(_summarise, fresh, job.run.work)
        notes = job.scan(work, Form(unit=options.spherical)).notes("summarise")
        splits_of(notes)
        found = gather(job.run, notes, partial(_merge, fresh))
        require(found, NOTHING_COUNTS)
        return [job.hold(found | {"discarded": np.array([n["discarded"] for n in notes])})], notes

    found = unbundle(job.first_pass(summarise)[0].collect())
    summaries, counts = Moments(*(found[name] for name in Moments._fields)), found["counts"]
    with job.locally("search", len(counts), options.k):
        search = Search(
            summaries.means, summaries.weights, options.spherical, options.seed, SEARCH_WORK
        )
        centers = search.polished(search.best(options.k), SEARCH_WORK).centers
    centers = centers[in_order(centers)]
    labels = Finder(centers).nearest(summaries.means)
    sizes, means, scatters = summaries.merged(labels)
    model = Clusters(**job.about, metric=options.metric, centers=centers)

    # The summaries know the cost if each stays whole. Assigning rows one by one can only lower it.
    cost = scatters.sum() + sizes @ np.square(means - centers).sum(axis=1)
    sets = {
        "discard": counts >= SHAPELY,
        "compressed": (counts < SHAPELY) & (counts > 1),
        "retained": counts == 1,
    }
    metrics = {
        "cost": float(cost) / (1 + options.spherical),
        "sets": {name: int(counts[within].sum()) for name, within in sets.items()},
        "discarded_at_once": int(found["discarded"].sum()),
    }
    tables, totals = job.write_applied(model, None)
    about = {
        "size": totals.pop("sizes", sizes),
        "variance": matrix_column(scatters / sizes[:, None]),
    }
    metrics |= totals
    report = {"picture": picture(summaries.means, labels, centers) | {"of": "summaries"}}
    return publish(job, model, about, tables, metrics, report, options.k)


def _summarise(
    fresh: Callable[[], Summaries], folder: Place, reading: Reading, task: Task, scan: Scan
) -> None:
    summaries = fresh()
    for block in reading.blocks(task, scan):
        summaries.add(block.points, block.weights)
    found = summaries.finished()
    task.notes["discarded"], task.records_out = summaries.discarded, len(summaries.counts)
    if task.records_out:
        leave(folder, task, found)


def _merge(fresh: Callable[[], Summaries], parts: list[Arrays]) -> Arrays:
    summaries = fresh()
    for part in parts:
        summaries.absorb(part)
    return summaries.finished()
