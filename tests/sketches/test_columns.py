import datetime as dt
from decimal import Decimal

import pytest
from pyspark.sql import functions as sql

from minespark.sketches import (
    AMS,
    KLL,
    BloomFilter,
    CountMin,
    HyperLogLog,
    MinHash,
    MisraGries,
    Reservoir,
    Sketch,
    Theta,
    functions,
    hash_features,
)
from minespark.sketches.frames import partial_sketches

BIG = 2**53 + 1
# The hour that Paris has twice.
TWICE = [dt.datetime(2024, 10, 27, hour, 30, tzinfo=dt.UTC) for hour in (0, 1)]


def test_aggregate_preserves_values_of_every_type(spark):
    columns = {
        "bigint": [BIG, BIG - 1],
        "int": [7, 8],
        "double": [7.0, 2.5],
        "string": ["007", ""],
        "binary": [b"\xff", b"a"],
        "boolean": [True, False],
        "date": [dt.date(2024, 1, 1), dt.date(2024, 1, 2)],
        "timestamp": TWICE,
        "timestamp_ntz": [moment.replace(tzinfo=None) for moment in TWICE],
        "decimal": [Decimal(12), Decimal(-3)],
    }
    rows = [*zip(*columns.values(), strict=True), (None,) * len(columns)]
    frame = spark.createDataFrame(rows, ", ".join(f"a_{kind} {kind}" for kind in columns))
    before = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", "Europe/Paris")
    try:
        found = frame.agg(*(MisraGries().agg(name) for name in frame.columns)).first()
    finally:
        spark.conf.set("spark.sql.session.timeZone", before)
    for data, values in zip(found, columns.values(), strict=True):
        assert Sketch.from_bytes(data).top() == MisraGries().update(values).top()


@pytest.mark.parametrize("kind", ["bigint", "string"])
def test_hyperloglog_unions_with_sparks_in_both_directions(spark, kind):
    sizes = [3, 100, 30_000]
    rows = spark.range(2 * sizes[-1], numPartitions=1).crossJoin(
        spark.createDataFrame([(n,) for n in sizes], "n int")
    )
    rows = rows.where("id < 2 * n").withColumn("value", (sql.col("id") + BIG).cast(kind))
    both = (
        rows.where("id < n").groupBy("n").agg(HyperLogLog(precision=12).agg("value").alias("ours"))
    )
    theirs = (
        rows.where("id >= n / 2").groupBy("n").agg(sql.hll_sketch_agg("value", 12).alias("theirs"))
    )
    found = both.join(theirs, "n").select(
        "n", functions.union("ours", "theirs"), sql.hll_union("ours", "theirs")
    )
    for n, by_us, by_spark in found.collect():
        values = [BIG + i if kind == "bigint" else str(BIG + i) for i in range(2 * n)]
        expected = HyperLogLog(precision=12).update(values).to_bytes()
        assert by_us == HyperLogLog.from_bytes(by_spark).to_bytes() == expected


def test_partial_sketches_shuffle_a_row_for_each_group_and_partition(spark):
    rows = spark.range(30_000, numPartitions=3).selectExpr(
        "nullif(id % 3, 0) site", f"id + {BIG} user"
    )
    parts = partial_sketches(rows, by="site", users=HyperLogLog().of("user"), ms=KLL().of("user"))
    assert parts.count() == 3 * 3 * 2
    found = dict(parts.groupBy("site").agg(functions.merge("users")).collect())
    users = {site or None: range(BIG + site, BIG + 30_000, 3) for site in range(3)}
    assert found == {site: HyperLogLog().update(ids).to_bytes() for site, ids in users.items()}


def test_functions_answer_as_the_sketches_do(spark):
    values = [BIG, BIG, BIG - 1]
    made = {"cm": CountMin(), "top": MisraGries(), "bloom": BloomFilter(9), "some": Reservoir(5)}
    made |= {"minhash": MinHash(), "ams": AMS(), "theta": Theta()}
    made = {name: sketch.update(values) for name, sketch in made.items()}
    made |= {"kll": KLL().update([1, 2, 3, 4]), "other": Theta().update([BIG, 5])}
    full = [sketch.to_bytes() for sketch in made.values()]
    rows = [(BIG, *full), (BIG - 2, *full), (None, *full), (BIG, *[None] * len(made))]
    frame = spark.createDataFrame(rows, ", ".join(["value bigint", *(f"{n} binary" for n in made)]))
    columns = [
        functions.frequency("cm", "value").estimate,
        functions.contains("bloom", "value"),
        functions.contains(made["bloom"], "value"),
        functions.rank("kll", sql.lit(1)).estimate,
        functions.quantile("kll", 0.5).estimate,
        functions.top("top", 1, "bigint")[0]["item"],
        sql.sort_array(functions.sample("some", "bigint")),
        functions.jaccard("minhash", "minhash").estimate,
        functions.join_size("ams", "ams").estimate,
        functions.estimate(functions.intersection("theta", "other")).estimate,
        functions.estimate(functions.difference("other", "other")).estimate,
    ]
    rest = 0.25, 2, BIG, sorted(values), 1, 5, 1, 0
    assert list(map(tuple, frame.coalesce(1).select(columns).collect())) == [
        (2, True, True, *rest),
        (0, False, False, *rest),
        (None, None, None, *rest),
        (None, None, True, *[None] * len(rest)),
    ]


def test_functions_give_typed_results_for_null_and_empty_sketches(spark):
    columns = functions.top("top", 1, "int"), functions.sample("some", "date")
    columns += functions.union("top", "top"), functions.frequency("top", sql.lit(1))
    full = MisraGries().update([7]), Reservoir(1).update([dt.date(2024, 1, 1)])
    for sketches, expected in [
        ((None, None), (None, None, None, (None,) * 3)),
        ((MisraGries(), Reservoir(1)), ([], [], MisraGries().to_bytes(), (0, 0, 0))),
        (
            full,
            (
                [(7, 1, 1, 1)],
                [dt.date(2024, 1, 1)],
                (full[0].copy().merge(full[0])).to_bytes(),
                (0, 0, 0),
            ),
        ),
    ]:
        row = tuple(sketch and sketch.to_bytes() for sketch in sketches)
        assert (
            spark.createDataFrame([row], "top binary, some binary").select(*columns).first()
            == expected
        )


def test_hashed_features_are_those_of_the_matrix(spark):
    rows = [[BIG, None, 7, 7], None]
    frame = spark.createDataFrame([(row,) for row in rows], "tokens array<bigint>")
    found = [
        tuple(row[0]) for row in frame.select(functions.hashed_features("tokens", 64)).collect()
    ]
    matrix = hash_features(rows, 64)
    assert found == [(matrix.indices.tolist(), matrix.data.tolist()), ([], [])]
