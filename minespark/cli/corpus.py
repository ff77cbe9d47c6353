"""The commands that clean a corpus."""

import tomllib
from collections.abc import Mapping
from dataclasses import fields
from typing import Annotated, Any

from cyclopts import App, CycloptsError, Parameter
from cyclopts.config import Dict

from minespark.cli.parameters import FLAT, SPARK, Out, Spark
from minespark.cli.spark_options import SparkOptions
from minespark.corpus.duplicates.options import DedupOptions
from minespark.corpus.leaks.options import DecontaminateOptions
from minespark.corpus.meaning.options import SemanticOptions
from minespark.corpus.options import CorpusOptions
from minespark.corpus.passages.options import SpanOptions
from minespark.corpus.steps import PipelineOptions, split_step
from minespark.errors import MinesparkError
from minespark.runtime.options import require

FILES = Parameter(help="Files, folders, globs or URIs of JSON Lines, Parquet, CSV, WARC or text.")
Files = Annotated[list[str], FILES]


def dedup(
    inputs: Files,
    *,
    output: Out,
    options: Annotated[DedupOptions, FLAT] = DedupOptions(),  # noqa: B008
    spark: Spark = SPARK,
) -> None:
    """Remove exact and near-duplicate documents."""
    _clean(inputs, output, options, spark)


def decontaminate(
    inputs: Files,
    *,
    output: Out,
    options: Annotated[DecontaminateOptions, FLAT] = DecontaminateOptions(),  # noqa: B008
    spark: Spark = SPARK,
) -> None:
    """Remove the documents or passages in which a benchmark's test items have leaked."""
    _clean(inputs, output, options, spark)


def dedup_spans(
    inputs: Files,
    *,
    output: Out,
    options: Annotated[SpanOptions, FLAT] = SpanOptions(),  # noqa: B008
    spark: Spark = SPARK,
) -> None:
    """Cut repeated passages, lines or paragraphs, and keep the first of each."""
    _clean(inputs, output, options, spark)


def dedup_semantic(
    inputs: Files,
    *,
    output: Out,
    options: Annotated[SemanticOptions, FLAT] = SemanticOptions(),  # noqa: B008
    spark: Spark = SPARK,
) -> None:
    """Remove documents that mean the same, by their embeddings."""
    _clean(inputs, output, options, spark)


def run(
    pipeline: Annotated[str, Parameter(help="A TOML file with a [[step]] for each step.")],
    inputs: Annotated[list[str] | None, FILES] = None,
    /,
    *,
    output: Annotated[str | None, Parameter(name=["--output", "-o"])] = None,
    options: Annotated[CorpusOptions, FLAT] = CorpusOptions(),  # noqa: B008
    spark: Spark = SPARK,
) -> None:
    """Chain the steps that clean a corpus, with one result. Arguments override the file."""
    from minespark.runtime.places import Place

    try:
        written = tomllib.loads(Place.of(pipeline).read().decode("utf-8-sig"))
        steps, named = written.pop("step", []), written.pop("input", [])
        inputs, output = inputs or _listed(named), output or written.get("output")
        written.pop("output", None)
        require(inputs and output, "Give the input and the output, there or as arguments.")
        require(isinstance(steps, list), "Begin each step with [[step]].")
        flags = {f.name: v for f in fields(options) if (v := getattr(options, f.name)) != f.default}
        shared = _typed(CorpusOptions, written) | flags
        chosen = PipelineOptions.of([_typed_step(step) for step in steps], **shared)
    except (tomllib.TOMLDecodeError, UnicodeError, CycloptsError, MinesparkError) as error:
        raise MinesparkError(f"{pipeline}: {error}") from None
    _clean(inputs, str(output), chosen, spark)


def _listed(value: Any) -> list[str]:
    return list(map(str, value if isinstance(value, list) else [value]))


def _typed_step(step: Mapping[str, Any]) -> dict[str, Any]:
    command, own = split_step(step)
    return {"command": step["command"], **_typed(command.options, own)}


def _typed(kind: Any, written: Mapping[str, Any]) -> dict[str, Any]:
    """The values as flags would give them, or the error that flags would."""

    def chosen(options: Annotated[kind, FLAT] = kind()) -> Any:  # noqa: B008
        return options

    flags = {name.replace("_", "-"): value for name, value in written.items()}
    parser = App(default_command=chosen, config=Dict(flags), result_action="return_value")
    options = parser([], exit_on_error=False, print_error=False)
    return {name: getattr(options, name) for name in (flag.replace("-", "_") for flag in flags)}


def _clean(inputs: list[str], output: str, options: CorpusOptions, spark: SparkOptions) -> None:
    from minespark.cli.running import run_once
    from minespark.corpus.cleaning import Cleaning
    from minespark.corpus.publish import publish
    from minespark.corpus.summary import summarise
    from minespark.runtime.listing import list_files

    cleaning = Cleaning.of(list_files(inputs, options), options, {})

    def job(run: Any, target: Any) -> dict[str, Any]:
        directory = target.output.place
        with cleaning.decide(run, directory).open_transactions(run, directory) as cleaned:
            return publish(run, cleaned, options, target.output, report=True)

    def confirmed(record: dict[str, Any]) -> str:
        cleaning.confirm(record)
        return summarise(record)

    run_once(cleaning.inputs, output, options, spark, job, confirmed)


COMMANDS = dedup, decontaminate, dedup_spans, dedup_semantic, run
