"""Random intercepts against their prior (Geweke 2004), and against a mixed model's closed form."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import fitfit_jax as ff
from fitfit_jax.data.declared_clusters import with_clusters
from fitfit_jax.data.response import encode_data
from fitfit_jax.models.bart.problem import Problem
from fitfit_jax.terms import intercepts
from fitfit_jax.terms.forest.boxes import Leaves, Snapshot
from tests.terms import reference

pytestmark = pytest.mark.usefixtures("on_host")

NUM_SWEEPS, MAX_Z, NUM_TREES = 40_000, 5, 2
GROUP = np.array([0, 0, 0, 1, 1, 2, 3, 3, 4])
X = pd.DataFrame({"within": np.arange(9) % 2, "between": GROUP % 3})


def largest_z():
    settings = ff.Bart(NUM_TREES, min_leaf_size=0, base=0.7, power=1.0)
    design, response = encode_data(with_clusters(X, GROUP), np.arange(9.0))
    model = Problem.of(settings, design, response, 1 + np.arange(9) % 3).model
    model = jax.device_put(model._replace(likelihood=model.likelihood._replace(scale=0.1)))
    term, weights = model.terms[0], jnp.where(model.observed.weights > 0, model.observed.weights, 1)

    def alternate(state, key):
        data_key, step_key = jax.random.split(key)
        noise = jax.random.normal(data_key, weights.shape) * (state.likelihood / weights) ** 0.5
        state = model.step(step_key, state._replace(target=state.fit + noise, residual=noise))
        own = state.terms[0]
        return state, (
            own.level,
            own.explained[0],
            own.effect[0],
            own.sd,
            Snapshot.of(own.between.forest),
        )

    keys = jax.random.split(jax.random.key(0), NUM_SWEEPS)
    level, explained, effect, sd, trees = jax.lax.scan(alternate, model.init(8), keys)[1]

    entries = reference.all_trees(
        reference.columns_of(design), settings.base, settings.power, 0, np.array([1])
    )
    visits = reference.visited_trees(Leaves.of(trees, np.arange(NUM_SWEEPS)))
    scores = [reference.compare(visits, entries, reference.prior_of(entries, np.zeros((1, 2))))[0]]
    forest_sd = np.sqrt(NUM_TREES * term.between.prior.leaf_variance)
    for standard in (level / term.scale, explained / forest_sd, effect / sd):
        scores += [reference.z_scores(standard, 0), reference.z_scores(standard**2, 1)]
    # The arctangent of a half-Cauchy is uniform.
    scores.append(reference.z_scores(np.arctan(sd / term.scale), np.pi / 4))
    print("z of the trees, level, forest, effect and sd:", np.round(scores, 1))
    return np.abs(scores).max()


@pytest.mark.slow
def test_the_prior_is_recovered():
    assert largest_z() < MAX_Z


def _with_even_weights(bits, sd, gap, weight, scale, whole=intercepts._draw_sd):
    return whole(bits, sd, gap, 1e4 * (weight > 0), scale)


def _too_precise(rows, variance, weights, whole=intercepts.Precision):
    return whole(rows, variance / 5, weights)


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault",
    [(intercepts, "_draw_sd", _with_even_weights), (intercepts, "Precision", _too_precise)],
    ids=["sd ignores the noise", "the forest ignores the effects"],
)
def test_recovery_fails_when_an_update_is_broken(fault, monkeypatch):
    monkeypatch.setattr(*fault)
    assert not largest_z() < MAX_Z


@pytest.mark.slow
def test_intercepts_are_those_of_the_one_way_model():
    """With nothing to split on, integrate over the two variances on a grid."""
    rng = np.random.default_rng(0)
    sizes = np.tile([1, 2, 3, 4, 30], 8)
    group = np.repeat(np.arange(40), sizes)
    y = 2 * rng.normal(size=40)[group] + 1.5 * rng.normal(size=len(group))
    posterior = ff.fit_bart(np.zeros(len(y)), y, clusters=group, num_trees=5, num_draws=2000)

    means = np.bincount(group, y) / sizes
    tau, sigma = (
        v.reshape(-1, 1) for v in np.meshgrid(np.linspace(0.8, 4, 120), np.linspace(1.1, 2, 90))
    )
    precision = 1 / (tau**2 + sigma**2 / sizes)
    level = precision @ means / precision.sum(axis=1)
    gaps = means - level[:, None]
    log_density = (
        (np.log(precision) - precision * gaps**2).sum(axis=1) / 2
        - np.log(precision.sum(axis=1)) / 2
        - ((len(y) - 39) * np.log(sigma) + np.sum((y - means[group]) ** 2) / (2 * sigma**2))[:, 0]
        - np.log1p((4 * tau[:, 0] / np.ptp(y)) ** 2)
    )
    shares = np.exp(log_density - log_density.max())
    shares /= shares.sum()
    assert posterior.clusters.sd.mean() == pytest.approx(shares @ tau[:, 0], rel=0.01)
    expected = shares @ (level[:, None] + gaps * precision * tau**2)
    np.testing.assert_allclose(
        posterior.predict(np.zeros(40), clusters=np.arange(40)), expected, atol=0.06
    )
