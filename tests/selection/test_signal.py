from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from fitfit_jax.data import simulate
from fitfit_jax.data.response import encode_data
from fitfit_jax.models.bart.settings import Bart
from fitfit_jax.models.stage import as_first_stage, as_posterior
from fitfit_jax.selection.signal.check import check_fitted_signal, check_signal, strongest_trend
from fitfit_jax.selection.signal.covariance import covariance_z
from fitfit_jax.selection.signal.cross_fit import predict_folds


@dataclass
class Smoother:
    """Kernel ridge regression: a flexible first stage that is quick enough to repeat often."""

    def sample(self, design, response, *, weights, seed):
        x, y = design.values[weights > 0], response.values[weights > 0]

        def kernel(points):
            return np.exp(-4 * ((np.asarray(points)[:, None] - x) ** 2).mean(axis=-1))

        coefficients = np.linalg.solve(kernel(x) + np.eye(len(x)), y - y.mean())
        return as_posterior(lambda points: y.mean() + kernel(points) @ coefficients, design)

    def brief(self):
        return self


NOISE = {
    "normal": lambda rng, x: rng.standard_normal(len(x)),
    "cauchy": lambda rng, x: rng.standard_cauchy(len(x)),
    "skewed": lambda rng, x: np.exp(2 * rng.standard_normal(len(x))),
    "uneven": lambda rng, x: np.exp(3 * x[:, 0]) * rng.standard_normal(len(x)),
    "binary": lambda rng, x: rng.permutation(len(x)) % 2,
    "rare class": lambda rng, x: rng.permutation(len(x)) < 3,
}


def null_scores(stage, noise, num_rows, num_samples):
    scores = []
    for seed in range(num_samples):
        rng = np.random.default_rng(seed)
        x = rng.random((num_rows, 4))
        scores.append(check_signal(stage, *encode_data(x, NOISE[noise](rng, x)), seed=seed).z)
    return np.array(scores)


@pytest.mark.parametrize(("noise", "num_rows"), [*((name, 64) for name in NOISE), ("normal", 12)])
def test_noise_gives_z_no_wider_than_a_standard_normal(noise, num_rows):
    z = null_scores(Smoother(), noise, num_rows, 100)
    # Either of two tests passes noise with probability 0.0062, so 5 of 100 has probability 0.009.
    assert (z > 2.5).sum() <= 4
    assert abs(z.mean()) < 0.4
    assert 0.5 < z.std() < 1.25


@pytest.mark.parametrize("noise", NOISE)
def test_noise_shows_no_trend_in_rare_levels_gaps_or_many_columns(noise):
    num_passed = 0
    for seed in range(150):
        rng = np.random.default_rng(seed)
        x = np.hstack([rng.random((64, 4)), rng.random((64, 8)) < 0.05])
        y = NOISE[noise](rng, x).astype(float)
        x[rng.random(64) < 0.1, 1] = np.nan
        num_passed += strongest_trend(encode_data(x, y)[0], y, np.ones(64)).has_signal
    # More than 4 of 150 has probability 0.003.
    assert num_passed <= 4


def test_a_weak_trend_is_named_with_no_model():
    for seed in range(10):
        X, y, *_ = simulate.weak_linear(500, 10, seed=seed)
        found = check_signal(None, *encode_data(X, (-1) ** seed * y))
        assert (found.has_signal, found.variable) == (True, "x1")


def test_five_positives_at_the_top_of_a_column_are_a_signal():
    x = np.random.default_rng(0).standard_normal((500, 10))
    assert check_signal(None, *encode_data(x, x[:, 0] >= np.sort(x[:, 0])[-5])).has_signal


def test_counts_of_a_binary_outcome_are_repeated_rows():
    x, y = np.repeat([[0.0], [1.0]], 2, axis=0), np.array([1, 0, 1, 0])
    counts = np.array([20, 80, 70, 30])
    counted = check_signal(None, *encode_data(x, y), weights=counts)
    assert counted.has_signal
    assert counted == check_signal(None, *encode_data(x.repeat(counts, 0), y.repeat(counts)))


def test_the_trend_matches_a_t_test_with_bonferronis_correction():
    X, y, *_ = simulate.weak_linear(4000, 10, r2=0.008)
    chance = 2 * 10 * stats.pearsonr(X["x1"], y).pvalue
    found = check_signal(None, *encode_data(X, y))
    assert found.z == pytest.approx(stats.norm.isf(chance), abs=0.15)


def test_a_weak_product_is_named_with_no_model():
    for seed in range(10):
        X, y, *_ = simulate.interactions(300, 20, seed=seed, noise=4)
        found = check_signal(None, *encode_data(X, y))
        assert found.variable in ("x1 times x4", "x7 times x10")


def test_bart_finds_a_wave_with_no_trend_and_nothing_in_noise():
    rng = np.random.default_rng(0)
    x, noise = rng.random((300, 10)), rng.standard_normal(300)
    found = check_signal(Bart(), *encode_data(x, np.cos(8 * np.pi * x[:, 0]) + noise / 2))
    assert (found.has_signal, found.variable, found.num_rows) == (True, None, 300)
    assert not check_signal(Bart(), *encode_data(x, noise)).has_signal


def test_signals_survive_heavy_tails_a_rare_cause_and_few_rows():
    rng = np.random.default_rng(0)
    x = rng.random((300, 2))
    rare = np.column_stack([np.arange(300) < 9, x[:, 1]])
    for table, y in [
        (x, 6 * x[:, 0] + rng.standard_t(2, 300)),
        (rare, 8 * rare[:, 0] + rng.standard_normal(300)),
        (x[:20], 6 * x[:20, 0] + 0.3 * rng.standard_normal(20)),
    ]:
        assert check_signal(Smoother(), *encode_data(table, y)).has_signal


@pytest.mark.parametrize("y", [np.arange(2.0), np.arange(5.0), np.arange(40) == 0])
def test_too_little_to_check_is_no_signal(y):
    x = np.random.default_rng(0).random((len(y), 2))
    assert not check_signal(Smoother(), *encode_data(x, y)).has_signal


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 10**6), st.floats(1e-8, 1e12), st.floats(1e-3, 1e3))
def test_z_ignores_units_and_the_level_of_each_fold(seed, scale, weight):
    rng = np.random.default_rng(seed)
    predictions, y, folds = rng.random(40), rng.random(40), np.arange(40) % 4
    z = covariance_z(predictions, y, np.ones(40), folds)
    moved = covariance_z(scale * (predictions + folds), scale * y, np.full(40, weight), folds)
    assert moved == pytest.approx(z, abs=1e-6)
    assert covariance_z(0.1 * folds, y, np.ones(40), folds) == 0


def test_a_fitted_model_is_checked_on_the_rows_given():
    X, y, *_ = simulate.linear(200)
    design, response = encode_data(X[100:], y[100:])
    posterior = as_posterior(LinearRegression().fit(X[:100], y[:100]), design)
    assert check_fitted_signal(posterior, design, response).has_signal
    assert not check_fitted_signal(posterior, *encode_data(X[100:], y[:100])).has_signal


def test_predictions_by_fold_match_scikit_learn():
    X, y, *_ = simulate.linear(50)
    folds = np.arange(50) % 3
    stage = as_first_stage(LinearRegression())
    ours = predict_folds(stage, *encode_data(X, y), folds, weights=np.ones(50), seed=0)
    assert_allclose(ours, cross_val_predict(LinearRegression(), X, y, cv=PredefinedSplit(folds)))
