"""Every way of saving points gives the same points, or a message that names the cause."""

import gzip
import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

from minespark.cluster.options import WeightedOptions
from minespark.errors import MinesparkError
from minespark.runtime.listing import list_files
from minespark.runtime.source import Source
from minespark.runtime.task import Task
from minespark.vectors.choice import choose
from minespark.vectors.reading import Form, Reading
from minespark.vectors.transforming import as_source
from tests.corpora import needs_shared
from tests.points import VECTORS, lists

POINTS = np.random.default_rng(0).integers(-4000, 4000, (300, 3)) / 4
FRAME = pd.DataFrame(POINTS, columns=["x", "y", "z"])


def read(path, **options):
    """In several tasks, without Spark."""
    options = WeightedOptions(task_bytes=1024, **options)
    files = list_files([path], options).files
    choice = choose(files, options)
    source = Source.plan(files, options, choice.columns(), 3)
    reading, opener = Reading.of(source, choice, Form()), source.opener()
    tasks = range(source.partitions)
    return np.concatenate(
        [b.points for i in tasks for b in reading.blocks(Task(i), opener(i, None))]
    ), choice


def text(points=POINTS, **settings):
    np.savetxt(file := io.StringIO(), points, **settings)
    return file.getvalue()


def npy(points):
    np.save(file := io.BytesIO(), points)
    return file.getvalue()


def fvecs(rows):
    return b"".join(np.int32(len(row)).tobytes() + np.float32(row).tobytes() for row in rows)


def parquet(table=None, **columns):
    pq.write_table(table or pa.table(columns), file := io.BytesIO(), row_group_size=50)
    return file.getvalue()


def write(folder, name, data):
    (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return folder / name


ARFF = "% a note\n@RELATION r\n\n@attribute x REAL\n@ATTRIBUTE 'y 2' numeric\n@attribute z real\n"
FORMS = {
    "spaces.txt": text(),
    "aligned.data.gz": gzip.compress(text(fmt="%12.2f").encode()),
    "commented.txt": text(header="x y z"),
    "bare.csv": text(delimiter=",", fmt="%g"),
    "padded.csv": text(delimiter=", ", fmt="%g"),
    "trailing.tsv": text(delimiter="\t", newline="\t\r\n", fmt="%g"),
    "decimal-commas.csv": text(delimiter=";", fmt="%.2f").replace(".", ","),
    "named.csv": FRAME.to_csv(index=False),
    "excel.csv": "\ufeffSurvey 2024;;\n\n"
    + FRAME.to_csv(index=False, sep=";", decimal=",")
    + ";;\n",
    "indexed.csv": FRAME.to_csv(),
    "numbered.csv": pd.DataFrame(POINTS).to_csv(index=False),
    "numbered-and-indexed.csv": pd.DataFrame(POINTS).to_csv(),
    "labelled.csv": FRAME.assign(Label=1, name="a b", user_id=7).to_csv(index=False),
    "iris.data": text(delimiter=",", newline=",Iris-setosa\n", fmt="%g"),
    "arrays.csv": pd.DataFrame({"ID": range(300), "v": POINTS.tolist()}).to_csv(index=False),
    "numpy-arrays.csv": pd.DataFrame({"id": range(300), "Features": list(POINTS)}).to_csv(
        index=False
    ),
    "weka.arff": ARFF
    + "@attribute kind {0,1}\n\n@DATA\n"
    + text(delimiter=",", newline=",1\n% c\n"),
    "arrays.jsonl": "".join(
        json.dumps({"n": 1, "embedding": row}) + "\n" for row in POINTS.tolist()
    ),
    "columns.jsonl": FRAME.to_json(orient="records", lines=True),
    "double.npy": npy(POINTS),
    "by-column.npy": npy(np.asfortranarray(POINTS, np.float32)),
    "big-endian.npy": npy(POINTS.astype(">f8")),
    "texmex.fvecs": fvecs(POINTS),
    "lists.parquet": parquet(id=range(300), FEATURES=lists(POINTS), price=[1.0] * 300),
    "fixed.parquet": parquet(as_source(np.float32(POINTS))),
    "mllib.parquet": parquet(as_source(sparse.csr_array(POINTS))),
    "columns.parquet": FRAME.assign(name="a").set_index(np.arange(300) * 3).to_parquet(),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_points(tmp_path, name):
    assert np.array_equal(read(write(tmp_path, name, FORMS[name]))[0], POINTS)


@pytest.mark.parametrize("content", ["0\n1\n10\n", "value\n0\n1\n10", npy(np.array([0, 1, 10]))])
def test_one_column_is_points_on_a_line(tmp_path, content):
    name = "a.npy" if isinstance(content, bytes) else "a.csv"
    assert read(write(tmp_path, name, content))[0].tolist() == [[0], [1], [10]]


@pytest.mark.parametrize(
    ("columns", "picked"), [("Z,x", [2, 0]), (["y"], [1]), ("2-3", [1, 2]), ([1, 3], [0, 2])]
)
def test_columns_are_picked_by_name_number_or_range(tmp_path, columns, picked):
    points, _ = read(write(tmp_path, "a.csv", FORMS["named.csv"]), columns=columns)
    assert np.array_equal(points, POINTS[:, picked])


@pytest.mark.parametrize("points", [[[0, 1], [1, 0], [5, 5]], np.arange(20).reshape(5, 4).tolist()])
def test_small_integers_are_not_taken_for_a_header(tmp_path, points):
    assert (
        read(write(tmp_path, "a.csv", text(points, fmt="%d", delimiter=",")))[0].tolist() == points
    )


def test_times_become_seconds_and_keep_their_fractions(tmp_path):
    times = pd.to_datetime(["2024-01-01 00:00:00.25", "2024-01-01 00:00:01.50"])
    frame = pd.DataFrame({"at": times, "x": [1, 2]})
    for name, data in (("a.parquet", frame.to_parquet()), ("a.csv", frame.to_csv(index=False))):
        points, _ = read(write(tmp_path, name, data), columns="at,x")
        assert points.tolist() == [[1704067200.25, 1], [1704067201.5, 2]]


def test_a_column_called_weight_is_a_coordinate_and_sample_weight_is_not(tmp_path):
    _, choice = read(write(tmp_path, "a.csv", "id,height,weight,sample_weight\na,1,2,3\nb,4,5,6\n"))
    assert (choice.names, choice.id, choice.weight) == (("height", "weight"), "id", "sample_weight")


def spoiled(row):
    return [*POINTS[:260].tolist(), row, *POINTS[260:].tolist()]


BAD_ROWS = {
    "nan.txt": (text(spoiled([1, np.nan, 2])), "line 261: column '2' holds NaN"),
    "inf.csv": (text(spoiled([1, 2, np.inf]), delimiter=","), "line 261: column '3'"),
    "word.csv": (
        FORMS["named.csv"].replace("z\n", "z\n1,two,3\n"),
        "line 2: column 'y' holds 'two'",
    ),
    "gap.csv": (FORMS["named.csv"] + "1,,3\n", "line 302: column 'y' .* no value"),
    "totals.csv": (FORMS["indexed.csv"] + "Total,1,2,3\n", "line 302: it is a row of totals"),
    "short.txt": (text() + "1 2\n", "line 301: 2 fields"),
    "long.txt": (text() + "1 2 3 4\n", "line 301: 4 fields"),
    "short-first.txt": ("1 2\n" + text(), "line 1: 2 fields"),
    "nan.npy": (npy(spoiled([np.nan, 0, 0])), "row 261: column 'features' holds NaN"),
    "nan.fvecs": (fvecs(spoiled([np.nan, 0, 0])), "row 261: column 'features' holds NaN"),
    "ragged.parquet": (parquet(v=spoiled([1.0])), "row 261: column 'v' has 1 values, where .* 3"),
    "first.parquet": (parquet(v=[[1.0], *POINTS.tolist()]), "row 1: column 'v' has 1 values"),
    "null.parquet": (parquet(v=spoiled(None)), "row 261: column 'v' has no value"),
    "hole.parquet": (parquet(v=spoiled([1, None, 2])), "row 261: column 'v' holds NaN"),
    "huge.parquet": (
        parquet(v=spoiled([1, 1e200, 2])),
        "row 261: column 'v' holds a number beyond",
    ),
    "ragged.jsonl": (FORMS["arrays.jsonl"] + '{"embedding": [1]}\n', "line 301: .* has 1 values"),
}


@pytest.mark.parametrize("name", BAD_ROWS)
def test_a_bad_row_is_named_or_else_skipped(tmp_path, name):
    content, message = BAD_ROWS[name]
    path = write(tmp_path, name, content)
    with pytest.raises(MinesparkError, match=message):
        read(path)
    assert np.array_equal(read(path, on_error="skip")[0], POINTS)


BAD_FILES = {
    "ragged.fvecs": (fvecs(spoiled([1, 2])), "row 261 has 2 values"),
    "cut.fvecs": (fvecs(POINTS)[:-3], "row 300 is cut short"),
    "text.fvecs": ("1 2 3\n", "the file cannot hold"),
    "cut.npy": (npy(POINTS)[:-8], "cut short"),
    "pickled.npy": (npy(np.array([{}, {}])), "not rows of numbers"),
    "cube.npy": (npy(np.zeros((2, 2, 2))), "not rows of numbers"),
    "text.npy": ("1 2 3 4 5 6\n", "not a .npy file"),
    "packed.npy.gz": (gzip.compress(npy(POINTS)), "Decompress"),
    "empty.csv": ("", "no rows"),
    "header.csv": ("x,y\n", "no rows|holds coordinates"),
    "words.parquet": (parquet(text=["a", "b"]), "none of its columns"),
    "two.parquet": (parquet(a=[[1.0]], b=[[2.0]]), "a and b both hold vectors"),
    "counted.txt": (text(np.c_[POINTS, np.arange(300)]), "column 4 counts up by one"),
    "word-first.csv": ("1,two,3\n" + FORMS["bare.csv"], "a header or data"),
    "years.csv": ("name,2020,2021,2022,2023\n" + "a,1,5,2,7\n" * 5, "a header or data"),
    "integers.csv": (pd.DataFrame(np.full((5, 6), 9)).to_csv(index=False), "a header or data"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_file_that_cannot_be_points_says_why(tmp_path, name):
    content, message = BAD_FILES[name]
    with pytest.raises(MinesparkError, match=message):
        read(write(tmp_path, name, content), on_error="skip")


def test_files_may_order_their_columns_differently_but_not_add_any(tmp_path):
    write(tmp_path, "a.csv", FRAME[:100].to_csv(index=False))
    write(tmp_path, "b.parquet", FRAME[100:][["z", "x", "y"]].to_parquet())
    assert np.array_equal(read(tmp_path)[0], POINTS)
    write(tmp_path, "c.csv", FRAME.assign(w=1).to_csv(index=False))
    with pytest.raises(MinesparkError, match=r"c\.csv: it has a column 'w'"):
        read(tmp_path)


def test_a_sparse_vector_with_an_index_out_of_range_is_a_bad_row(tmp_path):
    rows = [{"type": 0, "size": 100, "indices": [at], "values": [1.0]} for at in (3, 100, 99)]
    path = write(tmp_path, "a.parquet", parquet(features=rows))
    with pytest.raises(MinesparkError, match=r"row 2: .* out of range"):
        read(path)
    points, choice = read(path, on_error="skip")
    assert (points.argmax(axis=1).tolist(), choice.sparse) == ([3, 99], True)


@needs_shared
@pytest.mark.parametrize(
    ("name", "options", "shape"),
    [
        ("birch1.data.gz", {}, (100_000, 2)),
        ("cure-t2-4k.arff", {}, (4200, 2)),
        ("sift_5k.tsv.gz", {"id_column": "129"}, (5000, 128)),
        ("sift_query_3.tsv", {}, (3, 128)),
        ("siftsmall_query.fvecs", {}, (100, 128)),
        ("spambase.data.gz", {"columns": "1-57"}, (4601, 57)),
        ("statlog.data.gz", {}, (2310, 19)),
    ],
)
def test_real_files_are_read_as_they_are(name, options, shape):
    assert read(VECTORS / name, **options)[0].shape == shape
