import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fitfit_jax as ff

CHAINS = {"num_warmup": 100, "num_draws": 100, "num_chains": 2}


@pytest.fixture(scope="module", params=["posterior", "draws", "selection", "path", "estimator"])
def predict(request, awkward, selection):
    if request.param == "estimator":
        return ff.BartRegressor(**CHAINS).fit(*awkward[:2]).predict
    return {
        "posterior": selection.posterior.predict,
        "draws": lambda points: np.median(selection.posterior.draws(points), axis=0),
        "selection": selection.predict,
        "path": lambda points: selection.path.predict(points)[selection.position],
    }[request.param]


@pytest.fixture(scope="module")
def selection(awkward):
    return ff.select(*awkward[:2], model=ff.SoftBart.for_selection(**CHAINS))


def test_a_row_predicts_the_same_in_any_company(predict, awkward):
    X = awkward[0]
    expected = predict(X)
    assert_array_equal(predict(X.iloc[:, ::-1].assign(extra="text")), expected)
    assert_array_equal(predict(X[X.kind == "c"]), expected[X.kind == "c"])
    assert_array_equal(predict(X[7:8]), expected[7:8])
    assert predict(X[:0]).shape == (0,)


def test_a_missing_column_is_named(predict, awkward):
    with pytest.raises(ValueError, match="no column 'time'"):
        predict(awkward[0].drop(columns="time"))


def test_an_unseen_level_is_named_and_counts_as_missing(predict, awkward):
    X = awkward[0]
    with pytest.warns(UserWarning, match="'kind'.*'z'"):
        unseen = predict(X.assign(kind="z"))
    assert_array_equal(unseen, predict(X.assign(kind=None)))
    known = [predict(X.assign(kind=level)).mean() for level in "abc"]
    assert min(known) - 0.2 < unseen.mean() < max(known) + 0.2


def test_a_forest_takes_the_median_for_a_gap_that_training_never_had(selection, awkward):
    X, predict = awkward[0], selection.posterior.predict
    median = X.time.quantile(interpolation="lower")
    assert_array_equal(predict(X.assign(time=np.nan)), predict(X.assign(time=median)))
