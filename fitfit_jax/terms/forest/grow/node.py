"""Draw one node's rule, or no split, in proportion to prior times marginal likelihood."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int32, UInt32

from fitfit_jax.runtime.randomness import uniform
from fitfit_jax.terms.forest import prior as tree_prior
from fitfit_jax.terms.forest.prior import OpenCuts, Prior
from fitfit_jax.terms.forest.rules import Predictors, Rule
from fitfit_jax.terms.forest.sums import Sums, log_likelihood_ratio
from fitfit_jax.terms.forest.trees import Forest, Split, depth

ByRule = Float[Array, "variables sides cuts"]  # on side 1, missing values go right


class Choice(NamedTuple):
    split: Split
    log_odds: Float[Array, ""]  # of its best variable; minus infinity if it stays a leaf


def num_words(num_variables: int, num_bins: int) -> int:
    return 1 + num_variables + 2 * num_bins


def draw_split(
    bits: UInt32[Array, " bits"],
    tree: Forest,
    slot: Array,
    histogram: Sums,
    variables: Int32[Array, " variables"],
    noise_variance: Array,
    predictors: Predictors,
    prior: Prior,
) -> Choice:
    """Decide the fate of the leaf in `slot`, as if its children would be leaves."""
    node = tree.leaf[slot, 0]
    cuts = tree_prior.open_cuts(tree, node, variables, predictors)
    everything, right = _sums_going_right(histogram, variables, predictors)
    nothing = Sums(*jnp.zeros(3, jnp.float32))
    shrinkage = noise_variance / prior.leaf_variance
    log_ratio = log_likelihood_ratio(everything, nothing, right, noise_variance, shrinkage)
    smaller = jnp.minimum(right.size, everything.size - right.size)
    cut_prior = _cut_prior(cuts, variables, predictors, right.size.shape[-1])
    allowed = (cut_prior > 0) & (smaller >= jnp.maximum(prior.min_leaf_size, 1))
    log_ratio = jnp.where(allowed, log_ratio, -jnp.inf)

    # Each variable's rules are scaled by their best, so that the exponential cannot overflow.
    best = log_ratio.max(axis=(1, 2)).clip(-1e30)
    mass = cut_prior * jnp.exp(log_ratio - best[:, None, None])
    weights = prior.split_weights[variables] * (cuts.number > 0)
    splits = tree_prior.split_probability(prior, depth(node), weights.sum())
    odds = splits / (1 - splits) * weights / weights.sum().clip(1e-30)
    log_odds = best + jnp.log(odds * mass.sum(axis=(1, 2)))

    # The Gumbel-max trick, first for the variable or none, and then for the cut.
    stay, by_variable, by_cut = jnp.split(-jnp.log(-jnp.log(uniform(bits))), [1, 1 + len(best)])
    chosen = jnp.argmax(log_odds + by_variable)
    place = jnp.argmax(jnp.log(mass[chosen].ravel()) + by_cut).astype(jnp.int32)
    side, cut = jnp.divmod(place, mass.shape[-1])
    rule = Rule(variables[chosen], cut, side == 1)
    closes = tree_prior.closes(rule, OpenCuts(*(field[chosen] for field in cuts)), predictors)
    goes_on = (log_odds + by_variable)[chosen] > stay[0]
    return Choice(Split(node, slot, rule, *closes), jnp.where(goes_on, log_odds.max(), -jnp.inf))


def _sums_going_right(
    histogram: Sums, variables: Array, predictors: Predictors
) -> tuple[Sums, Sums]:
    """The sums over the node, and over the rows that each rule sends right."""
    stacked = jnp.stack(histogram)
    from_here = lax.cumsum(stacked, axis=2, reverse=True)
    missing = stacked[..., -1:]
    observed = jnp.where(
        predictors.is_factor[variables, None], stacked, from_here - stacked - missing
    )
    everything = Sums(*from_here[:, :, :1, None])
    right = Sums(*jnp.stack([observed, observed + missing], axis=2))
    # Rounding in a difference of histograms must not leave either side a negative weight.
    everything = everything._replace(weight=everything.weight.clip(0))
    return everything, right._replace(weight=right.weight.clip(0, everything.weight))


def _cut_prior(cuts: OpenCuts, variables: Array, predictors: Predictors, num_bins: int) -> ByRule:
    """The prior of each rule, given its variable. A level that a factor has lost holds no rows."""
    first, end, number, num_cuts, has_missing = jax.tree.map(
        lambda field: field[:, None, None],
        (*cuts, predictors.num_cuts[variables], predictors.has_missing[variables]),
    )
    cut, missing_right = jnp.arange(num_bins), jnp.arange(2)[:, None] == 1
    # The cut above every observed value is there to set the missing ones apart.
    side = jnp.where(has_missing & (cut < num_cuts - 1), 0.5, missing_right == has_missing)
    is_open = (first <= cut) & (cut < end) & (number > 0)
    return jnp.where(is_open, side / number, 0).astype(jnp.float32)
