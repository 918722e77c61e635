"""The spike-and-forest posterior, by Markov chains over the subset and the forest."""

from typing import Any

import numpy as np

from fitfit_jax.abc.copies import candidates, tree_copies
from fitfit_jax.abc.settings import small_forest
from fitfit_jax.abc.subset_chain import Subsets, run_subset_chain
from fitfit_jax.abc.subset_posterior import LEAST_DRAWS, SubsetPosterior, tally_chains
from fitfit_jax.abc.subsets import MAX_SPLIT_SHARE, beta_shapes
from fitfit_jax.data.checks import check_count, check_share
from fitfit_jax.data.limits import check_draws_size
from fitfit_jax.data.response import Outcome, encode_data
from fitfit_jax.likelihoods.outcomes import check_plain
from fitfit_jax.models.bart.problem import Problem
from fitfit_jax.models.bart.settings import chain_key
from fitfit_jax.runtime.batching import spread
from fitfit_jax.runtime.cores import obeys_n_jobs
from fitfit_jax.runtime.progress import progress


@obeys_n_jobs
def spike_and_forest(
    X: Any,
    y: Any,
    *,
    subset_prior: tuple[float, float] = (1.0, 1.0),
    max_split_share: float = MAX_SPLIT_SHARE,
    threshold: float = 0.5,
    num_trees: int = 10,
    num_warmup: int = 2000,
    num_draws: int = 2000,
    num_chains: int = 8,
    outcome: Outcome | None = None,
    n_jobs: int | None = None,
    seed: int = 0,
    **prior: Any,
) -> SubsetPosterior:
    """Sample the posterior of a subset, and of a forest that may split only on it, from all rows.

    Args:
        X: Rows x columns: a data frame, an array or lists. Values may be missing.
        y: The outcome, binary if it has two values.
        subset_prior: (a, b), for variables that enter with a probability theta ~ Beta(a, b).
        max_split_share: As in `abc_forest`. With 1, the subset's size hardly moves.
        threshold: Select the variables whose inclusion probability is at least this.
        num_trees: The trees in the forest.
        num_warmup: The sweeps that each chain runs before it keeps any.
        num_draws: The sweeps that each chain keeps.
        num_chains: Independent chains, run on all cores.
        outcome: "continuous" or "binary", to overrule what `y` suggests.
        n_jobs: The most cores to use. By default, all that the environment allows.
        seed: Fixes the draws, whatever the number of cores.
        **prior: As in `abc_forest`, but `min_leaf_size` is 0 unless given: any other value also
            tilts the prior on subsets, towards those whose trees tend to have large leaves.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, _, _ = ff.simulate.linear(300, 8, coefficients=(2, -2))
        >>> ff.spike_and_forest(X, y, num_warmup=500, num_draws=500).selected
        ('x1', 'x2')
    """
    shapes, threshold = beta_shapes(subset_prior), check_share("threshold", threshold)
    max_split_share = check_share("max_split_share", max_split_share)
    forest = small_forest(
        {"min_leaf_size": 0, **prior},
        num_trees=num_trees,
        num_warmup=num_warmup,
        num_draws=check_count("num_draws", num_draws, least=LEAST_DRAWS),
        num_chains=num_chains,
    )
    keys = [chain_key(seed, chain) for chain in range(num_chains)]
    design, response = encode_data(X, y, outcome=outcome)
    check_plain(response.outcome, "spike_and_forest")
    check_draws_size(num_chains * (num_warmup + num_draws), len(design.names))
    problem, copies = Problem.of(forest, design, response), tree_copies(design)
    subsets = Subsets.of(problem, candidates(design, copies), shapes, max_split_share)

    def sample_chain(key: Any) -> np.ndarray:
        flags = run_subset_chain(key, problem, subsets, num_warmup + num_draws, num_warmup // 2)
        return flags[:, num_warmup:, : len(design.names)]

    with progress("Sampling subsets", num_chains) as advance:
        chains = spread(sample_chain, keys, on_result=lambda _: advance(1))
    method = f"Spike-and-forest posterior, from {num_chains} x {num_draws:,} sweeps."
    settings = {
        "forest": forest,
        "subset_prior": shapes,
        "max_split_share": max_split_share,
        "seed": int(seed),
    }
    tally = tally_chains(*np.stack(chains, axis=1))
    return SubsetPosterior(tally, threshold, design.encoder, copies, method, settings)
