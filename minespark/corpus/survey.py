"""What a person needs to judge the removals: their similarities, their clusters, and examples.

A cluster is a kept document with those removed as its duplicates.
"""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from os.path import commonprefix
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.corpus.edits import Reason
from minespark.runtime.arrays import array, arrays, table
from minespark.runtime.keys import encode
from minespark.runtime.routing import ByKey
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task

SHOWN = 10  # clusters, and pairs
BINS = 100
COMPARED_BYTES = 1 << 19  # of a shown document, searched for its first difference
EXCERPT, LEAD, OPENING = 2400, 300, 240  # characters
PAIR = ["row", "of_row", "id", "of_id", "similarity"]

Row = dict[str, Any]


class Survey(NamedTuple):
    similarities: np.ndarray  # near-duplicates in each hundredth
    sizes: Counter[int]  # clusters of 2, of 3 to 4, of 5 to 8, and so on, by their upper end
    largest: list[Row]  # of_row, of_id and removed
    nearest: list[Row]  # to the threshold, with the columns of PAIR

    def rows(self) -> np.ndarray:
        """The input rows whose text is shown."""
        named = [
            *(row["of_row"] for row in self.largest + self.nearest),
            *(row["row"] for row in self.nearest),
        ]
        return np.array(named, np.int64)


NO_SURVEY = Survey(np.zeros(BINS, np.int64), Counter(), [], [])


def histogram(similarities: np.ndarray) -> np.ndarray:
    bins = (similarities * BINS + 1e-9).astype(np.int64)  # 0.29 * 100 is just under 29
    return np.bincount(np.minimum(bins, BINS - 1), minlength=BINS)


def nearest(pairs: pa.Table, threshold: float) -> pa.Table:
    distances = np.abs(array(pairs, "similarity") - threshold)
    return pairs.take(np.lexsort([array(pairs, "row"), distances])[:SHOWN])


def survey_removals(run: Run, removals: Stored, threshold: float) -> Survey:
    """Cost: one shuffle, of each task's distinct survivors."""
    router = ByKey("of_row", removals.partitions)
    tallies = run.step(partial(_tally, threshold), removals).exchange("tally clusters", router)
    notes = run.step(_clusters, tallies).notes("size clusters")
    pairs = pa.concat_tables(note["nearest"] for note in tallies.notes)
    return Survey(
        np.sum([note["similarities"] for note in tallies.notes], axis=0),
        sum((note["sizes"] for note in notes), Counter[int]()),
        _largest(pa.concat_tables(note["largest"] for note in notes)).to_pylist(),
        nearest(pairs, threshold).to_pylist(),
    )


def _summed(rows: pa.Table, removed: np.ndarray | None) -> pa.Table:
    codes, firsts = encode(array(rows, "of_row"))
    totals = np.bincount(codes, removed).astype(np.int64)
    return table(
        of_row=rows["of_row"].take(firsts), of_id=rows["of_id"].take(firsts), removed=totals
    )


def _tally(threshold: float, task: Task, removals: pa.Table) -> pa.Table:
    removals = removals.filter(array(removals, "of_row") >= 0)
    measured = pc.and_(removals["similarity"].is_valid(), array(removals, "reason") != Reason.EXACT)
    pairs = removals.select(PAIR).filter(measured)
    task.notes["similarities"] = histogram(array(pairs, "similarity"))
    task.notes["nearest"] = nearest(pairs, threshold)
    return _summed(removals, None)


def _largest(clusters: pa.Table) -> pa.Table:
    rows, removed = arrays(clusters, "of_row", "removed")
    return clusters.take(np.lexsort([rows, -removed])[:SHOWN])


def _clusters(task: Task, tallies: pa.Table) -> None:
    clusters = _summed(tallies, array(tallies, "removed"))
    doublings = np.bincount(np.frexp(array(clusters, "removed"))[1])
    task.notes["sizes"] = Counter({2**k: int(n) for k, n in enumerate(doublings) if n})
    task.notes["largest"] = _largest(clusters)


def report_section(survey: Survey, texts: Mapping[int, bytes]) -> dict[str, Any]:
    """The part of `run.json` that the report draws. Only the rows in `texts` are quoted."""
    read = {row: text.decode(errors="replace") for row, text in texts.items()}
    return {
        "similarities": survey.similarities.tolist(),
        "cluster_sizes": [{"up_to": k, "clusters": n} for k, n in sorted(survey.sizes.items())],
        "largest_clusters": [
            {
                "id": plain(row["of_id"]),
                "size": row["removed"] + 1,
                **(
                    {"text": excerpt(read[row["of_row"]], 0, OPENING)}
                    if row["of_row"] in read
                    else {}
                ),
            }
            for row in survey.largest
        ],
        "nearest_threshold": [
            {
                "id": plain(row["id"]),
                "duplicate_of": plain(row["of_id"]),
                "similarity": row["similarity"],
                **_excerpts(read.get(row["row"]), read.get(row["of_row"])),
            }
            for row in survey.nearest
        ],
    }


def plain(value: Any) -> Any:
    return value.hex() if isinstance(value, bytes) else value


def excerpt(text: str, start: int, length: int) -> str:
    return "…" * (start > 0) + text[start : start + length] + "…" * (start + length < len(text))


def _excerpts(removed: str | None, kept: str | None) -> dict[str, str]:
    """Both texts, from a little before their first difference if they are too long to show."""
    if removed is None or kept is None:
        return {}
    start = 0
    if max(len(removed), len(kept)) > EXCERPT:
        start = max(0, len(commonprefix([removed, kept])) - LEAD)  # noqa: RUF071
    return {"text": excerpt(removed, start, EXCERPT), "kept_text": excerpt(kept, start, EXCERPT)}
