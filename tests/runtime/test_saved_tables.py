"""Stray quotes, grouped numbers, totals and comment signs give the right rows or a clear error."""

import csv
import gzip
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from minespark import LinkOptions, MinesparkError
from minespark.frequent.inputs import BasketInputs
from minespark.frequent.options import BasketOptions
from minespark.graph.inputs import GraphInputs, edge_columns
from minespark.runtime.columns import Column
from minespark.runtime.listing import list_files
from minespark.runtime.options import FieldOptions, JobOptions
from minespark.runtime.source import REJECTED
from minespark.sketches.values import number_values
from tests.corpora import write
from tests.tables import read_rows
from tests.vectors.test_reading import read as read_points

DOCUMENT_COLUMNS = {name: Column(name, f"--{name}-column") for name in ("id", "text")}


def read_edges(path, split_bytes=1 << 30, **keywords):
    options = LinkOptions(**keywords)
    return read_rows(path, options, edge_columns(options), split_bytes)


def read_baskets(path, **keywords):
    options = BasketOptions(**keywords)
    source = BasketInputs.of(list_files([path], options), options).source(options, 1, False)
    rows = [row for table in source.opener()(0, None).tables() for row in table.to_pylist()]
    return [row["items"] for row in rows if not row[REJECTED]]


def format_csv(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue().encode()


@pytest.mark.parametrize("delimiter", "\t,;")
@pytest.mark.parametrize("closing_text", ['size 27"', 'a 27" screen', '"so" he said'])
@pytest.mark.parametrize(("mark", "ending"), [("", "\n"), ("\ufeff", "")])
@pytest.mark.parametrize("swallowed_count", [0, 3])
def test_stray_quote_is_named(tmp_path, delimiter, closing_text, mark, ending, swallowed_count):
    texts = ["first", '"we begin', *["more words"] * swallowed_count, closing_text]
    rows = [(str(index), text) for index, text in enumerate(texts)]
    content = mark + "\n".join(map(delimiter.join, [("id", "text"), *rows])) + ending
    path = write(tmp_path / "a.csv", content.encode())
    with pytest.raises(MinesparkError, match=r"line 3: a quote in .*we begin.*--no-quoting"):
        read_rows(path, JobOptions(), DOCUMENT_COLUMNS)
    assert read_rows(path, JobOptions(quoting=False), DOCUMENT_COLUMNS) == rows


@pytest.mark.parametrize(
    ("texts", "dialect"),
    [
        (["Hello\nDear Ann, welcome"], {}),
        (["def f():\n\treturn 1"], {"delimiter": "\t"}),
        (["a\n2\tb", "c\nd"], {"delimiter": "\t"}),
        (["a\n2\tb"], {"delimiter": "\t", "quoting": csv.QUOTE_ALL}),
        (['"a"\n2,"b"'], {}),
    ],
)
def test_quoted_line_breaks_are_read(tmp_path, texts, dialect):
    rows = [(str(index), text) for index, text in enumerate(texts)]
    path = write(tmp_path / "a.csv", format_csv([("id", "text"), *rows], **dialect))
    assert read_rows(path, JobOptions(), DOCUMENT_COLUMNS) == rows


@given(
    st.lists(st.text('ab1 ,;|\t"\n', max_size=12), min_size=1, max_size=6),
    st.sampled_from(",;|\t"),
)
def test_whatever_the_csv_module_quotes_is_read_back(tmp_path_factory, texts, delimiter):
    rows = [(str(index), text) for index, text in enumerate(texts)]
    data = format_csv([("id", "text"), *rows], delimiter=delimiter, quoting=csv.QUOTE_ALL)
    path = write(tmp_path_factory.mktemp("csv") / "a.csv", data)
    assert read_rows(path, JobOptions(), DOCUMENT_COLUMNS) == rows


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("marks", [",.", ".,", " ,", "\xa0,", "\u202f,", "'.", "’."])
def test_grouped_numbers_are_read_in_every_command(tmp_path, delimiter, marks):
    values = [950, 1200, 1200.5, 12_345_678, 1_234_567.25]
    texts = [f"{value:,}".translate(str.maketrans(",.", marks)) for value in values]
    rows = [("src", "dst", "w"), *[("a", "b", text) for text in texts]]
    path = write(tmp_path / "a.csv", format_csv(rows, delimiter=delimiter))
    assert [row[2] for row in read_edges(path, weight_column="w")] == values
    assert read_points(path)[0].ravel().tolist() == values
    columns = {"w": Column("w", "--column", values=number_values)}
    assert read_rows(path, FieldOptions(), columns) == [(value,) for value in values]


@pytest.mark.parametrize(
    ("delimiter", "first", "value"),
    [(";", "950", "1.200"), (";", "3.000", "3.000"), ("\t", "950", "1.200"), (",", "7", "1.200")],
)
def test_point_that_may_group_thousands_needs_the_option(tmp_path, delimiter, first, value):
    rows = [("x", "y"), (5, first), (3, "1.200")]
    path = write(tmp_path / "a.csv", format_csv(rows, delimiter=delimiter))
    with pytest.raises(MinesparkError, match=rf"line \d: column 'y' holds '{value}'.*--decimal"):
        read_points(path, on_error="skip")
    assert read_points(path, decimal=",")[0][1].tolist() == [3, 1200]
    assert read_points(path, decimal=".")[0][1].tolist() == [3, 1.2]


def test_ambiguous_point_is_found_below_the_sample(tmp_path):
    path = write(tmp_path / "a.csv", b"x;y\n" + b"1;5\n" * 1000 + b"2;1.200\n")
    with pytest.raises(MinesparkError, match=re.escape("line 1002: column 'y' holds '1.200'")):
        read_points(path)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x,y\n1.250,2.500\n3.000,4.125\n", [[1.25, 2.5], [3, 4.125]]),
        ("x;y\n0.250;2.500\n3.000;4.125\n", [[0.25, 2.5], [3, 4.125]]),
        ("x;y\n0,5;2.500\n3;4,125\n", [[0.5, 2500], [3, 4.125]]),
        ("1,5 2,5\n3,5 4,25\n", [[1.5, 2.5], [3.5, 4.25]]),
        ('x,y\n"1,20,000",−2\n3,4\n', [[120_000, -2], [3, 4]]),
    ],
)
def test_decimal_mark_is_inferred_from_other_values(tmp_path, content, expected):
    assert read_points(write(tmp_path / "a.csv", content.encode()))[0].tolist() == expected


def test_ids_and_attributes_that_look_like_numbers_stay_as_written(tmp_path):
    path, options = write(tmp_path / "a.csv", b"id;code\n1.200;1.300\n7;0,5\n"), LinkOptions()
    edges = write(tmp_path / "b.csv", b"1,2\n")
    files = {"edges": list_files([edges], options), "vertices": list_files([path], options)}
    columns = GraphInputs.of(files, options).columns["vertices"]
    assert read_rows(path, options, columns) == [("1.200", "1.300"), ("7", "0,5")]


@pytest.mark.parametrize("footer", ["Total,4,14", "GRAND TOTAL:,2,9\n,,\n", "Summe,4,1\nMean,2,1"])
@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_row_of_totals_is_named_or_rejected(tmp_path, name, footer):
    expected = [(index, index + 1, 1) for index in range(9000)]
    data = format_csv([("src", "dst", "w"), *expected]) + footer.encode()
    path = write(tmp_path / name, gzip.compress(data) if name.endswith("gz") else data)
    with pytest.raises(MinesparkError, match=rf"line 9002: it is a row of totals \({footer[:5]}"):
        read_edges(path, 33_000, weight_column="w")
    rows = read_edges(path, 33_000, weight_column="w", on_error="skip")
    assert rows == expected


def test_totals_are_found_at_the_top_and_among_baskets(tmp_path):
    with pytest.raises(MinesparkError, match="line 2: it is a row of totals"):
        read_edges(write(tmp_path / "a.csv", b"src,dst\nTotal,9\n" + b"a,1\n" * 5))
    with pytest.raises(MinesparkError, match="line 3: it is a row of totals"):
        read_baskets(write(tmp_path / "b.csv", b"tea,jam\ntea\nTotal,3\n"))


def test_total_may_be_an_id(tmp_path):
    expected = [("a", "1"), ("total", "2"), ("b", "3"), ("c", "4"), ("Total", "BP")]
    assert (
        read_edges(write(tmp_path / "a.csv", format_csv([("src", "dst"), *expected]))) == expected
    )


@pytest.mark.parametrize("line", ["# 2 pencil,paper", "% milk,bread", "## x,y"])
@pytest.mark.parametrize("index", [0, 1, 2])
@pytest.mark.parametrize("read", [read_baskets, read_edges])
def test_line_that_could_be_a_comment_or_a_row_needs_the_option(tmp_path, read, index, line):
    others = ["bread,milk", "paper,milk"]
    lines = [*others[:index], line, *others[index:]]
    path = write(tmp_path / "a.csv", "\n".join(lines).encode())
    with pytest.raises(MinesparkError, match=f"line {index + 1} could be a comment.*{line}"):
        read(path)
    assert [",".join(row) for row in read(path, comments=False, header=False)] == lines
    assert [",".join(row) for row in read(path, comments=True)] == others


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", "# Sales\n# May 3, 2024\ntea,jam\n#\ntea\n", [["tea", "jam"], ["tea"]]),
        ("a.txt", "tea jam\n# second day\ntea\n", [["tea", "jam"], ["tea"]]),
        ("a.csv", "1,2\n# 3,4\n2\n", [[1, 2], [2]]),
    ],
)
def test_evident_comments_are_skipped(tmp_path, name, content, expected):
    assert read_baskets(write(tmp_path / name, content.encode())) == expected


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", "src,dst\n#a,#b\n#b,#c\n", [("#a", "#b"), ("#b", "#c")]),
        ("a.csv", "sep=;\na,x;b\nb;c,y\n", [("a,x", "b"), ("b", "c,y")]),
        ("a.txt", "Room 5,Room 6\nRoom 6,Room 7\n", [("Room 5", "Room 6"), ("Room 6", "Room 7")]),
        ("a.txt", "1 2 {'a': 1, 'b': 2}\n2 3 {'a': 1, 'b': 2}\n", [(1, 2), (2, 3)]),
        ("a.csv", "Doe, J;Roe, K\nRoe, K;Doe, J\n", [("Doe, J", "Roe, K"), ("Roe, K", "Doe, J")]),
    ],
)
def test_delimiter_is_detected(tmp_path, name, content, expected):
    assert read_edges(write(tmp_path / name, content.encode())) == expected


def test_labelled_points_without_a_header_keep_their_first_row(tmp_path):
    path = write(tmp_path / "a.csv", b"a,b,1.5\nc,d,2.5\ne,f,3.5\n")
    assert read_points(path)[0].tolist() == [[1.5], [2.5], [3.5]]
