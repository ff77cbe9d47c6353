"""The races of decontamination, repeated passages, semantic dedup and increments."""

import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import json as arrow_json

from benchmarks.corpora import corpus
from benchmarks.dedup import MB, counts_of, quality_of
from benchmarks.measure import BIN, HERE, Bench, Contender, Races
from benchmarks.pages import embeddings, pages
from minespark.cost.units import size
from minespark.runtime.arrays import byte_buffers

COSINE = 0.9


def _kept(output: Path) -> Iterator[pa.Table]:
    return map(arrow_json.read_json, (output / "kept").rglob("*.json*"))


def _text_left(output: Path) -> str:
    texts = (byte_buffers(rows["text"])[0] for rows in _kept(output))
    return f"leaves {sum(np.count_nonzero(data > 32) for data in texts):,} visible bytes"


def _leaks_left(source: Path, output: Path) -> str:
    leaky = np.load(source.with_suffix(".npy"))
    kept = np.concatenate([rows["id"].cast(pa.int64()) for rows in _kept(output)])
    return f"keeps {len(kept):,}, with {np.isin(leaky, kept).sum()} of {len(leaky):,} leaks"


class Cleaning(Bench):
    def _ours(self, command: str, source: Path, *options: object, name: str = "") -> Contender:
        line = [BIN / "minespark", command, source, "-o", self.output, *options]
        return Contender(name or f"minespark {command}", line, source, counts_of)

    def _beside(self, peer: str, megabytes: int, leaks: bool) -> tuple[str, list[Contender]]:
        python = self.older_peers if peer == "dolma" else self.peers
        source, script = pages(self.data, megabytes * MB, self.seed), f"peers/{peer}_cleaning.py"
        job, judge, options = "lines", _text_left, ("dedup-spans", source, "--unit", "line")
        if leaks:
            job, judge = source.with_suffix(".test.jsonl"), partial(_leaks_left, source)
            options = "decontaminate", source, "--against", job
        line, ours = [python, HERE / script, job, source, self.output], self._ours(*options)
        other = Contender(peer, line, source, judge, 1 if leaks or peer == "datatrove" else None)
        return f"{ours.name}, {megabytes} MB as jsonl", [other, replace(ours, judge=judge)]

    def datatrove_cleaning(self) -> Races:
        return (self._beside("datatrove", *race) for race in [(1000, False), (200, True)])

    def dolma(self) -> Races:
        return (self._beside("dolma", *race) for race in [(4000, False), (200, True)])

    def suffix_array(self) -> Races:
        source = corpus(self.data, "english", 1000 * MB, "jsonl", self.seed)
        line = [self.peers, HERE / "peers/suffix_array.py", source, self.output]
        peer = Contender(
            "pydivsufsort, the array alone", line, source, most_runs=1, times_itself=True
        )
        yield "Passages of 50 words, 1 GB as jsonl", [peer, self._ours("dedup-spans", source)]

    def semhash(self) -> Races:
        source = embeddings(self.data, 200_000, self.seed)
        line = [self.peers, HERE / "peers/semhash_dedup.py", source, self.output, COSINE]
        contenders = [
            Contender(f"semhash, expansions {a} and {b}", [*line, a, b], source, most_runs=1)
            for a, b in [(128, 64)]
        ]
        contenders.append(self._ours("dedup-semantic", source))
        for contender in contenders:
            contender.judge = partial(quality_of, source, threshold=COSINE)
        yield "200,000 embeddings of 384 values", contenders

    def increments(self) -> Races:
        source, index = (
            corpus(self.data, "english", 1000 * MB, "parquet", self.seed),
            self.data / "index",
        )
        *old, new = sorted(source.iterdir())
        shutil.rmtree(index, ignore_errors=True)
        line = [
            BIN / "minespark",
            "dedup",
            *old,
            "-o",
            self.output,
            "--save-index",
            index,
            "--overwrite",
        ]
        subprocess.run(line, check=True, capture_output=True)
        stored = size(sum(file.stat().st_size for file in (index / "shards").iterdir()))
        yield (
            f"1 GB, and its last file against an index of the others ({stored})",
            [
                self._ours("dedup", source, name="All in one run"),
                self._ours("dedup", new, "--against", index, name="The last file"),
            ],
        )
