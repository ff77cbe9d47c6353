from concurrent.futures import ThreadPoolExecutor
from operator import add

import pytest
from pyspark.sql import functions as sql

import minespark
from minespark.cost import track
from tests.corpora import mixture, write_texts


def shuffles(cost):
    return [stage for stage in cost.stages if stage.shuffle_bytes]


def test_a_query_has_its_records_replication_and_largest_reducer(spark):
    rows = spark.range(1000, numPartitions=2).select(
        sql.explode(sql.array(*map(sql.lit, (0, 0, 0)))).alias("key")
    )
    with track(spark) as cost:
        rows.repartition(4, "key").write.format("noop").mode("overwrite").save()
    (stage,) = shuffles(cost)
    assert (stage.records_in, stage.records_out, stage.replication_rate) == (1000, 3000, 3)
    assert (stage.max_reducer_size, stage.skew) == (3000, 4)
    assert stage.seconds > 0
    assert (stage.spill_bytes, stage.broadcast_bytes, stage.retried_tasks) == (0, None, 0)


def test_bytes_agree_with_sparks_status_store(spark, context):
    with track(spark) as cost:
        context.setJobGroup("measured", "a sum")
        context.range(10_000, numSlices=2).map(lambda n: (n % 977, n)).reduceByKey(add).count()
        context._jsc.clearJobGroup()
    (job,) = context.statusTracker().getJobIdsForGroup("measured")
    stage = min(context.statusTracker().getJobInfo(job).stageIds)
    written = context._jsc.sc().statusStore().lastStageAttempt(stage).shuffleWriteBytes()
    assert [(s.name, s.shuffle_bytes) for s in cost.stages] == [("a sum", written), ("a sum", 0)]


def test_batches_are_not_passed_off_as_records(spark, context):
    cached = spark.range(1000).selectExpr("id + 1 as x").cache()
    cached.count()
    with track(spark) as cost:
        context.range(1000, numSlices=2).map(lambda n: (n % 7, n)).groupByKey().count()
        cached.repartition(2).collect()
    cached.unpersist()
    sender, reader, from_cache = cost.stages[:3]
    assert sender.records_out is sender.replication_rate is sender.max_reducer_size is None
    assert reader.records_in is from_cache.records_in is None


def test_collected_broadcast_and_spilled_bytes(spark, context):
    with track(spark) as collected:
        context.range(2, numSlices=2).map(lambda n: bytes([n]) * 100_000).collect()
    assert 200_000 < collected.stages[0].collected_bytes < 210_000

    with track(spark) as joined:
        spark.range(50).join(sql.broadcast(spark.range(20_000)), "id").collect()
    assert [bool(stage.broadcast_bytes) for stage in joined.stages] == [False, True]
    assert joined.stages[1].broadcast_bytes > 20_000 * 8

    spark.conf.set(threshold := "spark.sql.windowExec.buffer.spill.threshold", "1000")
    with track(spark) as spilled:
        spark.range(20_000).selectExpr("max(id) over ()").collect()
    spark.conf.unset(threshold)
    assert spilled.stages[-1].spill_bytes > 10_000


def test_other_threads_jobs_are_left_out_and_blocks_nest(spark, context):
    with track(spark) as outer, ThreadPoolExecutor(1) as pool:
        pool.submit(context.range(10).count).result()
        context.range(10).count()
        with track(spark) as inner:
            context.range(10).count()
    assert (len(outer.stages), len(inner.stages)) == (2, 1)
    assert not context.getJobTags()


def test_a_failed_block_still_has_its_cost(spark, context):
    costs = []

    def fail():
        with track(spark) as cost:
            costs.append(cost)
            context.range(10).count()
            raise ValueError

    with pytest.raises(ValueError, match=r"^$"):
        fail()
    assert len(costs[0].stages) == 1


def test_our_own_stages_have_their_logical_records(spark, tmp_path):
    path = write_texts(tmp_path / "a.jsonl", mixture(1, 100))
    with minespark.cost.track(spark) as cost, minespark.dedup(path) as result:
        ledger = result.cost
    assert [{**vars(s), "seconds": 0} for s in cost.stages] == [
        {**vars(s), "seconds": 0} for s in ledger.stages
    ]


def test_a_name_stays_text_in_both_tables(spark, context):
    with track(spark) as cost:
        context.setJobDescription("<b>\x1b[2J")
        context.range(10).count()
        context.setJobDescription(None)
    assert "<td>&lt;b&gt; [2J</td>" in cost._repr_html_()
    assert str(cost).splitlines()[1].startswith("<b> [2J ")
