import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_predict

import fitfit_jax as ff
from fitfit_jax.data.response import encode_data
from fitfit_jax.models.stage import as_first_stage
from fitfit_jax.selection.signal.cross_fit import predict_folds

X, y, *_ = ff.simulate.linear(120, 4, coefficients=(2.0, -1.0, 0.4))
OPTIONS = {"model": LinearRegression(), "surrogate": ff.Linear(), "method": "forward"}


def test_each_fold_is_select_on_its_training_rows():
    splits = list(KFold(3).split(X))
    found = ff.validate(X, y, folds=splits, refit=True, max_size=4, **OPTIONS)
    results = [ff.select(X.iloc[rows], y[rows], max_size=4, **OPTIONS) for rows, _ in splits]
    assert found.selections == tuple(result.selected for result in results)

    pairs = [(result, X.iloc[rows]) for result, (_, rows) in zip(results, splits, strict=True)]
    by_size = np.hstack([result.path.predict(points) for result, points in pairs])
    selected = np.hstack([result.predict(points) for result, points in pairs])
    full = cross_val_predict(LinearRegression(), X, y, cv=splits)
    assert_allclose(found.table()["loss"], [root_mean_squared_error(y, g) for g in by_size])
    assert_allclose(found.selected.loss, root_mean_squared_error(y, selected))
    assert_allclose([found.full.loss[0], found.refits.loss[-1]], root_mean_squared_error(y, full))
    shares = {name: np.mean([name in result.selected for result in results]) for name in X}
    assert found.frequency.to_dict() == shares
    assert "x1 100%" in repr(found)
    assert found.plot().get_xlabel() == "number of variables"
    assert found.plot_frequency().get_yticklabels()[0].get_text() == "x1"


def test_rows_held_out_twice_count_once_and_others_not_at_all():
    splits = list(TimeSeriesSplit(2).split(X))
    once, twice = (ff.validate(X, y, folds=splits * k, **OPTIONS) for k in (1, 2))
    assert_allclose(once.table(), twice.table())
    errors = [
        LinearRegression().fit(X.iloc[train], y[train]).predict(X.iloc[test]) - y[test]
        for train, test in splits
    ]
    assert_allclose(once.full.loss, np.sqrt(np.mean(np.square(errors))))


def test_counts_of_a_binary_outcome_are_split_among_the_folds():
    x, labels = np.repeat([[0.0], [1.0]], 2, axis=0), np.array([1, 0, 1, 0])
    counts = np.array([10, 50, 45, 15])
    options = OPTIONS | {"model": LogisticRegression(), "folds": 3}
    counted = ff.validate(x, labels, weights=counts, **options)
    repeated = ff.validate(x.repeat(counts, 0), labels.repeat(counts), **options)
    assert_allclose(counted.table(), repeated.table())
    assert counted.frequency.iloc[0] == 1


def gains_after_selecting_on_all_rows(X, y, names, model):
    """The leak that `validate` avoids: the gain over a constant, and its standard error."""
    folds, stage = np.arange(len(y)) % 5, as_first_stage(model)
    fit = predict_folds(stage, *encode_data(X[list(names)], y), folds, weights=y * 0 + 1, seed=0)
    constant = np.array([y[folds != fold].mean() for fold in folds])
    gains = (y - constant) ** 2 - (y - fit) ** 2
    return gains.mean(), gains.std(ddof=1) / np.sqrt(len(y))


@pytest.mark.filterwarnings("ignore:The search stopped")
@pytest.mark.slow
def test_noise_shows_no_gain_unless_selection_comes_before_the_folds():
    X, y, *_ = ff.simulate.pure_noise(100, 200)
    options = {"model": Ridge(), "surrogate": ff.Linear(), "method": "forward", "max_size": 8}
    found = ff.validate(X, y, **options)
    assert (found.table()["gain"] <= 2 * found.table()["gain_se"]).all()
    assert "No fold selected a variable" in repr(found)

    names = ff.select(X, y, check_signal=False, **options).selected
    gain, error = gains_after_selecting_on_all_rows(X, y, names, Ridge())
    assert gain > 2 * error


def test_a_fitted_model_cannot_be_validated():
    with pytest.raises(TypeError, match="must be unfitted"):
        ff.validate(X, y, model=LinearRegression().fit(X, y))
