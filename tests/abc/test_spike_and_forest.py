import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import fitfit_jax as ff
from fitfit_jax.abc.subset_chain import Subsets, run_subset_chain
from fitfit_jax.abc.subset_posterior import tally_chains
from fitfit_jax.data.response import encode_data
from fitfit_jax.models.bart.problem import Problem
from fitfit_jax.models.bart.settings import chain_key
from tests.terms import reference

pytestmark = pytest.mark.usefixtures("on_host")

TREES = 2


def assert_frequencies(flags, expected):
    """Draws x events of flags, within four Monte Carlo errors that are themselves small."""
    tally = tally_chains(flags[None], flags[None])
    assert tally.mc_error.max() < 0.02
    np.testing.assert_array_less(abs(tally.inclusion - expected), 4 * tally.mc_error)


@pytest.mark.parametrize(("share", "shapes"), [(0.2, (2.0, 3.0)), (1, (1.0, 1.0))])
@pytest.mark.slow
def test_without_rows_the_chain_recovers_the_prior(share, shapes):
    # Trees use up the 0/1 variables, which changes the odds of the others below them.
    X, y, *_ = ff.simulate.binary_signals(50, 4)
    forest = ff.Bart(num_trees=TREES, min_leaf_size=0, base=0.6, power=1.5)
    problem = Problem.of(forest, *encode_data(X, y))
    unseen = problem.model.observed._replace(rows=0 * problem.model.observed.rows)
    problem = replace(problem, model=problem.model._replace(observed=unseen))
    subsets = Subsets.of(problem, np.ones(4, bool), shapes, share)
    used, subset = run_subset_chain(chain_key(0, 0), problem, subsets, 40_000, 0)

    assert not (used & ~subset).any()
    sizes = np.arange(5)
    by_size = stats.betabinom(4, *shapes).pmf(sizes)
    assert_frequencies(subset.sum(axis=1)[:, None] == sizes, by_size)
    assert_frequencies(subset[:, :4], shapes[0] / sum(shapes))
    unsplit = by_size @ (1 - 0.6 * np.minimum(1, share * sizes)) ** TREES
    assert_frequencies(~used.any(axis=1, keepdims=True), unsplit)


def all_trees(x, rows, names, base, depth=0):
    """Each tree on 0/1 variables: its prior, which pairs of rows share a leaf, and what it uses."""
    splits = base / (1 + depth) ** 2 if names else 0
    yield 1 - splits, np.outer(rows, rows).astype(float), set()
    for name in names:
        sides = (
            all_trees(x, rows & (x[name] == v), names - {name}, base, depth + 1) for v in (0, 1)
        )
        for left, right in itertools.product(*sides):
            prior = splits / len(names) * left[0] * right[0]
            yield prior, left[1] + right[1], {name} | left[2] | right[2]


@pytest.mark.slow
def test_the_posterior_matches_an_enumeration_of_subsets_and_forests():
    rng = np.random.default_rng(0)
    x = {"a": np.arange(16) % 2, "b": np.arange(16) // 8}
    y = 0.8 * x["a"] + rng.standard_normal(16)
    problem = Problem.of(ff.Bart(num_trees=TREES), *encode_data(pd.DataFrame(x), y))
    scaled, prior = (
        (y - problem.units.centre) / problem.units.scale,
        reference.prior_values(problem),
    )
    variances = np.geomspace(1e-3, 10, 300)[:, None]
    noise_prior = (
        stats.invgamma(1.5, scale=1.5 * float(prior.noise_scale)).pdf(variances) * variances
    )

    weights, events = [], []
    for subset in (set(), {"a"}, {"b"}, {"a", "b"}):
        trees = list(all_trees(x, np.ones(16, bool), subset, 0.95 * 0.3 * len(subset)))
        for one, other in itertools.product(trees, repeat=TREES):
            values, vectors = np.linalg.eigh(prior.leaf_variance * (one[1] + other[1]))
            densities = stats.norm(0, np.sqrt(values + variances)).pdf(scaled @ vectors)
            subset_prior = special.beta(1 + len(subset), 3 - len(subset))
            weights.append(subset_prior * one[0] * other[0] * densities.prod(axis=1) @ noise_prior)
            events.append([[name in names for name in x] for names in (one[2] | other[2], subset)])
    inclusion, membership = np.average(events, axis=0, weights=np.ravel(weights))

    options = {"max_split_share": 0.3, "num_trees": TREES, "num_warmup": 100, "num_draws": 4000}
    found = ff.spike_and_forest(pd.DataFrame(x), y, **options)
    assert found.mc_error.max() < 0.01
    np.testing.assert_array_less(abs(found.inclusion - inclusion), 4 * found.mc_error)
    np.testing.assert_allclose(found.membership, membership, atol=0.03)


def test_chains_that_disagree_have_large_errors():
    stuck = np.repeat([True, False, True, False], 500).reshape(4, 500, 1)
    assert tally_chains(stuck, stuck).mc_error[0] > 0.2


def test_it_gives_the_table_that_abc_gives(result, tmp_path):
    X, y, _, truth = ff.simulate.binary_signals(200, 6)
    found = ff.spike_and_forest(X.assign(constant=0), y, num_trees=TREES, num_draws=500)
    assert found.selected == truth
    assert found.membership["constant"] == 0
    assert found.table().dtypes.equals(result.table().dtypes)
    ff.save(found, tmp_path / "chains")
    assert repr(ff.load(tmp_path / "chains")) == repr(found)


@pytest.mark.slow
def test_a_binary_outcome_matches_the_integral_over_its_leaves():
    """One tree on one 0/1 variable is a stump or a split, and each leaf is a single integral."""
    x = np.arange(40) % 2
    y = np.arange(40) // 2 < np.where(x, 13, 7)
    k, base, share = 2.0, 0.95, 0.3
    leaf = np.linspace(-8, 8, 4001)
    density = stats.norm(0, 3 / k).pdf(leaf) * (leaf[1] - leaf[0])

    def evidence(rows):
        return density @ (special.ndtr(leaf) ** rows.sum() * special.ndtr(-leaf) ** (~rows).sum())

    # Half of the prior has the variable in the subset.
    splits = base * share / 2
    odds = splits * evidence(y[x == 0]) * evidence(y[x == 1]) / ((1 - splits) * evidence(y))
    options = {"max_split_share": share, "num_trees": 1, "num_warmup": 100, "num_draws": 4000}
    found = ff.spike_and_forest({"x": x}, y, **options)
    assert found.mc_error["x"] < 0.01
    assert abs(found.inclusion["x"] - odds / (1 + odds)) < 4 * found.mc_error["x"]
