import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score

import fitfit_jax as ff
from fitfit_jax.surrogates.linear.additive import MAX_CURVES

RNG = np.random.default_rng(0)
X = RNG.random((1000, 4))
WEIGHTS = RNG.uniform(0.1, 3, 1000)


def table(family, result):
    return family.table(result.parameters, result.column_map)


def test_linear_is_weighted_least_squares_in_the_variables_units(fit):
    points = np.column_stack([1e9 + 1e4 * X[:, 0], X[:, 1], X[:, 1] + 0.02 * X[:, 2]])
    target = np.exp(X[:, 0] + X[:, 1]) + X[:, 2]
    peer = LinearRegression(tol=1e-12).fit(points, target, WEIGHTS)
    result = fit(ff.Linear(), points, target, WEIGHTS)
    np.testing.assert_allclose(result.fitted, peer.predict(points), atol=1e-3)
    np.testing.assert_allclose(table(ff.Linear(), result).coefficient, peer.coef_, rtol=1e-3)


def test_linear_on_probabilities_is_logistic_regression(fit):
    chances = expit(6 * X[:, 0] * X[:, 1] - 3 * X[:, 2] - 1)
    # A probability is a success and a failure, each with its weight. Large ones swamp the penalty.
    peer = LogisticRegression(tol=1e-10, solver="newton-cholesky")
    peer.fit(np.r_[X, X], np.repeat([1, 0], len(X)), 1e6 * np.r_[chances, 1 - chances])
    result = fit(ff.Linear(), X, chances, outcome="binary")
    np.testing.assert_allclose(result.fitted, peer.predict_proba(X)[:, 1], atol=1e-3)
    np.testing.assert_allclose(table(ff.Linear(), result).coefficient, peer.coef_[0], atol=0.01)


@pytest.mark.parametrize("family", [ff.Linear(), ff.Additive()], ids=repr)
def test_perfect_separation_gives_probabilities_inside_the_interval(fit, family):
    classes = X[:, 0] > 0.7
    fitted = fit(family, X, classes, outcome="binary").fitted
    assert ((fitted > 0) & (fitted < 1)).all()
    assert np.mean((fitted > 0.5) == classes) > 0.99


def test_additive_curves_are_the_true_ones(fit):
    points = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": np.where(X[:, 2] < 0.5, "no", "yes")})
    truth = {"a": lambda a: np.sin(9 * a), "b": lambda b: 4 * (b - 0.3) ** 2}
    target = truth["a"](points.a) + truth["b"](points.b) + 2 * (points.c == "yes")
    noise = 0.1 * np.random.default_rng(1).standard_normal(len(X))
    curves = table(ff.Additive(), fit(ff.Additive(), points, target + noise))
    for name, function in truth.items():
        curve = curves[curves.variable == name]
        assert np.std(curve.effect - function(curve.value)) < 0.03
    levels = curves[curves.variable == "c"].set_index("level").effect
    assert levels["yes"] - levels["no"] == pytest.approx(2, abs=0.03)


def test_additive_misses_exactly_the_interaction(fit):
    # The main effects of a product of two uniforms hold 6/7 of its variance.
    product = X[:, 0] * X[:, 1]
    held_out = fit(ff.Additive(), X, product[:500]).held_out
    assert r2_score(product[500:], held_out) == pytest.approx(6 / 7, abs=0.025)


def test_additive_recovers_log_odds(fit):
    chances = expit(2 * np.sin(6 * X[:, 0]) - 3 * X[:, 1])
    held_out = fit(ff.Additive(), X, chances[:500], outcome="binary").held_out
    np.testing.assert_allclose(held_out, chances[500:], atol=0.02)


def test_among_many_columns_the_curved_ones_get_the_curves(fit):
    points = np.random.default_rng(2).random((1000, MAX_CURVES + 10))
    target = points[:, :-1].sum(axis=1) + np.cos(10 * points[:, -1])
    assert r2_score(target[500:], fit(ff.Additive(), points, target[:500]).held_out) > 0.99
