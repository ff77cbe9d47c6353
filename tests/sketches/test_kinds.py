"""What is particular to each sketch."""

import datetime as dt
import itertools
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from minespark import MinesparkError
from minespark.sketches import (
    AMS,
    DGIM,
    BloomFilter,
    CountingBloomFilter,
    CountMin,
    CountSketch,
    CuckooFilter,
    DecayedCounts,
    HyperLogLog,
    LearnedBloomFilter,
    MisraGries,
    PrivateCountMean,
    Reservoir,
    Sketch,
    SpaceSaving,
    Theta,
    UnivMon,
)


def zipf(count, seed=0, exponent=1.2):
    return np.random.default_rng(seed).zipf(exponent, count)


def test_textbook_sizes():
    bloom, counts = BloomFilter(100_000, 0.01), CountMin(epsilon=0.001, delta=0.01)
    assert (bloom.bits, bloom.hashes, counts.width, counts.depth) == (958_506, 7, 2719, 5)
    assert bloom.update(range(100_000)).false_positive_rate == pytest.approx(0.01, rel=0.03)
    assert bloom.contains(-1 - np.arange(10**6)).mean() == pytest.approx(0.01, rel=0.05)


def test_hyperloglog_errs_by_081_percent_and_is_unbiased_over_the_whole_range():
    sizes, trials = np.array([1, 100, 1536, 1537, 8000, 20_000, 41_000, 80_000, 400_000]), 200
    errors = np.empty((trials, len(sizes)))
    for trial in range(trials):
        sketch, parts = HyperLogLog(precision=14), np.split(np.arange(sizes[-1]), sizes[:-1])
        errors[trial] = [
            sketch.update(p + (trial << 32)).estimate().estimate for p in parts
        ] / sizes - 1
    assert np.abs(errors.mean(0)).max() < 3 * 0.0081 / math.sqrt(trials)
    assert errors[:, -1].std() == pytest.approx(0.0081, rel=0.12)
    assert errors[:, :3].std() < 0.0001
    assert len(HyperLogLog().update(range(100)).to_bytes()) == 412


def test_theta_bounds_an_intersection_and_a_difference():
    held = []
    for seed in range(40):
        a, b = (Theta().update(np.arange(n, n + 50_000) + (seed << 32)) for n in (0, 40_000))
        found = {10_000: a & b, 40_000: a - b, 90_000: a | b}
        held += [s.estimate().lower <= truth <= s.estimate().upper for truth, s in found.items()]
        assert (a & b).estimate().estimate == pytest.approx(10_000, rel=0.15)
    assert np.mean(held) > 0.88


@pytest.mark.parametrize("kind", [CountingBloomFilter, CuckooFilter])
def test_removal_forgets_only_what_was_removed(kind):
    sketch = kind(2000).update(range(2000)).update([5] * 300 + [6, 6])
    sketch.remove([*range(1000), 6, *[5] * 299])
    assert sketch.contains([5, 6, *range(1000, 2000)]).all()
    assert sketch.contains(range(7, 1000)).mean() < 0.02
    before = sketch.to_bytes()
    with pytest.raises(MinesparkError, match="never added"):
        sketch.remove(range(1000, 3000))
    assert sketch.to_bytes() == before


@pytest.mark.parametrize("capacity", [1, 9, 100, 5000, 300_000])
def test_a_cuckoo_filter_holds_its_capacity(capacity):
    for seed in range(300_000 // max(capacity, 1000)):
        values = np.arange(capacity)
        assert CuckooFilter(capacity, seed=seed).update(values).contains(values).all()


def test_a_full_cuckoo_filter_refuses_and_loses_nothing():
    a, b = (CuckooFilter(1000).update(range(start, start + 1000)) for start in (0, 1000))
    before = a.to_bytes()
    with pytest.raises(MinesparkError, match="full"):
        a.merge(b)
    assert a.to_bytes() == before
    with pytest.raises(MinesparkError, match="full"):
        a.update(range(5000, 9000))
    assert a.contains(range(1000)).all()


def test_a_learned_filter_is_never_larger_and_needs_its_own_model():
    def made(score):
        samples = {"members": range(5000), "others": range(5000, 30_000)}
        return LearnedBloomFilter(5000, score=score, name="v1", **samples).update(range(5000))

    plain, useless, good = BloomFilter(5000), made(lambda v: v % 7), made(lambda v: -v)
    assert good.bits < plain.bits / 10 < useless.bits <= plain.bits
    opened = Sketch.from_bytes(good.to_bytes())
    with pytest.raises(MinesparkError, match="needs its model"):
        opened.contains([1])
    with pytest.raises(MinesparkError, match="needs the model 'v1'"):
        opened.using(np.negative, "v2")
    assert opened.using(lambda v: -v * (1 + 1e-7), "v1").contains(range(5000)).all()


def test_conservative_update_and_heavy_keys_each_lower_count_mins_error():
    values = zipf(100_000)
    items, counts = np.unique(values, return_counts=True)
    plain, conservative, learned = (
        CountMin(0.01, **options).update(values).frequency(items).estimate - counts
        for options in ({}, {"conservative": True}, {"heavy": range(200)})
    )
    assert min(plain.min(), conservative.min(), learned.min()) >= 0
    assert (conservative <= plain).all()
    assert max(conservative.mean(), learned.mean()) < 0.9 * plain.mean()
    assert not learned[items < 200].any()


@pytest.mark.parametrize("make", [CountMin, CountSketch, MisraGries, lambda: CountMin(heavy=["a"])])
def test_a_weight_is_as_many_repeats(make):
    weighted = make().update(["a", "b", "c", "a", "d"], weights=[2, 3, 0, 1, None])
    assert weighted.frequency(list("abcd")).estimate.tolist() == [3, 3, 0, 0]
    assert weighted.total == 6


def test_ams_bounds_the_size_of_a_join():
    for seed in range(30):
        left, right = zipf(20_000, seed), zipf(20_000, seed + 100) + 1
        counts = Counter(right.tolist())
        truth = sum(counts[value] for value in left.tolist())
        found = AMS(seed=seed).update(left).join_size(AMS(seed=seed).update(right))
        assert found.lower <= truth <= found.upper < 1.3 * truth


SHAPES = {
    "uniform": lambda rng: rng.integers(0, 60_000, 100_000),
    "one giant": lambda rng: rng.integers(0, 10**9, 100_000) * (rng.random(100_000) < 0.3),
    "two classes": lambda rng: rng.integers(0, 10 ** rng.choice([3, 9], 100_000)),
    "flat zipf": lambda rng: (10**5) ** rng.random(100_000) // 1,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_univmon_bounds_the_entropy_of_many_shapes(shape):
    errors, moments = [], []
    for seed in range(20):
        values = SHAPES[shape](np.random.default_rng(seed))
        counts, sketch = (
            np.unique(values, return_counts=True)[1],
            UnivMon(0.5, seed=seed).update(values),
        )
        errors.append(abs(sketch.estimate().estimate - stats.entropy(counts, base=2)))
        moments.append(sketch.sum(np.square) / np.square(counts).sum())
    assert np.mean(np.array(errors) <= 0.5) >= 0.9
    assert np.median(moments) == pytest.approx(1, abs=0.2)


def test_a_private_report_favours_its_value_by_e_to_the_privacy_and_has_no_seed():
    sketch = PrivateCountMean(1.5, error=0.3)
    reports = sketch.reports(np.zeros(400_000, int))
    odds = np.sort(np.bincount(reports).reshape(sketch.depth, sketch.width))
    assert odds[:, -1:] / odds[:, :-1] == pytest.approx(math.exp(1.5), rel=0.06)
    np.random.seed(1)
    first = sketch.reports(range(200))
    np.random.seed(1)
    assert not np.array_equal(first, PrivateCountMean(1.5, error=0.3).reports(range(200)))
    with pytest.raises(MinesparkError, match="not reports"):
        sketch.collect([10**6])


def test_the_two_summaries_bound_each_count_from_either_side():
    values = zipf(200_000)
    truth = Counter(values.tolist())
    below, above = (
        dict(kind(0.005).update(values).top(None)) for kind in (MisraGries, SpaceSaving)
    )
    assert 50 < len(below) <= 200
    assert all(below[v].estimate <= truth[v] <= above[v].estimate <= truth[v] + 1000 for v in below)
    assert list(below)[:10] == list(above)[:10] == list(range(1, 11))


def chi_square(samples, expected):
    counts = Counter(samples)
    scale = len(samples) / sum(expected.values())
    return stats.chisquare(
        [counts[k] for k in expected], [v * scale for v in expected.values()]
    ).pvalue


@pytest.mark.parametrize("ids", [False, True])
def test_merged_weighted_samples_follow_successive_sampling(ids):
    weights, samples = np.array([1, 2, 3, 4, 5, 0.5]), []
    for seed in range(1500):
        parts = [
            Reservoir(2, seed=seed).update(rows, weights=weights[rows], ids=rows if ids else None)
            for rows in ([0, 1, 2], [3], [4, 5])
        ]
        samples.append(tuple(parts[1].merge_all([parts[0], parts[2]]).sample()))
    pairs = itertools.permutations(range(6), 2)
    chances = {(a, b): weights[a] * weights[b] / (weights.sum() - weights[a]) for a, b in pairs}
    assert chi_square(samples, chances) > 0.001


def test_samples_of_identical_parts_are_not_all_in_or_all_out():
    parts = [Reservoir(200).update(value) for value in "ab" * 500]
    assert 70 < Reservoir(200).merge_all(parts).sample().count("a") < 130


def test_a_sample_by_ids_ignores_order_and_splits():
    rows = np.arange(5000)
    parts = [Reservoir(9).update(p % 7, ids=p) for p in np.array_split(rows[::-1], 6)]
    assert (
        Reservoir(9).merge_all(parts).sample() == Reservoir(9).update(rows % 7, ids=rows).sample()
    )


def test_dgim_gives_the_textbooks_estimate_bit_by_bit_or_at_once():
    bits, stepped = list(map(int, "1011011100101110")), DGIM(window=10, error=0.5)
    for bit in bits:
        stepped.update(bit)
    assert stepped._sums.tolist() == [2, 2, 1, 1]
    assert stepped.estimate().estimate == DGIM(10, 0.5).update(bits).estimate().estimate == 5
    assert sum(bits[-10:]) == 6


@given(
    st.lists(
        st.lists(st.tuples(st.integers(0, 2), st.sampled_from([0, 1, 1, 1, 3, 900])), max_size=40)
    ),
    st.sampled_from([0.5, 0.2]),
    st.randoms(),
)
def test_dgim_holds_its_error_for_sums_at_tied_times_merged_in_any_order(spans, error, random):
    events, parts, now = [], [], 0
    for span in spans:
        timed = [(now := now + gap, count) for gap, count in span]
        random.shuffle(timed)
        parts.append(DGIM(50, error).update([n for _, n in timed], times=[t for t, _ in timed]))
        events += timed
    random.shuffle(parts)
    sketch = DGIM(50, error).merge_all(parts)
    for last in range(51):
        truth, found = sum(n for t, n in events if t > now - last), sketch.estimate(last)
        assert found.lower <= truth <= found.upper
        assert abs(found.estimate - truth) <= error * truth


def test_dgim_stays_small_and_refuses_overlapping_spans():
    assert len(DGIM(10**6, 0.1).update(np.ones(10**6, int))._sums) < 11 * 20
    first = DGIM(dt.timedelta(days=7)).update([1, 1], times=[dt.date(2024, 1, d) for d in (1, 5)])
    with pytest.raises(MinesparkError, match="overlap"):
        first.merge(first.blank().update(1, times="2024-01-03"))
    with pytest.raises(MinesparkError, match="every update or with none"):
        first.update([1])
    assert [first.estimate(at=f"2024-01-{day:02}").estimate for day in (7, 8, 12)] == [2, 1, 0]


def test_decayed_counts_take_times_in_any_order_and_far_apart():
    times = np.random.default_rng(0).permutation(np.r_[0:200, 10**9 : 10**9 + 200])
    parts = [DecayedCounts(20).update(t % 3, times=t) for t in np.split(np.sort(times), 8)]
    truth = np.bincount(times % 3, 0.5 ** ((times.max() - times) / 20))
    for sketch in (
        DecayedCounts(20).update(times % 3, times=times),
        parts[5].merge_all(parts[:5] + parts[6:]),
    ):
        assert sketch.frequency([0, 1, 2]).estimate == pytest.approx(truth)
