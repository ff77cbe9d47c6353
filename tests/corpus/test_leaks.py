import random
import re

from tests.corpora import lines, needs_shared, prose, read_texts, real_texts, write, write_texts

DISGUISES = [
    str.upper,
    lambda text: re.sub(r"[^\w\s]", "", text),
    lambda text: re.sub(r"[^\w\s]", " ", text).title(),
    lambda text: "**" + text.replace(" ", " |\n> ") + "**",
]


def planted(hosts, items):
    rng, texts = random.Random(3), list(hosts)
    places = rng.sample(range(len(texts)), len(items))
    for number, (at, item) in enumerate(zip(places, items, strict=True)):
        texts[at] = f"{texts[at]}\n{DISGUISES[number % 4](item)} Thanks"
    return texts, dict(zip(places, range(len(items)), strict=True))


def test_planted_items_are_found_and_cut_whatever_their_case_and_punctuation(minespark, tmp_path):
    items = [f"What's {prose(n, 1 + n % 17)}, e.g. 1,{n:03}+x?" for n in range(1000, 1060)]
    hosts = [prose(n, 40) + "." for n in range(200)]
    texts, expected = planted(hosts, items)
    tests = [{"Question": text, "answer": "B"} for text in [*items, prose(5000), "Thanks", None]]
    train, test = (
        write_texts(tmp_path / "a.jsonl", texts),
        write(tmp_path / "t.jsonl", lines(tests)),
    )
    outcome = minespark("decontaminate", train, "--against", test, "--task-bytes", 1 << 16)
    assert outcome.pairs == expected
    assert {(r["similarity"], r["duplicate_of_file"]) for r in outcome.removed} == {(1, str(test))}
    assert {r["id"]: r["item"] for r in outcome.table("leaks").to_pylist()} == expected
    listed = outcome.table("items").to_pydict()
    assert listed["share"] == [1] * 60 + [0, None, None]
    assert listed["first_row"] == [*sorted(expected, key=expected.get), None, None, None]
    assert "60 of 63 test items" in outcome.out

    cut = minespark("decontaminate", train, "--against", test, "--action", "cut")
    wanted = [host + "\nThanks" * (at in expected) for at, host in enumerate(hosts)]
    kept = read_texts(cut.folder / "kept/a.jsonl").values()
    assert [re.sub(r"\n\W*", "\n", text) for text in kept] == wanted
    assert {r["id"]: r["source"] for r in cut.table("cuts").to_pylist()} == expected


def test_thirteen_words_in_a_row_contaminate_and_twelve_do_not(minespark, saved, tmp_path):
    item = prose(1, 32).split()
    texts = [" ".join(["x", *item[3 : 3 + n], "y"]) for n in (12, 13, 14)] + [
        "Pi is 3, then",
        "Pi is",
    ]
    test = saved(f"A title\n\nkey;q;a\n007;{' '.join(item)};PI IS 3\n", "csv")
    columns = "--against-column", "q", "--against-column", "a", "--against-id-column", "key"
    outcome = minespark(
        "decontaminate", write_texts(tmp_path / "a.jsonl", texts), "--against", test, *columns
    )
    found = [(r["id"], r["duplicate_of"], r["similarity"]) for r in outcome.removed]
    assert found == [(1, "007", 0.05), (2, "007", 0.1), (3, "007", 1)]
    leak = outcome.table("leaks").to_pylist()[2]
    assert texts[3][leak["start_byte"] : leak["end_byte"]] == "Pi is 3, "


def test_mistakes_with_the_test_items_are_refused(minespark, saved, tmp_path):
    train = write_texts(tmp_path / "data/a.jsonl", ["a b c"])
    for arguments, cause in [
        ([], "--against"),
        (["--against", tmp_path / "data"], "both test items and input"),
        (["--against", saved('{"a": "x", "b": "y"}', "jsonl")], "--against-column"),
        (["--against", saved('{"text": "x"}\n{', "jsonl"), "--on-error", "skip"], "line 2"),
        (["--against", saved("id,answer\n1,B\n", "csv")], "has 3 words"),
        (["--against", saved(prose(1, 300)), "--task-bytes", 1024], "the training data?"),
        (["--against", saved("", "jsonl")], "no test items"),
    ]:
        assert cause in minespark("decontaminate", train, *arguments, code=2).err


@needs_shared
def test_sentences_of_the_news_are_found_in_an_encyclopedia(minespark, tmp_path):
    sentences = [text.split(". ")[0] for text in real_texts("articles_2500")[:400]]
    items = [text for text in dict.fromkeys(sentences) if len(text.split()) >= 6]
    texts, expected = planted(real_texts("wikispeedia_articles"), items)
    paths = write_texts(tmp_path / "a.jsonl", texts), write_texts(tmp_path / "t.jsonl", items)
    outcome = minespark("decontaminate", paths[0], "--against", paths[1])
    assert {(r["id"], r["item"]) for r in outcome.table("leaks").to_pylist()} >= set(
        expected.items()
    )
    assert outcome.counts["removed"] <= len(items) + 5
