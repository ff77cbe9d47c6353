import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minespark.recommend.compress import stratum, user_rows
from minespark.recommend.least_squares import BIAS_PENALTY, Problem, rebase, solve
from minespark.recommend.network import Tower, first_weights, softmax_loss
from minespark.recommend.options import TrainingOptions
from minespark.recommend.ranking import DOT, MEAN_BY_QUERY, MEAN_BY_TARGET
from minespark.recommend.rows import Rows, vector_lists
from minespark.recommend.search import Measure, search
from minespark.recommend.steps import fit_ratings, rank_pairs

f32 = np.float32


def sparse(dense):
    from scipy.sparse import csr_array

    return Rows.of_matrix(csr_array(dense))


def test_one_sgd_step_is_the_textbooks():
    users, items = np.array([[0.5, -0.3, 0.2]], f32), np.array([[0.8, 0.4, 0.3]], f32)
    penalties, pair = np.full((1, 2), 0.1, f32), np.zeros((1, 2), np.int32)
    fit_ratings(users, items, pair, np.array([4 - 3.5], f32), penalties, penalties, f32(0.05))
    assert users[0] == pytest.approx([0.4863, -0.3041, 0.185], abs=5e-5)
    assert items[0] == pytest.approx([0.7890, 0.4022, 0.2845], abs=5e-5)


def test_a_bpr_step_follows_the_gradient_and_skips_a_liked_negative():
    users, items = (
        np.array([[0.5, -0.3, 0]], f32),
        np.array([[0.8, 0.4, 0.1], [0.2, 0.1, 0], [1, 1, 1]], f32),
    )
    triples = np.array([[0, 0, 2], [0, 0, 1]], np.int32)
    loss = rank_pairs(users, items, sparse([[1, 0, 1]]), triples, f32(0), f32(1), f32(1))
    doubt = 1 / (1 + np.exp(0.1 + 0.5 * 0.6 - 0.3 * 0.3))
    assert loss == pytest.approx(-np.log(1 - doubt), rel=1e-5)
    assert users[0] == pytest.approx([0.5 + 0.6 * doubt, -0.3 + 0.3 * doubt, 0], rel=1e-5)
    assert items[1:].ravel() == pytest.approx(
        [0.2 - 0.5 * doubt, 0.1 + 0.3 * doubt, -doubt, 1, 1, 1], rel=1e-5
    )


@given(
    st.lists(
        st.tuples(
            st.integers(0, 3),
            st.sampled_from([0, 1, 5, 10**9]),
            st.integers(0, 4),
            st.integers(0, 2),
        )
    ),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)
def test_repeated_pairs_add_or_the_latest_stands(rows, implicit, timed, ordered):
    expected = {}
    for user, item, rating, _ in sorted(rows, key=lambda r: (r[3] * timed, r[2] * (not ordered))):
        expected[user, item] = rating + implicit * expected.get((user, item), 0)
    expected = {pair: value for pair, value in expected.items() if value or not implicit}
    user, item, rating, time = np.array(rows, np.int32).reshape(-1, 4).T
    options = TrainingOptions(implicit=implicit, confidence="linear")
    found, wanted = user_rows(
        options, ordered, 4, user, item, rating.astype(f32), time * 1.0 if timed else None
    )
    pairs = zip(found.owners.tolist(), wanted[found.columns].tolist(), strict=True)
    assert list(zip(pairs, found.values, strict=True)) == sorted(expected.items())
    offsets, places = stratum(found, 1, 3)
    assert places.tolist() == np.flatnonzero((found.columns >= 1) & (found.columns < 3)).tolist()
    assert np.diff(offsets).tolist() == np.bincount(found.owners[places], minlength=4).tolist()


@pytest.mark.parametrize("implicit", [False, True])
@pytest.mark.parametrize(("steps", "stride"), [(60, 1), (2, 1.4)])
def test_conjugate_gradients_solve_the_normal_equations_and_know_their_loss(
    implicit, steps, stride
):
    rng, rank = np.random.default_rng(0), 5
    problem = Problem(implicit, rank, 3.0, 2.0, 0.5, 0.1)
    values = rng.integers(1, 6, (12, 30)) * (rng.random((12, 30)) < np.linspace(0, 1, 12)[:, None])
    y, biases = rng.normal(size=(30, rank)), rng.normal(size=30) * (not implicit)
    basis, spectrum = rebase(y.T @ y, y.T @ y, None)
    y, (others, own) = y @ basis, (np.zeros((n, problem.width), f32) for n in (30, 12))
    others[:, :rank], others[:, rank], own[:, :rank] = y, biases, rng.normal(size=(12, rank))
    loss = solve(problem, sparse(values), others, own, spectrum, 30, steps, stride)

    design, expected = y if implicit else np.c_[y, np.ones(30)], 0
    for row, x in zip(values, own[:, : design.shape[1]], strict=True):
        weights, targets = (1 + row, row > 0) if implicit else (row > 0, (row - 3) / 2 - biases)
        penalty = np.r_[[0.5 + 0.1 * np.count_nonzero(row)] * rank, BIAS_PENALTY][: len(x)]
        expected += weights @ (targets - design @ x) ** 2 + penalty @ x**2
        exact = np.linalg.solve(
            design.T * weights @ design + np.diag(penalty), design.T * weights @ targets
        )
        assert steps == 2 or x == pytest.approx(exact, abs=1e-3)
    assert loss == pytest.approx(expected, rel=1e-4)


def test_rebasing_keeps_the_scores_and_leaves_the_least_penalty():
    x, y = np.random.default_rng(1).normal(size=(2, 40, 4)) * [[[9, 1, 1, 0.1]], [[0.2, 1, 3, 1]]]
    basis, spectrum = rebase(y.T @ y, y.T @ y, x.T @ x)
    new_x, new_y = x @ np.linalg.inv(basis).T, y @ basis
    assert new_y.T @ new_y == pytest.approx(np.diag(spectrum), abs=1e-6)
    nuclear = np.linalg.norm(x @ y.T, "nuc")
    assert np.sum(new_x**2) + np.sum(new_y**2) == pytest.approx(2 * nuclear, rel=1e-5)


@pytest.mark.parametrize("rule", ["dense", DOT, MEAN_BY_QUERY, MEAN_BY_TARGET])
@pytest.mark.parametrize("count", [1, 7, 800])
def test_the_blocked_search_finds_what_scoring_every_pair_does(rule, count):
    rng, dense = np.random.default_rng(2), rule == "dense"
    queries, targets = (rng.normal(size=(n, 9)) * rng.lognormal(0, 1, (n, 1)) for n in (40, 700))
    biases, barred = rng.normal(0, 0.3, 700), rng.random((40, 700)) < 0.2
    if not dense:
        queries, targets = (np.abs(v) * (rng.random(v.shape) < 0.15) for v in (queries, targets))
    divisors = {
        MEAN_BY_QUERY: queries @ (targets > 0).T + 0.5,
        MEAN_BY_TARGET: (queries > 0) @ targets.T + 0.5,
    }
    scores = queries @ targets.T / divisors.get(rule, 1) + biases
    measure = Measure(rank=9) if dense else Measure(rule=rule, shrinkage=0.5 * (rule != DOT))
    asked, listed = (vector_lists(v) if dense else sparse(v).lists() for v in (queries, targets))
    asked = pa.table({"vector": asked})
    table = pa.table(
        {"id": np.arange(700), "number": np.arange(700), "bias": biases, "vector": listed}
    )

    best = search(measure, asked, [table[:0], table[:601], table[601:]], count, sparse(barred))
    allowed = np.c_[np.where(barred, -np.inf, scores), np.full((40, 100), -np.inf)]
    assert best.scores == pytest.approx(-np.sort(-allowed)[:, :count], rel=1e-4, abs=1e-5)
    assert np.take_along_axis(allowed, best.numbers, 1) == pytest.approx(
        best.scores, rel=1e-4, abs=1e-5
    )
    lefts, rights = rng.integers(40, size=99), rng.integers(700, size=99)
    found = measure.pairs(asked, table, lefts, rights) + biases[rights]
    assert found == pytest.approx(scores[lefts, rights], rel=1e-4, abs=1e-5)


def test_the_towers_gradients_are_those_of_the_corrected_softmax():
    rng, rank, rows = np.random.default_rng(3), 6, np.array([0, 1, 2, 1, 3])
    terms = sparse(rng.random((4, 3)) * (rng.random((4, 3)) < 0.6))
    arrays = {
        "item": rng.normal(size=(4, rank + 1)).astype(f32),
        **first_weights("item", rank, True, rng),
    }
    arrays |= {f"item {name}": part for name, part in terms._asdict().items()}
    arrays["shared item B"] *= 10
    users, log_q = rng.normal(size=(5, rank)).astype(f32) / 3, rng.random(4).astype(f32)[rows]
    tower = Tower("item", arrays)

    def loss():
        logits = users @ tower.forward(rows, np.ones(5, bool)).astype(float).T / 0.5 - log_q
        others = (rows[:, None] != rows) | np.eye(5, dtype=bool)
        return np.sum(np.log(np.sum(np.exp(logits) * others, 1)) - np.diag(logits))

    expected = loss()
    found, user_slopes, slopes = softmax_loss(
        users, tower.forward(rows, np.ones(5, bool)), rows, log_q, 0.5
    )
    inputs, layers = tower.backward(slopes)
    assert found == pytest.approx(expected, rel=1e-5)
    checks = [(arrays[f"shared item {name}"], gradient) for name, gradient in layers.items()]
    for values, gradient in [*checks, (users, user_slopes), (arrays["item"][0, :-1], inputs[0])]:
        direction = rng.normal(size=values.shape).astype(f32) / 1000
        values += direction
        above = loss()
        values -= 2 * direction
        assert (above - loss()) / 2 == pytest.approx(
            np.sum(gradient * direction), rel=0.02, abs=2e-6
        )
        values += direction
