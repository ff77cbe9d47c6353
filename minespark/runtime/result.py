"""What every job returns to Python."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from types import MappingProxyType
from typing import Any, Self

import pyarrow.parquet as pq

from minespark.cost.figures import Cost
from minespark.errors import MinesparkError
from minespark.runtime.blocks import Each
from minespark.runtime.commit import REPORT, Output
from minespark.runtime.formats.reader import Reader
from minespark.runtime.inputs import Inputs
from minespark.runtime.options import JobOptions
from minespark.runtime.places import Location, Place
from minespark.runtime.tables import write_table
from minespark.runtime.task import Task
from minespark.runtime.workspace import Workspace


@dataclass(frozen=True, eq=False)
class Result:
    """Close it, or use it in a `with`, to delete its scratch files."""

    _space: Workspace = field(repr=False)
    _record: dict[str, Any] = field(repr=False)

    @property
    def counts(self) -> Mapping[str, int]:
        """How many rows were read, written and so on, as in `run.json`."""
        return MappingProxyType(self._record["counts"])

    @property
    def metrics(self) -> Mapping[str, Any]:
        return MappingProxyType(self._record["metrics"])

    @property
    def cost(self) -> Cost:
        return Cost.from_json(self._record["cost"])

    def close(self) -> None:
        self._space.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@dataclass(frozen=True, eq=False)
class TablesResult(Result):
    """A result that has been committed to a folder of the workspace, as tables of Parquet."""

    options: JobOptions
    _inputs: Inputs = field(repr=False)
    _folder: Place = field(repr=False)

    def _table(self, name: str) -> Any:
        return self._space.read(self._folder / name, JobOptions(), {})

    def table(self, name: str) -> Any:
        """Any of the result's tables, as a DataFrame."""
        names = {file.split("/")[0] for file in self._record["files"] if "/part-" in file}
        if name not in names:
            raise MinesparkError(f"This result has no {name}. It has: {', '.join(sorted(names))}.")
        return self._table(name)

    def write(self, path: Location, *, overwrite: bool = False) -> None:
        """Write the tables, `run.json` and `report.html`."""
        self._space.check_open()
        run, form = self._space.run, self.options.format
        output = Output(path, overwrite or self.options.overwrite, self._inputs.territory)
        output.finished(None)
        # A model or an index is stored in one way, whatever the format of the tables.
        forms = {
            name: None if name.startswith(("model/", "index/")) else form
            for name in self._record["files"]
            if name != REPORT
        }
        with output.claimed():
            before, parts = (
                len(run.ledger),
                Each([[(self._folder / n, f)] for n, f in forms.items()]),
            )
            notes = run.step(partial(_copy, output.drafts), parts).notes("copy")
            cost = Cost(self.cost.stages + run.ledger.cost(since=before).stages)
            files = {
                name.removesuffix("parquet") + form if forms[name] else name: note["draft"]
                for name, note in zip(forms, notes, strict=True)
            }
            output.commit(files, [], {"report": {}, **self._record, "cost": cost.to_json()})


def _copy(drafts: Place, task: Task, parts: list[tuple[Place, str | None]]) -> None:
    ((part, form),) = parts
    if form in ("parquet", None):
        task.notes["draft"] = drafts.unique()
        with task.notes["draft"].create() as sink:
            Reader.join([part], sink)
    else:
        task.notes["draft"] = write_table(pq.read_table(part.open()), str(form), drafts)
    task.records_out += 1
