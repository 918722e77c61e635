"""What flexible errors give a user: the mean of y, honest intervals, and the names of wild rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate

import fitfit_jax as ff
from fitfit_jax.data.response import Response
from fitfit_jax.likelihoods.flexible.shape import SHARES, Mixture
from fitfit_jax.likelihoods.wild import suspects

N = 600


def table(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((5 * N, 6)), columns=[*"abcdef"])
    return rng, X, (3 * X.a + 2 * (X.b > 0.5)).to_numpy()


def fit(X, y, n=N):
    return ff.fit_soft_bart(X[:n], y[:n], **vars(ff.SoftBart.for_selection(num_chains=2)))


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.floats(-1, 2), st.floats(-3, 3), st.floats(-6, 6))
def test_the_law_of_an_error_has_mean_zero(tails, bend, skew):
    mixture = Mixture.of(np.array([tails, bend, skew, 0], np.float32))
    assert abs(SHARES @ mixture.mean) < 1e-5


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(0, 999), st.sampled_from([-99, 999, 1e30]), st.integers(1, 40))
def test_codes_are_suspects_and_no_other_value_is(seed, code, count):
    rng, X, f = table(seed)
    y = np.where(np.arange(N) < count, code, f[:N] + rng.normal(size=N))
    found = suspects(ff.encode(X[:N]), y, np.ones(N, bool))
    assert np.flatnonzero(found).tolist() == list(range(count))


@pytest.mark.parametrize("code", [-99, 1e30])
@pytest.mark.slow
def test_wild_rows_are_named_by_their_labels_and_do_not_move_the_fit(code):
    rng, X, f = table(0)
    X.index, y = [f"r{row}" for row in X.index], f + 0.5 * rng.normal(size=len(f))
    clean = fit(X, y)
    y[[3, 50, 77]] = code
    spoiled = fit(X, y)
    assert (clean.outliers, spoiled.outliers) == ((), ("r3", "r50", "r77"))
    assert rmse(spoiled.predict(X), clean.predict(X)) < 0.1
    assert spoiled.sigma.mean() == pytest.approx(clean.sigma.mean(), rel=0.03)


@pytest.mark.parametrize("law", ["lognormal", "exponential"])
def test_under_skew_the_fit_is_the_mean_and_not_the_mode(law):
    rng, X, f = table(1)
    y = np.exp(f / 2) * getattr(rng, law)(size=len(f))
    assert fit(X, y).predict(X[:N]).mean() == pytest.approx(y[:N].mean(), rel=0.03)


def test_intervals_cover_in_a_quiet_and_in_a_noisy_region():
    rng, X, f = table(2)
    is_noisy = (X.c > 0.6).to_numpy()
    y = f + np.where(is_noisy, 5, 0.5) * rng.normal(size=len(f))
    posterior = fit(X, y)
    band = posterior.interval(X[N:], 0.9, predictive=True)
    covered = (band.lower <= y[N:]) & (y[N:] <= band.upper)
    assert covered.groupby(is_noisy[N:]).mean().between(0.85, 0.95).all()
    assert list(posterior.spread_inclusion.index[posterior.spread_inclusion > 0.95]) == ["c"]


def test_rare_high_values_that_x_explains_are_kept():
    rng, X, f = table(3)
    is_peak = ((X.c > 0.8) & (X.d > 0.8)).to_numpy()
    posterior = fit(X, f + 100 * is_peak + rng.normal(size=len(f)))
    assert np.median((posterior.predict(X) - f)[is_peak]) == pytest.approx(100, rel=0.1)


@pytest.mark.parametrize("kind", ["zeros", "ties", "no noise"])
@pytest.mark.slow
def test_the_variance_does_not_collapse(kind):
    rng, X, f = table(4)
    y, f = {
        "zeros": ((rng.random(len(f)) < 0.2) * (1 + f) * rng.gamma(5, 1, len(f)), 1 + f),
        "ties": ((f / 2 + 0.4 * rng.normal(size=len(f))).round(), f / 2),
        "no noise": (f, f),
    }[kind]
    n = 3 * N if kind == "zeros" else N  # there, f is 3 % of the variance of y
    posterior = fit(X, y, n)
    band = posterior.interval(X[n:], 0.9, predictive=True)
    assert np.mean((band.lower <= y[n:]) & (y[n:] <= band.upper)) > 0.85
    assert np.corrcoef(band["mean"], f[n:])[0, 1] > 0.7
    assert band["mean"].mean() == pytest.approx(y[:n].mean(), rel=0.06)


def test_the_log_likelihood_is_a_density_about_f():
    rng, X, f = table(5)
    errors = fit(X, f + rng.exponential(size=len(f))).chain(1).errors
    y = np.linspace(-20, 60, 1601)
    points = ff.encode(X[:N]).take(np.zeros(len(y), int))
    observed = Response(y, "continuous")
    density = np.exp(
        errors.log_prob(observed, np.zeros((1, 500, len(y))), points, np.ones(len(y)))
    )[0]
    tame = density.mean(axis=0) / (1 - errors.wild_share.mean())
    assert integrate.trapezoid(tame, y) == pytest.approx(1, abs=0.005)
    assert integrate.trapezoid(tame * y, y) == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize(
    ("y", "name"),
    [(np.arange(20) % 2, "flexible"), (np.arange(20), "probit"), (np.arange(20), "t")],
)
def test_a_likelihood_that_does_not_suit_is_refused(y, name):
    with pytest.raises(ValueError, match="likelihood must be one of"):
        ff.fit_bart(np.arange(20), y, likelihood=name)


def test_a_smooth_spread_under_skew_stays_out_of_the_mean():
    rng, X, f = table(6)
    X["c"] = X.c.mask(rng.random(len(X)) < 0.05)
    spread = 0.3 * np.exp(2 * X.c.fillna(0.5).to_numpy())
    y = f + spread * (rng.exponential(size=len(f)) - 1)
    posterior = ff.fit_soft_bart(X[:N], y[:N], likelihood="flexible", num_chains=2)
    gaps = posterior.predict(X) - f
    assert abs(gaps[X.c > 0.8].mean() - gaps[X.c < 0.2].mean()) < 0.15
    variances = posterior.errors.relative_variance(posterior.encode(X))
    assert np.std(np.log(variances) / 2 - np.log(spread)) < 0.1
