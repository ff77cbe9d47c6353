"""The options of entity resolution."""

from dataclasses import dataclass

from minespark.runtime.options import JobOptions, declare_option, require


@dataclass(frozen=True, kw_only=True)
class ResolveOptions(JobOptions):
    fields: tuple[str, ...] = declare_option("fields", ())
    """The columns to compare, such as name,street,born. By default all but the id."""
    id_column: str | None = declare_option("id_column", None)
    """What names a record. By default `id`, or else its number in its table."""
    threshold: float = declare_option("threshold", 0.9)
    """The least probability at which two records are linked."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 < self.threshold < 1, "threshold must lie between 0 and 1.")
