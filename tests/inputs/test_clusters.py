"""Rows that belong together, declared or not, at every entry point."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fitfit_jax as ff
from fitfit_jax.data.declared_clusters import with_clusters
from fitfit_jax.data.folds import assign_folds
from fitfit_jax.data.repeats import with_units

SHORT = {"num_trees": 20, "num_warmup": 200, "num_draws": 200, "num_chains": 2}


def schools(count=60, size=10, seed=0):
    """y depends on `hours`. The school has an effect of sd 2, and three traits that do nothing."""
    rng = np.random.default_rng(seed)
    school = np.repeat(np.arange(count), size)
    X = pd.DataFrame(rng.random((len(school), 2)), columns=["hours", "other"])
    X[["z1", "z2", "z3"]] = rng.random((count, 3))[school]
    y = 6 * X.hours + 2 * rng.normal(size=count)[school] + 0.7 * rng.normal(size=len(X))
    return X.assign(school=[f"s{code}" for code in school]), y.rename("y"), school


def covered(band, y):
    return np.mean((band.lower <= y) & (y <= band.upper))


@pytest.fixture(scope="module")
def posterior():
    X, y, _ = schools()
    return ff.fit_bart(X, y, clusters="school", **SHORT)


def test_every_spelling_of_the_labels_gives_one_answer(posterior):
    X, y, school = schools()
    reordered = pd.Categorical(X.school, sorted(set(X.school), reverse=True))
    for labels in (1000 - 7 * school, reordered, list(X.school)):
        fitted = ff.fit_bart(X.drop(columns="school"), y, clusters=labels, **SHORT)
        assert_array_equal(fitted.draws(X, clusters=labels), posterior.draws(X))
    # The column is found even where the labels are spelt another way.
    assert ff.fit_bart(X, y, clusters=school, **SHORT).encoder.names == posterior.encoder.names


def test_seen_clusters_get_their_intercepts_and_others_the_mean(posterior):
    X, y, _ = schools()
    assert (posterior.predict(X) - y).std() < 0.8
    assert_allclose(posterior.predict(X), posterior.draws(X).mean(axis=0), atol=1e-4)
    assert_array_equal(posterior.chain(1).draws(X), posterior.draws(X)[200:])
    assert_array_equal(
        posterior.predict(X.assign(school="new")), posterior.predict(X.drop(columns="school"))
    )
    assert posterior.clusters.sd.mean() == pytest.approx(2, rel=0.25)
    assert posterior.clusters.table().index[:2].tolist() == ["s0", "s1"]


def test_intervals_for_unseen_clusters_hold_the_variance_between_them(posterior):
    X, y, _ = schools(1000, 2, seed=1)
    for points in (X.assign(school="new " + X.school), X.drop(columns="school")):
        assert 0.85 < covered(posterior.interval(points, 0.9, predictive=True), y) < 0.95


def test_a_binary_prediction_is_the_mean_over_clusters():
    X, y, _ = schools(200, 10)
    fitted = ff.fit_bart(X[["hours", "school"]], y > 5, clusters="school", **SHORT)
    assert fitted.predict(X[["hours"]]).mean() == pytest.approx(np.mean(y > 5), abs=0.02)


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.slow
def test_traits_of_clusters_are_judged_on_their_number(declared):
    X, y, _ = schools()
    result = ff.select(X, y, clusters="school" if declared else None)
    assert result.selected == ("hours",)
    assert "Column 'school' was left out" in str(result)
    assert "60 clusters of school" in str(result)
    assert set(ff.select(X, y + 8 * X.z2, clusters="school").selected) == {"hours", "z2"}


def test_a_unit_is_inferred_only_from_columns_that_differ():
    X, _, school = schools()
    assert with_units(ff.encode(X.drop(columns="school"))).clusters.count() == 60
    assert with_units(ff.encode(X[["hours", "z1", "school"]])).clusters is None
    powers = X[["hours"]].assign(age=school, square=school**2, log=-np.log1p(school))
    assert with_units(ff.encode(powers)).clusters is None


@pytest.mark.slow
def test_abc_splits_by_cluster_and_leaves_out_a_wild_row():
    X, y, _ = schools()
    y[5], seen = 9999, []

    def discrepancy(pseudo, observed):
        seen.append(np.isin(y, observed))
        return 1.0

    ff.abc_forest(X, y, clusters="school", num_simulations=3, discrepancy=discrepancy)
    assert all(pd.Series(rows).drop(5).groupby(X.school).nunique().max() == 1 for rows in seen)
    result = ff.abc_forest(X, y, clusters="school", num_simulations=500)
    assert (result.selected, result.outliers) == (("hours",), (5,))


def test_validation_holds_out_whole_clusters():
    X, y, _ = schools(20, 20)
    options = {"model": ff.Bart(**SHORT), "surrogate": ff.Linear(), "folds": 3}
    leaky = ff.validate(X.drop(columns="school"), y, **options)
    honest = ff.validate(X, y, clusters="school", **options)
    assert leaky.full.loss < 1.2 < 1.6 < honest.full.loss
    assert honest.full.loss_se > 2 * leaky.full.loss_se
    with pytest.raises(ValueError, match="only 20 clusters"):
        ff.validate(X, y, clusters="school", folds=21)


@pytest.mark.slow
def test_the_selector_and_the_command_take_clusters(fitfit):
    X, y, _ = schools()
    y[5] = -999
    selector = ff.FitTheFitSelector().fit(
        X.set_axis(X.index + 100), y.to_numpy(), clusters="school"
    )
    assert (list(selector.transform(X)), selector.result_.outliers) == (["hours"], (105,))
    X.join(y).to_csv("t.csv", index=False)
    told = json.loads(
        fitfit("select", "t.csv", "--target=y", "--cluster=school", "--json", "--save=m").out
    )
    assert (told["selected"], told["outliers"]) == (["hours"], [7])  # the header is row 1
    assert_allclose(
        ff.load("m").posterior.predict(X), selector.result_.posterior.predict(X), atol=0.2
    )
    assert "no column 'shool'" in fitfit("abc", "t.csv", "--target=y", "--cluster=shool").err


def test_a_row_with_no_label_is_a_cluster_of_its_own():
    X, y, school = schools()
    labels = np.where(np.isin(np.arange(len(y)), [4, 5]), np.nan, school)
    found = with_clusters(X.drop(columns="school"), labels).clusters
    assert (len(found.labels), found.codes[3:7].tolist()) == (60, [0, 60, 61, 0])
    assert np.isfinite(
        ff.fit_bart(X, y, clusters=labels, **SHORT).predict(X, clusters=labels)
    ).all()


@pytest.mark.parametrize("function", [ff.select, ff.fit_bart, ff.validate, ff.abc_forest])
@pytest.mark.parametrize(
    ("clusters", "message"),
    [
        ("shool", "clusters names no column.*'school'"),
        (np.zeros(600), "one cluster"),
        ([1, 2], "clusters must name one column"),
        (pd.Series(np.arange(600) // 2, np.arange(600)[::-1]), "different indexes"),
    ],
    ids=["name", "one", "length", "index"],
)
def test_bad_clusters_are_named(function, clusters, message):
    with pytest.raises(ValueError, match=message):
        function(*schools()[:2], clusters=clusters)


def test_row_labels_passed_as_groups_are_sent_to_clusters():
    X, y, school = schools()
    for groups in ("school", ["school"], X.school, school, list(school)):
        with pytest.raises(ValueError, match="clusters="):
            ff.select(X, y, groups=groups)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.integers(0, 12), min_size=6, max_size=60), st.integers(0, 99))
def test_folds_keep_groups_whole(labels, seed):
    groups = np.array([*labels, 20, 21, 22])
    folds = assign_folds(len(groups), 3, seed, groups % 2, groups)
    assert pd.Series(folds).groupby(groups).nunique().max() == 1
    assert set(folds) == {0, 1, 2}
