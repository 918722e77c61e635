"""Geweke's (2004) test: sweeps that alternate with fresh data must leave the prior in place."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import special

from fitfit_jax.data.response import encode_data
from fitfit_jax.models.bart.problem import Problem
from fitfit_jax.models.bart.settings import Bart
from fitfit_jax.terms.forest.boxes import Leaves, Snapshot
from tests.terms import reference

pytestmark = pytest.mark.usefixtures("on_host")

NUM_TREES, NUM_SWEEPS, MAX_Z = 4, 30_000, 5
ROW = np.arange(6)
X = pd.DataFrame({"three": ROW % 3, "binary": ROW % 2})


def largest_z(*, binary=False, sparse=False, k=2.0):
    model = Bart(NUM_TREES, min_leaf_size=0, base=0.8, power=1.0, sparse=sparse, k=k)
    design, response = encode_data(X, ROW % 2 if binary else ROW)
    problem = Problem.of(model, design, response)
    sampler, prior = jax.device_put(problem.model), reference.prior_values(problem)
    if not binary:
        prior.noise_scale = 0.05
        sampler = sampler._replace(likelihood=sampler.likelihood._replace(scale=0.05))

    def alternate(state, key):
        data_key, sweep_key = jax.random.split(key)
        noise = jax.random.normal(data_key, state.fit.shape) * sampler.record(state).variance ** 0.5
        state = state._replace(target=state.fit + noise, residual=noise)
        y = (prior.offset + state.target > 0).astype(float) if binary else state.target
        state = sampler._replace(observed=sampler.observed._replace(y=y)).step(sweep_key, state)
        forest, leaf_variance, *_ = state.terms[-1]
        f = state.fit[0, 0] / jnp.sqrt(NUM_TREES * leaf_variance)
        return state, (Snapshot.of(forest), f, sampler.record(state).variance, leaf_variance)

    keys = jax.random.split(jax.random.key(0), NUM_SWEEPS)
    _, (snapshots, f, variance, leaf_variance) = jax.lax.scan(
        alternate, problem.initial_state(8), keys
    )

    entries = reference.all_trees(reference.columns_of(design), model.base, model.power, 0)
    shares = reference.sparse_log_shares(2) if sparse else np.zeros((1, 2))
    visits = reference.visited_trees(Leaves.of(snapshots, np.arange(NUM_SWEEPS)))
    scores = [reference.compare(visits, entries, reference.prior_of(entries, shares))[0]]
    scores.append(reference.z_scores(f, 0))
    scores.append(reference.z_scores(f**2, 1))
    if k == "learned":
        expected = np.log(prior.leaf_scale / 2) - special.digamma(1 / 2)
        scores.append(reference.z_scores(np.log(leaf_variance), expected))
    if not binary:
        half = prior.noise_df / 2
        expected = np.log(half * prior.noise_scale) - special.digamma(half)
        scores.append(reference.z_scores(np.log(variance), expected))
    print("z of trees, f, f squared and the variances:", np.round(scores, 1))
    return np.abs(scores).max()


@pytest.mark.parametrize("k", [2.0, "learned"])
@pytest.mark.slow
def test_the_prior_is_recovered(k):
    assert largest_z(k=k) < MAX_Z


@pytest.mark.slow
def test_the_prior_is_recovered_with_probit_and_sparsity():
    assert largest_z(binary=True, sparse=True) < MAX_Z


@pytest.mark.slow
@pytest.mark.usefixtures("term_removed")
def test_recovery_fails_without_a_term_of_the_ratio():
    assert largest_z() > MAX_Z
