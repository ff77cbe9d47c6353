"""Running steps over a corpus, one or several, up to the point where only writing is left."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from minespark.corpus.duplicates.index import check_overwritten_indexes
from minespark.corpus.duplicates.index_rule import apply_index_rule
from minespark.corpus.edits import REASON_NAMES, Reason
from minespark.corpus.options import CorpusOptions
from minespark.corpus.reading import Corpus, Layer
from minespark.corpus.steps import COMMANDS, PipelineOptions, command_of
from minespark.cost.figures import Cost
from minespark.errors import MinesparkError
from minespark.runtime.checkpoints import Checkpoints, Facts
from minespark.runtime.columns import Columns
from minespark.runtime.inputs import Inputs
from minespark.runtime.places import Place
from minespark.runtime.source import Addresses, Source
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored

# Options that only shape the output. A run that changes nothing else reuses the checkpoints.
OUTPUT_OPTIONS = ("format", "mark_only", "max_removed", "samples")
NO_ROWS = np.empty(0, np.int64)


class Review(NamedTuple):
    """What a step wants to see of the text in the last pass, for its part of `run.json`."""

    conclude: Callable[[dict[int, bytes], Stored | None], Facts]  # gets the two below
    quoted: np.ndarray = NO_ROWS  # rows whose text goes to the driver, if samples are allowed
    audited: np.ndarray | None = None  # rows whose text is stored, as `row` and `text`


@dataclass(frozen=True)
class Findings:
    """What one step has decided."""

    edits: Stored
    tallies: Mapping[str, int]  # from `name_edits`
    record: Facts  # its own `counts`, and other parts of `run.json`
    review: Callable[[Run, bool], Review]  # told whether a report is wanted
    foreign: Addresses | None = None  # of the rows that it blames outside the input
    tables: Mapping[str, Stored] = field(default_factory=dict)
    # Wraps the commit to an output, to update state outside it. It yields additions to `record`.
    transaction: Callable[[Place | None], AbstractContextManager[Facts]] = lambda _: nullcontext({})
    roll_back: Callable[[], None] = lambda: None  # undoes a transaction that had no output


class Cleaner(NamedTuple):
    """A step whose options have been checked against the input."""

    options: Any
    columns: Columns
    find: Callable[[Corpus], Findings]
    others: Sequence[Inputs] = ()  # what else it reads or writes
    confirm: Callable[[Facts], None] = lambda _: None  # that an earlier run of it still stands

    @property
    def cut_column(self) -> str | None:
        return self.columns["text0"].name if "text0" in self.columns else None


@dataclass(frozen=True)
class Cleaning:
    """A job that is ready to run."""

    corpus: Inputs
    options: CorpusOptions
    cleaners: list[Cleaner]

    @classmethod
    def of(cls, corpus: Inputs, options: CorpusOptions, given: Mapping[int, Inputs]) -> "Cleaning":
        """`given` are steps' test items that did not come as paths."""
        options, cleaners = apply_index_rule(options), []
        for at, step in enumerate(getattr(options, "steps", [options])):
            plan = import_module(f"{__package__}.{COMMANDS[command_of(step)].package}.plan")
            cleaners.append(plan.cleaner(corpus, step, *[given[at]] if at in given else []))
        return cls(corpus, options, cleaners)

    @property
    def inputs(self) -> Inputs:
        others = [part for cleaner in self.cleaners for part in cleaner.others]
        merged = Inputs.merged([self.corpus, *others]) if others else self.corpus
        return replace(merged, has_order=self.corpus.has_order)

    @property
    def columns(self) -> Columns:
        """Every step's, under its position and its own key."""
        every = enumerate(cleaner.columns for cleaner in self.cleaners)
        return {f"{at}{key}": column for at, columns in every for key, column in columns.items()}

    def confirm(self, record: Facts) -> None:
        for cleaner, part in zip(self.cleaners, record.get("steps", [record]), strict=True):
            cleaner.confirm(part)

    def decide(self, run: Run, output: Place | None = None) -> "Cleaned":
        """Cost: that of each step. The driver holds the list of files."""
        checkpoints = Checkpoints(run, self.inputs.fingerprint(self.options, OUTPUT_OPTIONS))
        chained = isinstance(self.options, PipelineOptions)
        # A row that is bad for any step is set aside before the first.
        checked = self.columns if chained and self.options.on_error == "skip" else {}
        found, layers, source, left = list[Findings](), list[Layer](), None, None
        for number, cleaner in enumerate(self.cleaners, 1):
            label = f"{number}-" if chained else ""
            given = cleaner.options, cleaner.columns, label, tuple(layers), source, checked, output
            corpus = Corpus(run, checkpoints, self.corpus, *given)
            findings, source = cleaner.find(corpus), corpus.source
            rejected = source.rejected if left is None else 0
            read = source.rows if left is None else left
            removed = sum(findings.tallies[REASON_NAMES[r]] for r in Reason if r != Reason.CUT)
            counts = _counts(read, removed, rejected, cleaner.options.max_removed)
            record = findings.record | {"counts": counts | findings.record["counts"]}
            found.append(replace(findings, record=record))
            layers.append(Layer(findings.edits, cleaner.cut_column))
            left = counts["kept"]

        assert source
        assert left is not None
        read, rejected = (found[0].record["counts"][name] for name in ("input", "rejected"))
        counts = _counts(read, read - rejected - left, rejected, self.options.max_removed)
        resumed = next(reversed(checkpoints.resumed), None)
        source = replace(source, columns=self.columns)
        return Cleaned(self, source, found, counts, run.ledger.cost(), resumed)


@dataclass(frozen=True)
class Cleaned:
    job: Cleaning
    source: Source
    findings: list[Findings]
    counts: dict[str, int]
    cost: Cost
    resumed_from: str | None

    @contextmanager
    def open_transactions(self, run: Run, output: Place | None) -> Iterator["Cleaned"]:
        """Yield the result to commit to `output`. Its indexes change only if that succeeds."""
        if output:
            records = (step.record for step in self.findings)
            check_overwritten_indexes(output, [r["index"] for r in records if "index" in r])
        first_stage = len(run.ledger)
        with ExitStack() as stack:
            findings = [
                replace(step, record=step.record | stack.enter_context(step.transaction(output)))
                for step in self.findings
            ]
            cost = Cost(self.cost.stages + run.ledger.cost(since=first_stage).stages)
            yield replace(self, findings=findings, cost=cost)


def _counts(read: int, removed: int, rejected: int, most: float | None) -> dict[str, int]:
    documents = read - rejected
    if most is not None and removed / max(1, documents) > most:
        raise MinesparkError(
            f"{removed:,} of {documents:,} documents ({removed / documents:.2%}) would be "
            f"removed, more than --max-removed {most}. Nothing was written."
        )
    return {"input": read, "kept": documents - removed, "removed": removed, "rejected": rejected}
