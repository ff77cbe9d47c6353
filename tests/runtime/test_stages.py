from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from pyspark import TaskContext

from minespark import MinesparkError
from minespark.runtime.arrays import arrays, table
from minespark.runtime.blocks import Each
from minespark.runtime.iterate import iterate
from minespark.runtime.keyed import look_up, shared_keys
from minespark.runtime.ordering import ordered
from minespark.runtime.places import Place
from minespark.runtime.probe import check_executors
from minespark.runtime.routing import ByColumn, ByKey
from minespark.runtime.task import unchanged
from tests.results import figures
from tests.steps import held_by_spark, partitions_of, spread


def test_an_exchange_brings_equal_keys_together_and_loses_nothing(run):
    rows = table(key=np.arange(3000) % 50, value=np.arange(3000))
    parts = partitions_of(run, spread(run, rows, 3).exchange("x", ByKey("key", 4)))
    assert pa.concat_tables(parts).sort_by("value") == rows
    assert sum(len(set(part["key"].to_pylist())) for part in parts) == 50


def thrice(_, rows):
    return pa.concat_tables([rows] * 3)


def test_the_ledger_counts_records_and_takes_bytes_from_spark(run, context):
    rows = table(to=np.arange(1000) // 800, padding=np.random.default_rng(0).random(1000))
    run.step(thrice, Each([rows[:500], rows[500:]])).exchange("copy", ByColumn("to", 2))
    (stage,) = run.ledger.cost().stages
    assert (stage.name, stage.records_in, stage.records_out) == ("copy", 1000, 3000)
    assert (stage.replication_rate, stage.max_reducer_size) == (3, 2400)
    assert (
        3000 * 16 < stage.shuffle_bytes < 3000 * 16 + 3000
    )  # the values, and three blocks' frames


def fail_once(_, rows):
    yield rows
    if TaskContext.get().attemptNumber() == 0:
        raise ValueError("a passing fault")


def test_a_retried_task_is_counted_once(run):
    rows = table(key=np.arange(1000))
    run.step(unchanged, Each([rows] * 3)).exchange("x", ByKey("key", 2))
    run.step(fail_once, Each([rows] * 3)).exchange("x", ByKey("key", 2))
    clean, retried = figures({"cost": run.ledger.cost().to_json()})
    assert retried == clean
    assert [stage.retried_tasks for stage in run.ledger.cost().stages] == [0, 3]


def refuse(*_):
    raise MinesparkError('a "quoted" cause\nin 文字')


def test_a_mistake_found_by_a_task_reaches_the_caller_unchanged(run):
    with pytest.raises(MinesparkError) as raised:
        run.step(refuse, Each([[]])).notes("x")
    assert str(raised.value) == 'a "quoted" cause\nin 文字'


def test_a_key_that_every_row_has_reaches_its_reducer_once_from_each_task(run):
    keys = np.append(np.zeros(30_000, np.int64), [1, 2, 2])
    rows = table(key=keys, value=np.arange(len(keys)) + 10)
    parts = partitions_of(run, shared_keys(spread(run, rows, 3), "keys", len(rows)))
    found = [sorted(zip(*arrays(part, "key", "value", "count"), strict=True)) for part in parts]
    assert found == [[(0, 10, 255)], [(0, 10, 255)], [(0, 10, 255), (2, 30_011, 2)]]
    assert run.ledger.cost().stages[0].records_out == 5


def test_a_look_up_brings_every_matching_row_once(run):
    rows, router = table(key=np.arange(300) % 100, value=np.arange(300)), ByKey("key", 3)
    placed = run.step(unchanged, spread(run, rows, 2).exchange("x", router))
    found = look_up(spread(run, table(key=[7, 7, 500, 7, 99, 0]), 2), "rows", placed, router)
    values = [sorted(part["value"].to_pylist()) for part in partitions_of(run, found)]
    assert values == [[7, 107, 207], [0, 7, 99, 100, 107, 199, 200, 207, 299]]


def test_ordering_sorts_across_even_partitions(run):
    rng = np.random.default_rng(0)
    names = [None if n == 0 else f"n{n}" for n in rng.integers(5, size=5000)]
    rows, order = (
        table(name=names, row=np.arange(5000)),
        [("name", "descending"), ("row", "ascending")],
    )
    stored = spread(run, rows, 4).save("x")
    parts = partitions_of(run, ordered(run, "rows", stored, order))
    assert pa.concat_tables(parts) == rows.sort_by(order)
    assert max(map(len, parts)) < 2000


def count_down(task, rows):
    (left,) = arrays(rows, "left")
    task.notes["left"] = int(left.max()) - 1
    return table(left=left - 1)


@pytest.mark.parametrize("memory", [1, 2])
@pytest.mark.parametrize("maps_files", [False, True])
def test_iterate_frees_each_round_and_saves_every_few(run, context, maps_files, memory):
    run.maps_files, seen = maps_files, []

    def advance(*states):
        seen.append(len(states))
        return run.step(count_down, states[-1])

    before = held_by_spark(context)
    state = run.step(count_down, Each([table(left=[11]), table(left=[20])])).cache("start")
    final, rounds = iterate(run, "round", state, advance, lambda n: n[0]["left"] == 0, memory)
    assert (rounds, seen) == (10, [1] + [memory] * 9)
    assert [part["left"].to_pylist() for part in partitions_of(run, final)] == [[0], [9]]
    held = Counter(held_by_spark(context)) - Counter(before)
    assert held == ({} if maps_files else {"cached": 1})
    assert len(run.work.listing()) == 2 * (1 if maps_files else memory)


def test_storage_that_an_executor_cannot_reach_is_named(run, tmp_path):
    check_executors(run, [], [run.work])
    assert not any((tmp_path / "work").iterdir())
    with pytest.raises(MinesparkError, match="cannot use /proc/self/absent"):
        check_executors(run, [Place("/proc/self/absent")], [run.work])
