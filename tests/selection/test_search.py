import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

import fitfit_jax as ff
from fitfit_jax.data.folds import assign_folds
from fitfit_jax.data.sampling import sample_rows

METHODS = ["auto", "forward", "backward", "exhaustive"]


def fitted(model, X, fit, subset, weights=None):
    return model.fit(X[list(subset)], fit, sample_weight=weights).predict(X[list(subset)])


@pytest.mark.parametrize("method", METHODS)
def test_every_method_orders_the_variables_by_effect(plane, linear, method):
    path = ff.search(plane.X, plane.fit, method=method, **linear)
    assert path.subsets[:5] == tuple(tuple("abcd"[:size]) for size in range(5))
    assert path.fits.shape == (8, 250)
    assert path.r2[[0, 4]] == pytest.approx([0, 1], abs=1e-6)


@pytest.mark.parametrize(
    ("family", "peer"),
    [
        (ff.Linear(), LinearRegression()),
        (ff.BigTree(min_leaf_size=8), DecisionTreeRegressor(min_samples_leaf=8)),
    ],
)
def test_exhaustive_search_matches_a_brute_force_loop(family, peer):
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.standard_normal((250, 6)) @ rng.random((6, 6)), columns=list("abcdef"))
    fit = X.a - X.b + np.sin(X.c) * X.d
    path = ff.search(X, fit, method="exhaustive", surrogate=family, scoring="in_sample", max_size=5)
    for size in range(1, 6):
        errors = {
            subset: np.mean((fit - fitted(peer, X, fit, subset)) ** 2)
            for subset in itertools.combinations(X, size)
        }
        assert tuple(sorted(path.subsets[size])) == min(errors, key=errors.get)
        assert path.losses[size] == pytest.approx(min(errors.values()) ** 0.5, rel=1e-4)


def test_held_out_fits_come_from_the_other_folds(plane):
    path = ff.search(plane.X, plane.fit, surrogate=ff.Linear(), seed=3)
    X, folds = plane.X[["a", "b"]], assign_folds(250, 5, seed=3)
    for fold in range(5):
        peer = LinearRegression().fit(X[folds != fold], plane.fit[folds != fold])
        assert path.fits[2, folds == fold] == pytest.approx(
            peer.predict(X[folds == fold]), abs=1e-4
        )
    whole = fitted(LinearRegression(), X, plane.fit, "ab")
    assert path.surrogate(2).predict(X) == pytest.approx(whole, abs=1e-4)


def test_in_sample_scoring_favours_continuous_noise_and_held_out_scoring_does_not():
    data = ff.simulate.binary_signals(250)
    options = {"method": "forward", "surrogate": ff.BigTree(), "max_size": 3}
    assert ff.search(data.X, data.f, scoring="in_sample", **options).subsets[1][0] not in data.truth
    assert set(ff.search(data.X, data.f, **options).subsets[3]) == set(data.truth)


@pytest.mark.parametrize("method", METHODS)
def test_kept_variables_are_in_every_subset_and_count_towards_max_size(plane, linear, method):
    path = ff.search(plane.X, plane.fit, method=method, keep="g", max_size=3, **linear)
    assert path.subsets == (("g",), ("g", "a"), ("g", "a", "b"))
    assert path.is_cut_off


def test_a_search_that_stops_after_its_gains_is_not_cut_off(plane, linear):
    assert not ff.search(plane.X, plane.fit, method="forward", max_size=5, **linear).is_cut_off


@pytest.mark.parametrize("method", METHODS)
def test_a_group_enters_as_one(plane, linear, method):
    path = ff.search(plane.X, plane.fit, method=method, groups={"pair": ["c", "b"]}, **linear)
    assert path.subsets[1:3] == (("a",), ("a", "c", "b"))
    assert path.sizes[2] == 2


def test_a_factor_is_one_variable(plane, linear):
    X = plane.X.assign(kind=np.resize(list("pqrst"), 250))
    fit = plane.fit + 20 * X.kind.isin(["q", "s"])
    assert ff.search(X, fit, max_size=2, **linear).subsets[2] == ("kind", "a")


def test_weights_decide_which_points_count(plane, linear):
    first = np.arange(250) < 125
    fit, weights = np.where(first, plane.X.e, plane.X.f), np.where(first, 1.0, 50.0)
    path = ff.search(plane.X, fit, weights=weights, max_size=1, **linear)
    assert path.subsets[1] == ("f",)
    expected = fitted(LinearRegression(), plane.X, fit, "f", weights)
    assert path.fits[1] == pytest.approx(expected, abs=1e-4)
    assert ff.search(plane.X, fit, weights=1 / weights, max_size=1, **linear).subsets[1] == ("e",)


@pytest.mark.parametrize("method", METHODS)
def test_costs_give_a_frontier_that_prefers_a_cheap_copy(plane, linear, method):
    X = plane.X.assign(copy=plane.X.a + 0.1 * plane.X.g)
    path = ff.search(X, plane.fit, method=method, costs={"a": 10}, **linear)
    assert (np.diff(path.costs) >= 0).all()
    assert (np.diff(path.losses) < 0).all()
    assert set(ff.posterior_loss(plane.draws, path).choose(0.5)) == {"copy", "b", "c"}


def test_the_loss_ranks_the_candidates(plane, linear):
    # A few large errors decide the RMSE, and many small ones the MAE.
    X = plane.X.assign(rare=np.arange(250) < 3)
    fit = X.a + 15 * X.rare

    def first(loss):
        return ff.search(X, fit, loss=loss, max_size=1, **linear).subsets[1]

    assert first("rmse") == first(lambda f, g: jnp.abs(f - g).max()) == ("rare",)
    assert first("mae") == first(lambda f, g: jnp.abs(f - g)) == ("a",)


def test_constants_are_never_offered_and_one_of_two_duplicates_is(plane, linear):
    X = plane.X.assign(again=plane.X.a, one=1.0, nothing=np.nan)
    path = ff.search(X, plane.fit, **linear)
    assert path.subsets[3] == ("a", "b", "c")
    assert not {"one", "nothing"}.intersection(*path.subsets[-1:])


def test_a_constant_fit_needs_no_variable(plane, linear):
    path = ff.search(plane.X, np.full(250, 7.1), **linear)
    assert ff.posterior_loss(np.full((3, 250), 7.1), path).choose() == ()


@pytest.mark.parametrize(("scale", "shift"), [(1e-8, 0), (1e12, 0), (1, 1e9)])
def test_the_units_of_the_fit_do_not_matter(plane, linear, path, scale, shift):
    moved = ff.search(plane.X, scale * plane.fit + shift, method="forward", **linear)
    assert moved.subsets[:5] == path.subsets[:5]
    loss, expected = (
        ff.posterior_loss(scale * plane.draws + shift, moved),
        ff.posterior_loss(plane.draws, path),
    )
    assert loss.values / scale == pytest.approx(expected.values, rel=1e-4)


def test_a_large_table_is_sampled_and_its_draws_follow(plane, linear):
    path = ff.search(plane.X, plane.fit, max_points=200, **linear)
    assert len(set(path.rows)) == 200
    assert path.target == pytest.approx(plane.fit[path.rows])
    expected = np.sqrt(np.mean((plane.draws[:, path.rows] - path.fits[2]) ** 2, axis=1))
    assert ff.posterior_loss(plane.draws, path).values[:, 2] == pytest.approx(expected)


def test_sampled_shares_keep_a_weighted_mean():
    weights = np.random.default_rng(0).lognormal(sigma=2, size=2000) * (np.arange(2000) % 7 > 0)
    values = np.log1p(weights)
    means = [
        shares @ values[rows] for rows, shares in (sample_rows(weights, 200, s) for s in range(200))
    ]
    assert np.mean(means) == pytest.approx(np.average(values, weights=weights), abs=0.01)


def test_a_surrogate_is_a_differentiable_function_of_its_variables(path, plane):
    surrogate = path.surrogate(4)
    points = plane.X[list(surrogate.variables)].to_numpy()
    assert np.asarray(surrogate(points)) == pytest.approx(surrogate.predict(plane.X), abs=1e-4)
    assert np.asarray(jax.grad(surrogate)(points[0])) == pytest.approx([4, -3, 2, 0.1], abs=1e-4)
    with pytest.raises(ValueError, match="last axis"):
        surrogate(points[:, :3])


def test_a_hopeless_search_is_refused_with_its_count_and_what_would_fit():
    X = np.random.default_rng(0).random((20, 40))
    with pytest.raises(ValueError, match=r"1,099,511,627,775 subsets.*max_size=4 or less"):
        ff.search(X, X[:, 0], method="exhaustive")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "stepwise"}, "method must be one of"),
        ({"scoring": "cv"}, "scoring must be one of"),
        ({"keep": ["z"]}, "keep names no variable"),
        ({"keep": ["a", "b"], "max_size": 1}, "at least 2"),
        ({"groups": [["a", "b"], ["b", "c"]]}, "must not overlap"),
        ({"groups": {"a": ["b", "c"]}}, "name of another variable"),
        ({"costs": {"a": -1}}, "not negative"),
        ({"costs": {"z": 1}}, "costs names no variable"),
        ({"costs": [1, 2]}, "list all 7"),
        ({"weights": np.arange(250) == 0}, "at least 2 points"),
        ({"surrogate": ff.Linear}, "pass an instance"),
        ({"fit": np.zeros(9)}, "there are 250 points"),
        ({"fit": np.full(250, np.nan)}, "missing or infinite"),
        ({"loss": "kl"}, "must be probabilities"),
        ({"loss": lambda f, g: jnp.log(f - g)}, "must be finite"),
    ],
)
def test_bad_options_are_refused_with_the_cause(plane, linear, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ff.search(plane.X, **{"fit": plane.fit, **linear, **options})


def test_families_are_compared_on_the_same_points(plane):
    fit = 2 * np.abs(plane.X.a) + 0.5 * plane.X.b
    table = ff.compare_surrogates(plane.X, fit, [ff.Linear(), ff.Additive()]).table()
    assert list(table.family) == ["Linear", "Additive"]
    assert table.variables[1] == "a, b"
    assert table.best_r2[0] < 0.5 < 0.9 < table.r2[1]


def test_batched_fits_rank_as_single_ones_do(plane, monkeypatch):
    def search():
        return ff.search(plane.X, np.sin(plane.fit), method="exhaustive", surrogate=ff.Linear())

    single = search()
    monkeypatch.setattr("fitfit_jax.selection.search.cross_fitting._WORTH_BATCHING", 2)
    assert search().subsets == single.subsets
