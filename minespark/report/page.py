"""Filling in the page. Jinja escapes every value, so users' text stays text."""

from typing import Any

from minespark.cost import units
from minespark.cost.figures import Cost
from minespark.report.charts import axis_ticks, decades, intervals
from minespark.report.differences import marked


def render(record: dict[str, Any]) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        size=units.size, number=units.count, duration=units.duration, estimate=units.estimate_text
    )
    templates.globals.update(
        axis_ticks=axis_ticks, decades=decades, intervals=intervals, marked=marked
    )
    return templates.get_template("page.html").render(
        run=record, cost=Cost.from_json(record["cost"])
    )
