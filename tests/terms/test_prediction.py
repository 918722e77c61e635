"""Bit sets and merged boxes against walking each tree with each row."""

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fitfit_jax as ff
from fitfit_jax.data.response import encode_data
from fitfit_jax.mcmc import chain
from fitfit_jax.models.bart.problem import Problem
from fitfit_jax.models.bart.settings import Bart, chain_key
from fitfit_jax.runtime import bitsets
from fitfit_jax.terms.forest import prediction, rules
from fitfit_jax.terms.forest.boxes import BoxSums, Leaves
from tests.terms import reference


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 5000), st.integers(1, 100), st.booleans(), st.booleans(), st.integers(0, 999))
def test_a_rule_on_bits_is_the_rule_on_numbers(num_cuts, num_rows, factor, missing_right, seed):
    rng = np.random.default_rng(seed)
    bins, missing = rng.integers(num_cuts + 1, size=(1, num_rows)), rng.random((1, num_rows)) < 0.2
    cut = min(bins[0, 0], num_cuts - 1)
    planes = rules.bit_planes(bins, missing, num_cuts, 4)
    rule = rules.Rule(np.int32([0]), np.int32([cut]), np.array([missing_right]))
    found = rules.rows_going_right(
        rules.Predictors(planes, None, np.array([factor]), None), rules.Rule.from_code(rule.code())
    )
    column = reference.Column(np.where(missing, np.nan, bins), num_cuts, factor)
    expected = bitsets.pack(column.goes_right(cut, missing_right), 4)
    np.testing.assert_array_equal(found & bitsets.pack(np.ones(num_rows, bool), 4), expected)


@pytest.mark.parametrize("seed", range(3))
def test_the_state_and_its_stored_boxes_give_the_fit_of_the_trees(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.random(300), "few": rng.integers(3, size=300)})
    X["level"], X["gaps"] = rng.choice(list("abcde"), 300), X.x.mask(rng.random(300) < 0.3)
    design, response = encode_data(X, np.sin(9 * X.x) * X.few + (X.level == "a"))
    problem = Problem.of(Bart(power=1.5), design, response, np.arange(300) < 250)
    state = problem.initial_state()
    *_, (start, records, state) = chain.run_chain(chain_key(seed, 0), problem.model, state, 192)
    state, snapshots = jax.device_get(state), records.terms[-1].trees
    assert start == 128

    expected = reference.check_forest(state.terms[-1].forest, reference.columns_of(design), 5)
    np.testing.assert_allclose(bitsets.from_row_values(state.fit)[:300], expected, atol=1e-5)
    parts = np.split(np.arange(64), [1, 40])
    sums = BoxSums.join([BoxSums.of(Leaves.of(snapshots, part)) for part in parts])
    np.testing.assert_allclose(prediction.draws_at(sums, design)[-1], expected, atol=1e-5)


@pytest.mark.parametrize("fit", [ff.fit_bart, ff.fit_soft_bart])
def test_a_thinned_posterior_gives_the_same_draws_from_no_more_splits(fit):
    X, y, _, _ = ff.simulate.friedman(300, 6)
    posterior = fit(X, y, num_trees=20, num_warmup=100, num_draws=200, num_chains=2)
    few, draws = posterior.thinned(8), posterior.draws(X)[::50]
    np.testing.assert_array_equal(few.draws(X), draws)
    np.testing.assert_allclose(few.predict(X), draws.mean(axis=0), atol=1e-3)
    assert len(few.forests.rule) <= len(posterior.forests.rule) / 2
