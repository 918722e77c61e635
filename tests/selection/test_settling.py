"""Chains that have not settled are run again, unless the caller chose their length."""

import numpy as np
import pytest

import fitfit_jax as ff
from experiments.real_noise import PROBLEMS
from fitfit_jax.selection import pipeline


@pytest.fixture(scope="module")
def slow_to_settle():
    """The first sweeps fit the errors of the noisy region with useless variables."""
    return PROBLEMS["one noisy region"](np.random.default_rng(8606))[:2]


@pytest.fixture
def runs(monkeypatch):
    """The sweeps of each first stage that is sampled."""
    seen, sample = [], ff.SoftBart.sample

    def counted(stage, *more, **options):
        seen.append(stage.num_warmup + stage.num_draws * stage.thin)
        return sample(stage, *more, **options)

    monkeypatch.setattr(ff.SoftBart, "sample", counted)
    return seen


@pytest.fixture
def never_settled(monkeypatch):
    monkeypatch.setattr(pipeline, "why_unsettled", lambda result: "The chains disagree.")


@pytest.mark.slow
def test_what_the_warm_up_overfitted_is_not_selected(slow_to_settle):
    assert set(ff.select(*slow_to_settle).selected) == {"x1", "x2"}


def test_settled_chains_run_once(runs):
    ff.select(*ff.simulate.friedman(300, 6)[:2])
    assert runs == [1000]


@pytest.mark.usefixtures("never_settled")
@pytest.mark.slow
def test_unsettled_chains_run_once_more_and_keep_what_was_found(runs):
    X, y, _, truth = ff.simulate.friedman(300, 6)
    y = np.where(np.arange(300) == 7, -999, y)
    result = ff.select(X.set_axis(X.index + 100), y)
    assert runs == [1000, 4000]
    assert result.posterior.settings.thin == 4
    assert (set(result.selected), result.outliers) == (set(truth), (107,))
    assert result.signal.has_signal


@pytest.mark.usefixtures("never_settled")
def test_a_length_that_the_caller_set_is_kept(runs):
    model = ff.SoftBart.for_selection(num_draws=200)
    ff.select(*ff.simulate.friedman(300, 6)[:2], model=model)
    assert runs == [700]


@pytest.mark.usefixtures("never_settled")
@pytest.mark.slow
def test_folds_run_again_as_select_would(runs):
    ff.validate(*ff.simulate.friedman(300, 6)[:2], folds=2, model=ff.SoftBart(num_chains=1))
    assert sorted(runs) == [1000, 1000, 4000, 4000]
