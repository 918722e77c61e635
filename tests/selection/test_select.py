"""The whole method. `experiments/recovery.py` repeats the recovery checks over many seeds."""

import warnings
from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import fitfit_jax as ff
from experiments.recovery import SCENARIOS
from fitfit_jax.models.bart.tree_sum import TreeSum
from fitfit_jax.selection.loss.chance import Chance

REQUIRED = {"friedman", "binary-columns", "interactions", "noise", "weak"}
FIVE = {"x1", "x2", "x3", "x4", "x5"}


@pytest.fixture(scope="module")
def data():
    """Friedman's problem, with a copy of x5 whose correlation with it is 0.995."""
    data = ff.simulate.friedman(1000, 10)
    noise = 0.1 * data.X.x5.std() * np.random.default_rng(1).standard_normal(1000)
    return data._replace(X=data.X.assign(near=data.X.x5 + noise))


@pytest.fixture(scope="module")
def result(data):
    return ff.select(data.X, data.y)


def from_draws(plane, draws=None, **options):
    model = plane.draws if draws is None else draws
    return ff.select(plane.X, model=model, surrogate=ff.Linear(), **options)


@pytest.mark.filterwarnings("ignore::fitfit_jax.SelectionWarning")
@pytest.mark.parametrize(
    "scenario",
    [
        pytest.param(s, id=s.name, marks=() if s.name in REQUIRED else pytest.mark.slow)
        for s in SCENARIOS
        if s.name in REQUIRED | {"friedman-wide", "noise-wide", "missing", "factors", "correlated"}
    ],
)
@pytest.mark.slow
def test_the_defaults_find_exactly_the_true_variables(scenario):
    data = scenario.simulate(seed=0)
    assert set(ff.select(data.X, data.y).selected) == set(data.truth)


def test_cars(reference_data):
    cars = pd.read_csv(reference_data / "susedcars.csv")
    selected = set(ff.select(cars.drop(columns="price"), cars.price).selected)
    assert {"year", "mileage"} <= selected
    assert len(selected - {"year", "mileage", "trim"}) <= 1


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::fitfit_jax.SelectionWarning")
def test_credit(reference_data):
    credit = pd.read_csv(reference_data / "credit_default.csv")[:24_000]
    result = ff.select(credit.iloc[:, :-1], credit.iloc[:, -1], max_size=4)
    assert result.selected[0] == "PAY_0"
    assert result.loss.name == "kl"
    assert 0 < result.predict(credit).min() < result.predict(credit).max() < 1


def test_a_near_copy_is_a_substitute_and_not_selected_with_its_original(result):
    assert set(result.selected) == FIVE
    assert {name: found for name, found in result.substitutes.items() if found} == {"x5": ("near",)}
    assert "near could replace x5 within the tolerance." in result.notes
    assert [set(subset) for subset in result.alternatives] == [FIVE ^ {"x5", "near"}]
    assert "near tie: another subset does" in str(result)


def test_a_near_copy_that_costs_a_tenth_is_chosen(data, result):
    cheap = ff.select(data.X, model=result.posterior, costs={"near": 0.1})
    assert set(cheap.selected) == FIVE ^ {"x5", "near"}


def test_predictions_need_only_the_selected_columns(result):
    new = ff.simulate.friedman(500, 5, seed=9)
    predicted = result.predict(new.X.iloc[:, ::-1])
    assert np.std(predicted - new.f) < 0.15 * np.std(new.f)
    assert result.predict(new.X[3:4]) == predicted[3]


def test_a_clear_case_has_no_warning_and_every_chain_agrees(result):
    assert result.warnings == ()
    assert result.chain_choices == (result.selected,) * 4


def test_the_printed_result_gives_the_answer_and_marks_its_row(result):
    lines = repr(result).splitlines()
    assert lines[0].startswith("Selected 5 of 11 variables: x4, ")
    assert [line.split()[0] for line in lines if line.endswith("<- selected")] == ["5"]
    assert max(map(len, lines)) <= 100
    assert result.table().query("selected").variables.item() == ", ".join(result.selected)


def test_the_three_steps_give_the_same_answer_whatever_the_cores(data, result, monkeypatch):
    monkeypatch.setattr("fitfit_jax.runtime.batching.num_workers", lambda wide: 1)
    # The model reads the points, so the outcome among them is not a candidate.
    path = ff.search(data.X.assign(y=data.y), result.posterior)
    assert np.array_equal(path.fits, result.path.fits)
    assert ff.posterior_loss(result.posterior, path).choose() == result.selected


def test_a_second_table_of_similar_size_compiles_nothing(result, caplog):
    other = ff.simulate.friedman(950, 14, seed=3)
    with jax.log_compiles():
        ff.select(other.X, other.y)
        jax.jit(lambda: 1)()
    assert sum("Compiling" in message for message in caplog.messages) == 1


def test_choosing_again_needs_no_refit(result):
    looser = result.choose(tolerance=1.4)
    assert looser.selected == result.selected[:4]
    assert looser.path is result.path
    assert set(looser.with_substitutes().substitutes) == set(looser.selected)


@pytest.mark.parametrize("k", ["learned", "auto"])
@pytest.mark.slow
def test_hard_trees_that_learn_k_keep_a_signal_that_no_single_column_shows(k):
    X, y, _, truth = ff.simulate.interactions(300, 10, seed=11)
    assert set(ff.select(X, y, model=ff.Bart.for_selection(k=k)).selected) == set(truth)


def test_on_noise_nothing_is_selected_and_the_result_says_why():
    data = ff.simulate.pure_noise(500, 10, seed=1)
    result = ff.select(data.X, data.y)
    assert "no sign of a signal" in result.answer
    assert np.ptp(result.predict(data.X)) == 0
    pyplot.close(result.plot().figure)


def test_the_points_that_matter_decide(data, result):
    at = data.X.assign(x3=0.5, x4=0.5)
    assert set(ff.select(data.X, model=result.posterior, at=at).selected) == FIVE - {"x3", "x4"}


def test_a_fitted_model_is_checked_on_held_out_rows(data, result):
    new = data.X[:200], np.random.default_rng(0).permutation(data.y[:200])
    assert ff.select(data.X, model=result.posterior, held_out=new).selected == ()


@pytest.mark.slow
def test_without_a_forest_the_pool_grows_to_hold_every_true_variable():
    X = np.random.default_rng(0).standard_normal((250, 30))
    result = ff.select(X, model=X[:, 12:].sum(axis=1), surrogate=ff.Linear())
    assert set(result.selected) == set(result.encoder.names[12:])
    assert result.loss is None
    assert any("no draws" in note for note in result.notes)


def test_every_copy_is_listed_as_a_substitute(plane):
    copies = {f"a{scale}": scale * plane.X.a for scale in range(1, 6)}
    X = plane.X.assign(**copies, vague=plane.X.a + plane.X.g)
    result = ff.select(X, model=plane.draws, surrogate=ff.Linear())
    first = result.selected[0]
    assert {first, *result.substitutes[first]} == {"a", *copies}


def test_the_result_explains_a_variable_left_out_as_chance(plane):
    strict = from_draws(plane)
    assert strict.selected == ("a", "b", "c")
    values = strict.loss.values.copy()
    values[::2, 3] += 1
    chance = Chance(2.0 * strict.path.sizes, 0 * strict.path.sizes)
    result = replace(strict, distances=replace(strict.loss, values=values, chance=chance))
    assert (result.selected, round(result.probability, 1)) == (("a", "b", "c"), 0.5)
    assert "all the same: reaching 0.9 would take d too" in result.notes[0]
    assert result.choose(probability=0.9).selected == ("a", "b", "c", "d")


def test_a_search_that_is_cut_off_warns(plane):
    with pytest.warns(ff.SelectionWarning, match="Raise max_size"):
        from_draws(plane, max_size=2)


def test_a_family_that_cannot_copy_the_fit_warns(plane):
    with pytest.warns(ff.SelectionWarning, match="best subset reproduces only"):
        from_draws(plane, plane.draws + 9 * (plane.X.e * plane.X.f).to_numpy())


def test_chains_that_disagree_warn(plane):
    chains = plane.draws[:200].reshape(4, 50, 250).copy()
    chains[0] += 4 * plane.X.g.to_numpy()
    with pytest.warns(ff.SelectionWarning, match="for longer"):
        from_draws(plane, chains)
    with warnings.catch_warnings(action="error"):
        from_draws(plane, chains[1:])


def test_bad_options_are_refused_before_the_first_stage_runs(data, monkeypatch):
    monkeypatch.setattr(TreeSum, "sample", None)
    for options in ({"keep": "x99"}, {"loss": "kl"}, {"tolerance": -1}, {"method": "all"}):
        with pytest.raises(ValueError, match=next(iter(options))):
            ff.select(data.X, data.y, **options)
    with pytest.raises(TypeError, match="needs y"):
        ff.select(data.X)


def test_a_poor_copy_is_blamed_on_an_outlier_only_if_one_is_the_cause(plane):
    """Both additions have a variance of 360, beside 29 that the variables explain."""
    wild, rough = 300 * (np.arange(250) == 7), 19 * np.random.default_rng(0).normal(size=250)
    for extra, advice in [(wild, "outliers in y"), (rough, "more points")]:
        with pytest.warns(ff.SelectionWarning, match=advice):
            result = from_draws(plane, plane.draws + extra)
        assert result.path.r2.max() == pytest.approx(29 / 389, abs=0.06)


@pytest.mark.parametrize("clusters", [None, np.arange(500) // 5], ids=["rows", "clusters"])
@pytest.mark.slow
def test_strong_variables_are_kept_where_a_few_points_hold_most_of_f(clusters):
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 5, (500, 8))
    f = X[:, 0] * X[:, 1] ** 2 / (X[:, 2] * X[:, 3] ** 2)
    result = ff.select(X, f + 0.3 * f.std() * rng.normal(size=500), clusters=clusters)
    assert set(result.selected) == {"x1", "x2", "x3", "x4"}


@pytest.mark.parametrize(("fluke", "expected"), [(0.0, 4), (1.0, 3)])
def test_a_gain_that_is_a_fluke_selects_nothing_more(plane, fluke, expected):
    loss = from_draws(plane).loss
    sizes, values = loss.path.sizes, loss.values.copy()
    values[:, sizes <= 3] = np.sqrt(values[:, sizes <= 3] ** 2 + 1)
    lucky = replace(loss, values=values, chance=Chance(0 * sizes, fluke * (sizes > 3)))
    assert len(lucky.choose()) == expected


@pytest.mark.slow
def test_what_the_forest_ignores_gains_only_by_flukes():
    X, y, *_ = ff.simulate.linear(300, 4, coefficients=(3, 2), noise=0.3)
    posterior = ff.fit_soft_bart(X, y, split_weights=[1, 1, 0, 0], num_chains=1)
    path = ff.search(X, posterior, method="forward", surrogate=ff.Linear())
    shifts = np.array([0, 0, 1, 0.5, 0])[:, None]
    flukes = ff.posterior_loss(posterior, path, fits=path.fits + shifts).chance.flukes
    np.testing.assert_allclose(flukes, [0, 0, 0, 0.75, 1], atol=0.01)

    # x2 is credited with its own variance, and the quarter more that four shuffles leave.
    shifts = np.array([0, 5, 0, 0, 0])[:, None]
    flukes = ff.posterior_loss(posterior, path, fits=path.fits + shifts).chance.flukes
    credited = 25 + path.losses[1] ** 2 - flukes[2]
    assert credited == pytest.approx(1.25 * np.var(2 * X.x2), rel=0.15)
