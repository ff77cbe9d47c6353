"""Baskets as people save them, read without Spark."""

import re

import pytest

from minespark import MinesparkError
from minespark.frequent.inputs import BasketInputs
from minespark.frequent.options import BasketOptions
from minespark.runtime.listing import list_files
from minespark.runtime.source import REJECTED

NUMBERS, NAMES = [[1, 2], [2]], [["whole milk", "jam"], ["jam"]]


@pytest.fixture
def read(saved):
    def rows(name, content, **options):
        path = saved(**content) if isinstance(content, dict) else saved(content, name)
        options = BasketOptions(**options)
        source = BasketInputs.of(list_files([path], options), options).source(options, 1, False)
        tables = [rows.drop_columns(REJECTED) for rows in source.opener()(0, None).tables()]
        found = [list(row.values()) for rows in tables for row in rows.to_pylist()]
        return [row[0] if len(row) == 1 else tuple(row) for row in found]

    return rows


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("dat", "1  2 \r\n\r\n# a note\r\n2\t\r\n", NUMBERS),
        ("csv", "1 2\n2\n", NUMBERS),
        ("txt", "1, 2\n2\n", NUMBERS),
        ("txt", "a b\n007 c\n", [["a", "b"], ["007", "c"]]),
        ("csv", "\ufeffwhole milk , jam\njam\n", NAMES),
        ("csv", "whole milk;jam;\n;;\njam;;\n", NAMES),
        ("csv", "sep=;\nwhole milk;jam\njam\n", NAMES),
        ("tsv", "whole milk\tjam\njam\n", NAMES),
        ("csv", "whole milk\njam\n", [["whole milk"], ["jam"]]),
        ("csv", "Item 1,Item 2\nwhole milk,jam\njam,\n", NAMES),
        ("csv", "item1,item2\nitem2\n", [["item1", "item2"], ["item2"]]),
        ("csv", '"jam, red","6"" pie"\n#5 tea,é\n', [["jam, red", '6" pie'], ["#5 tea", "é"]]),
        ("csv", 'id,Items\n1,"whole milk, jam"\n2,jam\n', NAMES),
        ("csv", "Sales\n\nitems,day\n\"['whole milk', 'jam']\",1\n['jam'],1\n", NAMES),
        ("csv", "items\n1 2\n2\n", NUMBERS),
        ("jsonl", '{"items": [1, 2]}\n{"items": [2]}\n{"items": []}\n', [*NUMBERS, []]),
        ("", {"goods": [["whole milk", " jam "], ["jam"]]}, NAMES),
        ("csv", "order_id;product_name;price\n1;jam ;2\n1;tea;3\n", [(1, "jam"), (1, "tea")]),
        ("", {"item": [" a"], "basket": [7]}, [(7, "a")]),
    ],
)
def test_the_usual_forms_are_read(read, name, content, expected):
    assert read(name, content) == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("csv", "member,date,item\n1,May,jam\n", "pass --basket-column and --item-column"),
        ("csv", "who,what\n1,2\n1,3\n", "looks like a header"),
        ("csv", "Sales in May\n\njam,tea\njam\n", "looks like a header"),
        ("csv", "who,what\n" + "ann,jam\n" * 10, "looks like a header"),
        ("csv", 'a,b\n"c,d\n', "line 2: a quote is never closed"),
        ("jsonl", '{"items": [1]}\n{"items": [1, null]}\n', "line 2: column 'items' has an item"),
        ("", {"items": [[1], None]}, "row 2: column 'items' has no value"),
        ("", {"items": [1]}, "not lists of items"),
        ("", {"a": [1], "b": [2]}, "--basket-column and --item-column"),
    ],
)
def test_what_is_bad_or_unclear_is_named(read, name, content, message):
    with pytest.raises(MinesparkError, match=re.escape(message)):
        read(name, content)


def test_options_settle_what_is_unclear(read):
    text = "who,what\n1,2\n"
    assert read("csv", text, header=True) == [[1, 2]]
    assert read("csv", text, basket_column="who", item_column="what") == [(1, 2)]
    assert read("txt", "5 1\n5 2\n", basket_column="1", item_column="2") == [(5, 1), (5, 2)]
