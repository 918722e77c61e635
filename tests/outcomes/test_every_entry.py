"""Every outcome, through every way into the library. x1 and x2 matter, and x3 and x4 do not.

Short runs of hard trees and outside models may add a useless variable, so of those only the first
two are checked. `experiments.outcomes` measures how often the default is exactly right.
"""

import json
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

import fitfit_jax as ff
from fitfit_jax.losses import as_loss

N, TRUTH = 500, {"x1", "x2"}
RUN = {"num_warmup": 200, "num_draws": 150, "num_chains": 2}
VERSIONS = [
    "categorical",
    *(pytest.param(name, marks=pytest.mark.slow) for name in ("ordinal", "counts", "survival")),
]

pytestmark = pytest.mark.filterwarnings("ignore::fitfit_jax.SelectionWarning")


def plane(n, p, *, seed):
    return ff.simulate.linear(n, p, seed=seed, coefficients=(1.0, -1.0))


class Case(NamedTuple):
    scenario: ff.Scenario
    X: pd.DataFrame
    y: Any
    new: pd.DataFrame
    new_y: Any
    new_f: np.ndarray

    @property
    def options(self):
        return self.scenario.options

    def share_explained(self, predictions, outcome):
        """Of the loss from the true f that a constant has."""
        loss, typical = as_loss(None, outcome), self.new_f.mean(axis=0)
        return (
            1 - loss(self.new_f, np.asarray(predictions)).mean() / loss(self.new_f, typical).mean()
        )


@pytest.fixture(scope="module", params=VERSIONS)
def case(request):
    scenario = ff.Scenario("plane", plane, N, 4, request.param)
    X, y, f, _ = scenario.simulate(1, N)
    return Case(scenario, X[:N], y[:N], X[N:], y[N:], f[N:])


@pytest.fixture(scope="module")
def result(case):
    return ff.select(case.X, case.y, model=ff.SoftBart.for_selection(**RUN), **case.options)


def test_select_finds_the_variables_and_predicts_from_them_alone(case, result):
    assert set(result.selected) == TRUTH
    assert result.signal.has_signal
    assert case.share_explained(result.predict(case.new[["x2", "x1"]]), result.outcome) > 0.9
    assert_array_equal(result.predict(case.new[7:8]), np.asarray(result.predict(case.new))[7:8])
    assert len(result.predict(case.new[:0])) == 0


def test_the_loss_posterior_is_the_loss_of_each_draw(result):
    draws, path = result.posterior.draws(result.path.points), result.path
    for position, fit in enumerate(path.fits):
        expected = path.loss.distance(draws[::40], fit, path.sample.shares)
        assert_allclose(result.loss.values[::40, position], expected, rtol=1e-4)


def test_the_surrogate_is_a_jax_function_too(case, result):
    points = case.new[list(result.selected)][:5]
    assert_allclose(result.surrogate(points.to_numpy()), result.predict(points), rtol=1e-3)


@pytest.mark.slow
def test_nothing_is_selected_on_noise(case):
    model = ff.Bart.for_selection(**RUN)
    result = ff.select(case.new, case.y, model=model, **case.options)
    assert (result.selected, result.signal.has_signal) == ((), False)
    assert np.ptp(np.asarray(result.predict(case.new)), axis=0).max() == 0


@pytest.mark.slow
def test_hard_trees_fit_it_and_their_intervals_hold_the_truth(case):
    posterior = ff.fit_bart(case.X, case.y, num_trees=50, **RUN, **case.options)
    assert case.share_explained(posterior.predict(case.new), posterior.outcome) > 0.8
    band, f = posterior.interval(case.new), case.new_f.ravel()
    assert np.mean((band["lower"] <= f) & (f <= band["upper"])) > 0.8
    assert_allclose(band["mean"], np.ravel(posterior.predict(case.new)), rtol=1e-4)
    assert_array_equal(posterior.chain(1).draws(case.new[:3]), posterior.draws(case.new[:3])[150:])
    assert posterior.split_counts.shape == (2, 150, 4)


@pytest.mark.parametrize("family", [ff.Linear(), ff.Additive(), ff.BigTree(), Ridge()], ids=repr)
@pytest.mark.slow
def test_every_family_of_surrogates_serves(case, result, family):
    path = ff.search(case.X, result.posterior, surrogate=family, method="forward", max_size=2)
    assert set(path.subsets[-1]) == TRUTH
    assert case.share_explained(path.predict(case.new)[-1], path.outcome) > 0.7
    if not isinstance(family, Ridge):
        assert len(path.surrogates[-1].table())


@pytest.mark.slow
def test_clusters_get_intercepts(case):
    school = np.arange(N) % 25
    result = ff.select(
        case.X.assign(school=school),
        case.y,
        clusters="school",
        model=ff.Bart.for_selection(**RUN),
        **case.options,
    )
    assert set(result.selected[:2]) == TRUTH
    assert result.posterior.clusters.table()["mean"].abs().max() < 1
    known, unseen = (
        result.posterior.interval(case.X[:9], clusters=labels).eval("upper - lower").mean()
        for labels in (school[:9], school[:9] + 99)
    )
    assert unseen > 0.9 * known


@pytest.mark.slow
def test_held_out_scores_gain_with_the_true_variables(case, result):
    refits = ff.refit(case.X, case.y, result, model=ff.Bart.for_selection(**RUN))
    table = ff.held_out_loss(case.new, case.new_y, result, refits).table()
    assert table["gain"][0] == pytest.approx(0, abs=1e-9)
    assert table["gain"][2] > 5 * table["gain_se"][2]
    assert table["refit_gain"][2] > 0.7 * table["gain"][2]
    assert ff.posterior_loss(result.posterior, result.path, fits=refits.fits).values.shape[1] == 5


@pytest.mark.slow
def test_validate_repeats_it_in_folds(case):
    model = ff.Bart.for_selection(**RUN)
    found = ff.validate(case.X, case.y, folds=3, model=model, surrogate=ff.Linear(), **case.options)
    assert (found.frequency[list(TRUTH)] == 1).all()
    assert found.selected.gain[0] > 3 * found.selected.gain_se[0]
    assert "deviance" in str(found)


@pytest.mark.slow
def test_abc_finds_the_variables(case, tmp_path):
    found = ff.abc_forest(case.X, case.y, num_simulations=300, share=0.1, **case.options)
    assert set(found.selected) == TRUTH
    ff.save(found, tmp_path / "abc")
    assert_array_equal(
        ff.load(tmp_path / "abc").extend(25).discrepancies, found.extend(25).discrepancies
    )


@pytest.mark.slow
def test_it_is_saved_whole_plotted_and_reported(case, result, tmp_path):
    ff.save(result, tmp_path / "result")
    again = ff.load(tmp_path / "result")
    assert str(again) == str(result)
    for one, other in ((again, result), (again.posterior, result.posterior)):
        assert_array_equal(one.predict(case.new), other.predict(case.new))
    assert result.path.plot_fits().size
    ff.report(again, tmp_path / "page.html")
    assert result.reading[-1][-20:-3].replace("'", "&#39;") in (tmp_path / "page.html").read_text()


def test_effects_rise_with_x1_and_fall_with_x2(case, result):
    for table in (result.effects(), result.posterior.effects(case.X, ["x1", "x2"])):
        assert table["mean"].between(table["lower"], table["upper"]).mean() > 0.95
        if "class" in table:
            totals = table.groupby(["variable", "value"])["mean"].sum()
            assert_allclose(totals, 0, atol=1e-5)
            moves = table.groupby(["class", "variable"])["mean"].agg(
                lambda m: m.iloc[-1] - m.iloc[0]
            )
            moves = moves[moves.abs().idxmax()[0]]
            assert moves["x1"] * moves["x2"] < -0.1
        else:
            trends = table.groupby("variable")["mean"].agg(lambda m: np.mean(np.diff(m) > 0))
            assert trends["x1"] > 0.8 > 0.2 > trends["x2"]
    assert (result.importance()["lower"] > 0).all()
    assert set(result.posterior.importance(case.X).index[:2]) == TRUTH
    assert result.interactions()["mean"].item() < 0.3
    assert result.plot_effects().size == 2
    assert result.plot_interaction("x1", "x2").collections


def test_limits_from_the_subset_hold_the_truth(case, result):
    new = case.new[["x1", "x2"]]
    band, f = result.interval(new), case.new_f.ravel()
    assert np.mean((band["lower"] <= f) & (f <= band["upper"])) > 0.8
    if result.classes:
        with pytest.raises(ValueError, match="none for classes"):
            result.interval(new, predictive=True)
        return
    limits = result.interval(new, 0.8, predictive=True)
    if result.outcome == "count":
        y = np.asarray(case.new_y)
        assert np.mean((limits["lower"] < y) & (y < limits["upper"])) < 0.8
        assert np.mean((limits["lower"] <= y) & (y <= limits["upper"])) > 0.8
    else:
        chances = [result.survival(new[:1], [limits[end].iloc[0]]) for end in ("lower", "upper")]
        assert_allclose(np.ravel(chances), [0.9, 0.1], atol=0.01)


def test_accuracy_puts_the_subset_beside_all_and_far_from_none(result):
    selected, every, none = result.accuracy.iloc[:, 0]
    assert abs(selected - every) < 0.2 * (none - every)


def test_arviz_gets_the_log_likelihood(case, result):
    exported = result.posterior.to_arviz(case.new[:3], observed=(case.X, case.y))
    values = np.asarray(exported.log_likelihood["y"])
    assert values.shape == (2, 150, N)
    assert -3 < values.mean() < -0.3


@pytest.mark.slow
def test_scikit_learn_takes_it(case, result):
    model = ff.Bart.for_selection(**RUN)
    selector = ff.FitTheFitSelector(model, **case.options).fit(case.X, case.y)
    assert set(selector.selected_[:2]) == TRUTH
    assert set(selector.transform(case.new)) == set(selector.selected_)
    if result.classes:
        fitted = ff.SoftBartClassifier(**RUN).fit(case.X, case.y)
        assert set(fitted.predict(case.new)) == set(fitted.classes_)
        predictions = fitted.predict_proba(case.new)
    else:
        likelihood = "negative-binomial" if case.options else "auto"
        fitted = ff.SoftBartRegressor(likelihood=likelihood, **RUN).fit(case.X, case.y)
        predictions = fitted.predict(case.new)
    assert fitted.posterior_.outcome == result.outcome
    assert case.share_explained(predictions, result.outcome) > 0.9


@pytest.mark.slow
def test_an_outside_model_can_be_the_first_stage(case, result):
    model = LogisticRegression() if result.classes else PoissonRegressor(alpha=0)
    if result.outcome == "survival":
        with pytest.raises(ValueError, match="one of our forests"):
            ff.select(case.X, case.y, model=model)
        return
    assert set(ff.select(case.X, case.y, model=model, **case.options).selected[:2]) == TRUTH
    fitted = model.fit(case.X, np.asarray(case.y))
    found = ff.select(case.X, case.y, model=fitted, held_out=(case.new, case.new_y), **case.options)
    assert (set(found.selected[:2]), found.signal.has_signal) == (TRUTH, True)


def test_the_command_line_selects_and_predicts(case, result, fitfit):
    table, options = case.X.copy(), [f"--{k.replace('_', '-')}={v}" for k, v in RUN.items()]
    if result.outcome == "survival":
        table = table.assign(y=case.y.time, status=np.where(case.y.event, "dead", "alive"))
    table = table.assign(y=case.y) if "y" not in table else table
    table.to_csv("t.csv", index=False)
    options += {
        "ordinal": ["--levels", "a,b,c,d"],
        "count": ["--outcome", "count"],
        "survival": ["--event", "status"],
    }.get(result.outcome, [])
    told = json.loads(
        fitfit(
            "select", "t.csv", "--target", "y", "--json", "--save", "m", "--no-accuracy", *options
        ).out
    )
    assert (set(told["selected"]), told["data"]["outcome"]) == (TRUTH, result.outcome)
    case.new.to_csv("new.csv", index=False)
    fitfit("predict", "m", "new.csv", "--output", "p.csv")
    written = pd.read_csv("p.csv").drop(columns="row").squeeze(axis=1)
    assert case.share_explained(written, result.outcome) > 0.9
    fitfit("predict", "m", "new.csv", "--interval", "0.9", "--output", "p.csv")
    limits = pd.read_csv("p.csv")
    lower, upper = (limits.filter(like=end).to_numpy() for end in ("lower", "upper"))
    assert lower.shape == (N, written.size // N)
    assert np.mean((lower <= (f := written.to_numpy().reshape(N, -1))) & (f <= upper)) > 0.9


@pytest.mark.slow
def test_a_study_scores_it(case):
    def method(X, y, seed, **options):
        return ff.select(X, y, model=ff.Bart.for_selection(**RUN), seed=seed, **options)

    row = ff.run_study([case.scenario], {"select": method}, 1).iloc[0]
    assert row["recall"] == 1
    assert 0 < row["excess_loss"] < 0.3 < row["held_out_loss"]
