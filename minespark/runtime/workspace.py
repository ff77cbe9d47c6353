"""Everything that a job started from Python holds on to, until its result is closed."""

import atexit
import os
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa

from minespark.errors import MinesparkError
from minespark.runtime.columns import Columns, match_columns
from minespark.runtime.commit import Output, refuse_overlap
from minespark.runtime.formats.reader import FRAME, TABLE, DataFile, same_name
from minespark.runtime.inputs import Inputs
from minespark.runtime.job import Target
from minespark.runtime.listing import list_files
from minespark.runtime.options import JobOptions
from minespark.runtime.permissions import make_private_directory
from minespark.runtime.places import Place
from minespark.runtime.probe import check_executors
from minespark.runtime.session import is_local, running_context, start_context
from minespark.runtime.stages import Run
from minespark.runtime.tables import write_table


def is_frame(source: Any) -> bool:
    return hasattr(source, "sparkSession")


def only_columns(frame: Any, names: Sequence[str]) -> Any:
    """Drop the columns that need not be pinned. If a name is unknown, a later message lists all."""
    from minespark.runtime.pinning import own_files

    used = [[column for column in frame.columns if same_name(column, name)] for name in names]
    if not all(used) or own_files(frame):
        return frame
    return frame.drop(*set(frame.columns).difference(*used))


def matched_columns(frame: Any, columns: Columns) -> tuple[Any, dict[str, str | None]]:
    """The DataFrame with only these columns, unless some go by number, and the name of each."""
    try:
        names = match_columns(columns, frame.columns)
    except ValueError as error:
        raise MinesparkError(f"{FRAME}: {error}") from None
    numbered = any(column.name.isdecimal() for column in columns.values())
    return frame if numbered else only_columns(frame, list(filter(None, names.values()))), names


def files_of(source: Any, options: JobOptions) -> Inputs:
    paths = source if isinstance(source, Sequence) and not isinstance(source, str) else [source]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise MinesparkError("A source must be a path, a list of paths or a Spark DataFrame.")
    return list_files(paths, options)


class Workspace:
    """Spark, each input through either door, and a scratch folder that all executors share."""

    def __init__(self, sources: Sequence[Any], options: JobOptions, spark: Any) -> None:
        self.frames = [source if is_frame(source) else None for source in sources]
        self.spark = next((source.sparkSession for source in filter(is_frame, sources)), spark)
        listed = {
            i: files_of(s, options)
            for i, s in enumerate(sources)
            if not (is_frame(s) or isinstance(s, pa.Table))
        }
        context = running_context(self.spark) or start_context()

        on_cluster = not is_local(str(context.master))
        if on_cluster and not options.work_dir:
            raise MinesparkError("On a cluster, pass work_dir: storage that all executors share.")
        parent = Place.of(options.work_dir or tempfile.gettempdir()).resolved()
        self.folder = parent / f".minespark-{uuid.uuid4().hex}"
        for inputs in listed.values() if options.work_dir else ():
            refuse_overlap("work folder", self.folder, inputs.territory)
        make_private_directory(self.folder)
        self.run = Run(context, self.folder / "work", options.task_bytes)
        self._closed, self._adopted = False, list[Workspace]()
        # Not when we are collected: DataFrames made from ours hold no reference to us.
        atexit.register(self.close)
        with self.closing_on_error():
            self.run.work.make_folder()
            if on_cluster:
                firsts = [inputs.files[0].place for inputs in listed.values()]
                check_executors(self.run, firsts, [self.folder])
            self.inputs = [listed.get(i) or self._pin(i, s) for i, s in enumerate(sources)]

    def _pin(self, index: int, source: Any) -> Inputs:
        folder = self.folder / f"DataFrame-{index}"
        if isinstance(source, pa.Table):
            folder.make_folder()
            place = write_table(source, "parquet", folder)
            info = place.info()
            return Inputs(
                [DataFile(place, "table.parquet", info.size, info.mtime_ns, "parquet", None, TABLE)]
            )
        from minespark.runtime.pinning import pin

        return pin(self.run, source, folder)

    def adopt(self, other: "Workspace") -> None:
        """Close another, which reads our files, when this closes."""
        self._adopted.append(other)

    def close(self) -> None:
        self._closed = True
        atexit.unregister(self.close)
        while self._adopted:
            self._adopted.pop().close()
        self.folder.remove_folder()
        self.run.close()

    @contextmanager
    def closing_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise

    @contextmanager
    def target(self) -> Iterator[Target]:
        """Where a job commits its tables, until the caller writes them somewhere."""
        output = Output.create_scratch(self.folder.unique())
        with output.claimed():
            yield Target(output, "parquet")

    def check_open(self) -> None:
        if self._closed:
            raise MinesparkError("This result has been closed.")

    def read(self, folder: Place, options: JobOptions, header: Columns, schema: Any = None) -> Any:
        """A DataFrame of the files in a folder of ours."""
        from pyspark.sql import SparkSession

        from minespark.runtime.frames import read_files

        self.check_open()
        spark = (
            self.spark
            if isinstance(self.spark, SparkSession)
            else SparkSession.builder.getOrCreate()
        )
        files = list_files([folder], replace(options, include=("*",), exclude=())).files
        return read_files(spark, files, options, header, schema)
