"""Which of the shapes of basket data the input has."""

from dataclasses import dataclass, replace

from minespark.frequent.options import BasketOptions
from minespark.runtime.columns import Column, Columns, OpenSplit
from minespark.runtime.formats.baskets import BasketsReader
from minespark.runtime.formats.header import MAX_TITLE_ROWS, has_recurring_field
from minespark.runtime.formats.reader import DataFile, Split, means, same_name
from minespark.runtime.inputs import Inputs
from minespark.runtime.lists import basket_values
from minespark.runtime.source import Source
from minespark.runtime.values import id_values


@dataclass(frozen=True)
class BasketInputs:
    inputs: Inputs
    columns: Columns  # `items` or `item`, and perhaps `basket`

    @classmethod
    def of(cls, inputs: Inputs, options: BasketOptions) -> "BasketInputs":
        heads = (_head(file, options) for file in inputs.files)
        file, rows = next(
            ((f, rows) for f, rows in zip(inputs.files, heads, strict=True) if rows), (None, [])
        )
        text = file is not None and file.format == "fields"
        listed = options.items_column or any(same_name(n, "items") for row in rows for n in row)
        long = options.item_column or any(_is_long(row) for row in rows)
        if not listed and (long or (options.basket_column and text)):
            columns = {"basket": _column(options, "basket"), "item": _column(options, "item")}
        elif text and not listed:
            columns = {"items": _column(options, "items")}
            inputs = replace(inputs, files=list(map(_as_lines, inputs.files)))
        else:
            named = options.basket_column
            basket = Column(
                str(named or "id"), "--basket-column", required=bool(named), values=id_values
            )
            columns = {"items": _column(options, "items"), "basket": basket}
        if file is not None:
            first = next(each for each in inputs.files if each.place == file.place)
            OpenSplit(Split(first, 0, first.size), options, columns).resolve()
        return cls(inputs, columns)

    def source(self, options: BasketOptions, cores: int, ids: bool) -> Source:
        """The ids of whole baskets are read only if they are wanted."""
        wanted = {k: c for k, c in self.columns.items() if ids or k != "basket" or self.is_long}
        return Source.in_large_tasks(self.inputs.files, options, wanted, cores)

    @property
    def is_long(self) -> bool:
        return "item" in self.columns


def _head(file: DataFile, options: BasketOptions) -> list[list[str]]:
    """Rows that may name the columns."""
    split = Split(file, 0, file.size)
    if file.format == "fields":
        reader = OpenSplit(
            replace(split, file=_as_lines(file)), replace(options, header=False), {}
        ).reader
        assert isinstance(reader, BasketsReader)
        rows = reader.sample_rows[1]
        # In a text file, a word is a column's name only if it is not also an item.
        return [
            [] if has_recurring_field(rows, index, counts_copies=False) else row.fields
            for index, row in enumerate(rows[:MAX_TITLE_ROWS])
        ]
    names = OpenSplit(split, options, {}).names
    return [names] if names else []


def _is_long(names: list[str]) -> bool:
    return all(any(means(name, wanted) for name in names) for wanted in ("basket", "item"))


def _as_lines(file: DataFile) -> DataFile:
    return replace(file, format="baskets") if file.format == "fields" else file


def _column(options: BasketOptions, name: str) -> Column:
    chosen = getattr(options, f"{name}_column")
    values = basket_values if name == "items" else id_values
    hint = "--items-column, or --basket-column and --item-column" if name == "items" else None
    option, lists = hint or f"--{name}-column", name == "items"
    return Column(str(chosen or name), option, leading=not chosen, values=values, lists=lists)
