"""Options that pass through to Spark."""

from dataclasses import dataclass

from minespark.runtime.options import require


@dataclass(frozen=True, kw_only=True)
class SparkOptions:
    master: str | None = None
    """Spark's master URL. By default, every local core."""
    conf: tuple[str, ...] = ()
    """A Spark setting, as KEY=VALUE."""

    def __post_init__(self) -> None:
        # The message leaves the value out, since it may be a secret.
        require(all("=" in setting for setting in self.conf), "--conf takes KEY=VALUE.")

    def settings(self) -> dict[str, str]:
        return dict(setting.split("=", 1) for setting in self.conf)
