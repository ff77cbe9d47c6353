"""What a person needs to judge the cuts: their lengths, and a few of them in their context."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.corpus.cleaning import Review
from minespark.corpus.edits import PLACE_BITS, is_cut
from minespark.corpus.survey import COMPARED_BYTES, SHOWN, excerpt, plain
from minespark.runtime.arrays import array, arrays
from minespark.runtime.checkpoints import Facts
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task
from minespark.vectors.fingerprints import chances

CONTEXT, SHOWN_CUT = 160, 600  # bytes on either side, and characters


def cut_counts(tallies: Mapping[str, int]) -> dict[str, int]:
    names = "cut_bytes", "shortened", "emptied"
    return {"cuts": tallies["cut"], **{name: tallies[name] for name in names}}


def review_cuts(edits: Stored, seed: int, run: Run, report: bool) -> Review:
    if not report:
        return Review(lambda *_: {"metrics": {}})
    rows = run.even(edits)
    notes = run.step(partial(_survey, seed), rows).notes("sample cuts")
    picked = _luckiest(pa.concat_tables(note["picked"] for note in notes))
    lengths = np.trim_zeros(np.sum([note["lengths"] for note in notes], axis=0), "b").tolist()

    def conclude(texts: dict[int, bytes], _: Stored | None) -> Facts:
        samples = [_sample(cut, texts.get(cut["row"])) for cut in picked.to_pylist()]
        return {"metrics": {}, "report": {"panel": "cuts", "lengths": lengths, "cuts": samples}}

    return Review(conclude, array(picked, "row"))


def _luckiest(cuts: pa.Table) -> pa.Table:
    return cuts.take(pc.bottom_k_unstable(cuts["draw"], SHOWN)) if len(cuts) else cuts


def _survey(seed: int, task: Task, edits: pa.Table) -> None:
    cuts = edits.filter(is_cut(edits))
    docs, starts, ends = arrays(cuts, "doc", "start", "end")
    draws = chances((docs << PLACE_BITS | starts).view(np.uint64), seed, 0)
    task.notes["lengths"] = np.bincount(np.frexp(ends - starts - 1)[1], minlength=PLACE_BITS + 1)
    task.notes["picked"] = _luckiest(cuts.append_column("draw", [draws + (ends > COMPARED_BYTES)]))


def _sample(cut: Facts, text: bytes | None) -> Facts:
    start, end = cut["start"], cut["end"]
    about = {"id": plain(cut["id"]), "source": plain(cut["of_id"]), "bytes": end - start}
    if text is None or len(text) < end:
        return about
    parts = text[max(0, start - CONTEXT) : start], text[start:end], text[end : end + CONTEXT]
    before, gone, after = (part.decode(errors="ignore") for part in parts)
    return about | {"before": before, "text": excerpt(gone, 0, SHOWN_CUT), "after": after}
