"""Two soft trees on a small table, against draws from the prior weighted by their evidence."""

import functools
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from fitfit_jax.data.response import encode_data
from fitfit_jax.models.bart.problem import Problem
from fitfit_jax.models.bart.soft import SoftBart
from fitfit_jax.models.diagnostics import effective_size
from fitfit_jax.terms.forest.soft import backfit, moves, sweep, urn

pytestmark = pytest.mark.usefixtures("on_host")

MAX_Z, NUM_PRIOR_DRAWS = 4.5, 30_000
ROW = np.arange(12)
X = pd.DataFrame(
    {"number": ROW, "gaps": np.where(ROW % 4 == 1, np.nan, ROW * 5 % 12), "level": [*"abcd"] * 3}
)
Y = np.array([0.1, 1.3, -0.3, 0.4, 0.2, 2.1, 0.6, 1.4, 1.2, 2.2, 1.3, 1.7])
WEIGHTS = np.array([2, 0.5, 1, 1, 0.5, 1.5, 2, 0, 1, 1, 0.5, 1])
SHARES = np.array([2, 1, 1]) / 4
# So many degrees of freedom hold sigma fixed.
MODEL = SoftBart(2, 200, 5000, 4, split_weights=SHARES, k=1, base=0.8, power=1.2, sigma_df=1e7)


def leaves_of_a_tree(rng, positions, shares, counts):
    """The share of each row in each leaf, and the bandwidth."""
    bandwidth = rng.exponential(0.1)

    def below(members, depth):
        if rng.random() > MODEL.base / (1 + depth) ** MODEL.power:
            return [members]
        variable, cut = np.searchsorted(shares.cumsum()[:-1], rng.random()), rng.random()
        counts[variable] += 1
        right = expit((positions[variable] - cut) / bandwidth)
        levels = rng.random(4) < 0.5 if rng.random() < 0.5 else np.arange(4) == cut * 4 // 1
        right = np.nan_to_num(right, nan=rng.integers(2)) if variable < 2 else levels[ROW % 4]
        return below(members * (1 - right), depth + 1) + below(members * right, depth + 1)

    return below(np.ones(len(ROW)), 0), bandwidth


@functools.cache
def weighted_prior_draws():
    """The mean of each statistic, and its squared error."""
    problem = Problem.of(MODEL, *encode_data(X, Y), WEIGHTS)
    positions, rng = problem.model.terms[-1].columns[:3, :12], np.random.default_rng(0)
    centre, span = np.average(Y, weights=WEIGHTS), np.ptp(Y[WEIGHTS > 0])
    noise = problem.model.likelihood.scale * problem.units.sigma_unit**2
    leaf_variance, root = (span / 2) ** 2 / 2, np.sqrt(WEIGHTS / noise)
    log_weights, statistics = [], []
    for _ in range(NUM_PRIOR_DRAWS):
        share, counts = rng.beta(0.5, 1), np.zeros(3)
        shares = rng.dirichlet(3 * share / (1 - share) * SHARES + 1e-9)
        trees = [leaves_of_a_tree(rng, positions, shares, counts) for _ in range(2)]
        basis = np.vstack([leaves - np.mean(leaves, axis=0) for leaves, _ in trees])
        prior = leaf_variance * (basis.T @ basis + len(trees))
        marginal = np.eye(12) + root[:, None] * prior * root
        solved = np.linalg.solve(marginal, np.column_stack([root * (Y - centre), root * prior[7]]))
        fit = root * (Y - centre) @ solved[:, 0]
        log_weights.append(-(fit + np.linalg.slogdet(marginal)[1]) / 2)
        f = centre + prior @ (root * solved[:, 0])
        square = f[7] ** 2 + prior[7, 7] - root * prior[7] @ solved[:, 1]
        widths = sum(np.log(width) * (len(leaves) - 1) for leaves, width in trees)
        statistics.append([*counts, np.count_nonzero(counts), widths, square, *f])
    weights = np.exp(log_weights - np.max(log_weights))
    weights /= weights.sum()
    means = weights @ statistics
    return means, weights**2 @ (statistics - means) ** 2


def statistics_of(model):
    """The mean of each over a run, and its squared error."""
    posterior = model.sample(*encode_data(X, Y), weights=WEIGHTS, seed=0)
    sums, f = posterior.soft_forests.sums, posterior.draws(X)
    counts = posterior.split_counts.reshape(-1, 3)
    widths = np.log(np.where(sums.slot > 0, sums.bandwidth, 1)).sum(axis=1)
    draws = np.column_stack([counts, np.count_nonzero(counts, axis=1), widths, f[:, 7] ** 2, f])
    errors = [series.var() / effective_size(series.reshape(4, -1)) for series in draws.T]
    return draws.mean(axis=0), np.array(errors)


def largest_z(model=MODEL, reference=None):
    ours, theirs = statistics_of(model), reference or weighted_prior_draws()
    return np.max(abs(ours[0] - theirs[0]) / np.sqrt(ours[1] + theirs[1]))


@pytest.mark.slow
def test_the_chain_has_the_exact_posterior():
    assert largest_z() < MAX_Z


@pytest.mark.slow
def test_trees_in_several_blocks_have_the_posterior_that_they_have_in_one(replace_in_sampler):
    many = replace(MODEL, num_trees=30, num_draws=800)  # their two sides need about 130 seats
    replace_in_sampler(backfit, "_LEAST_SEATS", 320)
    in_one = statistics_of(many)
    replace_in_sampler(backfit, "_LEAST_SEATS", 8)
    assert largest_z(many, in_one) < MAX_Z


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "name", "broken"),
    [
        (moves, "split_odds", lambda prior, node, *masses: 0.2),
        (moves, "MEAN_BANDWIDTH", 0.2),
        (urn, "log_concentration_prior", lambda a, num_variables: -a),
        (sweep, "normal", lambda bits: jnp.zeros(bits.shape, jnp.float32)),
    ],
)
def test_a_broken_update_is_caught(replace_in_sampler, module, name, broken):
    replace_in_sampler(module, name, broken)
    assert largest_z() > MAX_Z
