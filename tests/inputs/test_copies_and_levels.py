"""Identical rows, counts, and factors of many levels, with no option given."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fitfit_jax as ff
from fitfit_jax.data.response import encode_data
from fitfit_jax.models.training import Training


def repeated(count, times, seed=0):
    rng = np.random.default_rng(seed)
    rows = np.repeat(np.arange(count), times)
    X = pd.DataFrame(rng.random((count, 6))[rows], columns=[*"abcdef"])
    return X, rng.normal(size=count)[rows], rng.normal(size=len(rows))


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.slow
def test_repeated_noise_selects_nothing(binary):
    X, y, _ = repeated(120, 4)
    result = ff.select(X, y > 0 if binary else y)
    assert (result.selected, result.num_merged) == ((), 360)
    assert ff.abc_forest(X, y > 0 if binary else y, num_simulations=400).selected == ()


@pytest.mark.filterwarnings("ignore::fitfit_jax.SelectionWarning")
@pytest.mark.slow
def test_site_effects_are_no_signal():
    X, site, noise = repeated(30, 15)
    assert ff.select(X, site + noise / 2).selected == ()
    assert ff.select(X, site + noise / 2, clusters=False).signal.has_signal


def test_surrogates_are_not_scored_on_copies_of_their_rows():
    X, y, _ = repeated(60, 5)
    assert ff.search(X, y, surrogate=ff.BigTree(), method="forward").r2.max() < 0.2
    fits = ff.search(X, y, surrogate=ff.Additive(), method="forward").fits
    assert abs(fits).max() < 1.5 * abs(y).max()


def test_validation_keeps_copies_in_one_fold():
    X, y, _ = repeated(100, 3)
    model = ff.Bart(num_trees=50, num_warmup=100, num_draws=100, num_chains=1)
    found = ff.validate(X, y, model=model, surrogate=ff.Linear(), folds=3)
    assert found.full.gain < 2 * found.full.gain_se


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.slow
def test_a_table_of_counts_gives_what_its_rows_give(binary):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({name: rng.choice([*"uvw"], 1500) for name in "abc"})
    rows["y"] = ((rows.a == "u") + 1.0 * (rows.b == "v") + rng.normal(size=1500)).round()
    rows["y"] = rows.y > 0 if binary else rows.y
    counts = rows.value_counts().reset_index()
    rows = counts.loc[counts.index.repeat(counts["count"])]
    short = ff.select(counts[[*"abc"]], counts.y, weights=counts["count"])
    long = ff.select(rows[[*"abc"]], rows.y)
    assert set(short.selected) == set(long.selected) == {"a", "b"}
    assert_allclose(short.posterior.predict(counts), long.posterior.predict(counts), atol=1e-6)


def test_weights_that_favour_a_class_still_do():
    rng = np.random.default_rng(0)
    X, y = rng.random((400, 3)), np.arange(400) % 4 == 0
    result = ff.select(X, y, weights=1 + 2 * y)
    assert result.selected == ()
    mean = np.average(result.posterior.predict(X), weights=1 + 2 * y)
    assert mean == pytest.approx(0.5, abs=0.03)


def test_a_noiseless_table_of_cells_is_a_signal():
    X = pd.DataFrame(np.random.default_rng(0).integers(2, size=(400, 3)), columns=[*"abc"])
    assert set(ff.select(X, (X.a ^ X.b) + 2.0 * X.a * X.b).selected) == {"a", "b"}


def shops(count, size, seed):
    rng = np.random.default_rng(seed)
    shop = np.repeat(np.arange(count), size)
    X = pd.DataFrame({"x": rng.random(len(shop)), "noise": rng.random(len(shop))})
    f = 4 * X.x + 2 * rng.normal(size=count)[shop]
    return (
        X.assign(shop=[f"shop{seed}-{code}" for code in shop]),
        f + 0.7 * rng.normal(size=len(f)),
        f,
    )


@pytest.mark.filterwarnings("ignore:Column 'shop' has levels not seen")
@pytest.mark.parametrize(
    "surrogate", [ff.SoftTrees(), ff.Additive(), ff.Linear(), ff.BigTree()], ids=repr
)
@pytest.mark.slow
def test_a_factor_of_many_small_levels_is_pooled_and_selected(surrogate, tmp_path):
    X, y, f = shops(300, 3, seed=0)
    ff.save(ff.select(X, y, surrogate=surrogate), tmp_path / "a")
    result = ff.load(tmp_path / "a")
    assert set(result.selected) == {"x", "shop"}
    assert (result.predict(X) - f).std() < 0.6  # a level's own mean would be off by 0.4
    if not isinstance(surrogate, ff.SoftTrees):
        assert "shop" in result.surrogate.table().to_string()
    new_X, new_y, _ = shops(1000, 1, seed=1)
    band = result.posterior.interval(new_X, 0.9, predictive=True)
    assert 0.85 < np.mean((band.lower <= new_y) & (new_y <= band.upper)) < 0.95


@pytest.mark.filterwarnings("ignore:Column 'shop' has levels not seen")
def test_an_unseen_level_of_a_small_factor_gets_the_spread_of_the_seen_ones():
    X, y, _ = shops(8, 50, seed=0)
    band = ff.fit_bart(X, y, num_trees=50).interval(X.assign(shop="new"), 0.9, predictive=True)
    assert 0.85 < np.mean((band.lower <= y) & (y <= band.upper)) < 0.95


@pytest.mark.parametrize("y", ["rare class", "mostly zeros", "ratings"])
def test_rows_that_agree_by_chance_are_not_merged(y):
    rng = np.random.default_rng(0)
    X = rng.integers([40, 2, 3], size=(8000, 3))
    y = {
        "rare class": rng.random(8000) < 0.01,
        "mostly zeros": (rng.random(8000) < 0.3) * rng.exponential(size=8000),
        "ratings": (X[:, 0] / 10 + 0.2 * rng.normal(size=8000)).round(),
    }[y]
    assert Training.of(*encode_data(X, y), np.ones(8000), ff.Bart()).num_merged == 0


@pytest.mark.slow
def test_a_class_that_was_repeated_gets_the_odds_of_bayes_rule():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((1500, 5)), columns=[*"abcde"])
    odds = 0.2 * np.where(X.a > 0.5, 2, 0.3)
    y = rng.random(1500) < odds / (1 + odds)
    rows = np.repeat(np.arange(1500), 1 + 4 * y)
    result = ff.select(X.iloc[rows], y[rows])
    assert result.selected == ("a",)
    assert np.mean(abs(result.predict(X) - 5 * odds / (1 + 5 * odds))) < 0.06


@pytest.mark.parametrize("are_means", [True, False])
def test_counts_are_precisions_only_if_the_errors_shrink_with_them(are_means):
    rng = np.random.default_rng(0)
    X, counts = rng.random((400, 3)), rng.integers(1, 9, 400).astype(float)
    y = 3 * X[:, 0] + rng.normal(size=400) / counts ** (are_means / 2)
    stage = ff.SoftBart.for_selection()
    weights = Training.of(*encode_data(X, y), counts, stage).weights_for(stage, seed=0)
    np.testing.assert_allclose(weights, counts if are_means else counts.mean())
