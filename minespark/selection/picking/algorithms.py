"""Which plan serves an objective."""

from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name
from typing import Any

from minespark.errors import MinesparkError
from minespark.selection.picking.influence import influence
from minespark.selection.picking.options import OBJECTIVES, SelectOptions
from minespark.selection.picking.plan import select


def algorithm_for(options: SelectOptions, function: Any = None) -> Callable[[Any], Any]:
    if options.objective == "influence":
        return influence
    if not (function or options.objective in OBJECTIVES):
        try:
            function = resolve_name(options.objective)
        except (ImportError, AttributeError, ValueError) as error:
            raise MinesparkError(
                f"Cannot import the objective {options.objective}: {error}. Is it on PYTHONPATH?"
            ) from None
    return partial(select, function=function)
