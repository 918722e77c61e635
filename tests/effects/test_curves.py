"""Curves and interactions of known functions, against closed forms and peers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.inspection import partial_dependence

from fitfit_jax.data.response import encode_data
from fitfit_jax.effects.curves import effect_table
from fitfit_jax.effects.function import Function
from fitfit_jax.effects.interactions import interaction_table
from fitfit_jax.likelihoods.outcomes import OUTCOMES


def known(formula, X, weights=None):
    design, _ = encode_data(X, np.arange(len(X)) + 0.5)
    weights = np.ones(len(X)) if weights is None else weights

    def evaluate(points):
        return np.asarray(formula(points.to_table()), float)[None]

    return Function(evaluate, 1, design, weights / weights.sum(), OUTCOMES["continuous"])


def curve(function, name, method="accumulated"):
    table = effect_table(function, name, method, 0.95)
    return pd.Series(table["mean"].to_numpy(), table["value"].tolist())


def uniform(num_rows, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).random((num_rows, 3)), columns=[*"abc"])


def neighbours(num_rows):
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        rng.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], num_rows), columns=[*"ab"]
    )


@pytest.mark.parametrize("method", ["accumulated", "partial"])
@pytest.mark.parametrize("seed", range(5))
def test_a_line_comes_back_less_its_weighted_mean(method, seed):
    rng, X = np.random.default_rng(seed), uniform(200, seed) ** 3
    slope, weights = rng.normal(), rng.exponential(size=200)
    found = curve(known(lambda t: slope * t.a + t.b * t.c, X, weights), "a", method)
    np.testing.assert_allclose(
        found, slope * (found.index - np.average(X.a, weights=weights)), atol=1e-5
    )


def test_partial_dependence_is_that_of_scikit_learn():
    X = uniform(300)
    model = GradientBoostingRegressor(random_state=0).fit(X, np.sin(5 * X.a * X.b) + X.c)
    found = curve(known(model.predict, X), "a", "partial")
    theirs = partial_dependence(
        model, X, ["a"], method="brute", custom_values={"a": found.index.to_numpy()}
    )
    np.testing.assert_allclose(np.diff(found), np.diff(theirs["average"][0]), atol=1e-5)


def test_a_product_of_correlated_variables_accumulates_to_its_closed_form():
    """The local slope in a is E[b | a] = 0.9 a. Partial dependence is level."""
    function = known(lambda t: t.a * t.b, neighbours(5000))
    found = curve(function, "a").loc[-2:2]  # beyond that, a step has few points
    assert np.std(found - 0.45 * found.index**2) < 0.02
    assert np.ptp(curve(function, "a", "partial").loc[-2:2]) < 0.2


def test_accumulated_effects_stay_where_the_data_are():
    function = known(lambda t: t.a + 100 * (abs(t.a - t.b) > 3), neighbours(1000))
    found = curve(function, "a")
    assert np.std(found - found.index) < 1e-5
    assert np.std(curve(function, "a", "partial") - found) > 10


@pytest.mark.parametrize("method", ["accumulated", "partial"])
def test_each_kind_of_column_keeps_its_own_values(method):
    rng = np.random.default_rng(2)
    X = pd.DataFrame(
        {
            "kind": rng.choice([*"xyz"], 300),
            "grade": pd.Categorical(
                rng.choice(["low", "mid", "high"], 300), ["low", "mid", "high"], ordered=True
            ),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 400, 300), "D"),
            "rooms": rng.integers(1, 200, 300),
            "gappy": np.where(rng.random(300) < 0.2, np.nan, rng.random(300)),
        }
    )

    def formula(t):
        days = (t.day - pd.Timestamp("2024-01-01")).dt.days
        return (
            2 * (t.kind == "x")
            + (t.kind == "z")
            + 3 * (t.grade == "mid")
            + days / 100
            + t.rooms
            + t.gappy.fillna(7)
        )

    found = {name: curve(known(formula, X), name, method) for name in X}
    assert list(found["kind"].index) == [*"yzx"]
    np.testing.assert_allclose(np.diff(found["kind"]), 1, atol=1e-4)
    assert list(found["grade"].index) == ["low", "mid", "high"]
    np.testing.assert_allclose(np.diff(found["grade"]), [3, -3], atol=1e-4)
    assert set(found["day"].index) <= set(X["day"])
    np.testing.assert_allclose(
        np.diff(found["day"]), found["day"].index.diff()[1:].days / 100, atol=1e-4
    )
    assert set(found["rooms"].index) <= set(X["rooms"])
    assert "missing" in found["gappy"].index[-1]
    assert np.ptp(found["gappy"].to_numpy() - [*found["gappy"].index[:-1], 7]) < 1e-4


def test_an_interaction_has_its_closed_form_and_a_sum_has_none():
    """(a - 1/2)(b - 1/2) has a root mean square of 1/12."""
    pairs = interaction_table(
        known(lambda t: 12 * t.a * t.b + np.exp(3 * t.c), uniform(1000)), None, 0.95
    )
    assert pairs.iloc[0][["first", "second"]].tolist() == ["a", "b"]
    np.testing.assert_allclose(pairs["mean"], [1, 0, 0], atol=0.06)
    correlated = interaction_table(
        known(lambda t: t.a**2 + np.sin(t.b), neighbours(500)), None, 0.95
    )
    assert correlated["mean"].item() < 1e-5


def test_a_wrong_name_method_or_level_is_refused():
    function = known(lambda t: t.a, uniform(20))
    for options, cause in [
        (("d", "partial", 0.9), "'d'"),
        (("a", "ale", 0.9), "accumulated"),
        (("a", "partial", 95), "level"),
    ]:
        with pytest.raises(ValueError, match=cause):
            effect_table(function, *options)
