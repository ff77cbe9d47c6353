"""Result tables."""

import csv

import pyarrow as pa

from minespark.runtime.places import Place
from minespark.runtime.tables import write_table

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "\r=1"]


def test_no_cell_of_a_csv_table_is_a_formula(tmp_path):
    texts = pa.array([*FORMULAS, "-1.5"])
    rows = pa.table({"=name": texts, "bytes": texts.cast(pa.binary()), "list": [["=1"]] * 7})
    with open(write_table(rows, "csv", Place.of(tmp_path)).path, newline="") as file:
        header, *cells = csv.reader(file)
    assert header == ["'=name", "bytes", "list"]
    assert cells == [[text, text, '["=1"]'] for text in [*(f"'{f}" for f in FORMULAS), "-1.5"]]
