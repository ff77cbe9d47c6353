"""A run's cost figures, and their table."""

from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from typing import Any, Self

from minespark.cost.units import count, decimal, size

LONGEST_NAME = 40


@dataclass(frozen=True)
class StageCost:
    """One stage's figures, from one successful task of each partition. None is "not recorded"."""

    name: str
    seconds: float
    shuffle_bytes: int | None
    records_in: int | None  # of the stage's main input
    records_out: int | None  # sent on or written
    replication_rate: float | None
    max_reducer_size: int | None  # the most records for one reducer; 0 without a shuffle
    skew: float | None  # the largest reducer over the mean
    spill_bytes: int | None
    broadcast_bytes: int | None
    collected_bytes: int | None
    retried_tasks: int | None  # every other attempt: failed, lost or run twice

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "seconds": self.seconds,
            "shuffle_bytes": self.shuffle_bytes,
            "records_in": self.records_in,
            "records_out": self.records_out,
            "replication_rate": self.replication_rate,
            "max_reducer_size": self.max_reducer_size,
            "skew": self.skew,
            "spill_bytes": self.spill_bytes,
            "broadcast_bytes": self.broadcast_bytes,
            "collected_bytes": self.collected_bytes,
            "retried_tasks": self.retried_tasks,
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(
            name=data["name"],
            seconds=data["seconds"],
            shuffle_bytes=data["shuffle_bytes"],
            records_in=data["records_in"],
            records_out=data["records_out"],
            replication_rate=data["replication_rate"],
            max_reducer_size=data["max_reducer_size"],
            skew=data["skew"],
            spill_bytes=data["spill_bytes"],
            broadcast_bytes=data["broadcast_bytes"],
            collected_bytes=data["collected_bytes"],
            retried_tasks=data["retried_tasks"],
        )


COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "seconds": ("seconds", decimal),
    "shuffle_bytes": ("shuffled", size),
    "records_in": ("records in", count),
    "records_out": ("records out", count),
    "replication_rate": ("replication", decimal),
    "max_reducer_size": ("largest reducer", count),
    "skew": ("skew", decimal),
    "spill_bytes": ("spilled", size),
    "broadcast_bytes": ("broadcast", size),
    "collected_bytes": ("collected", size),
    "retried_tasks": ("retries", count),
}
ADDITIVE = ("seconds", "shuffle_bytes", "spill_bytes", "collected_bytes", "retried_tasks")


@dataclass(frozen=True)
class Cost:
    """A run's stages, in order. It prints as a table, in a terminal and in a notebook."""

    stages: tuple[StageCost, ...]

    @property
    def shuffle_bytes(self) -> int | None:
        total: int | None = self._sum_field("shuffle_bytes")
        return total

    def _sum_field(self, field: str) -> Any:
        """Return the total of `field` over the stages, or None if a stage has not recorded it."""
        values = [getattr(stage, field) for stage in self.stages]
        return None if None in values else sum(values)

    def to_json(self) -> dict[str, Any]:
        return {"shuffle_bytes": self.shuffle_bytes, "stages": [s.to_json() for s in self.stages]}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Cost":
        return cls(tuple(map(StageCost.from_json, data["stages"])))

    def cells(self) -> list[list[str]]:
        """The table as text: headings, a row for each stage, and totals."""
        rows = [["stage", *(heading for heading, _ in COLUMNS.values())]]
        for stage in self.stages:
            name = "".join(c if c.isprintable() else " " for c in stage.name[:LONGEST_NAME])
            rows.append([name, *(show(getattr(stage, f)) for f, (_, show) in COLUMNS.items())])
        totals = (
            show(self._sum_field(field)) if field in ADDITIVE else ""
            for field, (_, show) in COLUMNS.items()
        )
        return [*rows, ["total", *totals]]

    def __repr__(self) -> str:
        rows = self.cells()
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        return "\n".join(
            "  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in rows
        )

    def _repr_html_(self) -> str:
        def row(tag: str, cells: list[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        headings, *rows = self.cells()
        return f"<table>{row('th', headings)}{''.join(row('td', cells) for cells in rows)}</table>"
