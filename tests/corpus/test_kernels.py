"""The kernels of passages, leaks and cuts, without Spark."""

import csv
import io
import json
import re

import numpy as np
import pyarrow as pa
from hypothesis import example, given
from hypothesis import strategies as st

from minespark.corpus.edits import Reason, cutting
from minespark.corpus.leaks.credit import MOST_CREDITED, exposure, leaks_of
from minespark.corpus.leaks.patterns import compile_patterns, search
from minespark.corpus.meaning.clusters import Clusters
from minespark.corpus.meaning.neighbours import earlier_neighbours
from minespark.corpus.passages.units import anchored_windows, anchors, whole_lines
from minespark.runtime.arrays import byte_buffers
from minespark.runtime.columns import Column, OpenSplit
from minespark.runtime.cuts import Cuts, without
from minespark.runtime.formats.reader import Split
from minespark.runtime.listing import list_files
from minespark.runtime.options import JobOptions
from minespark.vectors.directions import unit
from tests.reference import find_passage_words, words

PIECES = ["a", "B", "ж", "中", " ", " ", "\n", "\r\n", "«", ",", "=", '"', "\\", "😀", "\t", ";"]
texts = st.lists(st.lists(st.sampled_from(PIECES), max_size=60).map("".join), max_size=5)


def buffers(values):
    return byte_buffers(pa.array(["padding", *values], pa.large_string())[1:])


def by_text(units):
    rows = list(zip(units.key, units.check, units.start, units.end, strict=True))
    return [rows[a:b] for a, b in zip(units.offsets, units.offsets[1:], strict=False)]


def assert_keys_follow(pairs):
    """Equal things have equal keys, and others do not."""
    assert len({key for key, _ in pairs}) == len({it for _, it in pairs}) == len(set(pairs))


@given(texts, st.sampled_from([1, 2, 9, 12]))
def test_windows_cover_their_words_and_are_keyed_by_them(values, size):
    _, keys = anchors(*buffers(values), size)
    units, pairs = anchored_windows(*buffers(values), size, np.ones(len(keys), bool)), []
    assert set(units.check) == set(keys)
    for text, found in zip(values, by_text(units), strict=True):
        own = words(text)
        assert len(found) == max(0, len(own) - size + 1)
        for at, (key, check, start, end) in enumerate(found):
            assert words(text.encode()[start:end].decode()) == own[at : at + size]
            pairs.append(((key, check), tuple(find_passage_words(text)[at : at + size])))
    assert_keys_follow(pairs)


@given(texts, st.booleans(), st.integers(1, 3))
def test_lines_and_paragraphs_are_those_of_a_regular_expression(values, paragraphs, shortest):
    line, pairs = r"[^\n]*\S[^\n]*(?:\n|\Z)", []
    pattern = rf"(?m)^(?:{line})+(?:[ \t\r]*(?:\n|\Z))*" if paragraphs else rf"(?m)^{line}"
    units = whole_lines(*buffers(values), paragraphs, shortest)
    for text, found, filled in zip(values, by_text(units), units.filled, strict=True):
        every = re.findall(pattern, text)
        long = [part for part in every if len(words(part)) >= shortest]
        assert [text.encode()[start:end].decode() for *_, start, end in found] == long
        assert filled == len("".join(every).encode())
        pairs += [(unit[:2], part.strip()) for unit, part in zip(found, long, strict=True)]
    assert_keys_follow(pairs)


@given(st.lists(st.tuples(*map(st.integers, (0, 0, 1, 0), (2, 19, 6, 1))), max_size=12))
def test_cuts_are_disjoint_cover_the_stretches_and_empty_a_document_only_if_all_goes(stretches):
    docs, starts, sizes, of = np.array(sorted(stretches), int).reshape(-1, 4).T
    ends = np.minimum(starts + sizes, 20)
    rows = cutting(docs, of, starts, ends, np.full(len(docs), 20)).to_pylist()
    cut = [(r["doc"], at, r["of"]) for r in rows for at in range(r["start"], r["end"])]
    wanted = {
        (d, at, o) for d, a, b, o in zip(docs, starts, ends, of, strict=True) for at in range(a, b)
    }
    assert set(cut) <= wanted
    assert [byte[:2] for byte in cut] == sorted({byte[:2] for byte in wanted})
    emptied = [doc for doc in range(3) if sum(byte[0] == doc for byte in cut) == 20]
    assert [row["doc"] for row in rows if row["reason"] == Reason.EMPTIED] == emptied


@given(texts.filter(len), texts, st.integers(1, 5))
@example(["a,B=a ж"], ["aba Ж", "a b a ж"], 5)
def test_the_search_finds_every_ngram_and_every_short_item(items, documents, ngram):
    patterns, _ = compile_patterns(pa.array(items, pa.large_binary()), len(items), ngram, 2, 99)
    spellings = [words(text) for item in items for text in (item, re.sub(r'[«,="\\😀;]', "", item))]
    wanted = {tuple(own) for own in spellings if 2 <= len(own) < ngram}
    wanted |= {
        tuple(own[at : at + ngram]) for own in spellings for at in range(len(own) - ngram + 1)
    }
    ends, hits = search(*buffers(documents), patterns, ngram)
    for text, low, high in zip(documents, ends, ends[1:], strict=False):
        own = words(text)
        runs = [tuple(own[a:b]) for b in range(len(own) + 1) for a in range(b)]
        found = [tuple(words(text.encode()[a:b].decode())) for _, a, b in hits[low:high]]
        assert sorted(found) == sorted(run for run in runs if run in wanted)


def test_a_template_is_credited_to_a_bounded_number_of_items_yet_all_are_exposed():
    items = [f"which of these is number{n}" for n in range(300)]
    patterns, holders = compile_patterns(pa.array(items, pa.large_binary()), 300, 4, 3, 301)
    _, hits = search(*buffers(["Which of these is number299?"]), patterns, 4)
    leaks = leaks_of(holders, 300, np.zeros(2, int), hits)
    assert leaks.item.tolist() == [*range(MOST_CREDITED), 299]
    assert exposure(holders, 300, hits[:, 0], np.zeros(2))[1].tolist() == [0.5] * 299 + [1]


def rewritten(path, data, cuts, **options):
    path.write_bytes(data)
    (file,) = list_files([path], JobOptions(**options)).files
    split = OpenSplit(
        Split(file, 0, file.size), JobOptions(**options), {"t": Column("té", "", text=True)}
    )
    split.resolve()
    with split.reader.writer(sink := io.BytesIO()) as write:
        for batch in filter(len, split.batches(whole=True)):
            write(split.cut(batch, "t", cuts), np.ones(len(batch), bool))
    return sink.getvalue()


@given(
    st.lists(
        st.lists(st.sampled_from(PIECES), min_size=1, max_size=9).map("".join),
        min_size=5,
        max_size=5,
    ),
    st.booleans(),
)
def test_a_cut_changes_nothing_else_in_a_row(tmp_path_factory, parts, escaped):
    folder, whole, left = tmp_path_factory.getbasetemp(), "".join(parts), "".join(parts[::2])
    ends = np.cumsum([len(part.encode()) for part in parts])
    cuts = Cuts(np.array([1, 1]), ends[[0, 2]], ends[[1, 3]])
    column = pa.array([None, whole, "z"])
    assert without(column, cuts).to_pylist() == [None, left.encode(), b"z"]

    def jsonl(text):
        row = {"a": {"té": "x", "b": ["té", 1.50]}, "b": "té", "té": text, "c": '", "té": "'}
        return f'{{"té" : "first"}}\r\n\n{json.dumps(row, ensure_ascii=escaped)} \n'.encode()

    assert rewritten(folder / "a.jsonl", jsonl(whole), cuts) == jsonl(left)

    dialect = {"escapechar": "\\", "doublequote": False} if escaped else {}
    writer = csv.writer(table := io.StringIO(), delimiter=";", quoting=csv.QUOTE_ALL, **dialect)
    writer.writerows([["id", "té", "z"], ["1", "x", ""], ["007", whole, 'a;"b']])
    options = {"escape": "\\"} if escaped else {}
    data = rewritten(folder / "a.csv", table.getvalue().encode(), cuts, **options)
    rows = csv.reader(io.StringIO(data.decode(), newline=""), delimiter=";", **dialect)
    assert list(rows)[1:] == [["1", "x", ""], ["007", left, 'a;"b']]


def test_a_lone_surrogate_is_cut_whole_or_not_at_all(tmp_path):
    line = rb'{"t\u00e9": "ab\ud800cd ef"}'
    cuts = Cuts(np.array([0]), np.array([3]), np.array([11]))
    assert json.loads(rewritten(tmp_path / "a.jsonl", line, cuts)) == {"té": "ab\ud800ef"}


def test_lists_of_neighbours_are_the_earliest_and_end_at_a_horizon():
    rng = np.random.default_rng(1)
    vectors, groups = unit(rng.normal(size=(1500, 4)).astype("f4")), rng.integers(2, size=1500)
    i, j, cosines = earlier_neighbours(vectors, groups, np.arange(1500), 0.95, 5)
    similar = np.tril(vectors.astype(float) @ vectors.T >= 0.95, -1) & (groups == groups[:, None])
    for row in range(1500):
        first = np.flatnonzero(similar[row])[:5].tolist()
        assert j[(i == row) & ~np.isnan(cosines)].tolist() == first
        assert j[(i == row) & np.isnan(cosines)].tolist() == first[4:]


def test_the_margin_gives_fresh_pairs_their_recall_whatever_the_tiles():
    rng = np.random.default_rng(2)
    sample, trials, fresh, noise = (
        unit(rng.normal(size=(3000, 32)).astype("f4")) for _ in range(4)
    )
    clusters = Clusters.fitted(sample, 50, False, 1).for_recall(trials, 0.9, 0.95)
    twins = 0.9 * fresh + 0.19**0.5 * unit(noise - fresh * (noise * fresh).sum(1, keepdims=True))
    own, other = clusters.ranked(fresh)[0], clusters.ranked(twins)[0]
    met = ((own[:, :, None] == other[:, None]) & (other[:, None] >= 0)).any(axis=(1, 2))
    assert 0.94 < met.mean() < 0.98
    assert [clusters.ranked(v[None])[0][0].tolist() for v in fresh[:200]] == own[:200].tolist()
