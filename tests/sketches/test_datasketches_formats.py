"""HyperLogLog, theta and KLL against Spark's functions, and the DataSketches library in its JVM."""

import math

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyspark.sql import functions as sql

from minespark import MinesparkError
from minespark.sketches import KLL, HyperLogLog, Sketch, Theta
from minespark.sketches.theta_format import deserialize_theta
from minespark.sketches.values import library_hashes

RANKS = [0.01, 0.1, 0.37, 0.5, 0.9, 0.99]


@pytest.fixture(scope="module")
def library(spark):
    return spark._jvm.org.apache.datasketches


def read_theta(library, data):
    return library.theta.Sketches.heapifyCompactSketch(library.memory.Memory.wrap(data))


def read_kll(library, data):
    return library.kll.KllDoublesSketch.heapify(library.memory.Memory.wrap(data))


def get_theta_content(sketch):
    """Return the bytes after the first word, which has the precision that Spark's bytes lack."""
    return sketch.to_bytes()[8:]


@pytest.mark.parametrize("count", [0, 7, 8, 24, 25, 96, 97, 20_000])
def test_hyperloglog_reads_every_register_encoding_and_is_read_back(library, count):
    values = list(range(count))
    expected = library.hll.HllSketch(10, library.hll.TgtHllType.HLL_8)
    if count > 100:  # these values have ranks that overflow a 4-bit register
        coupons = library_hashes(pa.array(np.arange(3_000_000)), False, np.uint32)[0]
        values += np.flatnonzero(coupons >> 26 > 19).tolist()
    for value in values:
        expected.update(value)
    sketch = HyperLogLog(precision=10).update(values)
    for encoding in library.hll.TgtHllType.values():
        converted = expected.copyAs(encoding)
        for data in (converted.toCompactByteArray(), converted.toUpdatableByteArray()):
            assert HyperLogLog.from_bytes(data).to_bytes() == sketch.to_bytes()
            if count > 100 and encoding.name() == "HLL_4":
                assert data[36] > 0  # the number of overflowing registers
    estimate = library.hll.HllSketch.heapify(sketch.to_bytes()).getEstimate()
    assert estimate == pytest.approx(sketch.estimate().estimate, rel=0.02)
    assert HyperLogLog().update(values).reduced(10).estimate() == pytest.approx(sketch.estimate())


@given(
    st.lists(st.text(min_size=1).filter(lambda text: "\0" not in text), max_size=8)
    | st.lists(st.integers(-(2**63), 2**63 - 1), max_size=8)
)
def test_theta_hashes_equal_the_librarys(library, values):
    expected = library.theta.UpdateSketch.builder().build()
    for value in values:
        expected.update(value)
    iterator = expected.iterator()
    hashes = sorted(iterator.get() for _ in iter(iterator.next, False))
    assert deserialize_theta(Theta().update(values).to_bytes())[0].hashes.tolist() == hashes


@pytest.mark.parametrize("data_type", ["bigint", "string"])
@pytest.mark.parametrize("count", [0, 1, 2, 300, 512, 513, 40_000])
def test_theta_set_operations_equal_sparks_in_both_directions(spark, count, data_type):
    ranges = range(count), range(count // 2, 2 * count)
    convert = int if data_type == "bigint" else str
    left, right = (Theta(precision=9).update(map(convert, values)) for values in ranges)
    value = sql.col("id").cast(data_type)
    by_spark = sql.theta_sketch_agg(sql.when(sql.col("id") >= count // 2, value), 9)
    trimmed = sql.theta_union(by_spark, by_spark, 9)  # an aggregate may hold more than 2^9 hashes
    ours = sql.lit(left.to_bytes())
    columns = [
        trimmed,
        sql.theta_union(ours, trimmed, 9),
        sql.theta_intersection(ours, trimmed),
        sql.theta_difference(ours, trimmed),
        sql.theta_sketch_estimate(ours),
    ]
    *results, estimate = spark.range(2 * count, numPartitions=2).agg(*columns).first()
    for data, expected in zip(
        results, [right, left | right, left & right, left - right], strict=True
    ):
        assert get_theta_content(Sketch.from_bytes(data)) == get_theta_content(expected)
    assert estimate == left.estimate().estimate
    assert Sketch.from_bytes(results[0]).merge(left).to_bytes() == (left | right).to_bytes()


def test_theta_reads_unordered_and_compressed_bytes_and_refuses_another_seed(library):
    builder = library.theta.UpdateSketch.builder().setLogNominalEntries(5)
    sketches = builder.build(), builder.setSeed(1).build()
    for value in range(200):
        for sketch in sketches:
            sketch.update(value)
    sketches[0].rebuild()
    expected = get_theta_content(Theta(precision=5).update(range(200)))
    unordered = sketches[0].compact(False, None).toByteArray()
    assert unordered[8:] != expected
    for data in (unordered, sketches[0].compact().toByteArrayCompressed()):
        assert get_theta_content(Theta.from_bytes(data)) == expected
    with pytest.raises(MinesparkError, match="seed hash"):
        Theta.from_bytes(sketches[1].compact().toByteArray())


@pytest.mark.parametrize("overlap", [0, 300, 700, 2000, 10_000, 25_000, 30_000, 100_000])
def test_theta_bounds_equal_the_librarys(library, overlap):
    left = Theta(precision=9).update(np.arange(100_000))
    sketch = left & left.blank().update(np.arange(100_000) + 100_000 - overlap)
    reference = read_theta(library, sketch.to_bytes())
    expected = (
        round(reference.getEstimate()),
        math.floor(reference.getLowerBound(2)),
        math.ceil(reference.getUpperBound(2)),
    )
    # Up to 120 hashes, the library approximates the exact bounds from a table.
    tolerance = 2 if reference.getRetainedEntries() <= 120 else 0
    assert sketch.estimate() == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("k", [8, 200, 65_535])
@pytest.mark.parametrize("count", [1, 2, 200, 201, 5000, 1_000_000])
def test_kll_is_read_queried_and_updated_by_the_library(library, count, k):
    sketch = KLL(k=k).update(np.random.default_rng(count).normal(size=count))
    reference = read_kll(library, sketch.to_bytes())
    for _ in range(2):
        assert sketch.count == reference.getN()
        ranks = RANKS if k > 8 else RANKS[1:-1]  # Java treats the extrema as retained items
        assert sketch.quantile(ranks).estimate.tolist() == list(map(reference.getQuantile, ranks))
        assert sketch.rank(RANKS).estimate.tolist() == list(map(reference.getRank, RANKS))
        extrema = [reference.getMinItem(), reference.getMaxItem()]
        assert sketch.quantile([0, 1]).estimate.tolist() == extrema
        error = reference.getNormalizedRankError(False) * reference.isEstimationMode()
        assert sketch.error == pytest.approx(error)
        reference.merge(read_kll(library, sketch.to_bytes()))
        for value in np.linspace(9, -9, 50).tolist():
            reference.update(value)
        sketch = KLL.from_bytes(reference.toByteArray())


def test_kll_keeps_the_error_of_a_smaller_sketch_that_the_library_merged(library):
    reference, smaller = (
        read_kll(library, KLL(k=k).update(range(999)).to_bytes()) for k in (99, 20)
    )
    reference.merge(smaller)
    sketch = KLL(k=99).merge(KLL.from_bytes(reference.toByteArray()))
    assert sketch.error == pytest.approx(reference.getNormalizedRankError(False))
    assert sketch.error > KLL(k=99).update(range(999)).error


@pytest.mark.parametrize("count", [0, 1, 150, 60_000])
def test_kll_merges_with_sparks_in_both_directions(spark, count):
    sketch = KLL(k=200).update(np.arange(count, 2 * count))
    by_spark = sql.kll_sketch_agg_double(sql.col("id").cast("double"))
    merged = sql.kll_sketch_merge_double(by_spark, sql.lit(sketch.to_bytes()))
    row = spark.range(count).agg(by_spark, merged, sql.kll_sketch_get_n_double(merged)).first()
    assert row[2] == 2 * count
    for result in (sketch.merge(KLL.from_bytes(row[0])), KLL.from_bytes(row[1])):
        assert result.count == 2 * count
        if count:
            expected = np.quantile(np.arange(2 * count), RANKS, method="inverted_cdf")
            tolerance = 2 * result.error * result.count  # Spark's compaction is not seeded
            assert result.quantile(RANKS).estimate == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("count", [1, 1000])
def test_kll_of_integers_or_floats_is_refused(spark, count):
    columns = sql.kll_sketch_agg_bigint("id"), sql.kll_sketch_agg_float(sql.col("id").cast("float"))
    integers, floats = spark.range(1, count + 1).agg(*columns).first()
    with pytest.raises(MinesparkError, match="holds integers"):
        Sketch.from_bytes(integers)
    with pytest.raises(MinesparkError, match="for a sketch of doubles"):
        Sketch.from_bytes(floats)
