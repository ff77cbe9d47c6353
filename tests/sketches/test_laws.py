"""What every sketch must do. A sketch joins this suite with one line of `KINDS`."""

import pickle
from collections import Counter
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats

from minespark import MinesparkError, sketches
from minespark.sketches import (
    AMS,
    DGIM,
    KLL,
    BloomFilter,
    CountingBloomFilter,
    CountMin,
    CountSketch,
    CuckooFilter,
    DecayedCounts,
    HyperLogLog,
    LearnedBloomFilter,
    MinHash,
    MisraGries,
    PrivateCountMean,
    Reservoir,
    Sketch,
    SpaceSaving,
    Theta,
    UnivMon,
)
from minespark.sketches.grouped import partials
from minespark.sketches.grouped.merging import Merged

ROWS, SEEDS = 12_000, 60


def stream(seed):
    """Skewed even numbers, which differ with the seed, since some sketches have none."""
    ranks = np.random.default_rng(seed).zipf(1.15, ROWS) % 2**20
    return 2 * (ranks + (seed << 20))


def within(found, truth, reach=np.inf):
    """For each answer, whether its bounds hold the truth and it is no further off than promised."""
    estimate, lower, upper = map(np.asarray, found)
    slack = 1e-9 * np.abs(truth)
    return (lower - slack <= truth) & (truth <= upper + slack) & (abs(estimate - truth) <= reach)


def distinct(sketch, values):
    return within(sketch.estimate(), len(set(values)), 0.1 * len(set(values)))


def members(sketch, values):
    assert sketch.contains(values).all()
    return ~sketch.contains(values[0] + 1 + 2 * np.arange(1000))


def frequencies(reach):
    def judge(sketch, values):
        items, counts = np.unique(values, return_counts=True)
        chosen = np.r_[:20, -20:0]
        return within(sketch.frequency(items[chosen]), counts[chosen], reach(counts))

    return judge


def heavy(sketch, values):
    counts = Counter(values.tolist())
    assert {v for v, n in counts.items() if n > ROWS / 50} <= set(dict(sketch.top(None)))
    return frequencies(lambda _: ROWS / 50)(sketch, values)


def moment(sketch, values):
    truth = np.square(np.unique(values, return_counts=True)[1]).sum()
    return within(sketch.estimate(), truth, 0.2 * truth)


def entropy(sketch, values):
    return within(
        sketch.estimate(), stats.entropy(np.unique(values, return_counts=True)[1], base=2)
    )


def quantiles(sketch, values):
    ranks = np.array([0.1, 0.5, 0.7, 0.9])
    truth = np.quantile(values, ranks, method="inverted_cdf")
    shares = (values <= truth[:, None]).mean(1)
    return np.r_[within(sketch.quantile(ranks), truth), within(sketch.rank(truth), shares, 0.02)]


def shares(sketch, values):
    common = np.unique(values)[:8]
    return within(sketch.share(common), np.isin(values, common).mean(), 0.1)


def windows(sketch, values):
    truths = [values[-last:].sum() for last in (1, 77, 5000)]
    return [
        within(sketch.estimate(n), t, 0.05 * t) for n, t in zip((1, 77, 5000), truths, strict=True)
    ]


def decayed(sketch, values):
    weights = pd.Series(0.5 ** (np.arange(ROWS)[::-1] / 3000)).groupby(values).sum()
    assert sketch.total == pytest.approx(weights.sum())
    return within(sketch.frequency(weights.index[:40]), weights.to_numpy()[:40], sketch.total / 50)


def similarity(sketch, values):
    half = values[: ROWS // 2]
    found = sketch.jaccard(sketch.blank().update(half))
    return within(found, len(set(half)) / len(set(values)), 2 * 0.05)


def score(values):
    """A model that knows most even numbers, and takes one odd number in 400 for even."""
    return np.where(values % 2, values % 800 == 1, values % 10 > 0)


def learned(error):
    samples = {"members": stream(99), "others": 2 * np.arange(20_000) + 1}
    return LearnedBloomFilter(5000, error, score=score, name="parity", **samples)


@dataclass
class Kind:
    make: Any  # from a share of the error, 1 or less
    judge: Any
    confidence: float
    law: str = "bytes"  # merging in any order gives equal bytes, or else answers within bounds


KINDS = {
    "hll": Kind(lambda e: HyperLogLog(0.04 * e), distinct, 0.95),
    "theta": Kind(lambda e: Theta(0.04 * e), distinct, 0.95),
    "bloom": Kind(lambda e: BloomFilter(4500, 0.02 * e), members, 0.98),
    "counting": Kind(lambda e: CountingBloomFilter(4500, 0.02 * e), members, 0.98),
    "cuckoo": Kind(lambda e: CuckooFilter(5500, 0.02 * e), members, 0.98, "bounds"),
    "learned": Kind(lambda e: learned(0.02 * e), members, 0.98),
    "count-min": Kind(lambda e: CountMin(0.01 * e), frequencies(lambda _: ROWS / 100), 0.99),
    "conservative": Kind(
        lambda e: CountMin(0.01 * e, conservative=True),
        frequencies(lambda _: ROWS / 100),
        0.99,
        "bounds",
    ),
    "count": Kind(
        lambda e: CountSketch(0.1 * e), frequencies(lambda n: 0.1 * np.linalg.norm(n)), 0.99
    ),
    "ams": Kind(lambda e: AMS(0.2 * e), moment, 0.99),
    "univmon": Kind(lambda e: UnivMon(0.8 * e), entropy, 0.95, "bounds"),
    "private": Kind(
        lambda e: PrivateCountMean(2, 0.01 * e), frequencies(lambda _: np.inf), 0.95, "bounds"
    ),
    "misra-gries": Kind(lambda e: MisraGries(0.02 * e), heavy, 1, "bounds"),
    "space-saving": Kind(lambda e: SpaceSaving(0.02 * e), heavy, 1, "bounds"),
    "kll": Kind(lambda e: KLL(0.02 * e), quantiles, 0.99, "bounds"),
    "reservoir": Kind(lambda e: Reservoir(error=0.1 * e), shares, 0.95, "bounds"),
    "dgim": Kind(lambda e: DGIM(5000, 0.05 * e), windows, 1, "adjacent"),
    "decayed": Kind(lambda e: DecayedCounts(3000, 0.02 * e), decayed, 1, "adjacent"),
    "minhash": Kind(lambda e: MinHash(0.05 * e), similarity, 0.95),
}


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]


def reopened(sketch):
    opened = Sketch.from_bytes(sketch.to_bytes())
    return opened.using(score, "parity") if isinstance(opened, LearnedBloomFilter) else opened


def test_the_suite_has_every_sketch():
    exported = [getattr(sketches, name) for name in sketches.__all__]
    classes = {each for each in exported if isinstance(each, type) and issubclass(each, Sketch)}
    assert {type(kind.make(1)) for kind in KINDS.values()} == classes - {Sketch}


@pytest.mark.parametrize("parts", [1, 7])
def test_bounds_hold_as_often_as_stated_after_merges_in_any_order(kind, parts):
    template, outcomes = kind.make(1), []
    for seed in range(SEEDS):
        values, rng = stream(seed), np.random.default_rng(seed)
        cuts = np.sort(rng.integers(0, ROWS, parts - 1))
        built = [reopened(template.blank().update(part)) for part in np.split(values, cuts)]
        if kind.law != "adjacent":
            rng.shuffle(built)
        while len(built) > 1:
            at = rng.integers(len(built) - 1)
            built[at].merge(built.pop(at + 1))
        outcomes.append(np.mean(kind.judge(built[0], values)))
    # One stream's answers are not independent, but a filter's are, so its trials are many more.
    trials = SEEDS * (1000 if kind.judge is members else 1)
    assert np.mean(outcomes) >= stats.binom.ppf(0.001, trials, kind.confidence) / trials


@pytest.mark.parametrize("name", [name for name, kind in KINDS.items() if kind.law == "bytes"])
@pytest.mark.parametrize("rows", [5, 60, ROWS])
def test_merging_is_associative_and_commutative_and_equals_one_pass(name, rows):
    template, values = KINDS[name].make(1), stream(1)[:rows]
    a, b, c = (template.blank().update(part) for part in np.array_split(values, 3))
    results = [
        a.copy().merge(b).merge(c),
        a.copy().merge(b.copy().merge(c)),
        c.copy().merge(a).merge(b),
        reduce(
            lambda sketch, part: sketch.update(part), np.array_split(values, 5), template.blank()
        ),
    ]
    assert {each.to_bytes() for each in results} == {template.update(values[::-1]).to_bytes()}


def test_an_empty_sketch_is_the_identity_and_a_merge_spares_its_argument(kind):
    full = kind.make(1).update(stream(2)[:200])
    answers, before = full.answers(), full.to_bytes()
    for merged in (kind.make(1).merge(full), full.copy().merge(kind.make(1))):
        assert merged.answers() == answers
        merged.update(stream(3)[:2000])
    assert full.to_bytes() == before


def test_merging_a_sketch_with_itself_is_merging_its_copy(kind):
    one = kind.make(1).update(stream(2)[:50])
    assert one.copy().merge(one.copy()).answers() == one.merge(one).answers()


@pytest.mark.parametrize("rows", [0, 3, ROWS])
def test_bytes_give_the_same_sketch_back_which_can_go_on(kind, rows):
    sketch = kind.make(1).update(stream(4)[:rows])
    for opened in (reopened(sketch), pickle.loads(pickle.dumps(sketch))):
        assert (type(opened), opened.parameters) == (type(sketch), sketch.parameters)
        assert opened.answers() == sketch.answers()
        assert opened.update(stream(5)[:900]).to_bytes() != reopened(sketch).to_bytes()


def test_other_parameters_and_other_kinds_are_refused(kind):
    sketch = kind.make(1).update([2, 4])
    before = sketch.to_bytes()
    others = [kind.make(0.3), *(each.make(1) for each in KINDS.values() if each is not kind)]
    if "seed" in sketch.parameters:
        others.append(sketch._from_parameters(sketch.parameters | {"seed": 2}))
    for other in others:
        with pytest.raises(MinesparkError, match="cannot be combined"):
            sketch.merge(reopened(other))
    assert sketch.to_bytes() == before


@pytest.mark.parametrize("rows", [20, ROWS])
def test_bytes_that_are_cut_short_are_refused(kind, rows):
    data = kind.make(1).update(stream(6)[:rows]).to_bytes()
    for length in (0, 2, 5, 11, len(data) // 2, len(data) - 1):
        with pytest.raises(MinesparkError, match=r"damaged|not a sketch"):
            Sketch.from_bytes(data[:length])


@pytest.mark.parametrize("name", sorted(set(KINDS) - {"private"}))
def test_nulls_are_skipped_in_every_container(name):
    template, gaps = KINDS[name].make(1), [4, None, 8, 4, None]
    expected = template.blank().update([4, 8, 4])
    for values in (gaps, pa.array(gaps, "int32"), pd.Series(gaps, dtype="Int64"), pd.Series(gaps)):
        found = template.blank().update(values).update([None]).update([])
        assert found.answers() == expected.answers()
        assert KINDS[name].law != "bytes" or found.to_bytes() == expected.to_bytes()


@pytest.mark.parametrize("many", [1, 100])
def test_a_job_sketches_each_group_from_pieces_and_loose_rows(kind, many, monkeypatch):
    monkeypatch.setattr(partials, "MANY_GROUPS", many)
    sketch, values = kind.make(1), stream(7)
    request = sketch.of("x", **({"times": "t"} if "times" in sketch.inputs else {}))
    sizes, groups = [40, 50, ROWS - 90], np.r_[np.zeros(ROWS, int), 1, 1]
    columns = sketch.checked(
        values=np.r_[values, 2, 4],
        **dict.fromkeys(set(request.columns) - {"values"}, np.arange(1, ROWS + 3)),
    )
    rows = pa.table({"0": groups, **{f"r.{role}": column for role, column in columns.items()}})
    made = []
    for start, size in zip(np.cumsum([0, *sizes]), sizes, strict=False):
        part = pa.concat_tables([rows.slice(start, size), rows[ROWS:]])
        open_ = {"r": partials.Partials(request, 1 << 20, loose=True)}
        made += [
            pa.table(piece) for _, piece in partials.sketch_tables([part], ["0"], open_, 1 << 20)
        ]
    made = [piece[:1] for piece in made] if sketch.in_order else made  # the other group overlaps
    merged = Merged(request, pa.concat_tables(made, promote_options="default"), ["0"])
    found = pa.concat_tables(merged.answers(), promote_options="default").sort_by("0")
    whole = reopened(Sketch.from_bytes(found["sketch"][0].as_py()))
    assert np.mean(kind.judge(whole, values)) >= 0.85
    assert kind.law != "bytes" or whole.to_bytes() == sketch.update(values).to_bytes()
