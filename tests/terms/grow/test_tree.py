"""One tree on a table so small that the chance of growing each possible tree can be listed."""

import itertools
from collections import Counter

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fitfit_jax.data.response import encode_data
from fitfit_jax.models.bart.problem import Problem
from fitfit_jax.models.bart.xbart import XBart
from fitfit_jax.runtime.bitsets import from_row_values
from fitfit_jax.runtime.compilation import compiled
from fitfit_jax.terms.forest.boxes import Leaves, Snapshot
from fitfit_jax.terms.forest.grow.histograms import unpack_bins
from fitfit_jax.terms.forest.grow.tree import grow
from tests.terms import reference

pytestmark = pytest.mark.usefixtures("on_host")

NUM_TREES, NUM_SLOTS, NOISE_VARIANCE = 8000, 8, 0.08
ROW = np.arange(13)
X = pd.DataFrame(
    {
        "gaps": np.where(ROW % 4 == 1, np.nan, ROW % 3),
        "level": list("aabcbcacbbaca"),
        "binary": ROW // 7,
        "barred": ROW,
    }
)
Y = np.array([0.1, 1.3, 0.9, 0.4, 0.2, 2.1, -0.6, 0.8, 1.2, 0.7, -0.1, 1.0, 0.3])
WEIGHTS = np.array([4, 0.2, 1, 3, 0.5, 0.1, 2, 0, 1, 6, 0.3, 1, 2])
MODEL = XBart(num_trees=1, base=0.8, power=0.5, min_leaf_size=3, split_weights=(2, 1, 3, 0))
DESIGN, RESPONSE = encode_data(X, Y)
PROBLEM = Problem.of(MODEL, DESIGN, RESPONSE, WEIGHTS)
TARGET = from_row_values(PROBLEM.model.observed.y)[: len(Y)].astype(float)
PRECISION = WEIGHTS / WEIGHTS[WEIGHTS > 0].mean() / NOISE_VARIANCE


@compiled
def grow_many(keys, max_leaves, bins, data, prior):
    def grow_one(key):
        variables, variance = jax.numpy.arange(4), np.float32(NOISE_VARIANCE)
        tree, _ = grow(
            key,
            PROBLEM.model.observed.y,
            variables,
            max_leaves,
            NUM_SLOTS,
            variance,
            bins,
            data,
            prior,
        )
        return Snapshot.of(tree)

    return jax.lax.map(grow_one, keys)


def grown(max_leaves):
    keys, bins = (
        jax.random.split(jax.random.key(0), NUM_TREES),
        unpack_bins(reference.forest_data(PROBLEM).predictors),
    )
    return Leaves.of(
        grow_many(
            keys, max_leaves, bins, reference.forest_data(PROBLEM), PROBLEM.model.terms[-1].prior
        ),
        np.arange(NUM_TREES),
    )


@pytest.fixture(scope="module")
def leaves():
    return grown(NUM_SLOTS)


def evidence(rows):
    """The density of a leaf's rows, as one multivariate normal."""
    covariance = np.diag(1 / PRECISION[rows]) + float(PROBLEM.model.terms[-1].prior.leaf_variance)
    return stats.multivariate_normal.pdf(TARGET[rows], cov=covariance)


def chances(shares=MODEL.split_weights, power=MODEL.power):
    """He and Hahn's recursion, followed down every branch."""
    columns = reference.columns_of(DESIGN)

    def below(open_cuts, rows, depth):
        splits = MODEL.base / (1 + depth) ** power
        usable = [j for j, cuts in enumerate(open_cuts) if cuts and shares[j]]
        options = {None: (1 - splits) * evidence(rows)}
        for j in usable:
            for cut in open_cuts[j]:
                directions = columns[j].directions(cut)
                prior = splits * shares[j] / sum(shares[k] for k in usable) / len(open_cuts[j])
                for missing_right in directions:
                    right = columns[j].goes_right(cut, missing_right)
                    sides = rows & ~right, rows & right
                    if min(side.sum() for side in sides) >= MODEL.min_leaf_size:
                        likelihood = evidence(sides[0]) * evidence(sides[1])
                        options[j, cut, missing_right] = prior / len(directions) * likelihood
        total = sum(options.values())
        found = {None: options.pop(None) / total}
        for (j, cut, missing_right), mass in options.items():
            right = columns[j].goes_right(cut, missing_right)
            children = (
                below((*open_cuts[:j], cuts, *open_cuts[j + 1 :]), rows & side, depth + 1).items()
                for cuts, side in zip(
                    columns[j].divide(open_cuts[j], cut), (~right, right), strict=True
                )
            )
            for (left, p), (right, q) in itertools.product(*children):
                found[j, cut, missing_right, left, right] = mass / total * p * q
        return found

    return below(tuple(tuple(range(column.num_cuts)) for column in columns), WEIGHTS > 0, 0)


def p_value(visits, exact):
    """A chi-squared test, with the rare trees pooled."""
    counts = Counter(visits)
    assert set(counts) <= set(exact)
    common = [tree for tree, chance in exact.items() if chance * NUM_TREES >= 10]
    seen = np.array([counts[tree] for tree in common])
    expected = NUM_TREES * np.array([exact[tree] for tree in common])
    if len(common) < len(exact):
        seen, expected = (np.append(part, NUM_TREES - part.sum()) for part in (seen, expected))
    return stats.chisquare(seen, expected).pvalue


def test_trees_are_grown_with_the_chances_of_the_recursion(leaves):
    assert leaves.num_leaves.max() == 4
    assert p_value(reference.visited_trees(leaves), chances()) > 1e-3


@pytest.mark.parametrize("change", [{"power": 0.8}, {"shares": (2, 1, 2, 0)}])
def test_a_slightly_different_prior_would_be_noticed(leaves, change):
    assert p_value(reference.visited_trees(leaves), chances(**change)) < 1e-6


def test_a_limit_on_leaves_keeps_the_chances_at_the_root():
    roots = Counter()
    for tree, chance in chances().items():
        roots[tree and (*tree[:3], None, None)] += chance
    assert p_value(reference.visited_trees(grown(max_leaves=2)), roots) > 1e-3


def test_leaf_values_follow_their_normal_posterior(leaves):
    wanted = (2, 0, False, None, None)
    chosen = np.array([tree == wanted for tree in reference.visited_trees(leaves)])
    firsts = (leaves.num_leaves.cumsum() - leaves.num_leaves.ravel())[chosen]
    assert len(firsts) > 300
    for slot in (0, 1):
        rows = X.binary.to_numpy() == slot
        precision = PRECISION[rows].sum() + 1 / PROBLEM.model.terms[-1].prior.leaf_variance
        exact = stats.norm(PRECISION[rows] @ TARGET[rows] / precision, precision**-0.5)
        assert stats.kstest(leaves.value[firsts + slot], exact.cdf).pvalue > 1e-3
