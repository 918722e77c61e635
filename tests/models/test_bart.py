import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fitfit_jax as ff
from fitfit_jax.data.response import encode_data
from fitfit_jax.models.bart.problem import Problem
from fitfit_jax.runtime import batching
from tests.terms import reference

SHORT = {"num_warmup": 100, "num_draws": 70, "num_chains": 2}


def rmse(a, b):
    return np.sqrt(np.mean((np.asarray(a) - np.asarray(b)) ** 2))


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(400), "noise": rng.random(400), "flat": 1.0})
    X["kind"] = rng.choice(list("abcd"), 400)
    X["gaps"] = np.where(rng.random(400) < 0.3, np.nan, rng.random(400))
    f = 3 * X.x + 2 * (X.kind == "c") + 2 * X.gaps.isna()
    return X, f + rng.normal(0, 0.5, 400), f


@pytest.fixture(scope="module")
def posterior(table):
    return ff.fit_bart(*table[:2], **SHORT)


def test_numbers_factors_and_gaps_are_fitted(table, posterior):
    X, _, f = table
    assert rmse(posterior.predict(X), f) < 0.25
    assert posterior.sigma.mean() == pytest.approx(0.5, abs=0.07)
    assert posterior.mean_split_counts()["flat"] == 0


def test_summaries_agree_with_the_draws(table, posterior):
    draws = posterior.draws(table[0])
    np.testing.assert_allclose(posterior.predict(table[0]), draws.mean(axis=0), atol=1e-5)
    np.testing.assert_array_equal(posterior.chain(1).draws(table[0]), draws[70:])
    np.testing.assert_allclose(
        posterior.split_counts.sum(axis=-1), 200 * (posterior.mean_leaves - 1)
    )
    assert posterior.sigma.shape == (2, 70)
    assert posterior.warmup_sigma.shape == (2, 100)


def test_a_row_predicts_the_same_alone_as_in_a_batch(table, posterior):
    many = pd.concat([table[0]] * 3)
    for method in (posterior.predict, posterior.draws):
        np.testing.assert_array_equal(method(many)[..., [1100]], method(many.iloc[[1100]]))


def test_the_seed_alone_decides_the_draws(table, posterior, monkeypatch):
    monkeypatch.setattr(batching, "num_workers", lambda wide: 1)
    np.testing.assert_array_equal(ff.fit_bart(*table[:2], **SHORT).sigma, posterior.sigma)
    assert not np.array_equal(ff.fit_bart(*table[:2], **SHORT, seed=1).sigma, posterior.sigma)
    assert not np.array_equal(*posterior.sigma)


def test_thinning_keeps_every_seventh_sweep(table, posterior):
    thinned = ff.fit_bart(*table[:2], **SHORT | {"num_draws": 10}, thin=7)
    np.testing.assert_array_equal(thinned.sigma, posterior.sigma[:, 6::7])
    np.testing.assert_array_equal(thinned.draws(table[0]), posterior.draws(table[0])[6::7])


@pytest.mark.parametrize(("factor", "shift"), [(1e-8, 0), (1e12, 0), (1, 1e9)])
def test_the_units_of_y_do_not_matter(table, factor, shift):
    X, y, f = table
    fit = ff.fit_bart(X, y * factor + shift, **SHORT).predict(X)
    assert rmse((fit - shift) / factor, f) < 0.25


def test_rows_of_weight_zero_have_no_effect(table):
    X, y, _ = table
    weights = np.arange(400) % 3 > 0
    a, b = (ff.fit_bart(X, y.where(weights, junk), weights=weights, **SHORT) for junk in (0, 1e6))
    np.testing.assert_array_equal(a.draws(X), b.draws(X))


def test_a_barred_variable_is_never_split_on(table):
    counts = ff.fit_bart(*table[:2], split_weights={"x": 0}, **SHORT).mean_split_counts()
    assert counts["x"] == 0
    assert counts["kind"] > 0


def test_with_nothing_to_split_on_f_is_the_mean(table):
    X, y, _ = table
    draws = ff.fit_bart(X[["flat"]], y, **SHORT).draws(X)
    assert np.ptp(draws, axis=1).max() == 0
    assert draws[:, 0].mean() == pytest.approx(y.mean(), abs=0.05)
    assert draws[:, 0].std() == pytest.approx(y.sem(), rel=0.25)


def test_a_rare_and_separated_class_gives_finite_probabilities(table):
    X = table[0]
    rare = X.x > X.x.quantile(0.98)
    chance = ff.fit_bart(X, np.where(rare, "yes", "no"), **SHORT).predict(X)
    assert np.all((chance > 0) & (chance < 1))
    assert chance[rare].mean() > 10 * chance[~rare].mean()


def test_the_priors_are_calibrated_as_published(table):
    X, y, _ = table
    problem = Problem.of(ff.Bart(), *encode_data(X[["x", "noise"]], y))
    prior, scale = reference.prior_values(problem), problem.units.scale
    assert 2 * 2 * np.sqrt(200 * prior.leaf_variance) * scale == pytest.approx(np.ptp(y))
    squares = np.linalg.lstsq(np.c_[np.ones(400), X.x, X.noise], y)[1][0]
    variance = stats.invgamma(3 / 2, scale=3 * prior.noise_scale * scale**2 / 2)
    assert variance.cdf(squares / 397) == pytest.approx(0.9, abs=1e-5)


def test_a_factor_of_rare_levels_is_named():
    X = pd.DataFrame({"subject": pd.Categorical(np.arange(400) // 4), "x": np.arange(400)})
    with pytest.warns(UserWarning, match="No level of 'subject' has 5 rows"):
        Problem.of(ff.Bart(), *encode_data(X, X.x))


def test_a_wide_table_takes_its_noise_prior_from_the_spread_of_y():
    rng = np.random.default_rng(0)
    y = rng.normal(size=20)
    problem = Problem.of(ff.Bart(), *encode_data(rng.random((20, 30)), y))
    assert problem.units.rough_sigma * problem.units.scale == pytest.approx(y.std(ddof=1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_trees": 0}, "num_trees must be a whole number"),
        ({"num_draws": 2.5}, "num_draws must be a whole number"),
        ({"base": 1}, "base must lie strictly between"),
        ({"num_draws": 10**7}, "limit"),
        ({"weights": 1e8 ** (np.arange(400) == 0), "outcome": "continuous"}, "Cap the weights"),
        ({"seed": -1}, "seed"),
        ({"split_weights": [1, 2]}, "split_weights must have shape"),
        ({"split_weights": {"nose": 1}}, "nose"),
        ({"weights": np.full(400, 0.5)}, "whole numbers"),
    ],
)
def test_bad_settings_are_named(table, options, message):
    with pytest.raises(ValueError, match=message):
        ff.fit_bart(table[0], table[1] > 3, **options)


def test_the_cars_fit_matches_the_tutorial(reference_data):
    cars = pd.read_csv(reference_data / "susedcars.csv")
    price, cars = cars.pop("price") / 1000, pd.get_dummies(cars)
    train = cars.index.isin(np.loadtxt(reference_data / "cars_train_rows.txt"))
    tutorial = pd.read_csv(reference_data / "cars_fit.csv")
    posterior = ff.fit_bart(cars[train], price[train])
    draws = posterior.draws(cars[~train])
    assert 4.35 <= posterior.sigma.mean() <= 4.65
    assert rmse(draws.mean(axis=0), price[~train]) <= 4.4
    assert np.corrcoef(draws.mean(axis=0), tutorial.fhat)[0, 1] >= 0.998
    assert 0.9 <= draws.std(axis=0).mean() / tutorial.fsd.mean() <= 1.15


def test_the_friedman_fit_matches_the_tutorial(reference_data):
    train = pd.read_csv(reference_data / "friedman_train.csv")
    points = pd.read_csv(reference_data / "friedman_fit.csv").drop(columns="fhat")
    x = points.to_numpy().T
    f = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    assert rmse(ff.fit_bart(train.drop(columns="y"), train.y).predict(points), f) <= 1.8


@pytest.mark.slow
def test_the_credit_fit_matches_its_peers(reference_data):
    X = pd.read_csv(reference_data / "credit_default.csv").drop(columns="ID")
    y = X.pop("default_payment_next_month")
    chance = ff.fit_bart(X[:24_000], y[:24_000], num_chains=1).predict(X[24_000:])
    assert -np.log(np.where(y[24_000:], chance, 1 - chance)).mean() <= 0.415
