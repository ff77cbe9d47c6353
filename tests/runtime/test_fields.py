"""Edge lists as people save them, read without Spark."""

import gzip
import re
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from minespark import LinkOptions, MinesparkError
from minespark.graph.inputs import edge_columns
from minespark.runtime.listing import list_files
from minespark.runtime.source import REJECTED, Source, pack_splits

NUMBERS, NAMES = [(1, 2), (2, 30)], [("a", "b"), ("b", "c")]


@pytest.fixture
def read(tmp_path):
    def rows(name, content, target=1 << 20, **options):
        path, options = tmp_path / name, LinkOptions(**options)
        if isinstance(content, dict):
            pq.write_table(pa.table(content), path, row_group_size=2)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        tasks = pack_splits(list_files([path], options).files, options, target, target)
        opener = Source(tasks, options, edge_columns(options)).opener()
        tables = [rows for task in range(len(tasks)) for rows in opener(task, None).tables()]
        return [tuple(r.values())[:-1] for t in tables for r in t.to_pylist() if not r[REJECTED]]

    return rows


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.txt", "# Nodes: 3\r\n# FromNodeId\tToNodeId\r\n1\t2\r\n2\t30\r\n", NUMBERS),
        ("a.txt.gz", gzip.compress(b"1 2\n#more\n\n2 30"), NUMBERS),
        ("a.txt", "1\t2\n" * 300 + "2 30\n", NUMBERS[:1] * 299 + NUMBERS),
        ("a.edges", " 1   2 \n2\t30\n", NUMBERS),
        ("out.konect", "% sym unweighted\n% 2 3 3\n1 2 1 99\n2 30 1 98\n", NUMBERS),
        ("a.txt", "# dst src\n2 1\n30 2\n", NUMBERS),
        ("a.txt", "1 2 {}\n2 30 {}\n", NUMBERS),
        ("a.txt", "Exported from our tool\n1 2\n2 30\n", NUMBERS),
        ("a.csv", "1,2\r2,30\r", NUMBERS),
        ("a.csv", "\ufeffSRC; Dst\n1; 2\n;\n2; 30\n", NUMBERS),
        ("a.csv", "Links in May,,\n\nId,Target,Source\n7,2,1\n8,30,2\n", NUMBERS),
        ("a.csv", "Links\nfollower,followee\n1,2\n2,30\n", NUMBERS),
        ("a.csv", ",src,dst\n0,1,2\n,src,dst\n0,2,30\n", NUMBERS),
        ("a.csv", "src,dst\n007,7\n7,8\n", [("007", 7), ("7", 8)]),
        ("a.csv", "src,dst\n1,2.0\n2,30.0\n", NUMBERS),
        ("a.txt", "1.000e+00 2.000e+00\n2.000e+00 3.000e+01\n", NUMBERS),
        ("a.csv", "src,dst\n1E+00,2\n2E+00,30\n", NUMBERS),
        ("a.csv", "src,dst\n1.0,a\n2.0,b\n", [(1, "a"), (2, "b")]),
        ("a.csv", "src,dst\n1.0,2.0\n2.0,2.1\n", [("1.0", "2.0"), ("2.0", "2.1")]),
        ("a.csv", "who,whom,\n1,2,\n2,30,\n", NUMBERS),
        ("a.csv", "a,b\nb,c\n", NAMES),
        ("a.csv", "from|to\na|b\nb|c\n", NAMES),
        ("a.txt", '"a" "b"\n"b"  "c"\n', NAMES),
        ("a.txt", "a b\nc 1\n", [("a", "b"), ("c", "1")]),
        ("a.txt", "we go\nfrom to\n", [("we", "go"), ("from", "to")]),
        ("a.tsv", "# links\n\n%C3\tNew York, NY\n", [("%C3", "New York, NY")]),
        ("a.csv", 'src,dst\n#ai,"Doe, J"\nnull,NA\n', [("#ai", "Doe, J"), ("null", "NA")]),
        ("a.jsonl", '{"source": 1, "target": 2}\n{"source": 2, "target": 30}', NUMBERS),
        ("a.parquet", {"u": [1.0, 2.0], "v": [Decimal(2), Decimal(30)]}, NUMBERS),
        ("a.parquet", {"src": ["1"], "dst": pa.array(["2"]).dictionary_encode()}, [("1", "2")]),
    ],
)
def test_the_usual_forms_are_read(read, name, content, expected):
    assert read(name, content) == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "src,dst,w\n1,2,1\n\n3,4,-1\n", "line 4: column 'w' is negative"),
        ("a.csv", "src,dst,w\n1,2,NaN\n", "line 2: column 'w' is NaN"),
        ("a.csv", "src,dst,w\n1,2,inf\n", "line 2: column 'w' is out of range"),
        ("a.csv", "src,dst,w\n1,2,\n", "line 2: column 'w' has no value"),
        ("a.csv", "src;dst;w\n1;2;1,234\n", "holds '1,234', which is not a plain number"),
        ("a.csv", "src,dst,w\n1,2,1\n3,,1\n", "line 3: column 'dst' has no value"),
        ("a.csv", "src,dst,w\n1,2,1\nNaN,4,1\n", "line 3: column 'src' has no value"),
        ("a.txt", "src dst w\n1 2 1\n3 4\n5 6 1\n", "line 3: 2 fields, where the header has 3"),
        ("a.csv", 'src,dst,w\n1,"2,1\n3,4,1\n', "line 2: a quote is never closed"),
        ("a.txt", "src dst w\n1 2 1\n#REF! 4 1\n", "line 3: column 'src' has no value"),
        ("a.csv", "id,left,right,w\n1,2,3,4\n", "no column 'src'"),
        ("a.csv", "follower,followee,kind\nann,bo,x\n", "could be a header or data"),
        ("a.txt", "# src dst w\na b 1\n#c d 1\n", "line 3 could be a comment"),
        ("a.mtx", "%%MatrixMarket matrix\n2 2 1\n1 2 1\n", "Matrix Market"),
        ("a.txt", "1 2 1\n".encode("utf-16-le"), "--encoding"),
        ("a.parquet", {"src": [1, 2, None], "dst": [1] * 3, "w": [1] * 3}, "row 3: column 'src'"),
        ("a.parquet", {"src": [float("nan")], "dst": [1], "w": [1]}, "row 1: column 'src' has no"),
        ("a.parquet", {"src": [[1]], "dst": [1], "w": [1]}, "cannot be an id"),
    ],
)
def test_what_is_bad_or_unclear_is_named(read, name, content, message):
    with pytest.raises(MinesparkError, match=re.escape(message)):
        read(name, content, weight_column="w")


def test_options_settle_what_is_unclear(read):
    text = "p,q\na,b\n#c,d\n"
    assert read("a.csv", text, header=True) == [("a", "b"), ("#c", "d")]
    assert read("a.csv", text, header=False) == [("p", "q"), ("a", "b"), ("#c", "d")]
    assert read("a.txt", "5 1 2\n", src_column="2", dst_column="3", weight_column=1) == [(1, 2, 5)]
    weights = read("a.csv", "a;b;w\n1;2;0,125\n1;2; 2,5\n1;2;1e2\n", weight_column="w")
    assert [weight for *_, weight in weights] == [0.125, 2.5, 100]
    assert read("a.txt", "1 2\n3\n4 x y\n5 6\n7 8\n", on_error="skip") == [(1, 2), (5, 6), (7, 8)]


@pytest.mark.parametrize("header", ["# a comment\n", "Title\nsrc,dst\n"])
def test_splits_read_each_line_once(read, header):
    expected = [(n, n * n) for n in range(12_000)]
    assert read("a.csv", header + "".join(f"{a},{b}\n" for a, b in expected), 33_000) == expected
