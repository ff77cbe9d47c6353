"""What every command does around its job: claim the output, start Spark, and clean up."""

import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from shutil import rmtree
from tempfile import TemporaryDirectory
from typing import Any

from minespark.cli.progress import progress
from minespark.cli.spark_options import SparkOptions
from minespark.errors import MinesparkError
from minespark.runtime.checkpoints import has_checkpoint
from minespark.runtime.commit import LOG, Output, refuse_overlap
from minespark.runtime.inputs import Inputs
from minespark.runtime.job import Target
from minespark.runtime.options import JobOptions
from minespark.runtime.places import Place
from minespark.runtime.probe import check_executors
from minespark.runtime.session import command_context, is_local
from minespark.runtime.stages import Run

Record = dict[str, Any]


def run_once(
    inputs: Inputs,
    output: str,
    options: JobOptions,
    spark: SparkOptions,
    job: Callable[[Run, Target], Record],
    summarise: Callable[[Record], str],
) -> None:
    """Run a job that commits to the output, unless that holds its result already."""
    target = Output(output, options.overwrite, inputs.territory)
    if record := target.finished(inputs.fingerprint(options)):
        print(f"Nothing to do: {target.place} already holds this run's result.", file=sys.stderr)
    else:
        with _running(inputs, target, options, spark) as run:
            record = job(run, Target(target, options.format))
    text = f"{summarise(record)}\nThe result is in {target.place}"
    encoding = sys.stdout.encoding or "utf-8"  # a StringIO has none
    print(text.encode(encoding, "backslashreplace").decode(encoding))


@contextmanager
def _running(
    inputs: Inputs, output: Output, options: JobOptions, spark: SparkOptions
) -> Iterator[Run]:
    work = output.staging / "work"
    if options.work_dir:
        tag = hashlib.sha256(str(output.place).encode()).hexdigest()[:16]
        work = Place.of(options.work_dir).resolved() / f".minespark-{tag}"
        refuse_overlap("work folder", work, [*inputs.territory, output.place])
    with output.claimed():
        try:
            with _spark(output, spark) as context, progress() as report:
                run = Run(context, work, options.task_bytes, report)
                if not is_local(context.master):
                    check_executors(run, [inputs.files[0].place], [work, output.drafts])
                yield run
        except MinesparkError:
            if output.is_claimed() and not has_checkpoint(work):
                work.remove_folder()
                output.staging.remove_folder()
            raise
        work.remove_folder()


@contextmanager
def _spark(output: Output, spark: SparkOptions) -> Iterator[Any]:
    """Spark, with its log and shuffle files beside the output if that is on this machine."""
    with ExitStack() as stack:
        local = output.place.is_local
        folder = Path(output.staging.path if local else stack.enter_context(TemporaryDirectory()))
        scratch = folder / "spark"
        rmtree(scratch, ignore_errors=True)  # a killed run's
        yield stack.enter_context(
            command_context(spark.master, spark.settings(), folder / LOG, scratch)
        )
