"""The linear spike-and-slab posterior, whose marginal likelihood has a closed form."""

import functools
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from fitfit_jax.abc.copies import candidates, tree_copies
from fitfit_jax.abc.inclusion import MAX_MODELS, Tally
from fitfit_jax.abc.linear_evidence import LinearEvidence
from fitfit_jax.abc.subset_posterior import LEAST_DRAWS, SubsetPosterior, tally_chains
from fitfit_jax.abc.subsets import beta_shapes, log_subset_prior
from fitfit_jax.data.checks import check_count, check_share
from fitfit_jax.data.design import Design
from fitfit_jax.data.limits import check_draws_size
from fitfit_jax.data.response import Outcome, encode_data
from fitfit_jax.likelihoods.outcomes import OUTCOMES, check_plain

MAX_ENUMERATED = 20
_MAX_STACK = 1 << 24  # numbers in the Gram matrices of an enumeration
_SWAPS = 10  # in each scan


def linear_spike_and_slab(
    X: Any,
    y: Any,
    *,
    subset_prior: tuple[float, float] = (1.0, 1.0),
    g: float | None = None,
    threshold: float = 0.5,
    num_warmup: int = 50,
    num_draws: int = 250,
    num_chains: int = 4,
    outcome: Outcome | None = None,
    seed: int = 0,
) -> SubsetPosterior:
    """The posterior over subsets in a linear model with normal errors.

    The intercept and log sigma have flat priors, and the slopes of a subset have Zellner's g-prior.
    All subsets of up to 20 variables are enumerated; beyond that, they are sampled.

    Args:
        X: Rows x columns. A factor's columns enter together, as do a number and its gaps.
        y: A continuous outcome.
        subset_prior: (a, b), for variables that enter with a probability theta ~ Beta(a, b).
        g: The prior variance of the slopes over that of their estimates. By default, the rows.
        threshold: Select the variables whose inclusion probability is at least this.
        num_warmup: The scans over all variables before a chain keeps any, if sampling.
        num_draws: The scans that each chain keeps.
        num_chains: Independent chains.
        outcome: "continuous", to treat an outcome with two values as numbers.
        seed: Fixes the chains.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, _, _ = ff.simulate.linear(300, 8, coefficients=(2, -2))
        >>> ff.linear_spike_and_slab(X, y).selected
        ('x1', 'x2')
    """
    shapes, threshold = beta_shapes(subset_prior), check_share("threshold", threshold)
    run = {
        "num_warmup": check_count("num_warmup", num_warmup, least=0),
        "num_draws": check_count("num_draws", num_draws, least=LEAST_DRAWS),
        "num_chains": check_count("num_chains", num_chains),
        "seed": check_count("seed", seed, least=0),
    }
    if g is not None and not (isinstance(g, Real) and 0 < g < np.inf):
        raise ValueError(f"g must be a positive number, not {g!r}.")
    design, response = encode_data(X, y, outcome=outcome)
    check_plain(response.outcome, "linear_spike_and_slab")
    if not OUTCOMES[response.outcome].has_scale:
        raise ValueError(
            "The linear posterior is for a continuous outcome, and y has two values. Use "
            "spike_and_forest or abc_forest, or pass outcome='continuous' to treat them as numbers."
        )
    evidence = LinearEvidence.of(design, response.values, float(g or design.num_rows))
    copies = _linear_copies(design, evidence)
    allowed = candidates(design, copies)
    log_prior = log_subset_prior(shapes, allowed.sum())

    # The widest variables go first, while the stack of Gram matrices is short.
    widths = np.bincount(evidence.owners, minlength=len(allowed)) * allowed
    order = np.argsort(-widths, kind="stable")[: allowed.sum()]
    if _can_enumerate(widths[order]):
        tally = _enumerate(evidence, log_prior, order, len(allowed))
        method = f"exact, from all {1 << len(order):,} subsets"
    else:
        check_draws_size(num_chains * num_draws, len(allowed))
        tally = _sample(evidence, log_prior, allowed, **run)
        method = f"from {num_chains} x {num_draws:,} Gibbs scans"
    method = f"Linear spike-and-slab posterior, {method}."
    settings = {"subset_prior": shapes, "g": evidence.g, **run}
    return SubsetPosterior(tally, threshold, design.encoder, copies, method, settings)


def _linear_copies(design: Design, evidence: LinearEvidence) -> dict[str, str]:
    """x and x^3 are the same to a tree, but not here."""

    def rank(*names: str) -> int:
        return evidence.least_squares(np.isin(design.names, names))[1]

    pairs = tree_copies(design).items()
    return {copy: original for copy, original in pairs if rank(copy, original) == rank(original)}


def _can_enumerate(widths: np.ndarray) -> bool:
    left = widths[::-1].cumsum()[::-1] + 1
    sizes = (2**done * int(columns) ** 2 for done, columns in enumerate(left))
    return len(widths) <= MAX_ENUMERATED and all(size <= _MAX_STACK for size in sizes)


def _enumerate(
    evidence: LinearEvidence, log_prior: np.ndarray, variables: np.ndarray, num_variables: int
) -> Tally:
    subsets = np.arange(1 << len(variables))
    log_posterior = evidence.of_all_subsets(variables) + log_prior[np.bitwise_count(subsets)]
    posterior = np.exp(log_posterior - log_posterior.max())
    posterior /= posterior.sum()

    best = np.argsort(-posterior, kind="stable")[:MAX_MODELS]
    inclusion, models = np.zeros(num_variables), np.zeros((len(best), num_variables), bool)
    for bit, variable in enumerate(variables):
        inclusion[variable] = min(posterior.reshape(-1, 2, 1 << bit)[:, 1].sum(), 1)
        models[:, variable] = best >> bit & 1
    return Tally(inclusion, np.zeros(num_variables), inclusion, models, posterior[best])


def _sample(
    evidence: LinearEvidence,
    log_prior: np.ndarray,
    allowed: np.ndarray,
    *,
    num_warmup: int,
    num_draws: int,
    num_chains: int,
    seed: int,
) -> Tally:
    @functools.lru_cache(1 << 16)
    def log_posterior(flags: bytes) -> float:
        subset = np.frombuffer(flags, bool)
        return evidence.of_subset(subset) + log_prior[np.count_nonzero(subset)]

    @functools.lru_cache(1 << 8)
    def log_odds_of_adding(flags: bytes) -> np.ndarray:
        subset = np.frombuffer(flags, bool)
        size = np.count_nonzero(subset)
        larger = min(int(size) + 1, len(log_prior) - 1)
        return evidence.gains_from_adding(subset) + log_prior[larger] - log_prior[size]

    draws = np.zeros((num_chains, num_draws, len(allowed)), bool)
    for chain, rng in zip(draws, np.random.default_rng(seed).spawn(num_chains), strict=True):
        subset = np.zeros(len(allowed), bool)
        for scan in range(-num_warmup, num_draws):
            _scan(rng, subset, allowed, log_posterior, log_odds_of_adding)
            chain[max(scan, 0)] = subset
    return tally_chains(draws, draws)


def _scan(
    rng: np.random.Generator,
    subset: np.ndarray,
    allowed: np.ndarray,
    log_posterior: Callable[[bytes], float],
    log_odds_of_adding: Callable[[bytes], np.ndarray],
) -> None:
    """Redraw each flag in place, then try swaps, which pass between correlated variables."""

    def try_flipping(variables: Any, threshold: float) -> None:
        before = log_posterior(subset.tobytes())
        subset[variables] ^= True
        if log_posterior(subset.tobytes()) - before < threshold:
            subset[variables] ^= True

    order = np.flatnonzero(allowed)
    # A logistic threshold makes a Gibbs step.
    thresholds = rng.logistic(size=len(order))
    while len(order):
        # Pass over all that stay out, as most of a wide table do. Odds of NaN are tried in full.
        stays_out = log_odds_of_adding(subset.tobytes())[order] < thresholds
        if stays_out[first := stays_out.argmin()]:
            break
        try_flipping(order[first], thresholds[first])
        order, thresholds = order[first + 1 :], thresholds[first + 1 :]
    for threshold in -rng.exponential(size=_SWAPS):
        sides = np.flatnonzero(subset), np.flatnonzero(allowed & ~subset)
        if all(map(len, sides)):
            try_flipping([side[rng.integers(len(side))] for side in sides], threshold)
