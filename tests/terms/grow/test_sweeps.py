"""Whatever the table, a grown forest is one that the exact sampler's prior allows."""

import itertools

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fitfit_jax.data.response import encode_data
from fitfit_jax.mcmc.growing import grown_start, sweeps
from fitfit_jax.models.bart.problem import Problem
from fitfit_jax.models.bart.settings import Bart
from fitfit_jax.runtime.bitsets import from_row_values
from fitfit_jax.terms.forest import trees
from fitfit_jax.terms.forest.grow.sweeps import draw_variables
from tests.terms import reference


def messy_table(rng, n):
    X = pd.DataFrame(
        {
            "smooth": rng.random(n),
            "gaps": np.where(rng.random(n) < 0.3, np.nan, rng.integers(4, size=n)),
            "binary": rng.integers(2, size=n),
            "level": rng.choice(["a", "b", "c", "d", None], n),
            "one value": np.where(rng.random(n) < 0.5, np.nan, 1.0),
            "constant": 1.0,
        }
    )
    f = X.gaps.fillna(1.5) * (X.level == "a") + X.binary * X.smooth + X["one value"].isna()
    return X, (f + (X.level == "b") + 0.05 * rng.normal(size=n)).to_numpy()


@pytest.mark.parametrize("binary", [False, True])
@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    n=st.integers(30, 500),
    min_leaf_size=st.integers(0, 12),
    max_leaves=st.integers(2, 16),
    power=st.sampled_from([0.01, 2.0]),
)
@pytest.mark.slow
def test_forests_are_valid_and_match_their_residual(
    binary, seed, n, min_leaf_size, max_leaves, power
):
    rng = np.random.default_rng(seed)
    X, y = messy_table(rng, n)
    design, response = encode_data(X, y > np.median(y) if binary else y)
    model = Bart(num_trees=7, min_leaf_size=min_leaf_size, power=power)
    problem = Problem.of(model, design, response, None if binary else rng.lognormal(0, 3, n))
    arguments = rng, problem.model, problem.initial_state()

    def checked(state):
        state = jax.device_get(state)
        fit = reference.check_forest(
            state.terms[-1].forest, reference.columns_of(design), min_leaf_size
        )
        np.testing.assert_allclose(from_row_values(state.fit)[:n], fit, atol=2e-5)
        if binary:
            latent = from_row_values(state.target)[:n] + problem.units.centre
            assert np.all(latent * (2 * response.values - 1) > -1e-5)
        return state.terms[-1].forest

    assert not trees.is_full(checked(grown_start(*arguments)))
    for state in itertools.islice(sweeps(*arguments, max_leaves=max_leaves), 3):
        assert 1 < trees.num_leaves(checked(state)).max() <= max_leaves


def test_variables_are_drawn_by_weight_and_by_use():
    forest = trees.stumps(20_000, 2)
    three_splits = np.pad([[0, 0, 0], [1, 1, 1]], [(0, 0), (0, 19_997)])  # all on variable 0
    forest = forest._replace(split=forest.split._replace(node=three_splits))
    drawn = draw_variables(np.random.default_rng(0), forest, np.array([1, 1, 0, 3, 2.0]), 3)
    assert (np.diff(np.sort(drawn)) > 0).all()
    assert 2 not in drawn
    np.testing.assert_allclose(
        np.bincount(drawn[:, 0]) / 20_000, [0.4, 0.1, 0, 0.3, 0.2], atol=0.015
    )
