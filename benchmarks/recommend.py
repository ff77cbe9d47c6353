"""Recommenders against implicit, MLlib and Surprise."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.accuracy import implicit_loss, ndcg, rmse
from benchmarks.commands import as_flags
from benchmarks.measure import BIN, HERE, PYTHON, Bench, Contender, Races
from benchmarks.ratings import ratings

SHARED = HERE.parents[1] / "shared/data/ratings"
PLAYS = {"implicit": True, "rating_column": "plays"}
USERS, FEW_USERS = 200_000, 10_000
# Our iterations are the fewest that reach each peer's loss.
PENALTY, ITERATIONS = 10, 7
PER_RATING, MLLIB_ITERATIONS = 0.05, 6


def _loss(source: Path, penalty: float, per_rating: float, output: Path) -> str:
    return f"loss {implicit_loss(source, output / 'model', penalty, per_rating):.5f}"


def _rmse(output: Path) -> str:
    return f"RMSE {rmse(pd.read_parquet(output / 'predictions')):.4f}"


def _ndcg(test: Path, output: Path) -> str:
    return f"NDCG@10 {ndcg(pd.read_parquet(output / 'recommendations'), pd.read_parquet(test)):.4f}"


def _listed(output: Path) -> str:
    return f"{len(pd.read_parquet(output / 'recommendations')):,} rows"


class Recommend(Bench):
    def _ratings(self, users: int = USERS) -> Path:
        return ratings(self.data, self.seed, users)

    def _command(self, kind: str, source: Path, *flags: object) -> list:
        return [BIN / "minespark", kind, source, "-o", self.output, *flags]

    def quality(self) -> Races:
        """On a fifth of the real ratings, held out at random. It needs the shared data."""
        races = {
            "movietweetings_100k_ratings": (
                ["svd", "svd tuned", "mllib tuned"],
                ["als", "sgd", "item-knn", "user-knn"],
            ),
            "lastfm_user_artists": (
                ["als", "als tuned", "bpr", "bpr tuned"],
                [
                    "als --implicit",
                    "bpr",
                    "item-knn --implicit",
                    "user-knn --implicit",
                    "two-tower",
                    "two-tower --no-logq",
                ],
            ),
        }
        for name, (peers, ours) in races.items() if SHARED.exists() else ():
            split = self.data / f"split-{name}-{self.seed}"
            dividing = [
                BIN / "minespark",
                "split",
                SHARED / f"{name}.dat.gz",
                "-o",
                split,
                "--overwrite",
            ]
            subprocess.run([*dividing, f"--seed={self.seed}"], check=True, capture_output=True)
            judge = _rmse if "ratings" in name else partial(_ndcg, split / "test")
            program = HERE / "peers/rating_quality.py", split, self.output
            commands = {
                f"peer's {peer}": [
                    sys.executable if "mllib" in peer else self.peers,
                    *program,
                    *peer.split(),
                ]
                for peer in peers
            }
            for kind, *flags in map(str.split, ours):
                commands[" ".join([kind, *flags])] = self._command(
                    kind, split / "train", "--test", split / "test", *flags
                )
            yield name, [Contender(n, c, None, judge, most_runs=1) for n, c in commands.items()]

    def implicit(self) -> Races:
        source, small = self._ratings(), self._ratings(FEW_USERS)
        options, judge = (
            {**PLAYS, "regularization": PENALTY, "iterations": ITERATIONS},
            partial(_loss, source, PENALTY, 0),
        )
        peer = self.peers, HERE / "peers/implicit_als.py", source, self.output, PENALTY
        ours = source, self.output, json.dumps(options)
        python = *PYTHON, "als", *ours, "running", small
        yield (
            "Training",
            [
                Contender("implicit", [*peer, "train"], source, judge, 1, times_itself=True),
                Contender("minespark, running", python, source, judge, times_itself=True),
                Contender(
                    "minespark, cold",
                    self._command("als", source, "--top=0", *as_flags(options)),
                    source,
                    judge,
                ),
            ],
        )
        python = sys.executable, HERE / "programs/recommend_from_python.py", *ours, small
        yield (
            "Ten items for every user",
            [
                Contender("implicit", [*peer, "recommend"], source, _listed, 1, times_itself=True),
                Contender("minespark, running", python, source, _listed, times_itself=True),
            ],
        )

    def mllib_als(self) -> Races:
        source = self._ratings()
        judge = partial(_loss, source, 0, PER_RATING)
        options = {
            **PLAYS,
            "regularization_per_rating": PER_RATING,
            "iterations": MLLIB_ITERATIONS,
            "top": 0,
        }
        peer = sys.executable, HERE / "peers/mllib_als.py", source, self.output, PER_RATING
        yield (
            "Training, cold",
            [
                Contender("MLlib", peer, source, judge, most_runs=1),
                Contender(
                    "minespark", self._command("als", source, *as_flags(options)), source, judge
                ),
            ],
        )

    def rating_sizes(self) -> Races:
        flags = "--conf", "spark.driver.memory=1g", *as_flags({**PLAYS, "iterations": 3})
        sources = [self._ratings(users) for users in (USERS, 7 * USERS)]
        yield (
            "Three iterations and the top ten, cold, with a driver of 1 GB",
            [
                Contender(source.name, self._command("als", source, *flags), source)
                for source in sources
            ],
        )
