"""Read input files as a job's tasks do, without Spark."""

from minespark.runtime.columns import Column
from minespark.runtime.listing import list_files
from minespark.runtime.options import JobOptions
from minespark.runtime.source import Source


def scan_texts(files, **options):
    """Return the `text` column of listed files."""
    columns = {"text": Column("text", "--text-column", text=True)}
    source = Source.plan(files, JobOptions(**options), columns, cores=1)
    scans = (source.opener()(index, None) for index in range(source.partitions))
    tables = (table for scan in scans for table in scan.tables())
    return [text.decode() for table in tables for text in table["text"].to_pylist()]


def read_texts(path, **options):
    return scan_texts(list_files([path], JobOptions(**options)).files, **options)


def list_names(*inputs, options_type=JobOptions, **options):
    return [file.name for file in list_files(inputs, options_type(**options)).files]
