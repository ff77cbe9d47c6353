"""What dedup will cost, from a census of the input and the width of each stage's rows."""

import math
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from minespark.corpus.documents import corpus_columns
from minespark.corpus.duplicates.census import Census, Crowd, take_census
from minespark.corpus.duplicates.options import DedupOptions
from minespark.corpus.duplicates.verify import HEAVIEST
from minespark.cost.units import duration, parse_size, size
from minespark.runtime.options import require
from minespark.runtime.sampling import copy_seconds
from minespark.runtime.source import Source
from minespark.runtime.workspace import files_of, is_frame

# Bytes in a row of each shuffle.
DIGEST_ROW, BUCKET_ROW, ANSWER_EXTRA, LINK_ROWS = 25, 17, 4, 48
REQUEST_ROW, VERDICT_ROWS, REMOVAL_ROWS = 48, 80, 40
PREFIX_BYTES = 1400  # shuffled by the exact filters for a document of an oversized component
FRAMES = 12_000  # of the blocks of a job that fits one task

# A core's seconds on the machine of docs/benchmarks.md. Reading, signing and writing are timed.
START = 3.0
PER_KEY, PER_SHUFFLED_BYTE, PER_WRITTEN_BYTE = 200e-9, 4.5e-9, 0.8e-9
LEAST_SAMPLE, MOST_SAMPLE = 500 * 10**6, 2 * 10**9
PER_KEY_IN_ROUNDS = 800e-9
MOST_TASKS = 10_000
UNSURE = 1.5  # a range wider than this ratio earns advice


@dataclass(frozen=True)
class Forecast:
    """A dedup run's bytes and seconds. `s_curve` is a pair's chance to share a band."""

    input_bytes: int
    sampled_fraction: float
    documents: int
    candidates: int
    shuffle_bytes: int
    shuffle_bytes_range: tuple[int, int]  # 90%, for the error of sampling
    compressed_shuffle_bytes: int  # under Spark's default lz4, which is off in local mode
    work_dir_bytes: int
    scratch_bytes: int  # shuffle files and the work folder
    output_bytes: int
    reduce_tasks: int  # about how many the largest shuffle has
    cores: int
    seconds: float
    bands: int
    rows: int
    s_curve: dict[float, float]

    def summary(self) -> str:
        low, high = self.shuffle_bytes_range
        curve = "  ".join(f"{s:g}: {chance:.1%}" for s, chance in self.s_curve.items())
        lines = {
            "Input": f"{size(self.input_bytes)}, about {self.documents:,} documents "
            f"({100 * self.sampled_fraction:.3g}% sampled)",
            "Candidates": f"about {self.candidates:,} ({self.candidates / self.documents:.0%})",
            "Shuffle": f"{size(self.shuffle_bytes)} ({size(low)} to {size(high)}); "
            f"{size(self.compressed_shuffle_bytes)} compressed, as on a cluster",
            "Scratch space": f"up to {size(self.scratch_bytes)}, "
            f"of which {size(self.work_dir_bytes)} in the work folder",
            "Output": f"about {size(self.output_bytes)}",
            "Time": f"about {duration(self.seconds)} on {self.cores:,} cores like this machine's",
            "S-curve": f"{self.bands} bands of {self.rows}:  {curve}",
        }
        text = "\n".join(f"{name:<15}{line}" for name, line in lines.items())
        if high > UNSURE * low:
            text += (
                "\nThe sample holds too few pairs to say more. Raise --sample, or plan one part of "
                "the corpus and give the size of the whole with --total."
            )
        if self.reduce_tasks > MOST_TASKS:
            text += (
                f"\nA shuffle to {self.reduce_tasks:,} tasks has tiny blocks, whose cost is not in "
                "this plan. Raise --task-bytes, or run the corpus in parts."
            )
        return text


def plan_dedup(
    source: Any,
    *,
    cores: int | None = None,
    total: str | int | None = None,
    sample: str | int | None = None,
    **options: Any,
) -> Forecast:
    """Predict what `dedup` will cost on these files, with these options.

    Parameters
    ----------
    cores
        The cores that the job will have. By default, this machine's.
    total
        Predict for this many bytes of files of the same kind and share of duplicates.
    sample
        How much text to read. By default a sixth of the input, from 500 MB to 2 GB.

    Cost: the sample is read and signed on this machine. Spark is not started.
    """
    chosen = DedupOptions(**options)
    require(cores is None or cores >= 1, "cores must be at least 1.")
    require(not is_frame(source), "A plan samples files: pass their path.")
    require(chosen.method == "minhash", "Only a run with MinHash can be planned.")
    cores = cores or os.cpu_count() or 1
    files, recipe = files_of(source, chosen).files, chosen.recipe()
    given = sum(file.size for file in files)
    scale = parse_size(total) / max(1, given) if total else 1
    budget = parse_size(sample) if sample else min(max(given // 6, LEAST_SAMPLE), MOST_SAMPLE)
    columns = corpus_columns(files, chosen)
    census = take_census(files, chosen, columns, budget)

    keys, texts = _shuffles(census, chosen, scale)
    low, shuffled, high = (np.percentile(keys + texts, [5, 50, 95]) * scale + FRAMES).astype(int)
    text = float(np.median(texts))
    removed = np.median(census.copies + census.candidates - census.components)
    kept = 0 if chosen.mark_only else given * (1 - removed / census.documents)
    work = census.sketch_bytes * (1 if chosen.keep == "first" else 2) + removed * REMOVAL_ROWS

    sampled = census.sample
    reading, signing = (s / sampled.fraction for s in (sampled.read_seconds, sampled.work_seconds))
    passes = reading * (1 + recipe.verified) + signing + text * PER_SHUFFLED_BYTE / 2
    if kept:
        passes += copy_seconds(files, chosen, columns) * (1 + kept / given) / 2
    rest = np.median(census.keys) * PER_KEY + text * PER_SHUFFLED_BYTE / 2
    if recipe.verified:
        compared = np.median(census.candidates) * census.candidate_bytes
        rest += signing * compared / max(1, census.text_bytes)
        deferred = sum(crowd.documents for crowd in _oversized(census, chosen, scale))
        rest += deferred * recipe.banding.values * PER_KEY_IN_ROUNDS
    readers = min(cores, Source.plan(files, chosen, columns, cores).partitions * max(1, scale))
    seconds = START + scale * ((passes + kept * PER_WRITTEN_BYTE) / readers + rest / cores)

    points = sorted({0.3, 0.5, 0.6, 0.7, 0.8, 0.9, recipe.threshold})
    return Forecast(
        input_bytes=round(given * scale),
        sampled_fraction=sampled.fraction / max(1, scale),
        documents=max(1, round(census.documents * scale)),
        candidates=round(np.median(census.candidates) * scale),
        shuffle_bytes=int(shuffled),
        shuffle_bytes_range=(int(low), int(high)),
        compressed_shuffle_bytes=round(shuffled - text * scale * (1 - census.lz4_ratio)),
        work_dir_bytes=round(work * scale),
        scratch_bytes=round(shuffled + work * scale),
        output_bytes=round(kept * scale),
        reduce_tasks=math.ceil(shuffled / chosen.task_bytes),
        cores=cores,
        seconds=round(float(seconds), 1),
        bands=recipe.banding.bands,
        rows=recipe.banding.rows,
        s_curve={point: recipe.banding.admit(point) for point in points},
    )


def _shuffles(census: Census, options: DedupOptions, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """The bytes shuffled as keys and numbers, and as text."""
    recipe, candidates = options.recipe(), census.candidates
    near = candidates - census.components
    keys = (
        (census.documents - census.copies) * DIGEST_ROW
        + census.keys * BUCKET_ROW
        + candidates * LINK_ROWS
        + np.minimum(candidates * census.shared_bands, census.keys) * (BUCKET_ROW + ANSWER_EXTRA)
        + (census.copies + near) * (REMOVAL_ROWS + 2 * census.id_bytes)
    )
    if options.keep != "first":
        keys += census.sketch_bytes
    if not recipe.verified:
        return keys, np.zeros_like(keys)
    keys += candidates * 2 * (REQUEST_ROW + 8 * census.shared_bands) + near * VERDICT_ROWS
    # An oversized component is shuffled again with the keys of two signatures, and then filtered.
    again = sum(crowd.documents for crowd in _oversized(census, options, scale))
    keys += again * (8 * (census.shared_bands + recipe.banding.bands) + PREFIX_BYTES)
    return keys, (candidates + again) * census.candidate_bytes


def _oversized(census: Census, options: DedupOptions, scale: float) -> list[Crowd]:
    limit = HEAVIEST * options.task_bytes
    return [crowd for crowd in census.crowds if crowd.weight * scale > limit]
