"""Cleaning a corpus from Python."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from minespark.corpus.cleaning import Cleaned, Cleaning
from minespark.corpus.duplicates.options import DedupOptions
from minespark.corpus.leaks.options import DecontaminateOptions
from minespark.corpus.meaning.options import SemanticOptions
from minespark.corpus.options import CorpusOptions
from minespark.corpus.passages.options import SpanOptions
from minespark.corpus.publish import publish
from minespark.corpus.steps import PipelineOptions
from minespark.corpus.summary import summarise
from minespark.errors import MinesparkError
from minespark.runtime.commit import Output
from minespark.runtime.places import Location
from minespark.runtime.result import TablesResult
from minespark.runtime.workspace import Workspace, is_frame

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


def dedup(source: Any, *, spark: "SparkSession | None" = None, **options: Any) -> "CorpusResult":
    """Remove exact and near-duplicate documents.

    By default a document is removed only if an earlier kept one has an exact Jaccard similarity to
    it of at least `threshold`, and a pair at the threshold is missed with probability under 0.5%.
    Candidates come from MinHash (Broder, 1997) with banding.

    Parameters
    ----------
    source
        A path, folder, glob or URI, a list of them, or a Spark DataFrame.
    spark
        The session to use. By default the running one, or else a new one on every local core.
    **options
        The fields of `DedupOptions`, such as `threshold=0.8`, `text_column` and `keep`.

    Examples
    --------
    >>> rows = [(1, "Hello world"), (2, "Goodbye"), (3, "hello   WORLD")]
    >>> with dedup(spark.createDataFrame(rows, "id long, text string")) as result:
    ...     result.removed.collect()
    [Row(id=3, duplicate_of=1, similarity=1.0, reason='exact')]

    Cost: a pass to sketch, a pass that shuffles the candidates' text, and a pass to write what is
    kept. A DataFrame is first written to the work folder. The driver holds the list of files.
    """
    return _clean(source, DedupOptions(**options), spark, {})


def decontaminate(
    source: Any, *, against: Any, spark: Any = None, **options: Any
) -> "CorpusResult":
    """Remove the documents that share 13 words in a row with a test item, or hold a shorter one.

    `against` is the test items, as files or a DataFrame. See `DecontaminateOptions`. The result
    also has the tables `leaks` and `items`.

    Examples
    --------
    >>> train = spark.createDataFrame([(1, "So: WHAT is two, plus two"), (2, "Hi")], ["id", "text"])
    >>> test = spark.createDataFrame([("q7", "What is two plus two?")], ["id", "question"])
    >>> with decontaminate(train, against=test) as result:
    ...     result.removed.collect()
    [Row(id=1, duplicate_of='q7', similarity=1.0, reason='contaminated')]

    Cost: a pass to search, and a pass to write what is kept. Only hits are shuffled.
    """
    frames = {0: against} if is_frame(against) else {}
    chosen = DecontaminateOptions(against=() if frames else against, **options)
    return _clean(source, chosen, spark, frames)


def dedup_spans(source: Any, *, spark: Any = None, **options: Any) -> "CorpusResult":
    """Cut each passage of 50 words or more that has occurred before (Lee and others, 2022).

    With `unit="line"` or `"paragraph"`, cut those instead. See `SpanOptions`. The result also has
    the table `cuts`.

    Cost: a pass to hash, for words a pass over the documents that may repeat, and a pass to write.
    Only hashes are shuffled.
    """
    return _clean(source, SpanOptions(**options), spark, {})


def dedup_semantic(source: Any, *, spark: Any = None, **options: Any) -> "CorpusResult":
    """Remove each document whose embedding is close to an earlier kept one's (SemDeDup).

    Embeddings come from a column, or from `model`. See `SemanticOptions`.

    Cost: a pass to read, a shuffle of each vector to a few clusters, and a pass to write.
    """
    return _clean(source, SemanticOptions(**options), spark, {})


def pipeline(
    source: Any, steps: Sequence[Mapping[str, Any]], *, spark: Any = None, **options: Any
) -> "CorpusResult":
    """Run steps in turn, such as `[{"command": "dedup"}, {"command": "dedup-spans"}]`.

    Each step has a command's own options. Those of `CorpusOptions` are given once, by keyword.

    Cost: the steps' passes to read, and a single pass to write.
    """
    frames = {at: step["against"] for at, step in enumerate(steps) if is_frame(step.get("against"))}
    steps = [{**step, "against": ()} if at in frames else step for at, step in enumerate(steps)]
    return _clean(source, PipelineOptions.of(steps, **options), spark, frames)


def _clean(
    source: Any, options: CorpusOptions, spark: Any, tests: dict[int, Any]
) -> "CorpusResult":
    space = Workspace([source, *tests.values()], options, spark)
    with space.closing_on_error():
        corpus, *given = space.inputs
        job = Cleaning.of(corpus, options, dict(zip(tests, given, strict=True)))
        marks = Output.create_scratch(space.folder / "marks")
        with job.decide(space.run).open_transactions(space.run, None) as cleaned, marks.claimed():
            marks_options = replace(options, mark_only=True, format="parquet")
            record = publish(space.run, cleaned, marks_options, marks, report=False)
    return CorpusResult(space, record, options, job.inputs, marks.place, cleaned)


@dataclass(frozen=True, eq=False)
class CorpusResult(TablesResult):
    """What a job found. Close it, or use it in a `with`, to delete its scratch files."""

    options: CorpusOptions
    _cleaned: Cleaned = field(repr=False)

    @cached_property
    def removed(self) -> "DataFrame":
        """A row for each removed document, with the reason and the document to blame."""
        return self.table("removed")

    @cached_property
    def cuts(self) -> "DataFrame":
        """A row for each passage that was cut, with its source."""
        return self.table("cuts")

    @cached_property
    def kept(self) -> "DataFrame":
        """The kept rows with all their columns. The first use writes them to the work folder."""
        space, frame = self._space, self._space.frames[0]
        space.check_open()
        output = Output.create_scratch(space.folder.unique())
        with output.claimed():
            options = replace(self.options, mark_only=False)
            publish(space.run, self._cleaned, options, output, report=False)
        columns, schema = self._cleaned.source.columns, None if frame is None else frame.schema
        return space.read(output.place / "kept", self.options, columns, schema)

    def summary(self) -> str:
        return summarise(self._record)

    def write(self, path: Location, *, overwrite: bool = False) -> None:
        """Write the folder that the command would: tables, `run.json` and `report.html`."""
        self._space.check_open()
        run = self._space.run
        output = Output(path, overwrite or self.options.overwrite, self._inputs.territory)
        if not output.finished(self._inputs.fingerprint(self.options)):
            with output.claimed(), self._cleaned.open_transactions(run, output.place) as cleaned:
                publish(run, cleaned, self.options, output, report=True)

    def __exit__(self, *exception: object) -> None:
        """After an exception, the caller is not known to have stored the kept rows."""
        try:
            for step in self._cleaned.findings if any(exception) else ():
                with suppress(MinesparkError, OSError):  # the caller's exception matters more
                    step.roll_back()
        finally:
            self.close()
