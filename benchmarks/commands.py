"""Every command, as words for the command line and as a call from Python."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import minespark
from benchmarks import tables
from minespark import sketches

STEPS = [{"command": "dedup"}, {"command": "dedup-spans"}]


def as_flags(options: Mapping[str, object]) -> list[str]:
    named = {f"--{name.replace('_', '-')}": value for name, value in options.items()}
    return [flag if value is True else f"{flag}={value}" for flag, value in named.items()]


@dataclass(frozen=True)
class Command:
    """`call(source, earlier, output, **options)` is needed where no function has the same name."""

    name: str
    table: Callable
    options: Mapping[str, object] = field(default_factory=dict)
    after: str | None = None  # the command whose result it reads
    reads_rows: bool = True
    call: Callable[..., Any] | None = None

    def given(self, folder: Path) -> dict[str, object]:
        """The options, with paths for the tables that they name."""
        return {
            name: str(folder / value) if str(value).endswith(".parquet") else value
            for name, value in self.options.items()
        }

    def words(self, folder: Path, source: Path, earlier: Path) -> list[object]:
        before: list[object] = [earlier] if self.after else []
        if self.name == "run":
            before = [folder / "steps.toml"]
            before[0].write_text("".join(f'[[step]]\ncommand = "{s["command"]}"\n' for s in STEPS))
        if self.name == "apply-rules":
            before = [f"--rules={earlier}"]
        return [
            *self.name.split(),
            *before,
            *[source] * self.reads_rows,
            *as_flags(self.given(folder)),
        ]

    def from_python(self, folder: Path, source: Any, earlier: Path, output: Path) -> None:
        options = self.given(folder)
        if self.call:
            result = self.call(source, earlier, output, **options)
        else:
            result = getattr(minespark, self.name.replace("-", "_"))(source, **options)
        if result:
            with result:
                result.write(output)


def _function(name: str, *arguments: object, **more: object) -> Callable[..., Any]:
    def call(source: Any, _: Path, __: Path, **options: object) -> Any:
        return getattr(minespark, name)(source, *arguments, **options, **more)

    return call


def _served(ask: Callable[[Any, Any, Path], object]) -> Callable[..., None]:
    def call(source: Any, earlier: Path, output: Path) -> None:
        with minespark.load_recommender(earlier) as model:
            ask(model, source, output)

    return call


def _sketch(name: str, request: Any, **options: object) -> Command:
    options |= {"column": request.columns["values"], "group_by": "site"}

    def call(source: Any, *_: Path, **__: object) -> Any:
        return minespark.sketch(source, by="site", result=request)

    return Command(f"sketch {name}", tables.events, options, call=call)


def _trainer(name: str, function: str, **options: object) -> Command:
    return Command(name, tables.ratings, options | {"top": 10}, call=_function(function))


def _server(name: str, reads_rows: bool, ask: Callable[[Any, Any, Path], object]) -> Command:
    return Command(name, tables.ratings, {}, "als", reads_rows, _served(ask))


COMMANDS = [
    Command("dedup", tables.texts),
    Command("decontaminate", tables.texts, {"against": "tests.parquet"}),
    Command("dedup-spans", tables.texts),
    Command("dedup-semantic", tables.embeddings),
    Command("run", tables.texts, call=_function("pipeline", STEPS)),
    Command("join", tables.texts, {"threshold": 0.8}),
    Command("neighbors", tables.embeddings, {"k": 10}),
    Command("resolve", tables.people),
    Command("pagerank", tables.edges, {"teleport": "topics.parquet"}),
    Command("trustrank", tables.edges, {"trusted": "seeds.parquet"}),
    Command("hits", tables.edges),
    Command("components", tables.edges),
    Command("triangles", tables.edges),
    Command("blend", tables.edges, {"topic": "t-0=1"}, "pagerank", False),
    Command("itemsets", tables.baskets, {"min_support": 0.001, "min_confidence": 0.3}),
    Command(
        "apply-rules",
        tables.baskets,
        after="itemsets",
        call=lambda source, earlier, _: minespark.apply_rules(source, rules=earlier),
    ),
    _trainer("als", "als"),
    _trainer("sgd", "sgd"),
    _trainer("bpr", "bpr", iterations=10),
    _trainer("item-knn", "item_knn"),
    _trainer("user-knn", "user_knn"),
    _trainer("content", "content_based", items="items.parquet"),
    _trainer("two-tower", "two_tower", iterations=1),
    _server("recommend", False, lambda model, _, output: model.write_recommendations(output)),
    _server(
        "predict", True, lambda model, rows, output: model.predict(rows).write.parquet(str(output))
    ),
    _server(
        "similar-items",
        False,
        lambda model, _, output: model.similar_items().write.parquet(str(output)),
    ),
    _server("fold-in", True, lambda model, rows, output: model.fold_in(rows, top=10).write(output)),
    Command("split", tables.ratings, call=_function("split_ratings")),
    Command("kmeans", tables.vectors, {"k": 50}),
    Command("coreset", tables.vectors, {"k": 50}),
    Command("bfr", tables.vectors, {"k": 50}),
    Command("cure", tables.vectors, {"k": 50, "sample_size": 2000}),
    Command("svd", tables.vectors, {"rank": 16}),
    Command("pca", tables.vectors, {"rank": 16}),
    Command("cur", tables.vectors, {"rank": 16}),
    Command("random-projection", tables.vectors, {"dimensions": 16}),
    Command(
        "apply",
        tables.vectors,
        after="kmeans",
        call=lambda source, earlier, _: minespark.load_model(earlier).apply(source),
    ),
    Command("select", tables.baskets, {"k": 200}),
    Command(
        "allocate",
        tables.queries,
        {"bids": "bids.parquet", "budgets": "budgets.parquet", "time_column": "time"},
    ),
    _sketch("distinct", sketches.HyperLogLog(0.01).of("user")),
    _sketch("quantiles", sketches.KLL(0.01).of("ms")),
    _sketch("top", sketches.MisraGries(0.001).of("user")),
    _sketch("frequency", sketches.CountMin().of("user", items=["user-1"]), item="user-1"),
    _sketch("sample", sketches.Reservoir(100).of("user")),
    Command(
        "sketch merge",
        tables.events,
        after="sketch distinct",
        reads_rows=False,
        call=lambda _, earlier, __: minespark.sketch(earlier / "result", result=sketches.stored()),
    ),
]
