"""One tree on a table so small that every tree can be listed with its exact posterior."""

import numpy as np
import pandas as pd
import pytest

from fitfit_jax.data.response import encode_data
from fitfit_jax.mcmc.chain import run_chain
from fitfit_jax.models.bart.problem import Problem
from fitfit_jax.models.bart.settings import Bart, chain_key
from fitfit_jax.terms.forest import sparsity
from fitfit_jax.terms.forest.boxes import Leaves
from fitfit_jax.terms.forest.hard import moves, sweep
from tests.terms import reference

pytestmark = pytest.mark.usefixtures("on_host")

NUM_SWEEPS = 250_000
MAX_Z, MAX_VARIATION = 5, 0.06

ROW = np.arange(12)
Y = np.array([0.1, 1.3, 0.9, 0.4, 0.2, 2.1, -0.6, 0.8, 1.2, 0.7, -0.1, 1.0])
LABELS = np.array([0, 1, 1, 0, 0, 1, 0, 1, 1, 1, 0, 1])
PLAIN = pd.DataFrame({"three": ROW % 3, "binary": ROW % 2})
CASES = {
    "normal": {},
    "least leaf size": {"min_leaf_size": 3},
    "long column": {"X": pd.DataFrame({"six": ROW // 2}), "min_leaf_size": 1},
    "factor": {"X": pd.DataFrame({"level": list("abcd") * 3})},
    "missing": {"X": pd.DataFrame({"gaps": np.where(ROW % 4 == 1, np.nan, ROW % 3)})},
    "split weights": {"X": PLAIN.assign(barred=ROW), "split_weights": (1, 5, 0)},
    "weights": {"weights": np.array([4, 0.2, 1, 3, 0.5, 0.1, 2, 0, 1, 6, 0.3, 1])},
    "probit": {"y": LABELS},
    "probit weights": {"y": LABELS, "weights": np.array([2, 1, 0, 3, 1, 1, 1, 2, 1, 1, 3, 1])},
    "sparse": {"sparse": True, "base": 0.7},
}


def sample(X=PLAIN, y=Y, weights=None, num_slots=16, num_sweeps=NUM_SWEEPS, **settings):
    model = Bart(**{"num_trees": 1, "min_leaf_size": 0, "power": 0.7, "base": 0.6} | settings)
    design, response = encode_data(X, y)
    problem = Problem.of(model, design, response, weights)
    blocks = run_chain(chain_key(0, 0), problem.model, problem.initial_state(num_slots), num_sweeps)
    parts = [
        Leaves.of(records.terms[-1].trees, np.arange(max(200 - start, 0), len(records.variance)))
        for start, records, _ in blocks
        if start + len(records.variance) > 200
    ]
    leaves = Leaves(*map(np.concatenate, zip(*parts, strict=True)))
    return leaves, problem, design, response, model


def distance_from_exact(weights=None, **case):
    leaves, problem, design, response, model = sample(weights=weights, **case)
    columns = reference.columns_of(design)
    shares = np.array(model.split_weights or [1] * len(columns), float)
    entries = reference.all_trees(
        columns, model.base, model.power, model.min_leaf_size, np.flatnonzero(shares)
    )
    log_shares = np.log(shares.clip(1e-300))[None]
    if model.sparse:
        log_shares = reference.sparse_log_shares(len(columns))

    weights = np.ones(len(ROW)) if weights is None else weights
    used = weights > 0
    if response.outcome == "binary":
        evidence, y = reference.probit_evidence, response.values
    else:
        evidence, y = (
            reference.normal_evidence,
            (response.values - problem.units.centre) / problem.units.scale,
        )
        weights = weights / weights[used].mean()
    likelihood = [
        evidence(
            [rows[used] for rows in entry.leaves],
            y[used],
            weights[used],
            reference.prior_values(problem),
        )
        for entry in entries
    ]
    posterior = reference.prior_of(entries, log_shares) * likelihood
    z, variation = reference.compare(reference.visited_trees(leaves), entries, posterior)
    print(f"{len(entries)} trees, largest z {z:.1f}, total variation {variation:.3f}")
    return z, variation


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_visits_match_the_exact_posterior(case):
    z, variation = distance_from_exact(**CASES[case])
    assert z < MAX_Z
    assert variation < MAX_VARIATION


@pytest.mark.slow
def test_visits_match_when_the_chain_starts_with_too_few_slots():
    z, variation = distance_from_exact(num_slots=2)
    assert z < MAX_Z
    assert variation < MAX_VARIATION


@pytest.mark.slow
@pytest.mark.parametrize("case", ["least leaf size", "weights", "probit"])
def test_visits_match_under_the_backfit_for_accelerators(case, replace_in_sampler):
    replace_in_sampler(sweep, "on_cpu", lambda: False)
    z, variation = distance_from_exact(**CASES[case])
    assert z < MAX_Z
    assert variation < MAX_VARIATION


def test_the_chain_does_not_depend_on_its_slots():
    cramped, roomy = (sample(num_slots=slots, num_sweeps=2000)[0] for slots in (4, 16))
    assert cramped.num_leaves.max() > 4
    np.testing.assert_array_equal(cramped.rule, roomy.rule)
    np.testing.assert_allclose(cramped.value, roomy.value, atol=1e-5)


@pytest.mark.slow
@pytest.mark.usefixtures("term_removed")
def test_the_comparison_fails_without_a_term_of_the_ratio():
    assert distance_from_exact()[0] > MAX_Z


@pytest.mark.slow
def test_a_factor_needs_its_lost_levels_counted(replace_in_sampler):
    replace_in_sampler(moves, "_rule_ratio", lambda cuts: 1.0)
    assert distance_from_exact(**CASES["factor"])[0] > MAX_Z


@pytest.mark.slow
def test_the_conjugate_dirichlet_update_alone_is_wrong(replace_in_sampler):
    replace_in_sampler(sparsity, "_expected_failures", lambda bits, forest, mass: 0.0)
    assert distance_from_exact(num_sweeps=4 * NUM_SWEEPS, **CASES["sparse"])[0] > MAX_Z
