"""The accelerators' soft backfit against the CPU's, on whichever backend JAX has."""

import functools

import jax
import numpy as np
import pytest

import fitfit_jax as ff
from fitfit_jax.data.response import encode_data
from fitfit_jax.models.bart.problem import Problem
from fitfit_jax.runtime.bitsets import from_row_values
from fitfit_jax.terms.forest.soft import backfit
from tests.terms.test_dense_backfit import table


@pytest.mark.slow
@pytest.mark.parametrize("least_seats", [128, 0], ids=["one block", "several blocks"])
def test_both_backfits_make_the_same_draws(least_seats, as_on_an_accelerator, monkeypatch):
    monkeypatch.setattr(backfit, "_LEAST_SEATS", least_seats)
    problem = Problem.of(
        ff.SoftBart(num_trees=30), *encode_data(*table(600)), np.arange(600) % 5 * 0.7
    )
    state, model = jax.device_get(problem.initial_state(16)), problem.model

    def step(index, state, model):
        return model.step(jax.random.key(index), state)

    def compile_step():
        with jax.default_matmul_precision("highest"):
            return jax.jit(functools.partial(step)).lower(0, state, model).compile()

    with jax.default_device("cpu"):
        by_queue = compile_step()
    with as_on_an_accelerator():
        dense = compile_step()

    disagreements = 0
    for index in range(60):
        state, other = (jax.device_get(f(index, state, model)) for f in (by_queue, dense))
        own, theirs = state.terms[-1].trees.forest, other.terms[-1].trees.forest
        if not jax.tree.all(jax.tree.map(np.array_equal, own[:2], theirs[:2])):
            disagreements += 1
            continue
        # Trees overlap, so one rounding of the weights moves a coefficient by 1 % of its prior sd.
        prior_sd = state.terms[-1].leaf_variance ** 0.5
        np.testing.assert_allclose(theirs.value, own.value, atol=0.05 * prior_sd)
        without_padding = (from_row_values(each.residual)[:600] for each in (other, state))
        np.testing.assert_allclose(*without_padding, atol=1e-3)
    assert disagreements <= 1  # rounding may tip a decision that is all but tied
    assert 2 * (own.split.node > 0).sum() > 64  # more than the fewest seats
