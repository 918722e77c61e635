"""The library inside other people's programs: their data, weights, settings and processes."""

import subprocess
import sys
import threading
import time

import jax
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import RandomizedSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fitfit_jax as ff
from fitfit_jax.runtime.batching import spread
from fitfit_jax.runtime.cores import limited_to, num_cores
from fitfit_jax.runtime.scikit import fit_clone

QUICK = {"surrogate": ff.Linear(), "method": "forward"}
RUN = {"num_warmup": 60, "num_draws": 40, "num_chains": 2}
X, Y, *_ = ff.simulate.linear(150, 3, coefficients=(3.0,))


def test_a_fitted_model_gets_the_callers_own_rows():
    table = pd.DataFrame(
        {
            "id": np.arange(60),
            "code": ["007", " a", "null"] * 20,
            "price": ["$1.50", "$2", "n/a", "$4"] * 15,
            "size": pd.Categorical(["s", "l"] * 30, ["s", "m", "l"]),
            "when": pd.date_range("2024-03-30", periods=60, freq="h", tz="Europe/Paris"),
            "count": pd.array([1, None, 2**53 + 1] * 20, "Int64"),
        }
    )
    seen = []

    def model(points):
        seen.append(points)
        return points["when"].dt.hour

    ff.select(table, model=model, at=table.iloc[::-1, ::-1].assign(other=0), **QUICK).effects()
    ff.search(table, model, **QUICK)
    assert len(seen) > 1
    for points in seen:
        pd.testing.assert_frame_equal(points, table.loc[points["id"]])


def test_a_refit_on_the_path_of_a_fitted_model_sees_only_its_subset():
    path = ff.search(X, LinearRegression().fit(X, Y), **QUICK)
    refits = ff.refit(X, Y, path, model=LinearRegression())
    np.testing.assert_allclose(
        refits.fits[1], LinearRegression().fit(X[["x1"]], Y).predict(X[["x1"]])
    )


def searched(model, name):
    return RandomizedSearchCV(model, {name: [True]}, n_iter=1, cv=2)


@pytest.mark.filterwarnings("ignore:The scoring")
@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: searched(make_pipeline(StandardScaler(), model), "standardscaler__copy"),
        lambda model: make_pipeline(StandardScaler(), searched(model, "fit_intercept")),
        lambda model: TransformedTargetRegressor(
            make_pipeline(model), transformer=StandardScaler()
        ),
    ],
)
def test_weights_reach_a_wrapped_model_or_are_refused(wrap):
    weights = np.random.default_rng(0).exponential(size=len(X)) ** 3
    expected = LinearRegression().fit(X, Y, weights).predict(X)
    np.testing.assert_allclose(
        fit_clone(wrap(LinearRegression()), X, Y, weights, 0).predict(X), expected
    )
    with pytest.raises(ValueError, match="cannot take weights"):
        fit_clone(wrap(KNeighborsRegressor()), X, Y, weights, 0)


def test_routed_weights_that_no_step_asks_for_are_an_error():
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(Ridge().set_fit_request(sample_weight=False))
        with pytest.raises(TypeError, match="sample_weight"):
            fit_clone(model, X, Y, np.ones(len(X)), 0)


def test_the_callers_settings_hold_on_our_threads():
    def settings(_):
        return jax.config.jax_default_matmul_precision, sklearn.get_config()["working_memory"]

    with (
        limited_to(2),
        jax.default_matmul_precision("bfloat16"),
        sklearn.config_context(working_memory=7),
    ):
        assert spread(settings, range(4)) == [("bfloat16", 7)] * 4


@pytest.mark.parametrize(
    "work",
    [
        lambda: ff.select(X, Y, model=ff.SoftBart.for_selection(**RUN)).importance()["mean"],
        lambda: ff.select(X, Y > 0, model=ff.Bart(**RUN), surrogate=ff.Additive()).predict(X),
        lambda: ff.fit_xbart(X.mask(X > 1), Y).predict(X),
        lambda: ff.abc_forest(X, Y, num_simulations=50, share=0.5).inclusion,
    ],
)
@pytest.mark.filterwarnings("ignore::fitfit_jax.SelectionWarning")
@pytest.mark.slow
def test_strict_jax_settings_change_nothing(work):
    with (
        jax.numpy_rank_promotion("raise"),
        jax.numpy_dtype_promotion("strict"),
        jax.debug_nans(True),
    ):
        strict = work()
    np.testing.assert_array_equal(strict, work())


def test_one_job_is_one_fit_at_a_time():
    running, counts = set(), []

    class Watched(Ridge):
        def fit(self, X, y, sample_weight=None):
            running.add(threading.get_ident())
            time.sleep(0.01)
            counts.append(len(running))
            running.discard(threading.get_ident())
            return super().fit(X, y, sample_weight)

    for n_jobs in (1, 2):
        counts.clear()
        assert (
            ff.select(X, Y, model=Ridge(), surrogate=Watched(), n_jobs=n_jobs).accuracy is not None
        )
        assert max(counts) == n_jobs
    with pytest.raises(ValueError, match="n_jobs"):
        ff.fit_bart(X, Y, n_jobs=0)


@pytest.mark.parametrize("name", ["OMP_NUM_THREADS", "LOKY_MAX_CPU_COUNT", "PYTHON_CPU_COUNT"])
def test_the_usual_limits_are_obeyed(monkeypatch, name):
    monkeypatch.setenv(name, "1")
    assert num_cores() == 1
    with limited_to(3):
        assert num_cores() == 3


FORKED = """
import multiprocessing, fitfit_jax as ff
X, y, *_ = ff.simulate.linear(50)
fit = ff.fit_bart
def work():
    return len(fit(X, y, num_warmup=5, num_draws=5, num_trees=5).predict(X))
{before}
with multiprocessing.get_context("fork").Pool(1) as pool:
    try:
        print(pool.apply_async(work).get(100))
    except RuntimeError as error:
        print(error)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.parametrize(
    ("before", "told"),
    [("", "50"), ("work()", "spawn"), ("import jax; jax.numpy.ones(3)", "spawn")],
)
def test_a_forked_worker_finishes_or_says_why_not(before, told):
    command = [sys.executable, "-c", FORKED.format(before=before)]
    assert told in subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_a_posterior_of_the_callers_is_asked_which_variables_it_uses():
    table, asked = ff.simulate.linear(100, 14).X, []

    class Own:
        outcome = "continuous"

        def predict(self, points):
            return points["x14"].to_numpy()

        def draws(self, points):
            return np.outer([0.99, 1.01], self.predict(points))

        def mean_split_counts(self):
            asked.append(True)
            return pd.Series(range(14), table.columns)

    assert ff.select(table, model=Own(), surrogate=ff.Linear()).selected == ("x14",)
    assert asked
