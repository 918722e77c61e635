import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from fitfit_jax.data.folds import assign_folds
from fitfit_jax.data.response import check_weights, encode_data, encode_response

X = pd.DataFrame({"a": [1.0, 2.0, 3.0, 4.0]})


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        ([1, 0, 0, 1], (0, 1)),
        (np.array([[2.0], [1.0], [1.0], [2.0]]), (1.0, 2.0)),
        (np.array([True, False, False, True]), (False, True)),
        (pl.Series(["yes", "no", "no", "yes"]), ("no", "yes")),
        (pd.Categorical(["yes", "no", "no", "yes"], ["yes", "no"]), ("no", "yes")),
        (["10", "9", "9", "10"], ("9", "10")),
    ],
)
def test_two_values_are_binary_and_the_classes_are_recorded(y, classes):
    _, response = encode_data(X, y)
    assert (response.outcome, response.classes) == ("binary", classes)
    assert list(map(type, response.classes)) == list(map(type, classes))
    assert_array_equal(response.values, [1, 0, 0, 1])


def test_the_caller_can_call_two_values_continuous():
    _, response = encode_data(X, [5, 2, 2, 5], outcome="continuous")
    assert response.classes is None
    assert_array_equal(response.values, [5, 2, 2, 5])


def test_held_out_labels_follow_the_training_classes():
    assert_array_equal(encode_response(["yes"] * 2, classes=("no", "yes")).values, [1, 1])
    with pytest.raises(ValueError, match="'maybe'"):
        encode_response(["yes", "maybe"], classes=("no", "yes"))


def test_a_fold_with_one_class_passes_unchanged():
    design, response = encode_data(X, [0, 0, 0, 1])
    fold = design.take([0, 1]), response.take([0, 1])
    assert encode_data(*fold) == fold


def test_bad_outcomes_are_refused_with_the_cause():
    with pytest.raises(ValueError, match="'price' is missing in 2 of 4 rows"):
        encode_data(X, pd.Series([1, None, None, 2], name="price"))
    with pytest.raises(ValueError, match="4 classes"):
        encode_data(X, [1, 2, 3, 4], outcome="binary")
    with pytest.raises(ValueError, match="outcome must be"):
        encode_data(X, [1, 2, 3, 4], outcome="counts")
    with pytest.raises(ValueError, match="one column"):
        encode_data(X, np.ones((4, 2)))
    with pytest.raises(TypeError, match="outcome's values"):
        encode_data(X, "a")


@pytest.mark.parametrize("weights", [[1, 2], [1, -1, 1], [1, np.nan, 1], [0, 0, 0], list("abc")])
def test_bad_weights_are_refused_by_name(weights):
    with pytest.raises((ValueError, TypeError), match="at_weights"):
        check_weights(weights, 3, "at_weights")


def test_folds_are_even_in_all_and_in_each_stratum():
    strata = np.arange(103) < 7
    folds = assign_folds(103, 5, seed=0, strata=strata)
    for rows in (slice(None), strata, ~strata):
        assert np.ptp(np.bincount(folds[rows], minlength=5)) == 1
    assert_array_equal(folds, assign_folds(103, 5, seed=0, strata=strata))
    assert (folds != assign_folds(103, 5, seed=1, strata=strata)).any()
    with pytest.raises(ValueError, match="between 2 and the 3 rows"):
        assign_folds(3, 4, seed=0)
