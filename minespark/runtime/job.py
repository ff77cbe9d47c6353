"""What a job does around its algorithm: keep checkpoints, and commit its tables."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from minespark.cost.ledger import counted_stage
from minespark.runtime.blocks import Notes
from minespark.runtime.checkpoints import Checkpoints
from minespark.runtime.commit import Output
from minespark.runtime.inputs import Inputs
from minespark.runtime.mirror import write_rejected
from minespark.runtime.options import JobOptions
from minespark.runtime.places import Place
from minespark.runtime.source import Source
from minespark.runtime.stages import Run, Step
from minespark.runtime.stored import Stored
from minespark.runtime.tables import named_parts


@dataclass(frozen=True)
class Target:
    """A claimed output, and the format of its tables."""

    output: Output
    form: str


class Job:
    """`later` are options that may change without spoiling a checkpoint."""

    def __init__(
        self,
        command: str,
        run: Run,
        inputs: Inputs,
        options: JobOptions,
        target: Target,
        later: Sequence[str] = (),
    ) -> None:
        self.command, self.run, self.inputs, self.target = command, run, inputs, target
        self.options: Any = options
        self.checkpoints = Checkpoints(
            run, inputs.fingerprint(options, ignoring=["format", *later])
        )
        self.sources: list[Source] = []  # counted by `read_checked`
        self._scratch: list[Stored] = []

    def discard(self, tables: Sequence[Stored]) -> None:
        """Have `release` delete these."""
        self._scratch += tables

    def release(self) -> None:
        """Once the result is whole, free the run's blocks and delete what was discarded."""
        self.run.free_all()
        for rows in self._scratch:
            rows.remove()

    def write(self, step: Step, name: str) -> tuple[list[Place], Notes]:
        return step.write(name, self.target.form, self.target.output.drafts)

    @contextmanager
    def locally(self, name: str, records_in: int, records_out: int) -> Iterator[None]:
        """Enter the driver's own work in the ledger."""
        start = time.perf_counter()
        yield
        seconds = time.perf_counter() - start
        self.run.ledger.record(counted_stage(name, seconds, records_in, records_out))

    def commit(
        self,
        tables: Mapping[str, Sequence[Place]],
        sources: Sequence[Source],
        files: Mapping[str, Place] | None = None,
        **facts: Any,
    ) -> dict[str, Any]:
        """Add the bad rows of the counted sources, and any other `files`. Return `run.json`."""
        output, form = self.target.output, self.target.form
        rejected = [
            d for rows in sources for d in write_rejected(self.run, rows, form, output.drafts)
        ]
        record = {
            "command": self.command,
            **facts,
            "resumed_from": next(reversed(self.checkpoints.resumed), None),
            "cost": self.run.ledger.cost().to_json(),
            **self.inputs.record(self.options),
        }
        return output.commit(
            {**named_parts({**tables, "rejected": rejected}, form), **(files or {})}, [], record
        )
