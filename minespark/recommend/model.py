"""A trained model of any kind, and its stored form.

A score is  mean + user's bias + item's bias + what their two vectors give together.

    model/model.json    the format's version, the kind, its options and a few figures
    model/users/        Parquet: id, count, bias, baseline, vector, seen (numbers of items)
    model/items/        Parquet: id, count, bias, baseline, vector. A number is a place here.

A vector is a list of floats, or for neighbours and content a list of `feature` and `weight`.
`baseline` is the bias in a model of biases alone. Neighbours' items also have a `profile`.
"""

import json
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from minespark.errors import MinesparkError
from minespark.recommend.matrix import Stats
from minespark.recommend.options import OPTIONS, ServingOptions
from minespark.runtime.blocks import Each
from minespark.runtime.cards import reading_card
from minespark.runtime.dictionaries import ById
from minespark.runtime.inputs import Inputs
from minespark.runtime.listing import list_files
from minespark.runtime.options import JobOptions, require
from minespark.runtime.places import Location, Place
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task, unchanged
from minespark.vectors.model import model_folder

FORMAT, CARD = 1, "model.json"
# Options of the run that made a model, and not of the model.
PASSING = ServingOptions().to_json().keys() - {"seed"}


@dataclass(frozen=True)
class Card:
    """All of a model but its tables."""

    kind: str
    options: Any
    stats: Stats
    learned: dict[str, Any]

    def to_json(self) -> dict[str, Any]:
        options = {k: v for k, v in self.options.to_json().items() if k not in PASSING}
        about = {"kind": self.kind, "options": options, "stats": self.stats.to_json()}
        return {"format": FORMAT, **about, "learned": self.learned}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Card":
        options = OPTIONS[data["kind"]].from_json(data["options"])
        return cls(data["kind"], options, Stats.from_json(data["stats"]), data["learned"])


@dataclass(frozen=True)
class Model:
    """`users` are in the partitions that `ById` gives them, and `items` in the order of numbers."""

    card: Card
    users: Stored
    items: Stored

    def placed(self, run: Run, kind: pa.DataType, partitions: int) -> "Model":
        """With users' ids of this type, in so many partitions. Cost: a shuffle, or nothing."""
        if (kind, partitions) == (self.users.schema.field("id").type, self.users.partitions):
            return self
        return replace(self, users=place_users(run, self.users.typed(kind, "id"), partitions))

    def write(self, run: Run, drafts: Place) -> dict[str, Place]:
        """Drafts of `model/`, by name."""
        files, counts = dict[str, Place](), {}
        for name, rows in {"users": self.users, "items": self.items}.items():
            notes = run.step(partial(_write, drafts), rows).notes(f"write {name}")
            files |= {_part(name, at): note["draft"] for at, note in enumerate(notes)}
            counts[name] = [note["rows"] for note in notes]
        files[CARD] = drafts.unique()
        files[CARD].write(json.dumps(self.card.to_json() | {"rows": counts}, indent=1).encode())
        return {f"model/{name}": draft for name, draft in files.items()}


def _part(table: str, number: int) -> str:
    return f"{table}/part-{number:05}.parquet"


def _write(drafts: Place, task: Task, rows: pa.Table) -> None:
    task.notes |= {"draft": drafts.unique(), "rows": len(rows)}
    with task.notes["draft"].create() as sink:  # factors do not compress
        plain = {"use_dictionary": False, "compression": "none", "write_statistics": False}
        pq.write_table(rows, sink, write_page_checksum=True, **plain)
    task.records_out += len(rows)


def place_users(run: Run, users: Stored, partitions: int) -> Stored:
    moved = run.step(unchanged, users).exchange("place users", ById("id", partitions))
    placed = run.step(unchanged, moved).save("hold users")
    run.free(moved)
    return placed


@dataclass(frozen=True)
class SavedModel:
    folder: Place
    card: Card
    rows: dict[str, list[int]]  # of each file of each table

    @classmethod
    def at(cls, location: Location) -> "SavedModel":
        """`location` is a result, or its `model` folder."""
        given, folder = Place.of(location), model_folder(location)
        require((folder / CARD).exists(), f"{given} holds no recommender: it has no {CARD}.")
        with reading_card(folder / CARD, "model", FORMAT) as data:
            require(data["kind"] in OPTIONS, f"{given} holds no recommender, but {data['kind']}.")
            return cls(folder, Card.from_json(data), data["rows"])

    def parts(self, table: str) -> list[tuple[Place, int]]:
        return [(self.folder / _part(table, at), rows) for at, rows in enumerate(self.rows[table])]

    def inputs(self) -> Inputs:
        found = list_files(
            [place for table in self.rows for place, _ in self.parts(table)], JobOptions()
        )
        return replace(found, territory=[self.folder], given=[self.card.to_json()])

    def load(self, run: Run) -> Model:
        """Cost: one pass, and a shuffle of the users."""
        users, items = (
            run.step(_read, Each(self.parts(table))).save(f"read {table}")
            for table in ("users", "items")
        )
        return Model(self.card, place_users(run, users, run.partitions(users.nbytes / 2)), items)


def _read(task: Task, part: tuple[Place, int]) -> pa.Table:
    place, count = part
    try:
        with place.open() as file:
            rows = pq.ParquetFile(file, page_checksum_verification=True).read(use_threads=False)
    except (OSError, pa.ArrowException) as error:
        raise MinesparkError(f"{place} is damaged: {error}") from None
    require(len(rows) == count, f"{place} belongs to another model.")
    task.records_in += count - len(part)
    # Parquet renames the entries of a list.
    plain = [pa.large_list(t.value_type) if pa.types.is_nested(t) else t for t in rows.schema.types]
    return rows.cast(pa.schema(zip(rows.column_names, plain, strict=True)))
