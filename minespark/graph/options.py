"""Options of the graph jobs."""

from dataclasses import dataclass

from minespark.runtime.options import FieldOptions, declare_option, require

FINEST = 1e-13  # rounding alone leaves ranks nearly this far off


@dataclass(frozen=True, kw_only=True)
class GraphOptions(FieldOptions):
    src_column: str | None = declare_option("src_column", None)
    """The name or number of the column of link sources. By default src, or the first."""
    dst_column: str | None = declare_option("dst_column", None)
    """The name or number of the column of link targets. By default dst, or the second."""
    id_column: str | None = declare_option("id_column", None)
    """The id column of the vertex table, and of a table of chosen nodes. By default id."""


@dataclass(frozen=True, kw_only=True)
class LinkOptions(GraphOptions):
    weight_column: str | None = declare_option("weight_column", None)
    """The name or number of a column of weights, which add up. Without, a repeat counts once."""
    undirected: bool = declare_option("undirected", False)
    """Follow every edge both ways."""
    drop_self_loops: bool = declare_option("drop_self_loops", False)
    """Ignore edges from a node to itself. The node stays."""
    tol: float = declare_option("tol", 1e-8)
    """The error to reach, summed over all nodes."""
    max_rounds: int = declare_option("max_rounds", 1000)
    """Fail if the tolerance has not been reached after this many rounds."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(FINEST <= self.tol < 1, f"tol must be at least {FINEST}, and below 1.")
        require(self.max_rounds >= 1, "max_rounds must be at least 1.")
        if self.weight_column is not None:
            object.__setattr__(self, "weight_column", str(self.weight_column))


@dataclass(frozen=True, kw_only=True)
class TrustRankOptions(LinkOptions):
    damping: float = declare_option("damping", 0.85)
    """The chance of following a link, and not teleporting."""
    iterations: int | None = declare_option("iterations", None)
    """Take exactly this many plain power steps, whatever the error."""

    def __post_init__(self) -> None:
        super().__post_init__()
        exactly = self.iterations is not None
        require(
            0 <= self.damping < 1 or (self.damping == 1 and exactly),
            "damping must be at least 0 and below 1. With iterations, it may be 1.",
        )
        require((self.iterations or 0) >= 0, "iterations cannot be negative.")


@dataclass(frozen=True, kw_only=True)
class PageRankOptions(TrustRankOptions):
    topic_column: str | None = declare_option("topic_column", None)
    """The teleport table's column that names each row's set. By default topic, if it has one."""
