"""Effects, intervals and accuracy of fitted selections."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

import fitfit_jax as ff

SHORT = ff.SoftBart.for_selection(num_warmup=300, num_draws=200, num_chains=2)


@pytest.fixture(scope="module")
def friedman():
    data = ff.simulate.friedman(500, 10, seed=3)
    return data, ff.select(data.X, data.y, model=SHORT)


def test_curves_follow_the_truth_inside_their_bands(friedman):
    data, result = friedman
    table = result.effects()
    assert list(table) == ["variable", "value", "mean", "lower", "upper"]
    for name, truth in {"x3": lambda x: 20 * (x - 0.5) ** 2, "x4": lambda x: 10 * x}.items():
        for curves in (table, result.posterior.effects(data.X, name)):
            own = curves[curves["variable"] == name]
            wanted = truth(own["value"].astype(float)) - truth(data.X[name]).mean()
            assert np.sqrt(np.mean((own["mean"] - wanted) ** 2)) < 0.3
            assert wanted.between(own["lower"], own["upper"]).mean() >= 0.7
            assert np.median(own["upper"] - own["lower"]) < 1


def test_importance_is_the_spread_of_what_is_left_out(friedman):
    """10 x4 and 5 x5 have standard deviations of 10 and 5 over the root of 12."""
    result = friedman[1]
    table = result.importance()
    assert table["mean"].is_monotonic_decreasing
    assert table["mean"].between(table["lower"], table["upper"], "neither").all()
    floor = result.table()["loss"][result.position]
    np.testing.assert_allclose(
        table["mean"][["x4", "x5"]] + floor, np.array([10, 5]) / 12**0.5, rtol=0.15
    )


def test_the_one_interaction_stands_out(friedman):
    data, result = friedman
    for pairs in (result.interactions(), result.posterior.interactions(data.X, result.selected)):
        assert set(pairs.iloc[0][["first", "second"]]) == {"x1", "x2"}
        assert pairs["lower"][0] > 2 * pairs["upper"][1:].max()


def test_limits_hold_the_noise_and_what_is_left_out(friedman):
    result, new = friedman[1], ff.simulate.friedman(4000, 10, seed=4)
    small = result.choose(tolerance=2.5)
    assert len(small.selected) < len(result.selected)
    for each in (result, small):
        columns = new.X[list(each.selected)]
        limits = each.interval(columns, 0.9, predictive=True)
        assert 0.86 < np.mean((limits["lower"] < new.y) & (new.y < limits["upper"])) < 0.94
        np.testing.assert_allclose(limits["mean"], each.predict(columns), rtol=1e-5)
        of_mean = each.interval(columns, 0.9)
        assert (
            (limits["lower"] < of_mean["lower"]) & (of_mean["upper"] < limits["upper"])
        ).mean() > 0.99


@pytest.mark.slow
def test_accuracy_is_that_on_fresh_rows_and_is_saved_without_the_rows(friedman, tmp_path):
    (data, result), new = friedman, ff.simulate.friedman(4000, 10, seed=4)
    fresh = [np.std(new.y - f) for f in (result.predict(new.X), result.posterior.predict(new.X), 0)]
    assert list(result.accuracy.index) == ["selected", "all", "none"]
    np.testing.assert_allclose(result.accuracy["rmse"], fresh, rtol=0.12)

    ff.save(result, tmp_path / "a")
    loaded = ff.load(tmp_path / "a")
    pd.testing.assert_frame_equal(loaded.accuracy, result.accuracy)
    pd.testing.assert_frame_equal(loaded.effects(), result.effects())
    assert loaded.choose(tolerance=2.5).accuracy is None
    with zipfile.ZipFile(tmp_path / "a") as file:
        assert not any(
            np.asarray(data.y)[:4].tobytes() in file.read(name) for name in file.namelist()
        )


@pytest.mark.parametrize("is_declared", [True, False])
def test_accuracy_does_not_leak_through_clusters_or_copies(is_declared):
    """The nearest neighbour would be all but exact if a row's twin were in another fold."""
    rng, twins = np.random.default_rng(0), np.arange(300) // 5
    X, y = rng.random((60, 3))[twins], rng.normal(size=60)[twins] + 0.01 * rng.normal(size=300)
    X += 1e-4 * is_declared * rng.random(X.shape)
    options = {"model": KNeighborsRegressor(1), "surrogate": ff.Linear(), "check_signal": False}
    with pytest.warns(ff.SelectionWarning):
        result = ff.select(X, y, clusters=twins if is_declared else None, **options)
    assert result.accuracy["r2"]["all"] < 0


@pytest.mark.slow
def test_accuracy_does_not_leak_through_the_search():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(80, 30)), rng.normal(size=80)
    result = ff.select(X, y, model=LinearRegression(), surrogate=ff.Linear(), check_signal=False)
    assert np.std(y - result.predict(X)) < 0.9 * np.std(y)
    assert result.accuracy["r2"]["selected"] < 0


def test_a_fitted_model_is_scored_on_held_out_rows_or_not_at_all():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    y = 3 * X[:, 0] + rng.normal(size=300)
    options = {
        "model": (model := LinearRegression().fit(X[:200], y[:200])),
        "surrogate": ff.Linear(),
    }
    assert ff.select(X[:200], **options).accuracy is None
    result = ff.select(X[:200], held_out=(X[200:], y[200:]), **options)
    assert result.accuracy["rmse"]["all"] == pytest.approx(
        np.sqrt(np.mean((y - model.predict(X))[200:] ** 2))
    )
    assert result.effects()["lower"].isna().all()
    with pytest.raises(ValueError, match="with draws"):
        result.interval(X)


def test_a_strong_switch_is_far_ahead_of_noise_with_many_cuts_or_levels():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((400, 4))).add_prefix("noise")
    X = X.assign(
        levels=rng.integers(30, size=400).astype(str), switch=rng.choice(["on", "off"], 400)
    )
    model = ff.BartRegressor(num_warmup=200, num_draws=200, num_chains=1, random_state=0)
    shares = model.fit(X, 4 * (X["switch"] == "on") + rng.normal(size=400)).feature_importances_
    assert shares[-1] > 0.9
    assert shares[:-1].max() < 0.03


def test_each_plot_shows_its_table(friedman):
    result = friedman[1]
    curves, axes = result.effects(), result.plot_effects()
    assert [ax.get_xlabel() for ax in axes] == list(result.selected)
    np.testing.assert_allclose(
        axes[0].lines[0].get_ydata(), curves["mean"][curves["variable"] == result.selected[0]]
    )
    np.testing.assert_allclose(
        result.plot_importance().lines[0].get_xdata(), result.importance()["mean"]
    )
    ax = result.plot_interaction("x1", "x2")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x1", "x2")
    assert len(result.surrogate.plot()) == len(result.selected)
    pyplot.close("all")
