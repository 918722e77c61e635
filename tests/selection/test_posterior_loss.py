from dataclasses import replace
from types import SimpleNamespace

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, rel_entr

import fitfit_jax as ff
from fitfit_jax.data.encoder import encode
from fitfit_jax.losses import as_loss
from fitfit_jax.selection.loss.chance import Chance
from fitfit_jax.selection.loss.distances import distances
from fitfit_jax.selection.loss.rule import chance_gain
from fitfit_jax.selection.search.sample import Sample

DEFINITIONS = {
    "rmse": lambda f, g, w: np.sqrt(np.average((f - g) ** 2, axis=-1, weights=w)),
    "mae": lambda f, g, w: np.average(abs(f - g), axis=-1, weights=w),
    "kl": lambda f, g, w: 2 * np.average(rel_entr(f, g) + rel_entr(1 - f, 1 - g), -1, w),
}


class Lines:
    """A posterior whose draws are lines in x, which records how many points it is asked for."""

    outcome = "binary"

    def __init__(self, slopes):
        self.slopes, self.largest_request = slopes, 0

    def predict(self, points):
        return expit(np.outer(self.slopes, points.x)).mean(axis=0)

    def draws(self, points):
        self.largest_request = max(self.largest_request, len(points))
        return expit(np.outer(self.slopes, points.x))


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(
    st.sampled_from(["rmse", "kl"]),
    st.sampled_from([1, 17, 64, 300]),
    st.sampled_from([2, 1250, 1251, 2700]),
    st.booleans(),
    st.sampled_from([np.float32, np.float64]),
)
def test_the_fast_expansion_equals_the_definition(name, num_draws, num_points, weighted, dtype):
    rng = np.random.default_rng([num_draws, num_points])
    draws, fits = (
        rng.uniform(0.01, 0.99, (num_draws, num_points)).astype(dtype),
        rng.uniform(0.01, 0.99, (3, num_points)),
    )
    weights = rng.random(num_points) if weighted else np.ones(num_points)
    sample = Sample(encode(fits.T), fits[0], weights / weights.sum(), "binary")
    expected = DEFINITIONS[name](draws[:, None].astype(float), fits, weights)
    found = distances(draws, None, sample, fits, as_loss(name, "binary"))
    assert found == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("name", DEFINITIONS)
def test_a_posterior_is_read_in_blocks_and_gives_the_same_losses(name, linear):
    rng = np.random.default_rng(0)
    points, weights = pd.DataFrame({"x": rng.standard_normal(3000)}), rng.random(3000)
    posterior = Lines(rng.normal(1, 0.2, 40))
    path = ff.search(points, posterior, weights=weights, **linear)
    loss = ff.posterior_loss(posterior, path, name)
    assert posterior.largest_request < 3000
    draws = posterior.draws(points)
    expected = DEFINITIONS[name](draws[:, None], path.fits, weights)
    full = DEFINITIONS[name](draws, draws.mean(axis=0), weights)
    assert loss.values == pytest.approx(expected, rel=1e-4)
    assert loss.excess == pytest.approx(expected - full[:, None], abs=1e-6)


def test_any_jax_function_is_a_loss(plane, path):
    errors = plane.draws[:, None] - path.fits
    shortfall = ff.posterior_loss(plane.draws, path, lambda f, g: jnp.maximum(f - g, 0))
    worst = ff.posterior_loss(plane.draws, path, lambda f, g: jnp.abs(f - g).max())
    assert shortfall.values == pytest.approx(errors.clip(0).mean(axis=-1), rel=1e-4)
    assert worst.values == pytest.approx(abs(errors).max(axis=-1), rel=1e-4)


def test_other_fits_can_stand_in_for_the_surrogates(plane, path):
    loss = ff.posterior_loss(plane.draws, path, fits=np.tile(plane.fit, (8, 1)))
    assert loss.excess == pytest.approx(np.zeros((203, 8)), abs=1e-9)


def with_losses(path, name, columns, empty):
    values = np.column_stack(np.broadcast_arrays(*columns, np.zeros(100))[:-1])
    short = replace(path, surrogates=path.surrogates[: len(columns)])
    return ff.LossPosterior(short, name, values, np.zeros(100), np.full(100, empty))


@pytest.mark.parametrize(("num_close", "expected"), [(90, ("a",)), (89, ("a", "b"))])
def test_the_rule_needs_nine_draws_in_ten_within_a_twentieth_of_the_gain(path, num_close, expected):
    second = np.where(np.arange(100) < num_close, 1.49, 1.51)
    assert with_losses(path, "rmse", [11, second, 1.2, 1], empty=11).choose() == expected


def test_the_rule_takes_the_root_of_kl(path):
    assert with_losses(path, "kl", [121, 1.51**2, 1.49**2, 1], empty=121).choose() == ("a", "b")


def test_the_gain_is_over_no_variables_even_with_keep(plane, linear):
    path = ff.search(plane.X, plane.fit, keep=["a", "b", "c"], **linear)
    assert ff.posterior_loss(plane.draws, path).choose() == ("a", "b", "c")


def test_a_tolerance_is_in_the_units_of_the_loss(plane, path):
    loss = ff.posterior_loss(plane.draws, path)
    sizes = [len(loss.choose(tolerance)) for tolerance in (0.001, 0.1, 2.2, 4, 9)]
    assert sizes == [4, 3, 2, 1, 0]


def test_the_table_holds_the_quantiles(plane, path):
    loss = ff.posterior_loss(plane.draws, path)
    row = loss.table().iloc[2]
    assert row.variables == "a, b"
    for column, draws in (("loss", loss.values), ("excess", loss.excess)):
        found = [row[f"{column}_low"], row[column], row[f"{column}_high"]]
        assert found == pytest.approx(np.quantile(draws[:, 2], [0.025, 0.5, 0.975]))


def test_bad_draws_and_rules_are_refused(plane, path):
    with pytest.raises(ValueError, match="Transpose"):
        ff.posterior_loss(plane.draws.T, path)
    with pytest.raises(ValueError, match="missing values"):
        ff.posterior_loss(np.where(plane.draws > 5, np.nan, plane.draws), path)
    with pytest.raises(ValueError, match="must be probabilities"):
        ff.posterior_loss(plane.draws, path, "kl")
    with pytest.raises(TypeError, match="result of search"):
        ff.posterior_loss(path, plane.draws)
    with pytest.raises(ValueError, match="tolerance"):
        ff.posterior_loss(plane.draws, path).choose(-1)


@pytest.mark.parametrize(
    ("num_close", "chance_gain", "expected"), [(50, 0.9, 1), (50, 0.5, 2), (5, 9.0, 2)]
)
def test_a_gain_within_chance_is_given_up_unless_it_very_probably_matters(
    path, num_close, chance_gain, expected
):
    second = np.where(np.arange(100) < num_close, 1.0, 1.6)
    loss = with_losses(path, "rmse", [11, second, *[1.0] * 6], empty=11)
    loss = replace(loss, chance=Chance(chance_gain * path.sizes, 0 * path.sizes))
    assert len(loss.choose()) == expected
    assert len(loss.choose(probability=0.9)) == len(loss.choose(0.5)) == 2


@pytest.mark.parametrize(
    ("second", "is_clustered", "expected"), [(1.7, True, 1), (2.1, True, 2), (1.7, False, 2)]
)
def test_with_clusters_a_lucky_best_subset_keeps_no_small_gain_in(
    path, second, is_clustered, expected
):
    # The tolerance is 0.5. The first variable alone is always further than that from the best.
    third = np.where(np.arange(100) < 50, 1.3, 1.55)
    loss = with_losses(path, "rmse", [11, second, third, *[1.0] * 5], empty=11)
    loss = replace(loss, chance=Chance(9.0 * path.sizes, 0 * path.sizes, is_clustered))
    assert len(loss.choose()) == expected
    assert len(loss.choose(probability=0.9)) == 3


def test_the_luckiest_useless_variable_seldom_gains_more_than_chance_allows():
    rng = np.random.default_rng(0)
    X, noise = rng.standard_normal((200, 30)), 3 * rng.standard_normal((200, 1000))
    gains = ((X.T @ noise) ** 2 / (X**2).sum(axis=0)[:, None]).max(axis=0) / 200
    bound = chance_gain(SimpleNamespace(total_weight=200, sigma=np.full(4, 3.0)), "rmse", 30)
    assert 0.05 < np.mean(gains > bound) < 0.2
