"""Every command, with small inputs for it. The manual's examples read the same files."""

import gzip
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tests.corpora import lines, mixture, write

# A name in braces is that command's result. The first file is the main input.
COMMANDS = {
    "dedup": "articles.jsonl",
    "decontaminate": "articles.jsonl --against tests.jsonl",
    "dedup-spans": "articles.jsonl --min-words 20",
    "dedup-semantic": "articles.jsonl",
    "run": "steps.toml articles.jsonl",
    "join": "articles.jsonl --threshold 0.8",
    "neighbors": "points.csv -k 3",
    "resolve": "customers.csv",
    "pagerank": "edges.csv --teleport topics.csv",
    "trustrank": "edges.csv --trusted trusted.csv",
    "hits": "edges.csv",
    "components": "edges.csv",
    "triangles": "edges.csv",
    "blend": "{pagerank} --topic art=1",
    "itemsets": "groceries.jsonl --min-support 0.1 --min-confidence 0.3",
    "apply-rules": "groceries.jsonl --rules {itemsets}",
    "als": "plays.csv --rank 2 --iterations 2",
    "sgd": "plays.csv --rank 2 --iterations 2",
    "bpr": "plays.csv --rank 2 --iterations 2",
    "item-knn": "plays.csv",
    "user-knn": "plays.csv",
    "content": "plays.csv --items films.csv",
    "two-tower": "plays.csv --rank 2 --iterations 1",
    "recommend": "{als}",
    "predict": "{als} plays.csv",
    "similar-items": "{als}",
    "fold-in": "{als} plays.csv",
    "split": "plays.csv",
    "kmeans": "points.csv -k 3",
    "coreset": "points.csv -k 3 --size 50",
    "bfr": "points.csv -k 3",
    "cure": "points.csv -k 3",
    "svd": "points.csv --rank 2",
    "pca": "points.csv --rank 2",
    "cur": "points.csv --rank 2",
    "random-projection": "points.csv --dimensions 2",
    "apply": "{kmeans} points.csv",
    "select": "groceries.jsonl -k 3",
    "allocate": "queries.csv --bids bids.csv --budgets budgets.csv --seeds 1",
    "sketch distinct": "plays.csv --column user",
    "sketch quantiles": "plays.csv --column rating",
    "sketch top": "plays.csv --column item",
    "sketch frequency": "plays.csv --column item --item i1",
    "sketch sample": "plays.csv --column user -k 5",
    "sketch merge": "{sketch_distinct}",
}


def table(header, rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [header.split(), *rows]).encode()


def write_inputs(folder):
    rng, texts = random.Random(1), mixture(1, 60)
    points = np.random.default_rng(1).normal(size=(300, 4)) + 9 * np.eye(4)[np.arange(300) % 3]
    vectors = np.random.default_rng(2).normal(size=(len(texts), 4)).round(3).tolist()
    documents = [{"id": n, "text": text, "embedding": vectors[n]} for n, text in enumerate(texts)]
    edges = sorted({(rng.randrange(60), rng.randrange(60)) for _ in range(300)})
    baskets = [rng.sample(range(12), rng.randint(1, 6)) for _ in range(200)]
    plays = [
        (f"u{u}", f"i{i}", rng.randint(1, 5)) for u in range(40) for i in rng.sample(range(20), 7)
    ]
    word = lambda: "".join(rng.choices("abcdefghijklmnop", k=8))  # noqa: E731
    people = [(word(), word(), word(), rng.randrange(1940, 2000)) for _ in range(80)]
    files = {
        "articles.jsonl": lines(documents),
        "tests.jsonl": lines([{"question": texts[5]}]),
        "steps.toml": b'[[step]]\ncommand = "dedup-spans"\n[[step]]\ncommand = "dedup-semantic"\n',
        "points.csv": table("id w x y z", ((n, *row) for n, row in enumerate(points.round(3)))),
        "customers.csv": table(
            "id name street town born", ((n, *p) for n, p in enumerate(people + people[:20]))
        ),
        "edges.csv": table("src dst", edges),
        "edges.txt.gz": gzip.compress(table("src dst", edges).replace(b",", b" ")),
        "topics.csv": table("id topic", [(edges[0][0], "art"), (edges[-1][0], "science")]),
        "trusted.csv": table("id", [edges[0][:1]]),
        "groceries.jsonl": lines({"id": n, "items": items} for n, items in enumerate(baskets)),
        "baskets.dat": "".join(" ".join(map(str, items)) + "\n" for items in baskets).encode(),
        "plays.csv": table("user item rating", plays),
        "films.csv": table(
            "item genre", ((f"i{i}", ("drama", "comedy")[i % 2]) for i in range(20))
        ),
        "queries.csv": table("time query", enumerate("xxxxyyyy")),
        "queries.txt": b"x\ny\n",
        "bids.csv": table("advertiser query bid", ["Ax1", "Bx1", "By1"]),
        "budgets.csv": table("advertiser budget", ["A4", "B4"]),
        "events/2024-05-01/a.csv": table("site user ms", [("example.org", "ann", 5)]),
        "base/a.csv": table("id w x y z lang", ((n, *row, "de") for n, row in enumerate(points))),
        "ratings/a.csv": table("user item rating", [*plays, ("ann", "0002844", 3)]),
    }
    for copy, name in {
        "corpus/a.jsonl": "articles.jsonl",
        "embedded/a.jsonl": "articles.jsonl",
        "points/a.csv": "points.csv",
        "edges/a.csv": "edges.csv",
        "baskets/a.dat": "baskets.dat",
        "new/a.dat": "baskets.dat",
        "later/a.csv": "plays.csv",
    }.items():
        files[copy] = files[name]
    files["groceries.csv"] = files["baskets.dat"].replace(b" ", b",")
    for name, data in files.items():
        write(folder / name, data)
    pq.write_table(pa.table({"features": list(points)}), folder / "points.parquet")
    np.save(folder / "queries.npy", points[:5])
    return folder


def arguments_of(command, folder, result_of):
    """The words of a command, with paths for its files and for the results that it reads."""
    words = []
    for word in COMMANDS[command].split():
        if word[0] == "{":
            words.append(result_of(word[1:-1].replace("_", " ")))
        else:
            words.append(folder / word if (folder / word).exists() else word)
    return [*command.split(), *words]
