"""XBART, and BART's grown start, as a user calls them. The tables share their compiled code."""

import numpy as np
import pandas as pd
import pytest

import fitfit_jax as ff

N = 1000
X, Y, F, TRUTH = ff.simulate.friedman(2 * N, 8)
QUICK = {"num_trees": 30, "num_draws": 10}


def fit(X=X, y=Y, **settings):
    return ff.fit_xbart(X[:N], y[:N], **QUICK | settings)


def rmse(found, expected):
    return np.sqrt(np.mean((found - expected) ** 2))


@pytest.fixture(scope="module")
def posterior():
    return fit()


def test_it_predicts_better_than_boosting(posterior):
    from sklearn.ensemble import HistGradientBoostingRegressor

    boosted = HistGradientBoostingRegressor().fit(X[:N], Y[:N]).predict(X[N:])
    assert rmse(posterior.predict(X[N:]), F[N:]) < rmse(boosted, F[N:])
    assert set(posterior.mean_split_counts().nlargest(5).index) == set(TRUTH)
    assert posterior.sigma.shape == (2, 10)
    assert 0.9 < posterior.sigma.mean() < 1.5


def test_results_say_that_they_are_approximate(posterior, tmp_path):
    assert repr(posterior).startswith("Approximate")
    assert posterior.interval(X[:3]).approximate.all()
    ff.save(posterior, tmp_path / "fit")
    loaded = ff.load(tmp_path / "fit")
    assert loaded.is_approximate
    assert loaded.settings == ff.XBart(**QUICK)
    np.testing.assert_array_equal(loaded.draws(X[:5]), posterior.draws(X[:5]))


def test_select_takes_it_as_a_first_stage():
    X, y, _, truth = ff.simulate.linear(N, 8)
    result = ff.select(X, y, model=ff.XBart(**QUICK), surrogate=ff.Linear(), method="forward")
    assert set(result.selected) == set(truth)
    assert result.signal.has_signal
    assert "approximate" in str(result)


def test_the_seed_fixes_each_chain(posterior):
    draws = posterior.draws(X[:5])
    np.testing.assert_array_equal(fit(num_chains=1).draws(X[:5]), draws[:10])
    assert not np.allclose(draws[:10], draws[10:])
    assert not np.allclose(fit(seed=1).draws(X[:5]), draws)


def test_rows_of_weight_zero_and_barred_variables_play_no_part():
    settings = {"weights": np.arange(N) % 3 > 0, "split_weights": {"x4": 0}, "max_leaves": 3}
    clean, spoiled = fit(**settings), fit(y=np.where(np.arange(2 * N) % 3, Y, 1e6), **settings)
    np.testing.assert_array_equal(clean.draws(X[:5]), spoiled.draws(X[:5]))
    assert clean.mean_split_counts()["x4"] == 0
    assert clean.mean_leaves.max() <= 3


def test_it_learns_from_levels_and_from_missingness():
    level = pd.Series(np.random.default_rng(0).choice(list("abcdef"), 2 * N))
    table = X.assign(x1=level, x2=X.x2.where(X.x3 > 0.3), x3=X.x8)
    f = 3.0 * level.isin(["b", "e"]) + 2.0 * table.x2.isna() + 2.0 * (table.x2 > 0.5)
    assert rmse(fit(table, f + 0.3 * (Y - F)).predict(table[N:]), f[N:]) < 0.2


@pytest.mark.slow
def test_a_binary_outcome_gives_probabilities():
    X, y, probability, _ = ff.simulate.probit(ff.simulate.tree_shaped(2 * N, 8))
    posterior = fit(X, np.where(y, "yes", "no"), num_draws=80)  # the latent normals mix slowly
    assert posterior.classes == ("no", "yes")
    assert rmse(posterior.predict(X[N:]), probability[N:]) < probability.std() / 3


def test_it_finds_a_few_variables_among_many():
    X, y, _, truth = ff.simulate.linear(N, 200)
    counts = fit(X, y, variables_per_tree=8, num_warmup=20).mean_split_counts()
    assert set(counts.nlargest(5).index) == set(truth)


def test_with_nothing_to_split_on_it_gives_the_mean():
    posterior = fit(X * 0)
    assert (posterior.mean_leaves == 1).all()
    np.testing.assert_allclose(posterior.predict(X[:2]), Y[:N].mean(), atol=0.2)


@pytest.mark.slow
def test_grown_starts_are_independent_and_ahead_of_stumps():
    def first_sigma(**settings):
        sweep = {"num_trees": 30, "num_warmup": 0, "num_draws": 1, "num_chains": 2}
        posterior = ff.fit_bart(X[:N], Y[:N], **sweep, **settings)
        assert not posterior.is_approximate
        return posterior.sigma.ravel()

    stumps, grown = first_sigma(start="stumps"), first_sigma(start="grown")
    assert grown.max() < 0.7 * stumps.min()
    assert grown[0] != grown[1]
    np.testing.assert_array_equal(first_sigma(), stumps)


@pytest.mark.parametrize(
    ("model", "setting", "value"),
    [
        (ff.XBart, "max_leaves", 1),
        (ff.XBart, "max_leaves", 5000),
        (ff.XBart, "variables_per_tree", 0.5),
        (ff.XBart, "num_warmup", 0),
        (ff.XBart, "base", 1),
        (ff.Bart, "start", "xbart"),
    ],
)
def test_bad_settings_are_named(model, setting, value):
    with pytest.raises(ValueError, match=setting):
        model(**{setting: value})
