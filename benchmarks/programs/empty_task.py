"""The floor under any job: start Spark as the command does, and run one empty Python task."""

from pathlib import Path
from tempfile import TemporaryDirectory

from minespark.runtime.daemon import hide_pandas

if __name__ == "__main__":
    hide_pandas()
    from minespark.runtime.session import command_context

    with (
        TemporaryDirectory() as folder,
        command_context(None, {}, Path(folder, "log"), Path(folder, "scratch")) as context,
    ):
        context.parallelize([0], 1).map(abs).collect()
