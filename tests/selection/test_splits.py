import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.model_selection import KFold

from fitfit_jax import encode
from fitfit_jax.data.response import encode_response
from fitfit_jax.selection.validation.splits import as_splits

RESPONSE, ONES = encode_response(np.arange(6.0)), np.ones(6)
DESIGN = encode(np.arange(6.0)[:, None] ** 2)
PAIRS = [([2, 3, 4, 5], [0, 1]), ([0, 1, 4, 5], [2, 3]), ([0, 1, 2, 3], [4, 5])]


@pytest.mark.parametrize(
    "folds",
    [KFold(3), KFold(3).split(ONES), PAIRS, list("aabbcc"), pd.Series([2, 2, 5, 5, 9, 9])],
)
def test_every_form_gives_the_same_rows(folds):
    splits = as_splits(folds, DESIGN, RESPONSE, ONES, 0)
    assert [(train.tolist(), test.tolist()) for train, test in splits] == PAIRS


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(2, 6), st.integers(0, 10**6))
def test_random_folds_hold_out_each_weighted_row_once(num_folds, seed):
    weights = np.random.default_rng(seed).permutation(40) % 4
    splits = as_splits(
        num_folds,
        encode(np.sqrt(np.arange(40))[:, None]),
        encode_response(np.arange(40) % 2),
        weights,
        seed,
    )
    assert_array_equal(np.sort(np.concatenate([test for _, test in splits])), weights.nonzero()[0])
    for split in splits:
        assert_array_equal(np.sort(np.concatenate(split)), weights.nonzero()[0])


@pytest.mark.parametrize(
    ("folds", "message"),
    [
        (1, "between 2 and"),
        ([([0, 1, 2], [2, 3])], "leaks"),
        ([([0, 1], [6])], "among 6 rows"),
        ([0, 1, 0], "each of the 6 rows"),
        ([0, 1, 0, 1, 0, None], "each of the 6 rows"),
        ([0] * 6, "0 training rows"),
        ("patient", "folds must be a number"),
    ],
)
def test_bad_folds_are_named(folds, message):
    with pytest.raises((ValueError, TypeError), match=message):
        as_splits(folds, DESIGN, RESPONSE, ONES, 0)
