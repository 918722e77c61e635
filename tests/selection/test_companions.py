"""Extra points for surrogates to learn from, and the near ties that a result names."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fitfit_jax as ff
from fitfit_jax.data.encoder import encode
from fitfit_jax.losses import as_loss
from fitfit_jax.selection.search.companions import can_stand_in, draw_near
from fitfit_jax.selection.search.cross_fitting import CrossFitter
from fitfit_jax.selection.search.sample import Sample
from fitfit_jax.selection.search.splits import split_points

RUN = {"num_chains": 2, "num_warmup": 300, "num_draws": 200}


def sample_of(posterior, X):
    return Sample(encode(X), posterior.predict(X), np.full(len(X), 1 / len(X)), "continuous")


def losses_without_and_with(posterior, X, subset):
    sample, loss = sample_of(posterior, X), as_loss("rmse", "continuous")
    fitters = (
        CrossFitter(sample, ff.SoftTrees(), loss, "held_out", 0, f) for f in (None, posterior)
    )
    return [sample.distance(loss, fitter.cross_fit([subset])[0]) for fitter in fitters]


@pytest.fixture(scope="module")
def friedman():
    X, y, *_ = ff.simulate.friedman(150, 6)
    return ff.fit_soft_bart(X, y, **RUN), X


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.floats(-0.95, 0.95))
def test_companions_keep_levels_gaps_distributions_and_correlations(seed, correlation):
    rng = np.random.default_rng(seed)
    a, b, c = rng.standard_normal((3, 400))
    level = rng.integers(3, size=400)
    X = pd.DataFrame({"a": a, "rising": np.exp(a), "shifted": c + 2 * level, "level": level})
    X["b"] = correlation * a + (1 - correlation**2) ** 0.5 * b
    X["gaps"] = np.where(rng.random(400) < 0.2, np.nan, rng.random(400))
    values, parent = draw_near(encode(X), 4000, rng)
    new = pd.DataFrame(values, columns=X.columns)

    assert_array_equal(new.level, level[parent])
    assert_array_equal(new.gaps.isna(), X.gaps.isna()[parent])
    assert_allclose(new.rising, np.exp(new.a))
    assert_allclose(new.corr("spearman"), X.corr("spearman"), atol=0.08)
    assert_allclose(new.a.quantile([0.1, 0.5, 0.9]), X.a.quantile([0.1, 0.5, 0.9]), atol=0.2)
    assert np.corrcoef(new.a, a[parent])[0, 1] == pytest.approx(0.5**0.5, abs=0.05)


def test_a_companion_is_held_out_with_its_parent(friedman):
    posterior, X = friedman
    splits = split_points(sample_of(posterior, X), True, 2048, 0, posterior)
    assert_allclose(splits.target, posterior.predict(splits.design), atol=0.1 * splits.target.std())
    parent = draw_near(encode(X), 2048 - 150, np.random.default_rng(0))[1]
    assert len(splits.accompanied) == 4
    for weights, scored, _ in splits.accompanied[:-1]:
        assert_array_equal(weights == 0, np.isin(np.append(np.arange(150), parent), scored))


def test_companions_that_stand_in_leave_out_every_point(friedman):
    posterior, X = friedman[0], ff.simulate.friedman(250, 6)[0]
    (split,) = split_points(sample_of(posterior, X), True, 2048, 0, posterior).accompanied
    assert_array_equal(np.flatnonzero(split.weights == 0), split.scored)
    assert_array_equal(split.scored, np.arange(len(X)))


@pytest.mark.parametrize(
    ("other", "heavy", "count", "expected"),
    [
        (np.arange(200) % 3, 1, 600, True),
        (np.arange(200) % 3, 1, 599, False),
        (np.arange(200) % 5, 1, 600, False),
        (np.arange(200) < 3, 1, 600, False),
        (np.append(np.nan, np.arange(199)), 1, 600, False),
        (np.arange(200), 50, 600, False),
    ],
    ids=["common levels", "few companions", "small levels", "rare level", "rare gap", "heavy row"],
)
def test_companions_stand_in_only_where_none_gives_a_parent_away(other, heavy, count, expected):
    points = encode(pd.DataFrame({"x": np.arange(200.0), "other": other}))
    assert can_stand_in(points, np.append(heavy, np.ones(199)), count) == expected


@pytest.mark.slow
@pytest.mark.parametrize("num_points", [51, 201])
def test_companions_do_not_flatter_a_subset(num_points):
    """Against the best function of the subset, which no surrogate can beat at unseen points."""
    rng, subset = np.random.default_rng(0), ("x1", "x3", "x4")
    X, y, *_ = ff.simulate.linear(1000, 6, coefficients=(2.0, 2.0))
    posterior, stated, least = ff.fit_soft_bart(X, y, **RUN), 0.0, 0.0
    for seed in range(1, 41):
        points = ff.simulate.linear(num_points, 6, coefficients=(2.0, 2.0), seed=seed)[0]
        sample = sample_of(posterior, points)
        fitter = CrossFitter(
            sample, ff.SoftTrees(), as_loss("rmse", "continuous"), "held_out", 0, posterior
        )
        shuffled = [points.assign(x2=rng.choice(X.x2, num_points)) for _ in range(100)]
        best = posterior.predict(pd.concat(shuffled)).reshape(100, -1).mean(axis=0)
        stated += np.mean((fitter.cross_fit([subset])[0] - sample.target) ** 2)
        least += np.mean((best - sample.target) ** 2)
    assert 0.95 < stated / least < 1.1


def test_companions_halve_the_error_of_a_surrogate_of_few_points(friedman):
    posterior, X = friedman
    alone, accompanied = losses_without_and_with(posterior, X, tuple(X))
    assert accompanied < alone / 2


def test_companions_are_dropped_where_they_break_a_tie_between_variables():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(-1, 1, 400), "other": rng.random(400)}).eval("square = x**2")
    y = X.x + 3 * X.square + 0.1 * rng.normal(size=400)
    posterior = ff.fit_soft_bart(X, y, sparse=False, **RUN)  # a sparse one can do with x alone
    assert posterior.split_inclusion["square"] > 0.9
    assert losses_without_and_with(posterior, X, ("x",))[1] < 0.05 * posterior.predict(X).std()


def weak_pair(first, second):
    """Draws about a plane in which two unrelated variables matter a little."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((4000, 4)), columns=["a", "first", "second", "idle"])
    fit = (X.a + first * X["first"] + second * X["second"]).to_numpy()
    draws = fit + 1e-3 * rng.standard_normal((20, 4000))
    return ff.select(X, model=draws, surrogate=ff.Linear())


def test_an_unrelated_variable_that_nearly_took_the_last_place_is_a_substitute():
    # The tolerance is 0.05. With neither the loss is 0.064, and with one it is 0.044 or 0.047.
    result = weak_pair(0.047, 0.044)
    assert result.selected == ("a", "first")
    assert result.substitutes == {"a": (), "first": ("second",)}


@pytest.mark.parametrize(("second", "substitutes"), [(0.025, ("second",)), (0.005, ())])
def test_a_far_weaker_variable_is_a_substitute_only_if_it_is_next_in_line(second, substitutes):
    # The selected subset loses `second`, of a tolerance of 0.05. A swap would lose 0.052.
    result = weak_pair(0.052, second)
    assert result.selected == ("a", "first")
    assert result.substitutes["first"] == substitutes


@pytest.mark.parametrize(
    ("first", "selected", "alternatives"),
    [
        (0.02, ("a",), ()),
        (0.04, ("a",), (("a", "first"),)),
        (0.06, ("a", "first"), (("a",),)),
        (0.1, ("a", "first"), ()),
    ],
)
def test_a_size_that_the_rule_all_but_chose_is_an_alternative(first, selected, alternatives):
    result = weak_pair(first, 0)
    assert (result.selected, result.alternatives) == (selected, alternatives)


@pytest.mark.parametrize("num_numbers", [0, 1])
def test_a_table_of_levels_has_no_companions(num_numbers):
    rng = np.random.default_rng(0)
    X = np.hstack([rng.integers(3, size=(100, 200)), rng.random((100, num_numbers))])
    assert draw_near(encode(X), 1000, rng) is None
