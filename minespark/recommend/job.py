"""The recommenders' commands from end to end: read, train or load, answer, and commit."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from minespark.recommend import serving
from minespark.recommend.baselines import BIASES_ALONE, with_baseline
from minespark.recommend.catalogue import Catalogue
from minespark.recommend.evaluation import evaluate
from minespark.recommend.inputs import RecommendInputs
from minespark.recommend.kinds import KINDS
from minespark.recommend.matrix import Matrix, Stats, build_matrix
from minespark.recommend.model import Card, Model, SavedModel
from minespark.recommend.numbering import store_chunks
from minespark.recommend.retrieval import item_index
from minespark.recommend.scoring import Scorer
from minespark.recommend.splitting import hold_out
from minespark.recommend.terms import read_terms
from minespark.runtime.blocks import Notes, added
from minespark.runtime.checkpoints import Reached
from minespark.runtime.job import Job, Target
from minespark.runtime.loading import accepted_rows
from minespark.runtime.options import require
from minespark.runtime.places import Place
from minespark.runtime.source import Scan, split_counts
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task, unchanged

LATER_OPTIONS = "top", "include_seen", "relevant"
DEFAULT_TOP = 10


@dataclass
class Recommending:
    """A command. Without a `model` it trains one of the kind that it names, or only splits."""

    command: str
    inputs: RecommendInputs
    options: Any
    model: Model | SavedModel | None = None
    counts: dict[str, int] = field(default_factory=dict)
    _splits: dict[str, Any] = field(default_factory=dict)  # by role: the cores, and splits' counts
    _tables: dict[str, list[Place]] = field(default_factory=dict)

    def __call__(self, run: Run, target: Target) -> dict[str, Any]:
        self._run = run
        self._job = Job(
            self.command, run, self.inputs.together, self.options, target, LATER_OPTIONS
        )
        metrics, files = {}, {}
        with run.scope():
            if self.command == "split":
                self._split()
            else:
                model, test = self._model()
                if self.command in (*KINDS, "fold-in", "load"):
                    files = model.write(run, target.output.drafts)
                metrics = self._answer(model, test)
                self.model = model
        sources = [
            self.inputs.source(role, self.options, cores).counted(counts)
            for role, (cores, counts) in self._splits.items()
        ]
        read = {"input": sum(s.rows for s in sources), "rejected": sum(s.rejected for s in sources)}
        report = {"panel": "recommend"}
        return self._job.commit(
            self._tables, sources, files, counts=read | self.counts, metrics=metrics, report=report
        )

    def _note(self, role: str, notes: Notes) -> None:
        self._splits[role] = self._run.cores, split_counts(notes)

    def _read(self, role: str, work: Any = accepted_rows) -> Any:
        """The role's rows, or None if it has no table."""
        if role not in self.inputs.files:
            return None
        source = self.inputs.source(role, self.options, self._run.cores)
        rows = self._run.step(work, source).save(f"read {role.replace('_', ' ')}")
        self._note(role, rows.notes)
        return rows

    def _ordered(self, role: str) -> bool:
        return self.inputs.files[role].has_order

    def _held_out(self) -> list[Stored]:
        rows = self._read("ratings")
        require(rows.rows, "There are no ratings.")
        return hold_out(self._run, rows, self.options, self._ordered("ratings"))

    def _split(self) -> None:
        for name, rows in zip(("train", "test"), self._held_out(), strict=True):
            filled = [each.name for each in rows.schema if str(each.type) != "null"]
            step = self._run.step(unchanged, rows.select(*filled))
            self._tables[name], self.counts[name] = (
                self._job.write(step, f"write {name}")[0],
                rows.rows,
            )

    def _blocks(self) -> Reached:
        run, options, tables = self._run, self.options, {}
        store = partial(store_chunks, run.work, run.task_bytes)
        if options.holdout:
            train, tables["test"] = self._held_out()
            notes = run.step(partial(_from_table, store), train).notes("encode ratings")
        else:
            source = self.inputs.source("ratings", options, run.cores)
            notes = run.step(partial(_from_scan, store), source).notes("read ratings")
            self._note("ratings", notes)
        given = [role for role in ("users", "items") if role in self.inputs.files]
        features = {role: self._read(role, read_terms) for role in given}
        by_cores = not KINDS[self.command].stochastic
        built, facts = build_matrix(
            run, notes, features, options, self._ordered("ratings"), by_cores
        )
        tables |= built
        return list(tables.values()), facts | {"names": list(tables), "splits": self._splits}

    def _model(self) -> tuple[Model, Stored | None]:
        """The model, and any ratings that were held out from it."""
        run = self._run
        if self.model is not None:
            model = self.model if isinstance(self.model, Model) else self.model.load(run)
            return model if "fold_in" not in self.inputs.files else self._folded(model), None
        stored, facts = self._job.checkpoints.reach("blocks", self._blocks)
        tables, self._splits = dict(zip(facts["names"], stored, strict=True)), facts["splits"]
        self.counts["repeats"] = facts["rows"] - Stats(*facts["stats"]).ratings
        if self.options.implicit:
            self.counts["zero_counts"] = facts["zero_counts"]

        def train() -> Reached:
            matrix = Matrix.near(run, tables, facts)
            model = with_baseline(run, matrix, KINDS[self.command].train(run, matrix, self.options))
            return [model.users, model.items], model.card.to_json()

        (users, items), card = self._job.checkpoints.reach("model", train)
        return Model(Card.from_json(card), users, items), tables.get("test")

    def _folded(self, model: Model) -> Model:
        ratings = self._read("fold_in")
        model, counts = serving.fold_in(self._run, model, ratings, self._ordered("fold_in"))
        self.counts |= counts
        self._newcomers = ratings.select("user")
        return model

    def _answer(self, model: Model, test: Stored | None) -> dict[str, Any]:
        run, options, card = self._run, self.options, model.card
        self.counts |= {
            "ratings": card.stats.ratings,
            "users": model.users.rows,
            "items": model.items.rows,
        }
        candidates = self._read("candidates")
        allowed = None if candidates is None else Catalogue.of(candidates, run.task_bytes)
        scorer = Scorer(
            card, Catalogue.of(model.items, run.task_bytes), allowed, options.include_seen
        )
        metrics: dict[str, Any] = {
            "kind": card.kind,
            **{n: card.learned[n] for n in ("losses", "converged") if n in card.learned},
        }
        if options.recall is not None and self.command not in ("similar-items", "predict"):
            require(0 < options.recall <= 1, "recall must be above 0, and at most 1.")
            wanted = options.top or DEFAULT_TOP, options.recall, options.seed
            index = item_index(run, model, allowed, *wanted)
            scorer, metrics["recall"] = replace(scorer, index=index), index.card.recall
        if self.command == "similar-items":
            require(options.top, "top must be at least 1.")
            step = serving.similar_items(run, model, scorer, options.top, self._read("for_items"))
            self._tables["similar"], _ = self._job.write(step, "find similar items")
        elif options.top and self.command != "evaluate":
            asked = self._newcomers if "fold_in" in self.inputs.files else self._read("for_users")
            step = serving.recommendations(run, model, scorer, options.top, asked)
            self._tables["recommendations"], notes = self._job.write(step, "recommend")
            self.counts |= added(notes)
        if (test := test or self._read("test")) is not None:
            model, pairs = serving.meet(run, model, test, "user")
            step = run.step(partial(serving.predictions, scorer), model.users, pairs)
            self._tables["predictions"], notes = self._job.write(step, "predict")
            self.counts |= added(notes)
            if self.command != "predict":
                scorers = {
                    card.kind: scorer,
                    "popularity": replace(scorer, by_popularity=True),
                    "bias": replace(
                        scorer,
                        card=replace(card, kind="als", options=BIASES_ALONE),
                        by_baseline=True,
                    ),
                }
                count = options.top or DEFAULT_TOP
                metrics["evaluation"] = evaluate(
                    run, scorers, model.users, pairs, count, options.relevant
                )
        return metrics


def _from_scan(store: Any, task: Task, scan: Scan) -> None:
    store(task, accepted_rows(task, scan))


def _from_table(store: Any, task: Task, rows: Any) -> None:
    store(task, [rows])
