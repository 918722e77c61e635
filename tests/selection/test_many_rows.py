"""A long table, in small: samples start at 500 rows here."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import fitfit_jax as ff
from fitfit_jax.data.clusters import Clusters
from fitfit_jax.data.response import encode_data
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.models.training import Training
from fitfit_jax.selection import many_rows

MODEL = ff.SoftBart.for_selection(num_warmup=300, num_draws=200, num_chains=2, sample_above=1000)


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    monkeypatch.setattr(many_rows, "FIRST_SAMPLE", 500)


def training_of(X, y, **options):
    return Training.of(*encode_data(X, y, **options), np.ones(len(X)), MODEL)


def sizes(training, model=MODEL):
    return [len(rows) for rows in many_rows.samples(model, training, seed=0)]


def test_samples_grow_and_wait_for_rare_classes_and_small_clusters():
    X, y, *_ = ff.simulate.friedman(70_000, 5)
    plain = training_of(X, y)
    assert sizes(plain) == [500, 4000, 32_000]
    assert sizes(plain, ff.Bart.for_selection()) == sizes(plain, ff.SoftBart()) == []
    assert sizes(training_of(X, y > np.quantile(y, 0.995))) == [32_000]
    clusters = Clusters(np.arange(70_000) % 300)
    assert sizes(replace(plain, design=replace(plain.design, clusters=clusters))) == [4000, 32_000]


@pytest.mark.parametrize(
    "version", ["plain", "probit", "categorical", "ordinal", "counts", "survival"]
)
def test_the_other_rows_measure_what_a_left_out_variable_would_gain(version):
    scenario = ff.Scenario("", ff.simulate.linear, 60_000, 6, version)
    X, y, f, truth = scenario.simulate(seed=0)
    training = training_of(X, y, **scenario.options)
    response, spare = training.response, next(name for name in X if name not in truth)
    kind, wrong = OUTCOMES[response.outcome], 0.3 * X[spare].to_numpy()
    wrong *= kind.to_additive(f).std()
    across = {"categorical": [1, 0, 0], "ordinal": [1, 1, 1]}.get(version, 1)
    fit = kind.shifted(f, np.multiply.outer(wrong, across))
    constant = kind.average(f, np.full(len(f), 1 / len(f)))
    result = SimpleNamespace(
        outcome=response.outcome,
        surrogate=SimpleNamespace(predict=lambda _: fit),
        path=SimpleNamespace(constant=constant),
    )

    gains = many_rows._gains_left(result, training, np.arange(len(X)))
    none, some, best = (many_rows._losses(response, each).mean() for each in (constant, fit, f))
    is_spare = X.columns == spare
    # Each class takes its step alone, so their gains overlap.
    most = 2 if version == "categorical" else 1.25
    assert 0.75 < gains[is_spare][0] / ((some - best) / (none - some)) < most
    assert gains[~is_spare].max() < 0.01


@pytest.mark.slow
def test_a_sample_gives_the_true_set_a_true_interval_and_all_the_wild_rows():
    X, y, f, truth = ff.simulate.friedman(20_000, 8)
    wild = np.arange(7, 20_000, 200)
    y[wild] = 999
    result = ff.select(X, y, model=MODEL, max_points=1000)
    assert result.rows_fitted == (500, 20_000)
    assert "500 of the 20,000 rows" in str(result)
    assert set(result.selected) == set(truth)
    assert result.outliers == tuple(wild)
    stated = result.table()["loss"][result.position]
    assert 2 / 3 < stated / np.sqrt(np.mean((result.predict(X) - f) ** 2)) < 3 / 2
    assert result.accuracy["rmse"]["selected"] == pytest.approx(np.hypot(1, stated), rel=0.1)


@pytest.mark.slow
def test_a_rare_flag_that_the_sample_misses_is_found_in_the_other_rows():
    X, y, _, truth = ff.simulate.linear(6000, 4, coefficients=(2.0, -1.5))
    (first,) = many_rows.samples(MODEL, training_of(X, y), seed=0)
    flagged = np.setdiff1d(np.arange(6000), first)[:30]
    X["flag"] = np.isin(np.arange(6000), flagged)
    result = ff.select(X, y + 12 * X["flag"], model=MODEL, surrogate=ff.Linear())
    assert result.rows_fitted is None
    assert set(result.selected) == {*truth, "flag"}


@pytest.mark.slow
def test_rows_that_repeat_a_setting_of_x_can_be_sampled():
    X, _, f, truth = ff.simulate.linear(40, 4, coefficients=(2.0, -1.5))
    rows = np.arange(4000) % 40
    y = f[rows] + np.random.default_rng(0).standard_t(4, len(rows))
    result = ff.select(X.iloc[rows].reset_index(drop=True), y, model=MODEL, surrogate=ff.Linear())
    assert result.posterior.clusters is not None
    assert result.rows_fitted == (500, 4000)
    assert set(result.selected) == set(truth)
