"""The row of totals that a spreadsheet or report puts at either end of a table."""

import re
from collections.abc import Callable, Iterable, Iterator

from minespark.runtime.formats.lines import Lines

FOOTER_ROWS = 3  # a total, an average and a note may all follow the data
LABEL = re.compile(
    r"((grand |sub-?)?totals?( général| general| result)?|totale|totaal|gesamt(summe|ergebnis)?"
    r"|sum|summe|suma|somme|итого|合计|合計|all|average|mean)( ?\(.*\))? ?[:.]?",
    re.IGNORECASE,
)
AMOUNT = re.compile(r"\W*\d")


def is_totals_row(fields: list[str]) -> bool:
    """Whether `fields` are a label such as "Total" followed by amounts.

    >>> is_totals_row(["", "TOTAL:", "$1,200"]), is_totals_row(["Total", "BP", "3"])
    (True, False)
    """
    label, *others = [field.strip() for field in fields if field.strip()] or [""]
    amounts = [field for field in others if field != label]
    return bool(LABEL.fullmatch(label) and amounts) and all(map(AMOUNT.match, amounts))


def find_totals(
    batches: Iterable[Lines],
    split_record: Callable[[bytes], list[str]],
    errors_by_offset: dict[int, str],
    has_first_row: bool,
    has_last_row: bool,
) -> Iterator[Lines]:
    """Yield `batches`, each after its rows of totals have been added to `errors_by_offset`.

    Only the first row and the last `FOOTER_ROWS` are checked: elsewhere "total" is a likely id.
    """

    def check_row(batch: Lines, position: int) -> dict[int, str]:
        if not is_totals_row(fields := split_record(batch.record(position))):
            return {}
        cause = (
            f"it is a row of totals ({', '.join(fields)[:60]}). Delete it or, if it is data, move "
            "it to the middle of the file"
        )
        return {int(batch.starts()[position]): cause}

    pending: list[Lines] = []  # batches that are withheld until their footer is decided
    footer: list[dict[int, str]] = []
    for batch in batches:
        if has_first_row and len(batch):
            has_first_row = False
            if b"total" in batch.record(0).lower():
                errors_by_offset.update(check_row(batch, 0))
        if has_last_row:
            last_positions = range(len(batch))[-FOOTER_ROWS:]
            footer = [*footer, *(check_row(batch, each) for each in last_positions)][-FOOTER_ROWS:]
        pending.append(batch)
        if not any(footer):
            yield from pending
            pending = []
    for errors in footer:
        errors_by_offset.update(errors)
    yield from pending
