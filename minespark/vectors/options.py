"""Options of every job that reads rows of numbers."""

from dataclasses import dataclass

from minespark.runtime.options import FieldOptions, declare_option


@dataclass(frozen=True, kw_only=True)
class VectorOptions(FieldOptions):
    columns: tuple[str, ...] = declare_option("columns", ())
    """A column of arrays or MLlib vectors, or numeric columns such as x,y or 1-128. By default
    `features`, or the only column of arrays, or all numeric columns but ids and labels."""
    id_column: str | None = declare_option("id_column", None)
    """What names a row in the result. By default `id`, or else its file and row."""

    @property
    def reads_vectors(self) -> bool:
        return True

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "columns", tuple(map(str, self.columns)))


@dataclass(frozen=True, kw_only=True)
class FitOptions(VectorOptions):
    apply: bool = declare_option("apply", True)
    """Whether to write assignments/ or reduced/ for the input's own rows, which takes a pass."""
