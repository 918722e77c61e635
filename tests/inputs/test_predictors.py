import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import fitfit_jax as ff


@pytest.fixture(scope="module")
def result(fit, awkward):
    return fit(*awkward[:2])


def assert_finds_the_truth(selected):
    assert set(selected) - {"skewed", "copy"} == {"time", "gaps", "kind"}
    assert len(selected) == 4


def test_ties_skew_epoch_seconds_gaps_constants_and_duplicates(result, awkward):
    X, _, f = awkward
    assert result.encoder.names == tuple(X.columns[1:-1])
    assert list(result.encoder.left_out) == ["Unnamed: 0", "name"]
    if hasattr(result, "selected"):
        assert_finds_the_truth(result.selected)
        assert "'name' was left out" in " ".join(result.notes)
    else:
        assert not result.mean_split_counts()[["constant", "empty"]].any()
    if hasattr(result, "predict"):
        assert np.std(result.predict(X) - f) < 0.2 * f.std()


def test_a_search_reads_the_same_table(awkward):
    X, _, f = awkward
    path = ff.search(X, f, method="forward", max_size=4)
    assert_finds_the_truth(path.subsets[-1])


@pytest.mark.slow
def test_the_mcmc_over_subsets_reads_the_same_table(awkward):
    assert_finds_the_truth(ff.spike_and_forest(*awkward[:2]).selected)


def test_an_estimator_gives_its_functions_result(result, estimator_for, awkward, numbers):
    X, y, _ = awkward
    fitted = estimator_for(y).fit(X, y)
    wrapped = fitted.result_ if hasattr(fitted, "result_") else fitted.posterior_
    assert_array_equal(numbers(wrapped), numbers(result))


@pytest.mark.slow
def test_a_command_gives_its_functions_result_without_rows_that_lack_y(command, awkward, numbers):
    X, y, _ = awkward
    run = command(X.assign(y=y.mask(y.index < 3)))
    assert run.told["data"]["rows"] == 397
    assert "Left out 3 of 400 rows, where y is missing." in run.told["data"]["notes"]
    assert run.told["data"]["columns"]["name"].startswith("left out: a row label")
    assert_finds_the_truth(run.told["selected"])
    table = pd.read_csv("t.csv")[3:]
    expected = command.function(table.drop(columns="y"), table.y)
    assert_array_equal(numbers(ff.load("m")), numbers(expected))


@pytest.mark.slow
def test_every_type_and_container_gives_the_same_result(fit, plain, numbers):
    X, y = plain
    X = X.assign(d=X.d * 86_400)
    typed = X.astype({"a": "float32", "b": "boolean", "c": "int8[pyarrow]", "kind": "category"})
    typed["d"] = pd.to_datetime(X.d, unit="s")
    expected = numbers(fit(X, y))
    assert_array_equal(numbers(fit(typed, y.tolist())), expected)
    assert_array_equal(numbers(fit(pl.from_pandas(typed), pl.from_pandas(y))), expected)
    as_text = X.assign(a=X.a.map("{:.1f}".format).str.replace(".", ","))
    assert_array_equal(numbers(fit(as_text.to_numpy().tolist(), y.to_numpy())), expected)


@pytest.mark.slow
def test_one_predictor_in_a_jax_array(fit, plain, leading):
    X, y = plain
    result = fit(jnp.asarray(X[["a"]].to_numpy()), y - 2 * X.b)
    assert leading(result, X[["a"]].to_numpy()) == {"x1"}
    if hasattr(result, "predict"):
        assert result.predict([[50]]) == pytest.approx([2], abs=0.25)


def test_more_predictors_than_rows_and_collinear_ones(fit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 32))
    X[:, 0] = np.arange(30) % 2
    X[:, 3] = X[:, 1] + X[:, 2]
    y = 10 * X[:, 0] + rng.normal(0, 0.1, 30)
    result = fit(X, y)
    if isinstance(result, ff.BartPosterior):
        assert result.least_squares_sigma == pytest.approx(y.std(ddof=1), rel=0.02)
        assert np.corrcoef(result.predict(X), y)[0, 1] > 0.95
    else:
        assert "x1" in result.selected


def test_only_constants(choose, plain):
    assert choose(plain[0][["a", "b"]] * 0, plain[1]).selected == ()
