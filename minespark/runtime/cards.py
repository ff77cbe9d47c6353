"""The JSON file that describes a stored model or index, and gives its format's version."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from zipfile import BadZipFile

from minespark.errors import MinesparkError
from minespark.runtime.places import Place

DAMAGE = OSError, EOFError, ValueError, KeyError, TypeError, AttributeError, BadZipFile


@contextmanager
def reading_card(card: Place, what: str, newest: int) -> Iterator[dict[str, Any]]:
    """Gives all but the `format`. What goes wrong in making sense of it is the card's fault."""
    try:
        about = json.loads(card.read())
        if (version := about.pop("format")) > newest:
            raise MinesparkError(
                f"The {what} in {card.parent} has format {version}, and needs a newer minespark."
            )
        yield about
    except DAMAGE as error:
        raise MinesparkError(f"The {what} in {card.parent} is damaged: {error}") from None
