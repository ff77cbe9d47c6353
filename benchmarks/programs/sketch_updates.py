"""Usage: sketch_updates.py (minespark | datasketches | datasketch)

Print, as JSON, the library's nanoseconds for each value added to a sketch: the best of three, in
one process on one core. Each library gets the values in the form that it takes fastest.
"""

import json
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

VALUE_COUNT, SLOW_VALUE_COUNT = 2_000_000, 200_000

# A sketch's name, its constructor, the function that updates it, and that function's input.
Cases = Iterator[tuple[str, Callable[[], Any], Callable[[Any, Any], Any], Any]]


def update_each(sketch: Any, values: Any) -> None:
    deque(map(sketch.update, values), 0)


def update_all(sketch: Any, values: Any) -> None:
    sketch.update(values)


def list_minespark_cases(values: list) -> Cases:
    import pyarrow as pa

    from minespark import sketches

    names = "HyperLogLog CountMin MisraGries Reservoir MinHash Theta CountSketch UnivMon"
    arguments = {
        **dict.fromkeys(names.split(), ()),
        **dict.fromkeys(
            ["BloomFilter", "CountingBloomFilter", "CuckooFilter"], (VALUE_COUNT // 4,)
        ),
        "PrivateCountMean": (4,),
        "DecayedCounts": (10**5,),
    }
    for name, positional in arguments.items():
        yield name, partial(getattr(sketches, name), *positional), update_all, pa.array(values)
    if isinstance(values[0], int):
        yield "KLL", partial(sketches.KLL, k=200), update_all, np.array(values, float)


def list_datasketches_cases(values: list) -> Cases:
    import datasketches as library

    is_text = isinstance(values[0], str)
    frequent = library.frequent_strings_sketch if is_text else library.frequent_items_sketch
    constructors = {
        "HyperLogLog": partial(library.hll_sketch, 14, library.HLL_8),
        "CountMin": partial(library.count_min_sketch, 5, 2719),
        "MisraGries": partial(frequent, 11),
        "Reservoir": partial(library.var_opt_sketch, 97),
        "Theta": library.update_theta_sketch,
    }
    for name, constructor in constructors.items():
        yield name, constructor, update_each, values
    if not is_text:
        yield "KLL", partial(library.kll_doubles_sketch, 200), update_all, np.array(values, float)


def list_datasketch_cases(values: list) -> Cases:
    from datasketch import HyperLogLogPlusPlus, MinHash

    encoded = [str(value).encode() for value in values[:SLOW_VALUE_COUNT]]
    yield "HyperLogLog", partial(HyperLogLogPlusPlus, 14), update_each, encoded
    yield "MinHash", partial(MinHash, 100), MinHash.update_batch, encoded


LIBRARIES = {
    "minespark": list_minespark_cases,
    "datasketches": list_datasketches_cases,
    "datasketch": list_datasketch_cases,
}


def measure_nanoseconds(constructor: Callable, update: Callable, values: Any) -> float:
    durations = []
    for _ in range(3):
        sketch, start = constructor(), time.perf_counter()
        update(sketch, values)
        durations.append(time.perf_counter() - start)
    return 1e9 * min(durations) / len(values)


def main(library: str) -> None:
    numbers = (np.random.default_rng(2).zipf(1.2, VALUE_COUNT) % 1_000_000).tolist()
    inputs = {"integers": numbers, "strings": [f"item-{number}" for number in numbers]}
    timings = {
        f"{name}, {data_type}": measure_nanoseconds(*case)
        for data_type, values in inputs.items()
        for name, *case in LIBRARIES[library](values)
    }
    print(json.dumps(timings))


if __name__ == "__main__":
    main(*sys.argv[1:])
