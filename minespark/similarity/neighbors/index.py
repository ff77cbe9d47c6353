"""A saved index, which needs no Spark.

index/index.json            the format's version, the metric, the tuning, and each shard's rows
index/shard-00000.arrow     Arrow: `features`, `id`, and each filter column under a dot
index/shard-00000.faiss     faiss's own format, unless the shard is searched exactly
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from pyarrow.fs import FileType

from minespark.errors import MinesparkError
from minespark.runtime.arrays import taken
from minespark.runtime.cards import reading_card
from minespark.runtime.inputs import Inputs
from minespark.runtime.listing import list_files
from minespark.runtime.options import JobOptions, require, whole_number
from minespark.runtime.places import Location, Place
from minespark.runtime.stored import read_chunk
from minespark.similarity.neighbors.exact import Nearest
from minespark.similarity.neighbors.filters import Condition, allowed
from minespark.similarity.neighbors.shard import Shard
from minespark.vectors.cells import LARGEST

FORMAT, CARD = 1, "index.json"


class Files(NamedTuple):
    """Of one shard."""

    rows: Place
    faiss: Place | None
    size: int

    def table(self) -> pa.Table:
        return read_chunk(self.rows, self.size)


@dataclass(frozen=True)
class Card:
    """`effort` gave `recall` for the `k` nearest, with no filter."""

    metric: str
    method: str
    width: int
    columns: list[str]
    k: int = 0
    effort: int = 0
    recall: float = 1.0

    def to_json(self) -> dict[str, Any]:
        return {
            "metric": self.metric,
            "method": self.method,
            "width": self.width,
            "columns": self.columns,
            "k": self.k,
            "effort": self.effort,
            "recall": self.recall,
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(
            metric=data["metric"],
            method=data["method"],
            width=data["width"],
            columns=data["columns"],
            k=data["k"],
            effort=data["effort"],
            recall=data["recall"],
        )

    def shard(self, files: Files) -> Shard:
        return Shard(files.table(), self.metric, self.method, files.faiss)

    def drafts(self, shards: Sequence[Files], folder: Place) -> dict[str, Place]:
        """The files of `index/`, by name."""
        drafts = {CARD: folder.unique()}
        listed = [{"rows": files.size, "indexed": bool(files.faiss)} for files in shards]
        drafts[CARD].write(
            json.dumps({"format": FORMAT, **self.to_json(), "shards": listed}, indent=1).encode()
        )
        for at, files in enumerate(shards):
            drafts[_name(at, "arrow")] = files.rows
            drafts |= {_name(at, "faiss"): files.faiss} if files.faiss else {}
        return {f"index/{name}": draft for name, draft in drafts.items()}


def _name(shard: int, ending: str) -> str:
    return f"shard-{shard:05}.{ending}"


def index_folder(location: Location) -> Place | None:
    """`location` may be a result, or its `index` folder."""
    given = Place.of(location).resolved()
    folders = [given, given / "index"] if given.info().type == FileType.Directory else []
    return next((folder for folder in folders if (folder / CARD).exists()), None)


@dataclass(frozen=True)
class Index:
    """Its files are mapped, so it may be larger than memory."""

    folder: Place
    card: Card
    files: list[Files] = field(repr=False)

    @property
    def size(self) -> int:
        return sum(files.size for files in self.files)

    def inputs(self) -> Inputs:
        """Its files, as an input of a job."""
        return list_files([self.folder], JobOptions(include=("*",)))

    @cached_property
    def _shards(self) -> list[Shard]:
        return list(map(self.card.shard, self.files))

    def search(
        self, queries: Any, k: int = 10, *, where: str | Sequence[str] = (), exact: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """The ids and distances of each query's k nearest rows, nearest first.

        A vacancy has the distance inf and the id None.
        """
        card, k = self.card, whole_number("k", k, 1)
        queries = np.atleast_2d(np.asarray(queries, float))
        require(
            queries.shape[1:] == (card.width,), f"The index holds vectors of {card.width:,} values."
        )
        for row in np.flatnonzero(~(np.abs(queries) <= LARGEST).all(axis=1))[:1]:
            raise MinesparkError(f"Query {row + 1} holds NaN, or a number beyond {LARGEST}.")
        conditions = list(map(Condition.parse, [where] if isinstance(where, str) else where))
        live = np.flatnonzero(queries.any(axis=1) | (card.metric != "cosine"))
        effort, best = (
            0 if exact else card.effort * max(1, k / max(1, card.k)),
            Nearest.empty(len(queries), k),
        )
        first = 0
        for shard in self._shards:
            found = shard.search(queries[live], k, effort, allowed(shard.rows, conditions))
            held = found.places >= 0
            best.offer(live[np.nonzero(held)[0]], first + found.places[held], found.distances[held])
            first += len(shard.rows)
        return self._ids(best.places), best.distances

    def _ids(self, places: np.ndarray) -> np.ndarray:
        wanted, at = np.unique(places, return_inverse=True)
        every = pa.concat_tables(shard.rows.select(["id"]) for shard in self._shards)
        ids = taken(every, wanted[wanted >= 0])["id"].to_numpy()
        return (np.append(np.full(1, None), ids) if (wanted < 0).any() else ids)[at]


def load_index(path: Location) -> Index:
    """Open the `index/` of a run of `neighbors`. Spark is not started."""
    if (folder := index_folder(path)) is None:
        raise MinesparkError(f"{Place.of(path)} holds no index: it has no {CARD}.")
    with reading_card(folder / CARD, "index", FORMAT) as about:
        files = [
            Files(
                folder / _name(at, "arrow"),
                folder / _name(at, "faiss") if shard["indexed"] else None,
                shard["rows"],
            )
            for at, shard in enumerate(about["shards"])
        ]
        return Index(folder, Card.from_json(about), files)
