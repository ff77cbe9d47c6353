"""Options that every job has. One declaration serves Python, flags and `--config` files."""

import codecs
import dataclasses
import os
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, ClassVar, Literal, Self, get_args, get_origin

from minespark.errors import MinesparkError

STORED_KEY = "stored_key"
REQUIRED: Any = dataclasses.MISSING


def require(condition: object, message: str) -> None:
    if not condition:
        raise MinesparkError(message)


def declare_option[T](stored_key: str | None, default: T = REQUIRED) -> T:
    """Declare a field of `JobOptions`, which `run.json` and saved models hold as `stored_key`.

    The key is part of their format, and stays if the field is renamed. With None, the option is
    neither stored nor part of a run's fingerprint.
    """
    return dataclasses.field(default=default, metadata={STORED_KEY: stored_key})


@dataclass(frozen=True, kw_only=True)
class JobOptions:
    reads_fields: ClassVar[bool] = False
    reads_colons: ClassVar[bool] = False  # as MovieLens separates fields, with ::
    locations: ClassVar[tuple[str, ...]] = ()  # options that hold paths or URIs

    include: tuple[str, ...] = declare_option("include", ())
    """In a folder, read only files whose name or path matches one of these patterns."""
    exclude: tuple[str, ...] = declare_option("exclude", ())
    """In a folder, skip files whose name or path matches one of these patterns."""
    encoding: str = declare_option("encoding", "utf-8")
    """The encoding of text files. With utf-8, UTF-16 and Windows-1252 are also detected."""
    delimiter: str | None = declare_option("delimiter", None)
    """The CSV separator. By default, whichever of comma, semicolon, tab and bar the header uses."""
    quoting: bool = declare_option("quoting", True)
    """Whether a double quote at the start of a CSV field opens a quotation."""
    escape: str | None = declare_option("escape", None)
    """The CSV escape character, such as the backslash that Spark writes."""
    on_error: Literal["stop", "skip"] = declare_option("on_error", "stop")
    """Stop at a bad row, or set it aside in OUT/rejected."""
    format: Literal["parquet", "csv", "jsonl"] = declare_option("format", "parquet")
    """The format of result tables."""
    overwrite: bool = declare_option(None, False)
    """Replace an earlier result, once the new one is whole."""
    work_dir: str | None = declare_option(None, None)
    """Storage that all executors share, for checkpoints. By default, beside the output."""
    task_bytes: int = declare_option("task_bytes", 64 << 20)
    """How much data a task works on at once. It needs several times as much memory."""
    seed: int = declare_option("seed", 1)
    """The seed of every random draw."""

    @property
    def reads_vectors(self) -> bool:
        return False

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if get_origin(field.type) is tuple:  # Python callers may pass one name, or a list
                values = (value,) if isinstance(value, str | os.PathLike) else tuple(value or ())
                object.__setattr__(self, field.name, values)
            elif value is not None and (choices := _choices(field.type)):
                require(value in choices, f"{field.name} must be one of: {', '.join(choices)}.")
        if self.delimiter == r"\t":
            object.__setattr__(self, "delimiter", "\t")
        if self.work_dir is not None:
            object.__setattr__(self, "work_dir", str(self.work_dir))
        for name, value in (("delimiter", self.delimiter), ("escape", self.escape)):
            usable = value is None or len(value.encode()) == 1
            usable |= (name, value, self.reads_colons) == ("delimiter", "::", True)
            require(usable, f"{name} must be one ASCII character.")
        try:
            encoding = codecs.lookup(self.encoding).name
        except LookupError:
            raise MinesparkError(f"{self.encoding!r} is not an encoding.") from None
        object.__setattr__(self, "encoding", encoding.removesuffix("-sig"))
        require(self.task_bytes >= 1024, "task_bytes must be at least 1024.")
        require(0 <= self.seed < 2**32, "seed must be from 0 to 4294967295.")

    def _whole(self, name: str, least: int, most: int | None = None) -> None:
        """Check an option that is a count, or None."""
        if (value := getattr(self, name)) is not None:
            object.__setattr__(self, name, whole_number(name, value, least, most))

    def to_json(self) -> dict[str, Any]:
        """Return the options that determine the result, under their stored keys."""
        values = {}
        for key, name in self._get_names_by_key().items():
            value = getattr(self, name)
            if name in self.locations:
                value = tuple(map(_shown, value)) if isinstance(value, tuple) else _shown(value)
            values[key] = list(value) if isinstance(value, tuple) else value
        return values

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        """The inverse of `to_json`. An option that `data` lacks has its default."""
        names = cls._get_names_by_key()
        return cls(**{names[key]: value for key, value in data.items()})

    @classmethod
    def _get_names_by_key(cls) -> dict[str, str]:
        return {key: field.name for field in fields(cls) if (key := field.metadata[STORED_KEY])}


@dataclass(frozen=True, kw_only=True)
class FieldOptions(JobOptions):
    """For jobs whose rows are a few ids and numbers, often saved without a header."""

    reads_fields: ClassVar[bool] = True

    header: bool | None = declare_option("header", None)
    """Whether the first row of a text file is a header, where its names do not tell."""
    comments: bool | None = declare_option("comments", None)
    """Whether lines that begin with # or % are comments, where they could also be rows."""
    decimal: Literal[".", ","] | None = declare_option("decimal", None)
    """The decimal mark of a text file, where numbers such as 1.200 could be read either way."""


def whole_number(name: str, value: Any, least: int, most: int | None = None) -> int:
    usable = isinstance(value, Integral) and least <= int(value) <= (most or int(value))
    limits = f"from {least} to {most:,}" if most else f"of at least {least}"
    require(usable, f"{name} must be a whole number {limits}, not {value!r}.")
    return int(value)


def _shown(location: Any) -> str | None:
    """Without its credentials."""
    from minespark.runtime.places import Place

    return location and str(Place.of(location))


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in _choices(part)]
