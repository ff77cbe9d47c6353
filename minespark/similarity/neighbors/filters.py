"""Conditions on a column, such as `lang=en,de` or `year>=2020`. They are data, and never run."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from minespark.errors import MinesparkError

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa

COMPARISONS = {"<": "less", "<=": "less_equal", ">": "greater", ">=": "greater_equal"}
NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?")  # 007 is a name


class Condition(NamedTuple):
    column: str
    sign: str
    values: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "Condition":
        """
        >>> Condition.parse("lang = en, de")
        Condition(column='lang', sign='=', values=('en', 'de'))
        """
        if not (parts := re.fullmatch(r"\s*([^<>=!]+?)\s*(==?|!=|<=?|>=?)\s*(.+?)\s*", text)):
            raise MinesparkError(f"{text!r} is not a condition like lang=en,de or year>=2020.")
        quoted = re.fullmatch(r"""(['"])(.*)\1""", parts[3])
        several = not quoted and parts[2] not in COMPARISONS
        values = (
            [v.strip() for v in parts[3].split(",")]
            if several
            else [quoted[2] if quoted else parts[3]]
        )
        return cls(parts[1], parts[2].replace("==", "="), tuple(values))

    def holds(self, column: "pa.ChunkedArray") -> Any:
        """Numbers compare as numbers, and all else as text. A missing value meets no condition."""
        import pyarrow as pa
        import pyarrow.compute as pc

        from minespark.runtime.arrays import whole
        from minespark.runtime.values import is_text, numbers_or_gaps

        values, kind = whole(column), column.type
        numeric = (
            is_text(kind)
            or pa.types.is_integer(kind)
            or pa.types.is_floating(kind)
            or pa.types.is_decimal(kind)
        )
        wanted = pa.array(self.values, pa.large_string())
        if pa.types.is_integer(kind) and all(re.fullmatch(r"-?\d{1,18}", v) for v in self.values):
            wanted = wanted.cast(pa.int64())
        elif (
            numeric
            and all(map(NUMBER.fullmatch, self.values))
            and (self.sign in COMPARISONS or not is_text(kind))
        ):
            values, wanted = (
                numbers_or_gaps(values)[0],
                wanted.cast(kind if kind == pa.float32() else pa.float64()),
            )
        else:
            values = values.cast(pa.large_string())
            wanted = pc.utf8_lower(wanted) if pa.types.is_boolean(kind) else wanted
        if self.sign in COMPARISONS:
            return pc.call_function(COMPARISONS[self.sign], [values, wanted[0]]).fill_null(False)
        among = pc.is_in(values, wanted)
        return among if self.sign == "=" else pc.and_(pc.invert(among), values.is_valid())


def allowed(rows: "pa.Table", conditions: Sequence[Condition]) -> "np.ndarray | None":
    """Which rows meet them all. A column is stored under a dot and its name, case folded."""
    mask = None
    for condition in conditions:
        if (name := f".{condition.column.casefold()}") not in rows.column_names:
            kept = ", ".join(n[1:] for n in rows.column_names if n.startswith(".")) or "none"
            raise MinesparkError(
                f"The index has no column {condition.column!r} to filter by. It has: {kept}."
            )
        holds = condition.holds(rows[name]).to_numpy(False)
        mask = holds if mask is None else mask & holds
    return mask
