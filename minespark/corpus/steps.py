"""The steps that clean a corpus, by their commands' names, and a pipeline's options."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from minespark.corpus.duplicates.options import DedupOptions
from minespark.corpus.leaks.options import DecontaminateOptions
from minespark.corpus.meaning.options import SemanticOptions
from minespark.corpus.options import CorpusOptions
from minespark.corpus.passages.options import SpanOptions
from minespark.errors import MinesparkError
from minespark.runtime.options import declare_option, require


class Command(NamedTuple):
    options: type[CorpusOptions]
    package: str  # whose `plan.cleaner` prepares it


COMMANDS = {
    "dedup": Command(DedupOptions, "duplicates"),
    "decontaminate": Command(DecontaminateOptions, "leaks"),
    "dedup-spans": Command(SpanOptions, "passages"),
    "dedup-semantic": Command(SemanticOptions, "meaning"),
}
SHARED = {field.name for field in fields(CorpusOptions)}
OVERRIDABLE = {"text_column", "max_removed", "seed"}


def command_of(options: CorpusOptions) -> str:
    return next((n for n, c in COMMANDS.items() if isinstance(options, c.options)), "run")


@dataclass(frozen=True, kw_only=True)
class PipelineOptions(CorpusOptions):
    steps: Sequence[CorpusOptions] = declare_option("steps")

    @classmethod
    def of(cls, steps: Sequence[Mapping[str, Any]], **shared: Any) -> "PipelineOptions":
        """Each step has a `command`, and that command's own options."""
        require(steps, "A pipeline needs at least one step.")
        CorpusOptions(**shared)
        chosen = []
        for number, step in enumerate(steps, 1):
            try:
                command, own = split_step(step)
                chosen.append(command.options(**shared | own))
            except MinesparkError as error:
                raise MinesparkError(f"Step {number}: {error}") from None
        return cls(steps=tuple(chosen), **shared)

    def to_json(self) -> dict[str, Any]:
        shared = CorpusOptions().to_json().keys() - OVERRIDABLE
        steps = [
            {"command": command_of(s), **{k: v for k, v in s.to_json().items() if k not in shared}}
            for s in self.steps
        ]
        return super().to_json() | {"steps": steps}


def split_step(step: Mapping[str, Any]) -> tuple[Command, dict[str, Any]]:
    """A step's command and its options, whose names may be spelled as flags are."""
    own = {name.replace("-", "_"): value for name, value in step.items()}
    command = COMMANDS.get(str(own.pop("command", "")).replace("_", "-"))
    if command is None:
        raise MinesparkError(f"command must be one of: {', '.join(COMMANDS)}.")
    known = {field.name for field in fields(command.options)}
    for name in own:
        require(name in known, f"{step['command']} has no option {name}.")
        require(name not in SHARED - OVERRIDABLE, f"{name} is set for the whole pipeline.")
    return command, own
