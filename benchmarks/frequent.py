"""Frequent itemsets against pyfim and MLlib."""

import hashlib
import json
import sys
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.baskets import SHARED, baskets
from benchmarks.measure import BIN, HERE, PYTHON, Bench, Contender, Races

INPUTS = {"quest": (2_000_000, 0.001), "retail": (2_000_000, 0.001), "chess": (1_000_000, 0.4)}


def _found(output: Path) -> str:
    rows = pq.read_table(output / "itemsets").to_pydict()
    found = sorted(zip(map(sorted, rows["items"]), rows["freq"], strict=True))
    return f"{len(found):,} itemsets, digest {hashlib.sha256(repr(found).encode()).hexdigest()[:8]}"


class Frequent(Bench):
    def _baskets(self, kind: str, count: int) -> Path:
        return baskets(self.data, self.seed, kind, count)

    def _command(self, name: str, source: Path, support: float, *options: str) -> Contender:
        command = [
            BIN / "minespark",
            "itemsets",
            source,
            "-o",
            self.output,
            "--min-support",
            support,
        ]
        return Contender(name, [*command, *options], source, _found)

    def _inputs(self) -> list[tuple[str, Path, float]]:
        """The real baskets are used where they are present."""
        return [
            (f"{count:,} baskets of {kind} at {support:.1%}", self._baskets(kind, count), support)
            for kind, (count, support) in INPUTS.items()
            if kind == "quest" or SHARED.exists()
        ]

    def pyfim(self) -> Races:
        small = self._baskets("quest", 250_000)
        for title, source, support in self._inputs():
            peer = [self.peers, HERE / "peers/pyfim_itemsets.py", source, self.output, support]
            options = json.dumps({"min_support": support})
            commands = {
                "pyfim eclat": [*peer, "eclat"],
                "pyfim fpgrowth": [*peer, "fpgrowth"],
                "minespark, running": [
                    *PYTHON,
                    "itemsets",
                    source,
                    self.output,
                    options,
                    "running",
                    small,
                ],
            }
            timed = [
                Contender(n, c, source, _found, times_itself=True) for n, c in commands.items()
            ]
            yield title, [*timed, self._command("minespark, cold", source, support)]

    def mllib(self) -> Races:
        for title, source, support in self._inputs():
            ours = self._command("minespark", source, support)
            command = [
                sys.executable,
                HERE / "peers/mllib_itemsets.py",
                source,
                self.output,
                support,
            ]
            peer = Contender("MLlib", command, source, _found, most_runs=1, stopped_by=ours)
            yield f"{title}, cold", [ours, peer]

    def basket_sizes(self) -> Races:
        sources = {n: self._baskets("quest", n) for n in (250_000, 2_000_000, 20_000_000)}
        yield "Growth, cold", [self._command(f"{n:,}", s, 0.001) for n, s in sources.items()]

    def basket_methods(self) -> Races:
        source = self._baskets("quest", 2_000_000)
        names = "son", "apriori", "pcy", "multistage", "multihash", "toivonen"
        contenders = [self._command(name, source, 0.001, "--method", name) for name in names]
        yield "2M baskets of quest, cold", contenders
