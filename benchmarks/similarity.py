"""Similarity joins, nearest neighbours and entity resolution, against their peers."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from sklearn.metrics import pair_confusion_matrix
from sklearn.neighbors import NearestNeighbors

from benchmarks.measure import BIN, HERE, PYTHON, Bench, Contender, Races
from benchmarks.peers.matrices import matrix
from benchmarks.points import points, twins, uneven

WORDS, VOCABULARY, FILE_ROWS, JUDGED_QUERIES = 60, 50_000, 125_000, 1000


def texts(data: Path, seed: int, rows: int) -> Path:
    """Short texts of Zipf's words. Every tenth copies the one before, but for a word or two."""
    folder = data / f"texts-{rows}-{seed}"
    if not folder.exists():
        (draft := folder.with_suffix(".draft")).mkdir(exist_ok=True)
        random = np.random.default_rng(seed)
        vocabulary = pa.array([np.base_repr(word + 1300, 36).lower() for word in range(VOCABULARY)])
        for first in range(0, rows, FILE_ROWS):
            count = min(FILE_ROWS, rows - first)
            words = (VOCABULARY ** random.random((count, WORDS))).astype(int)
            words[1::10] = words[::10]
            for _ in range(2):
                words[np.arange(1, count, 10), random.integers(WORDS, size=count // 10)] = 0
            lists = pa.ListArray.from_arrays(
                np.arange(count + 1) * WORDS, vocabulary.take(words.ravel())
            )
            table = pa.table({"id": first + np.arange(count), "text": pc.binary_join(lists, " ")})
            pq.write_table(table, draft / f"part-{first // FILE_ROWS:05}.parquet")
        draft.rename(folder)
    return folder


def _planted(source: Path, threshold: float) -> int:
    """How many of the pairs of rows 10 n and 10 n + 1 reach the threshold."""
    column = pq.read_table(source).column(1)
    pairs = [column.take(np.arange(at, len(column), 10)) for at in (0, 1)]
    if column.type != pa.string():
        return int(
            (
                np.linalg.norm(matrix(pairs[0]).astype(float) - matrix(pairs[1]), axis=1)
                <= threshold
            ).sum()
        )
    words = ([text.split() for text in side.to_pylist()] for side in pairs)
    sets = ((set(zip(*(w[at:] for at in range(5)), strict=False)) for w in side) for side in words)
    return sum(len(a & b) / len(a | b) >= threshold for a, b in zip(*sets, strict=True))


def _recall(planted: int, output: Path) -> str:
    left, right = (pq.read_table(output / "pairs")[name].to_numpy() for name in ("left", "right"))
    return f"recall {((left % 10 == 0) & (right == left + 1)).sum() / planted:.2%} of {planted:,}"


def _neighbor_recall(truth: Path, output: Path) -> str:
    worst, rows = (
        np.load(truth),
        pq.read_table(output / "neighbors", filters=[("query", "<", JUDGED_QUERIES)]),
    )
    found = rows["distance"].to_numpy() <= worst[rows["query"].to_numpy()] * 1.00001
    return f"recall {found.mean():.1%}"


def _f1(output: Path) -> str:
    rows = pq.read_table(output / "entities").to_pandas()
    (_, wrong), (missed, right) = pair_confusion_matrix(
        rows["id"].str.split("-").str[1], rows["entity"]
    )
    return f"pairwise F1 {2 * right / (2 * right + wrong + missed):.4f}"


class Similarity(Bench):
    def _command(
        self, job: str, source: Path, *options: object, name: str = "minespark, cold"
    ) -> Contender:
        return Contender(
            name, [BIN / "minespark", job, source, "-o", self.output, *options], source
        )

    def _running(self, job: str, source: Path, small: Path, **options: object) -> Contender:
        command = [*PYTHON, job, source, self.output, json.dumps(options), "running", small]
        return Contender("minespark, running", command, source, times_itself=True)

    def _peer(self, name: str, script: str, *arguments: object) -> Contender:
        return Contender(
            name, [self.peers, HERE / "peers" / script, *arguments], times_itself=True, most_runs=1
        )

    def _mllib(self, source: Path, ours: Contender, *settings: object) -> Contender:
        command = [sys.executable, HERE / "peers/mllib_joins.py", source, self.output, *settings]
        return Contender("MLlib", command, source, most_runs=1, stopped_by=ours)

    def _judged(self, source: Path, threshold: float, *contenders: Contender) -> list[Contender]:
        judge = partial(_recall, _planted(source, threshold))
        for contender in contenders:
            contender.judge = judge
        return list(contenders)

    def minhash_joins(self) -> Races:
        """The peers get the 4 bands of 1 that our plan picks, which are the cheapest for 0.99."""
        source = texts(self.data, self.seed, 1_000_000)
        ours = self._running(
            "join", source, texts(self.data, self.seed, 10_000), threshold=0.7, method="lsh"
        )
        peers = (
            self._peer(name, "local_joins.py", source, self.output, name, 0.7, 4, 1)
            for name in ("rensa", "datasketch")
        )
        yield (
            "1M texts at 0.7",
            self._judged(
                source, 0.7, *peers, ours, self._command("join", source, "--threshold", 0.7)
            ),
        )

    def mllib_joins(self) -> Races:
        for rows in (4_000_000, 1_000_000):
            source = texts(self.data, self.seed, rows)
            ours = self._command("join", source, "--threshold", 0.7)
            mllib = self._mllib(source, ours, "jaccard", 0.7, 4)
            yield f"{rows:,} texts at 0.7, cold", self._judged(source, 0.7, ours, mllib)

    def mllib_projections(self) -> Races:
        """Along MLlib's unit vectors, ten tables of such cells reach a recall of 0.99."""
        source = points(self.data, self.seed, twins, 1_000_000, 64)
        ours = self._command("join", source, "--metric", "euclidean", "--threshold", 1)
        yield (
            "1M x 64 within 1, cold",
            self._judged(source, 1, ours, self._mllib(source, ours, "euclidean", 1, 10, 0.125)),
        )

    def faiss_neighbors(self) -> Races:
        both = points(self.data, self.seed, uneven, 1_100_000, 64)
        base, asked, truth = (
            both.with_suffix(end) for end in (".base.parquet", ".parquet", ".npy")
        )
        if not truth.exists():
            rows = pq.read_table(both)
            pq.write_table(rows[:100_000], asked)
            pq.write_table(rows[100_000:], base, 125_000, use_dictionary=False)
            judged, others = (
                matrix(part["features"]) for part in (rows[:JUDGED_QUERIES], rows[100_000:])
            )
            np.save(
                truth, NearestNeighbors(n_neighbors=10).fit(others).kneighbors(judged)[0][:, -1]
            )
        for method in ("ivfpq", "hnsw"):
            contenders = [
                self._peer("faiss", "faiss_neighbors.py", base, asked, self.output, method, truth),
                self._running(
                    "neighbors",
                    base,
                    points(self.data, self.seed, uneven, 5000, 64),
                    queries=str(asked),
                    method=method,
                ),
            ]
            for contender in contenders:
                contender.judge = partial(_neighbor_recall, truth)
            yield f"{method}: 100,000 queries in 1M x 64", contenders

    def splink(self) -> Races:
        folder = self.data / "febrl"
        subprocess.run([self.peers, HERE / "peers/splink_entities.py", folder], check=True)
        for source in sorted(folder.iterdir()):
            contenders = [
                self._peer("Splink", "splink_entities.py", source, self.output),
                self._running("resolve", source, folder / "febrl1.csv"),
            ]
            for contender in contenders:
                contender.judge = _f1
            yield source.stem, contenders
