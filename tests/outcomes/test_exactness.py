"""Each likelihood on a dozen rows, against draws from the prior weighted by their likelihood.

The forest is one tree that cannot split, so its one leaf is a normal mean, and every parameter can
be drawn from its prior directly.
"""

import functools
import itertools
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import fitfit_jax as ff
from fitfit_jax.data.response import encode_data
from fitfit_jax.likelihoods import categorical, counts, ordinal, survival
from fitfit_jax.models.bart.problem import Problem
from fitfit_jax.models.diagnostics import effective_size
from fitfit_jax.runtime.randomness import POLYA_GAMMA_WORDS, normal, polya_gamma

pytestmark = pytest.mark.usefixtures("on_host")

MAX_Z, NUM_PRIOR_DRAWS = 4.5, 1_000_000
X = np.arange(12.0)[:, None]
MODEL = ff.Bart(1, 200, 3000, 4, split_weights=[0], k=3)
LABELS = np.array([0, 0, 1, 1, 1, 1, 1, 1, 1, 3, 3, 3])  # one class has no rows
COUNTS, EXPOSURE = np.array([0, 0, 1, 9, 2, 0, 14, 3, 1, 0, 6, 2]), np.resize([1, 0.5, 3], 12)
TIMES, EVENT = np.exp(np.sin(np.arange(12.0))), np.arange(12) % 3 > 0


def level(rng, problem, *shape):
    units = problem.units
    return units.centre + units.scale * rng.normal(0, units.reach / 3, (NUM_PRIOR_DRAWS, *shape))


def of_categorical(rng, problem):
    f = special.softmax(level(rng, problem, 4) + problem.model.likelihood.offsets, axis=1)
    return np.log(f) @ np.bincount(LABELS), f


def of_ordinal(rng, problem):
    cuts = np.sort(rng.normal(0, 5, (NUM_PRIOR_DRAWS, 3)), axis=1)
    f = np.diff(special.ndtr(cuts - level(rng, problem, 1)), prepend=0, append=1)
    return np.log(f + 1e-300) @ np.bincount(LABELS), np.column_stack([f, cuts])


def of_counts(rng, problem):
    rate, size = np.exp(level(rng, problem, 1)), rng.exponential(1, (NUM_PRIOR_DRAWS, 1)) ** -2
    log_mass = stats.nbinom.logpmf(COUNTS, size, size / (size + rate * EXPOSURE))
    return np.nan_to_num(log_mass, nan=-np.inf).sum(axis=1), np.hstack([rate, size**-0.5])


def of_survival(rng, problem):
    prior, centre = problem.model.likelihood.logs, level(rng, problem, 1)
    sd = problem.units.scale * np.sqrt(3 * prior.scale / rng.chisquare(3, centre.shape))
    z = (np.log(TIMES) - centre) / sd
    by_row = np.where(EVENT, -(z**2) / 2 - np.log(sd), special.log_ndtr(-z))
    return by_row.sum(axis=1), np.hstack([np.exp(centre), np.log(sd)])


# y, its options, the reference, and the parameters that are compared beside f.
CASES = {
    "categorical": (pd.Categorical(LABELS, range(4)), {}, of_categorical, lambda e: []),
    "ordinal": (pd.Categorical(LABELS, range(4), True), {}, of_ordinal, lambda e: [e.cuts]),
    "count": (COUNTS, {"exposure": EXPOSURE}, of_counts, lambda e: [e.size**-0.5]),
    "survival": (ff.Censored(TIMES, EVENT), {}, of_survival, lambda e: [np.log(e.sigma)]),
}


def with_squares(values):
    return np.hstack([values, values**2])


@functools.cache
def weighted_prior_draws(name):
    """The mean of each statistic, and its squared error."""
    y, options, reference, _ = CASES[name]
    problem = Problem.of(MODEL, *encode_data(X, y, **options))
    log_weights, values = reference(np.random.default_rng(0), problem)
    weights, values = special.softmax(log_weights), with_squares(values)
    means = weights @ values
    return means, weights**2 @ (values - means) ** 2


def largest_z(name):
    y, options, _, parameters = CASES[name]
    posterior = MODEL.sample(*encode_data(X, y, **options), weights=None, seed=0)
    parts = [posterior.draws(X[:1]), *parameters(posterior.errors)]
    draws = with_squares(np.hstack([part.reshape(12_000, -1) for part in parts]))
    errors = [series.var() / effective_size(series.reshape(4, -1)) for series in draws.T]
    means, reference_errors = weighted_prior_draws(name)
    return np.max(abs(draws.mean(axis=0) - means) / np.sqrt(errors + reference_errors))


@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_the_chain_has_the_exact_posterior(name):
    assert largest_z(name) < MAX_Z


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "module", "part", "broken"),
    [
        ("categorical", categorical, "polya_gamma", lambda bits, count, tilt: count / 4),
        ("ordinal", ordinal, "normal_above", lambda bits, bound, cut_off: bound + 0.1),
        ("ordinal", ordinal, "CUT_SD", 0.5),
        ("count", counts, "polya_gamma", lambda bits, count, tilt: count / 4),
        ("count", counts, "_beyond_stirling", jnp.zeros_like),
        ("survival", survival, "normal_above", lambda bits, bound: normal(bits)),
    ],
)
def test_a_broken_update_is_caught(replace_in_sampler, name, module, part, broken):
    replace_in_sampler(module, part, broken)
    assert largest_z(name) > MAX_Z


@pytest.mark.parametrize(
    ("count", "tilt"), [(0.1, 0), (0.1, -4), *itertools.product([1, 7.5, 1e6], [0, -2.5, 12])]
)
def test_polya_gamma_has_its_laplace_transform(count, tilt):
    bits = np.random.default_rng(0).integers(1 << 32, size=(POLYA_GAMMA_WORDS, 100_000), dtype="u4")
    drawn = np.asarray(polya_gamma(bits, jnp.full(100_000, count), jnp.float32(tilt)), float)
    error = 0.01 if count < 1 and tilt else 0.005  # there, the rest of the sum is only near a gamma
    for t in np.array([0.3, 2]) / drawn.mean():
        ratio = np.cosh(tilt / 2) / np.cosh(np.sqrt(tilt**2 / 4 + t / 2))
        assert np.mean(np.exp(-t * drawn)) == pytest.approx(ratio**count, abs=error)


@pytest.mark.parametrize("mean", [0.01, 3, 5e6])
def test_the_log_mass_of_counts_keeps_its_digits(mean):
    y = np.round(mean + np.array([0, 1, 3]) * np.sqrt(mean + 1))
    sizes = np.array([[0.2], [5], [1e3], [1e7]])
    found = np.asarray(counts.log_mass(*map(jnp.float32, (y, mean, sizes))))
    expected = stats.nbinom.logpmf(y, sizes, sizes / (sizes + mean))
    np.testing.assert_allclose(found - found[0], expected - expected[0], atol=5e-3)


@pytest.mark.parametrize(("mean", "size"), [(0.05, 1e9), (3, 1e9), (1e6, 2)])
@pytest.mark.slow
def test_far_from_its_size_a_rate_is_unbiased_and_its_interval_barely_wider(mean, size):
    rng = np.random.default_rng(0)
    y = rng.poisson(mean * rng.gamma(size, 1 / size, 1000))
    rates = MODEL.sample(*encode_data(np.arange(1000), y, outcome="count"), weights=None, seed=0)
    draws, error = rates.draws(X[:1]), y.std() / len(y) ** 0.5
    assert abs(draws.mean() - y.mean()) < 0.25 * error
    assert 0.9 < draws.std() / error < 1.2


@dataclass(frozen=True)
class KnownVariances:
    def init(self, y):
        return 0

    def update(self, key, state, y, f):
        return state, y, 1 + jnp.arange(len(y))


def test_your_own_likelihood_gets_the_conjugate_answer():
    y, precisions = 1000 + COUNTS, 1 / (1 + np.arange(12))
    draws = ff.fit_bart(X, y, **vars(MODEL) | {"likelihood": KnownVariances()}).draws(X[:1])
    prior = (3 / (np.ptp(y) / 2)) ** 2
    total = prior + precisions.sum()
    assert draws.mean() == pytest.approx((prior * y.mean() + precisions @ y) / total, abs=0.025)
    assert draws.std() == pytest.approx(total**-0.5, rel=0.03)
