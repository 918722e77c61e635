import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, r2_score, root_mean_squared_error

import fitfit_jax as ff
from fitfit_jax.data.response import encode_data
from fitfit_jax.selection.validation.refit import fit_subset

X, y, *_ = ff.simulate.linear(300, 4, coefficients=(2.0, -1.0))
TRAIN, TEST = slice(200), slice(200, None)
OPTIONS = {"surrogate": ff.Linear(), "method": "forward", "max_size": 3}


@pytest.fixture(scope="module")
def result():
    return ff.select(X[TRAIN], y[TRAIN], model=LinearRegression(), **OPTIONS)


@pytest.fixture(scope="module")
def refits(result):
    return ff.refit(X[TRAIN], y[TRAIN], result, model=LinearRegression())


def least_squares(names, points, weights=None):
    if not names:
        return np.full(len(points), np.average(y[TRAIN], weights=weights))
    model = LinearRegression().fit(X[TRAIN][list(names)], y[TRAIN], weights)
    return model.predict(points[list(names)])


def test_each_subset_is_fitted_to_y_and_needs_only_its_columns(result):
    weights = np.resize([0, 1, 3.0], 200)
    refits = ff.refit(X[TRAIN], y[TRAIN], result.path, model=LinearRegression(), weights=weights)
    subsets = result.path.subsets
    expected = [least_squares(names, X[TEST], weights) for names in subsets]
    assert_allclose(refits.predict(X[TEST][list(subsets[-1])]), expected)


def test_refits_serve_as_surrogates_in_step_3(result, refits):
    fit = result.posterior.predict(X[TRAIN])
    draws = fit + np.random.default_rng(0).normal(0, 0.1, (5, 200))
    fits = [least_squares(names, X[TRAIN]) for names in result.path.subsets]
    loss = ff.posterior_loss(draws, result.path, fits=refits.fits)
    assert_allclose(loss.values, [[root_mean_squared_error(d, g) for g in fits] for d in draws])
    assert_allclose(refits.table()["refit_r2"], [r2_score(fit, g) for g in fits], atol=1e-9)
    assert len(refits.plot().lines) == 2


def test_held_out_rmse_of_surrogates_refits_and_the_full_model(result, refits):
    found = ff.held_out_loss(X[TEST], y[TEST], result, refits)
    table = found.table()

    def rmse(predictions):
        return root_mean_squared_error(y[TEST], predictions)

    assert_allclose(table["loss"], [rmse(g) for g in result.path.predict(X[TEST])])
    expected = [rmse(least_squares(names, X[TEST])) for names in result.path.subsets]
    assert_allclose(table["refit_loss"], expected)
    assert_allclose(table["gain"], table["loss"][0] - table["loss"])
    assert found.full == pytest.approx(rmse(least_squares(tuple(X), X[TEST])))
    assert "RMSE of each subset on 100 held-out rows" in repr(found)
    assert len(found.plot().get_legend().get_texts()) == 3


def test_a_binary_outcome_is_scored_by_its_deviance_even_with_one_class_held_out():
    labels = np.where(y > 0, "up", "down")
    result = ff.select(X[TRAIN], labels[TRAIN], model=LogisticRegression(), **OPTIONS)
    rows = 200 + np.flatnonzero(labels[TEST] == "down")
    found = ff.held_out_loss(X.iloc[rows], labels[rows], result)
    expected = [
        2 * log_loss(labels[rows], probability, labels=["down", "up"])
        for probability in result.path.predict(X.iloc[rows])
    ]
    assert found.label == "deviance"
    assert_allclose(found.table()["loss"], expected, atol=1e-4)


def test_bart_on_a_subset_is_bart_on_those_columns(result, tmp_path):
    short = {"num_warmup": 50, "num_draws": 50, "num_chains": 1}
    model = ff.Bart(split_weights=[3, 1, 1, 1], **short)
    refits = ff.refit(X[TRAIN], y[TRAIN], result, model=model, seed=4)
    alone = ff.fit_bart(X[TRAIN][["x1", "x2"]], y[TRAIN], split_weights=[3, 1], seed=4, **short)
    assert_array_equal(refits.predict(X[TEST])[2], alone.predict(X[TEST]))

    ff.save(refits, tmp_path / "refits.fitfit")
    assert_array_equal(ff.load(tmp_path / "refits.fitfit").fits, refits.fits)


@pytest.mark.parametrize("split_weights", [{2: 0}, [1, 1, 0, 1]])
def test_split_weights_follow_their_variables_into_a_subset(split_weights):
    class Recording(ff.XBart):
        def sample(self, design, response, *, weights, seed):
            return self.split_weights

    stage, data = (
        Recording(split_weights=split_weights),
        encode_data(X.set_axis([3, 1, 2, 0], axis=1), y),
    )
    assert fit_subset(stage, *data, ["2", "1"], weights=None, seed=0).posterior == [1, 0]


def test_bad_arguments_are_named(result, refits):
    with pytest.raises(TypeError, match="result of search or select"):
        ff.refit(X, y, [("x1",)])
    with pytest.raises(TypeError, match="must be unfitted"):
        ff.refit(X, y, result, model=LinearRegression().fit(X, y))
    with pytest.raises(ValueError, match=r"no variable.*x1"):
        ff.refit(X.drop(columns="x1"), y, result, model=LinearRegression())
    other = ff.search(X, X["x4"], surrogate=ff.Linear(), max_size=1)
    with pytest.raises(ValueError, match="another path"):
        ff.held_out_loss(X, y, other, refits)
    with pytest.raises(ValueError, match="a value for each row"):
        ff.held_out_loss(X, y, result, loss=lambda f, g: abs(f - g).max())
