"""Checkpoints, from which a killed run resumes."""

import json
from collections.abc import Callable
from typing import Any

from minespark.cost.figures import Cost
from minespark.runtime.blocks import Notes
from minespark.runtime.permissions import make_private_directory
from minespark.runtime.places import Place
from minespark.runtime.source import Source, split_counts
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored

Facts = dict[str, Any]  # what the driver knows about the tables, as JSON values
Reached = tuple[list[Stored], Facts]
Read = tuple[list[Stored], Notes, Facts]  # with the notes of the scan
SUFFIX = ".checkpoint"


class Checkpoints:
    """The work folder's checkpoints. Those of other options or inputs are thrown away."""

    def __init__(self, run: Run, fingerprint: str) -> None:
        self._run = run
        self.resumed: list[str] = []
        owner = run.work / "fingerprint"
        if not (owner.exists() and owner.read().decode() == fingerprint):
            run.work.remove_folder()
            make_private_directory(run.work)
            owner.write(fingerprint.encode())

    def reach(self, name: str, compute: Callable[[], Reached]) -> Reached:
        """Return what `compute` saved in an earlier attempt, or run it now."""
        run = self._run
        place = run.work / (name + SUFFIX)
        if place.exists():
            saved = json.loads(place.read())
            run.ledger.restore(Cost.from_json(saved["cost"]))
            self.resumed.append(name)
            return [Stored.from_json(run.work, rows) for rows in saved["tables"]], saved["facts"]
        before = len(run.ledger)
        with run.scope():
            tables, facts = compute()
        cost = run.ledger.cost(since=before).to_json()
        saved = {"tables": [rows.to_json() for rows in tables], "facts": facts, "cost": cost}
        place.write(json.dumps(saved).encode())
        return tables, facts

    def first_pass(
        self, name: str, plan: Callable[[int], Source], read: Callable[[Source], Read]
    ) -> tuple[list[Stored], Source, Facts]:
        """Reach a checkpoint by a scan that counts rows, of the source planned for some cores.

        A resumed run may have other cores, and keeps the tasks that were counted.
        """

        def compute() -> Reached:
            tables, notes, facts = read(plan(self._run.cores))
            return tables, facts | {"cores": self._run.cores, "splits": split_counts(notes)}

        tables, facts = self.reach(name, compute)
        return tables, plan(facts["cores"]).counted(facts["splits"]), facts


def has_checkpoint(work: Place) -> bool:
    return any(info.base_name.endswith(SUFFIX) for info in work.listing())
