"""Selection against apricot, at a million vectors, and the speed of a replay."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.measure import BIN, HERE, PYTHON, Bench, Contender, Races
from benchmarks.peers.matrices import matrix
from benchmarks.points import points, uneven
from minespark.runtime.arrays import list_column

ADVERTISERS, KEYWORDS, BIDS = 2000, 20_000, 200_000


def sets(root: Path, seed: int, count: int) -> Path:
    """Sets of log-normal sizes around 30, over 200,000 elements of Zipf's popularity."""
    folder, rng = root / f"sets-{count}-{seed}", np.random.default_rng(seed)
    if not folder.exists():
        folder.mkdir()
        owners = np.arange(count).repeat(rng.lognormal(3.2, 0.6, count).astype(int) + 1)
        keys = np.unique(owners << 32 | (200_000 ** rng.random(len(owners))).astype(int))
        lists = list_column(keys & 0xFFFFFFFF, keys >> 32, count)
        rows = pa.table({"id": np.arange(count), "items": lists})
        pq.write_table(rows, folder / "part.parquet", 50_000)
    return folder


def auction(root: Path, seed: int, count: int) -> Path:
    """`log/`, `bids.parquet` and `budgets.parquet`. Popular keywords have hundreds of bidders."""
    folder, rng = root / f"auction-{count}-{seed}", np.random.default_rng(seed)
    if not folder.exists():
        (folder / "log").mkdir(parents=True)
        words = pa.array([f"keyword {n}" for n in range(KEYWORDS)])
        wanted = (KEYWORDS * rng.random(BIDS) ** 1.5).astype(int)
        queries, bidders = np.divmod(
            np.unique(wanted * ADVERTISERS + rng.integers(ADVERTISERS, size=BIDS)), ADVERTISERS
        )
        bids = {
            "advertiser": bidders,
            "query": words.take(queries),
            "bid": rng.integers(5, 200, len(bidders)) / 100,
        }
        pq.write_table(pa.table(bids), folder / "bids.parquet")
        budgets = rng.lognormal(0, 1, ADVERTISERS) * count / ADVERTISERS
        pq.write_table(
            pa.table({"advertiser": np.arange(ADVERTISERS), "budget": budgets.round(2)}),
            folder / "budgets.parquet",
        )
        for part in range(10):
            asked = (KEYWORDS ** rng.random(count // 10)).astype(int) - 1
            pq.write_table(pa.table({"query": words.take(asked)}), folder / f"log/{part}.parquet")
    return folder


def _picks(output: Path) -> pa.ChunkedArray:
    return pq.read_table(output / "selected")["id"]


def _covered(source: Path, output: Path) -> str:
    chosen = pq.read_table(source)["items"].take(_picks(output)).combine_chunks()
    return f"covers {len(chosen.flatten().unique()):,}"


def _cost(source: Path, output: Path) -> str:
    every = matrix(pq.read_table(source)["features"])
    centers = every[_picks(output).to_numpy()].astype(float)
    nearest = (
        (np.square(centers).sum(1) - 2 * part @ centers.T).min(1).sum()
        for part in np.array_split(every, 50)
    )
    total = sum(nearest) + np.square(every).sum(dtype=float)
    return f"mean squared distance {total / len(every):.5g}"


def _replay_rate(output: Path) -> str:
    record = json.loads((output / "run.json").read_text())
    (seconds,) = (
        stage["seconds"] for stage in record["cost"]["stages"] if stage["name"] == "replay"
    )
    shares = (
        f"{n} {r / record['metrics']['optimum']:.1%}"
        for n, r in record["metrics"]["revenue"].items()
    )
    rate = record["counts"]["rows"] * 8 / seconds / 2e6
    return f"{rate:.1f} million queries a second a core; {', '.join(shares)}"


class Selection(Bench):
    def _ours(
        self, source: Path, objective: str, k: int, small: Path | None = None, **more: str
    ) -> Contender:
        options = json.dumps({"objective": objective, "k": k, **more})
        way = ["running", small] if small else ["cold"]
        line = [
            *PYTHON,
            "select",
            source,
            self.output,
            options,
            *way,
        ]
        judge = partial(_covered if objective == "coverage" else _cost, source)
        name = ", ".join(["minespark", *more.values(), way[0]])
        return Contender(name, line, source, judge, times_itself=bool(small))

    def apricot(self) -> Races:
        script, blobs = (
            HERE / "peers/apricot_select.py",
            partial(points, self.data, self.seed, uneven),
        )
        for title, objective, k, source, small in [
            (
                "1,000 of 1,000,000 sets",
                "coverage",
                1000,
                sets(self.data, self.seed, 10**6),
                sets(self.data, self.seed, 2000),
            ),
            ("100 of 20,000 vectors", "facility", 100, blobs(20_000, 64), blobs(2000, 64)),
        ]:
            ours = [self._ours(source, objective, k, warm) for warm in (small, None)]
            peers = [
                Contender(
                    f"apricot, {name}",
                    [self.peers, script, objective, name, k, source, self.output],
                    source,
                    ours[0].judge,
                    1,
                    True,
                )
                for name in ("lazy", "two-stage", "stochastic")
            ]
            yield (
                title,
                [*peers, *ours, self._ours(source, objective, k, small, method="stochastic")],
            )

    def facility_sizes(self) -> Races:
        for count in (100_000, 1_000_000):
            source = points(self.data, self.seed, uneven, count, 64)
            yield f"100 of {count:,} vectors", [self._ours(source, "facility", 100)]

    def replay(self) -> Races:
        for count in (10**6, 10**7):
            folder = auction(self.data, self.seed, count)
            tables = "--bids", folder / "bids.parquet", "--budgets", folder / "budgets.parquet"
            line = [BIN / "minespark", "allocate", folder / "log", *tables, "-o", self.output]
            yield (
                f"{count:,} queries, 8 runs",
                [Contender("minespark allocate", line, folder, _replay_rate)],
            )
