"""`abc_forest`: variable selection by approximate Bayesian computation."""

import warnings
from concurrent.futures import Executor
from typing import Any

import numpy as np

from fitfit_jax.abc.copies import candidates, tree_copies
from fitfit_jax.abc.near_copies import near_copies
from fitfit_jax.abc.result import AbcResult
from fitfit_jax.abc.rounds import simulate
from fitfit_jax.abc.rows import Splitter
from fitfit_jax.abc.settings import Acceptance, Discrepancy, recipe_kind, small_forest
from fitfit_jax.abc.subsets import SubsetPrior, beta_shapes
from fitfit_jax.data.censored import labelled
from fitfit_jax.data.checks import check_count, check_share
from fitfit_jax.data.response import Outcome, check_aligned, encode_data
from fitfit_jax.data.table import row_labels
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.likelihoods.wild import suspects
from fitfit_jax.models.bart.settings import Bart
from fitfit_jax.models.training import Training, read_table
from fitfit_jax.runtime.cores import obeys_n_jobs


@obeys_n_jobs
def abc_forest(
    X: Any,
    y: Any,
    *,
    clusters: Any = None,
    adaptive: bool | None = None,
    num_simulations: int = 1000,
    share: float | None = None,
    epsilon: float | None = None,
    threshold: float = 0.5,
    train_share: float | None = None,
    num_trees: int = 10,
    num_warmup: int | None = None,
    subset_prior: SubsetPrior = (1.0, 1.0),
    max_split_share: float | None = None,
    sigma: float | None = None,
    discrepancy: Discrepancy | None = None,
    outcome: Outcome | None = None,
    exposure: Any = None,
    n_jobs: int | None = None,
    seed: int = 0,
    executor: Executor | None = None,
    **prior: Any,
) -> AbcResult:
    """Select variables with the ABC Bayesian forests of Liu, Ročková and Wang (2018).

    Each simulation splits the rows, picks a subset of the variables, draws a small forest from its
    posterior given both, and simulates the outcome on the other rows. Those that come closest to
    the observed outcome are accepted, and vote for the variables that their forests split on.
    By default, each round of subsets builds on the best forests of the rounds before.

    Args:
        X: Rows x columns: a data frame, an array or lists. Values may be missing.
        y: The outcome, as in `select`.
        clusters: As in `select`. Splits keep a cluster whole, and it has a random intercept.
        adaptive: False gives plain ABC, whose subsets are independent draws from their prior. So
            do `sigma`, `discrepancy`, another `subset_prior` and `train_share=0`, which only plain
            ABC takes.
        num_simulations: How many to run. `AbcResult.extend` adds more.
        share: Accept this share of the simulations, the best: 0.05 unless `epsilon` is given.
        epsilon: Accept the simulations whose discrepancy is at most this. It implies plain ABC
            unless `adaptive` is True, whose discrepancies are on another scale.
        threshold: Select the variables whose inclusion is at least this.
        train_share: The share of the rows that each forest sees: 0.75, or 0.5 in plain ABC. With 0,
            forests come from the prior, which is traditional ABC.
        num_trees: The trees in each forest.
        num_warmup: The sweeps before a forest's last. By default 200, or if more, two for every 5
            variables (in plain ABC, for each), so that the trees have time to try them all.
            Adaptive ABC lengthens the default to 600 while the signal is faint.
        subset_prior: (a, b), for variables that enter with a probability theta ~ Beta(a, b); or a
            function of a NumPy generator and the number of variables p, which returns p booleans.
        max_split_share: The most that one variable gets of the prior chance that a node splits. It
            lets the trees of a small subset stay unsplit. By default 0.2, or 0.05 in plain ABC. 1
            gives the paper's algorithm, which is plain unless `adaptive` is True.
        sigma: The standard deviation of the simulated noise, if not that of each forest's draw.
        discrepancy: A function of the simulated and the observed outcomes, as NumPy arrays, to
            replace their Euclidean distance. Classes come as their positions.
        outcome: As in `select`.
        exposure: As in `select`.
        n_jobs: The most cores to use. By default, all that the environment allows.
        seed: Fixes the simulations, whatever the number of cores.
        executor: Runs the batches of simulations, in place of this process's threads.
        **prior: `Bart`'s `k`, `base`, `power`, `min_leaf_size`, `sigma_df` or `sigma_quantile`.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, _, _ = ff.simulate.linear(300, 8, coefficients=(2, -2))
        >>> ff.abc_forest(X, y, num_simulations=200).selected
        ('x1', 'x2')
    """
    count = check_count("num_simulations", num_simulations)
    plain_only = {
        "sigma": sigma is not None,
        "discrepancy": discrepancy is not None,
        "subset_prior": callable(subset_prior) or beta_shapes(subset_prior) != (1, 1),
        "train_share=0": train_share == 0,
        "epsilon": epsilon is not None and not adaptive,  # the two have unlike discrepancies
        "max_split_share=1": max_split_share == 1 and not adaptive,
    }
    kind = recipe_kind(adaptive, plain_only)
    acceptance, threshold = Acceptance.of(share, epsilon), check_share("threshold", threshold)
    check_aligned(X, y, "y")
    stage = Bart.for_selection()  # so that the rows are read as `select` reads them
    check_aligned(X, exposure, "exposure")
    table = read_table(X, clusters, stage)
    design, response = encode_data(table, y, outcome=outcome, exposure=exposure)
    if num_warmup is None:
        num_warmup = kind.usual_warmup(len(design.names))
    if train_share == 0:
        prior["min_leaf_size"] = 0
    recipe = kind(
        small_forest(prior, num_trees=num_trees, num_warmup=num_warmup, num_draws=1, num_chains=1),
        kind.usual_train_share if train_share is None else train_share,
        subset_prior if callable(subset_prior) else beta_shapes(subset_prior),
        kind.usual_max_split_share if max_split_share is None else max_split_share,
        sigma,
        discrepancy,
        seed,
    )
    if sigma is not None and not OUTCOMES[response.outcome].has_scale:
        raise ValueError(
            f"A {response.outcome} y has no sigma: leave it out, or pass outcome='continuous'."
        )

    rows = Training.of(design, response, np.ones(len(design)), stage)
    design, used = rows.design, rows.weights > 0
    wild = suspects(design, response.values, used) & OUTCOMES[response.outcome].has_scale
    outliers = rows.labels_of(np.flatnonzero(wild), row_labels(len(design), X, labelled(y)))
    used, copies = used & ~wild, tree_copies(design)
    allowed = candidates(design, copies)
    groups = None if callable(subset_prior) else near_copies(design, allowed)
    splitter = Splitter(design, response, used)
    simulations = simulate(recipe, splitter, allowed, groups, count, executor)
    result = AbcResult(
        simulations,
        acceptance,
        threshold,
        recipe,
        design,
        response,
        copies,
        ~used,
        outliers,
        groups,
    )
    if len(result.accepted) == 0:
        warnings.warn(result.warnings[-1], stacklevel=3)
    return result
