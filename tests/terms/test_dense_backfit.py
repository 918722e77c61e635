"""The accelerators' backfit against the CPU's, on whichever backend JAX has."""

import functools

import jax
import numpy as np
import pandas as pd
import pytest

import fitfit_jax as ff
from fitfit_jax.runtime.devices import devices_for
from fitfit_jax.terms.forest.hard import sweep

CASES = {
    "normal": {},
    "weights": {"weights": np.arange(600) % 5 * 0.7},
    "probit": {"binary": True},
    "sparse": {"sparse": True, "k": "learned", "min_leaf_size": 0},
    "tiled rows": {"num_rows": 120_000, "num_sweeps": 40},
}


def table(num_rows):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(num_rows), "few": rng.integers(3, size=num_rows)})
    X["level"] = rng.choice(list("abcde"), num_rows)
    X["gaps"] = X.x.mask(rng.random(num_rows) < 0.3)
    return X, np.sin(9 * X.x) * X.few + (X.level == "a") + rng.normal(0, 0.5, num_rows)


def compare(monkeypatch, num_rows=600, num_sweeps=300, binary=False, **settings):
    """Take each sweep both ways, from the same state and with the same random numbers."""
    X, y = table(num_rows)
    kernel = ff.bart_kernel(X, y > 0 if binary else y, num_trees=6, num_slots=16, **settings)
    state, given = jax.device_get(kernel.init()), (kernel.problem.model,)

    def step(index, state, model):
        return model.step(jax.random.key(index), state)

    def compile_step():
        return jax.jit(functools.partial(step)).lower(0, state, *given).compile()

    with jax.default_device(devices_for(wide=False, chosen=None)[0]):
        by_box = compile_step()
    monkeypatch.setattr(sweep, "on_cpu", lambda: False)
    dense = compile_step()

    disagreements = 0
    for index in range(num_sweeps):
        state, other = (jax.device_get(f(index, state, *given)) for f in (by_box, dense))
        if not jax.tree.all(
            jax.tree.map(np.array_equal, state.terms[-1].forest[:2], other.terms[-1].forest[:2])
        ):
            disagreements += 1
            continue
        np.testing.assert_allclose(
            other.terms[-1].forest.value, state.terms[-1].forest.value, atol=1e-4
        )
        np.testing.assert_allclose(other.residual, state.residual, atol=1e-4)
    return disagreements, state


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_both_backfits_make_the_same_draws(case, monkeypatch):
    disagreements, state = compare(monkeypatch, **CASES[case])
    assert disagreements <= 1  # rounding may tip a decision that is all but tied
    assert (state.terms[-1].forest.leaf > 0).sum(axis=0).max() >= 4
