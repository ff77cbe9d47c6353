"""Which stage used which of Spark SQL's broadcasts.

Spark records a broadcast's size as a metric of the query's plan, not of a stage. Exchanges cut a
plan into fragments, and a stage reports the metrics of the fragment that it ran.
"""

from typing import Any

Plan = dict[str, Any]


class Broadcasts:
    def __init__(self) -> None:
        self._users: dict[int, set[int]] = {}  # a size's metric: those of the fragment above it
        self._sizes: dict[int, int] = {}

    def read(self, event: dict[str, Any]) -> None:
        if "sparkPlanInfo" in event:
            self._walk(event["sparkPlanInfo"], set())
        for metric, value in event.get("accumUpdates", ()):
            if metric in self._users:
                self._sizes[metric] = value

    def _walk(self, node: Plan, fragment: set[int]) -> None:
        metrics = {metric["name"]: metric["accumulatorId"] for metric in node["metrics"]}
        if node["nodeName"] == "BroadcastExchange":
            self._users[metrics["data size"]] = fragment
        if node["nodeName"].endswith("Exchange"):
            fragment = set()
        else:
            fragment.update(metrics.values())
        for child in node["children"]:
            self._walk(child, fragment)

    def used_by(self, metrics: set[int]) -> int | None:
        """The bytes of the broadcasts that a stage with these metrics is the first to use."""
        used = [metric for metric in self._sizes if self._users[metric] & metrics]
        return sum(map(self._sizes.pop, used)) if used else None
