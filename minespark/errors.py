"""The one exception that users are meant to catch."""

from importlib import import_module
from typing import Any


class MinesparkError(Exception):
    """A mistake in the input, the options or the setup. The message names the cause."""


def extra(module: str, name: str, purpose: str) -> Any:
    """Import a module of an optional library, or say how to install it."""
    try:
        return import_module(module)
    except ImportError:
        library = module.partition(".")[0]
        raise MinesparkError(
            f"{purpose} need {library}: pip install 'minespark[{name}]'."
        ) from None
