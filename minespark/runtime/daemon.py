"""Spark's Python daemon, made to import PySpark from the installed package.

Spark puts its zipped sources first on a worker's path. Python cannot cache their bytecode, so it
would compile them for every process, which delays the first task by most of a second.
"""

import os
import sys

WITHOUT_PANDAS = "MINESPARK_WITHOUT_PANDAS"


class _NoPandas:
    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name, name=name)


def hide_pandas() -> None:
    """Arrow imports pandas if it can, which costs a process that has no DataFrames 0.3 s."""
    sys.meta_path.insert(0, _NoPandas)


if __name__ == "__main__":
    # Only a Spark that pip installed has the package; another's version may differ from it.
    if any(entry.endswith("pyspark/python/lib/pyspark.zip") for entry in sys.path):
        zipped = "pyspark.zip", "-src.zip", ".jar"
        sys.path[:] = [entry for entry in sys.path if not entry.endswith(zipped)]
    if os.environ.get(WITHOUT_PANDAS):
        hide_pandas()
    from pyspark.daemon import manager

    manager()
