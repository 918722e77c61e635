import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import fitfit_jax as ff
from fitfit_jax.abc import linear
from fitfit_jax.abc.linear_evidence import LinearEvidence


def integrated_likelihood(x, y, g):
    """Likelihood times prior, summed over a grid of the intercept, the slopes and log sigma."""
    x, (n, size) = x - x.mean(axis=0), x.shape
    steps = np.linspace(-3.5, 3.5, 41)
    grid = np.array(list(itertools.product(steps, repeat=size + 1)))
    middle = np.append(y.mean(), g / (1 + g) * np.linalg.lstsq(x, y)[0])
    total = 0
    for sigma in np.exp(np.linspace(-2.5, 4.5, 70)):
        intercept, slopes = np.split(middle + sigma * grid, [1], axis=1)
        squares = np.sum((y - intercept - slopes @ x.T) ** 2, axis=1)
        likelihood = np.exp(-squares / sigma**2 / 2) / sigma**n
        precision = x.T @ x / (g * sigma**2)
        prior = np.exp(-np.sum(slopes @ precision * slopes, axis=1) / 2)
        prior *= np.sqrt(np.linalg.det(precision / (2 * np.pi)))
        total += likelihood @ prior * (sigma * (steps[1] - steps[0])) ** (size + 1)
    return total


def test_the_posterior_matches_numerical_integration():
    X, y, *_ = ff.simulate.linear(10, 2, correlation=0.4, coefficients=(0.8,))
    a, b, g = 2, 3, 4
    weights = {
        names: integrated_likelihood(X[list(names)].to_numpy(), y, g)
        * special.beta(a + len(names), b + 2 - len(names))
        for names in [(), ("x1",), ("x2",), ("x1", "x2")]
    }
    expected = {names: weight / sum(weights.values()) for names, weight in weights.items()}
    found = ff.linear_spike_and_slab(X, y, subset_prior=(a, b), g=g)
    models = found.models()
    assert dict(zip(models.variables, models.probability, strict=True)) == pytest.approx(
        expected, abs=1e-6
    )
    assert found.inclusion["x2"] == pytest.approx(expected["x2",] + expected["x1", "x2"], abs=1e-6)
    assert (found.mc_error == 0).all()


def mixed_table(rng, n):
    X = pd.DataFrame(rng.standard_normal((n, 3)), columns=list("abc"))
    factor = rng.permutation(np.resize(list("uvw"), n))
    return X.assign(sum=X.a + X.b, factor=factor, gappy=X.c.mask(X.a > 0) ** 2)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(5, 40), st.integers(0, 999))
def test_enumeration_agrees_with_least_squares_on_each_subset(n, seed):
    rng = np.random.default_rng(seed)
    evidence = LinearEvidence.of(ff.encode(mixed_table(rng, n)), rng.standard_normal(n), n)
    each = [evidence.of_subset(index >> np.arange(6) & 1 == 1) for index in range(64)]
    np.testing.assert_allclose(evidence.of_all_subsets(np.arange(6)), each, atol=1e-3)


def test_sampling_agrees_with_enumeration(monkeypatch):
    X, y, *_ = ff.simulate.linear(60, 8, correlation=0.8, coefficients=(0.6, 0, 0.4))
    exact = ff.linear_spike_and_slab(X, y)
    monkeypatch.setattr(linear, "MAX_ENUMERATED", 0)
    sampled = ff.linear_spike_and_slab(X, y, num_draws=1000)
    assert "Gibbs" in sampled.notes[0]
    assert sampled.mc_error.max() < 0.02
    assert (abs(sampled.inclusion - exact.inclusion) < 4 * sampled.mc_error + 1e-3).all()


def test_more_variables_than_rows():
    X, y, _, truth = ff.simulate.linear(40, 60, coefficients=(3, -3))
    assert ff.linear_spike_and_slab(X, y, num_draws=50).selected == truth


def test_a_factor_is_one_variable_and_only_linear_copies_are_set_aside(tmp_path):
    rng = np.random.default_rng(0)
    X = mixed_table(rng, 200)[["a", "b", "factor"]]
    X = X.assign(constant=7, cents=1e9 - 100 * X.a, cube=X.a**3)
    y = X.a + X.cube + (X.factor == "v") + 0.5 * rng.standard_normal(200)
    found = ff.linear_spike_and_slab(X, y)
    assert found.selected == ("a", "factor", "cube")
    assert found.copies == {"cents": "a"}
    ff.save(found, tmp_path / "linear")
    assert ff.load(tmp_path / "linear").table().equals(found.table())


def test_only_constants():
    found = ff.linear_spike_and_slab(np.ones((5, 2)), np.arange(5))
    assert found.models().to_numpy().tolist() == [[(), 0, 1.0]]


def test_bad_input_is_named(friedman):
    with pytest.raises(ValueError, match="y has two values"):
        ff.linear_spike_and_slab(friedman.X, friedman.y > 14)
    with pytest.raises(ValueError, match="g must be"):
        ff.linear_spike_and_slab(friedman.X, friedman.y, g=0)


def test_passing_over_variables_leaves_the_chain_as_it_is_on_nearly_collinear_columns(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.random(200)
    X, y = (x[:, None] - 0.3) ** np.arange(1, 25), np.sin(12 * x) + 0.3 * rng.normal(size=200)
    run = {"num_warmup": 10, "num_draws": 500, "num_chains": 1}
    quick = ff.linear_spike_and_slab(X, y, **run)
    monkeypatch.setattr(LinearEvidence, "gains_from_adding", lambda _, subset: subset * np.nan)
    pd.testing.assert_series_equal(quick.inclusion, ff.linear_spike_and_slab(X, y, **run).inclusion)


def test_the_gains_of_all_additions_at_once_equal_those_of_each():
    X, y, *_ = ff.simulate.linear(40, 6, correlation=0.5)
    X = X.assign(level=list("abcd") * 10, total=X.x1 + X.x2, constant=1)
    evidence = LinearEvidence.of(ff.encode(X), y, 40.0)
    single = np.eye(X.shape[1], dtype=bool)
    for subset in np.random.default_rng(0).random((30, X.shape[1])) < 0.4:
        gains = evidence.gains_from_adding(subset)
        each = np.array([evidence.of_subset(subset | one) for one in single])
        known = ~np.isnan(gains)
        np.testing.assert_array_equal(known[2:6], ~subset[2:6])
        assert not known[6]
        np.testing.assert_allclose(
            gains[known] + evidence.of_subset(subset), each[known], atol=1e-5
        )
