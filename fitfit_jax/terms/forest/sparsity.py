"""Linero's (2018) Dirichlet prior on the split weights.

With prior weights w that sum to one over p variables, s ~ Dirichlet(a w) and
a / (a + p) ~ Beta(1/2, 1).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.nn import logsumexp
from jax.scipy.special import gammaln
from jaxtyping import Array, Float, UInt32

from fitfit_jax.runtime.randomness import GAMMA_WORDS, log_gamma, normal, uniform
from fitfit_jax.terms.forest import prior as tree_prior
from fitfit_jax.terms.forest.prior import Prior, SplitMass, as_mass
from fitfit_jax.terms.forest.trees import Forest, count, sum_over_splits

NUM_WORDS = 2 + GAMMA_WORDS

ByVariable = Float[Array, " variables"]


class Sparsity(NamedTuple):
    log_share: ByVariable  # log s: most shares are far too small for a float
    concentration: Float[Array, ""]


@jax.jit
def init(prior: Prior) -> Sparsity:
    """Start at the prior weights, with the concentration at which they vary little."""
    weights = prior.split_weights
    return Sparsity(jnp.log(weights / weights.sum()), (weights > 0).sum(dtype="float32"))


def update(
    bits: UInt32[Array, "bits variables"],
    wait_bits: UInt32[Array, "slots trees"],
    sparsity: Sparsity,
    mass: SplitMass,
    forest: Forest,
    prior: Prior,
) -> tuple[Sparsity, SplitMass]:
    """Draw the concentration and then the shares, given the trees.

    A node draws its variable from s again and again until it finds one that is open. The shares
    are Dirichlet given all those draws, the failed ones too, whose counts are Poisson given each
    node's waiting time. A gamma whose shape has a Poisson part is a gamma plus a shifted normal
    squared, so the counts themselves are never drawn.
    """
    weights = prior.split_weights / prior.split_weights.sum()
    step_bits, normal_bits, gamma_bits = bits[0], bits[1], bits[2:]
    counts = _by_variable(forest, forest.split.node > 0, len(weights))
    concentration = _update_concentration(step_bits, sparsity, counts > 0, weights)

    failures = _expected_failures(wait_bits, forest, mass)
    shape = concentration * weights + counts
    shifted = (normal(normal_bits) + jnp.sqrt(2 * failures)) ** 2 / 2
    log_mass = log_gamma(gamma_bits, shape - (failures > 0) * jnp.float32(0.5))
    log_mass = jnp.where(failures > 0, jnp.log(jnp.exp(log_mass) + shifted), log_mass)
    log_mass = jnp.where(weights > 0, log_mass, -jnp.inf)
    log_share = log_mass - logsumexp(log_mass)
    share = jnp.where(weights > 0, jnp.exp(jnp.maximum(log_share, -60)), 0)
    return Sparsity(log_share, concentration), as_mass(share)


def log_concentration_prior(a: Array, num_variables: Array) -> Array:
    """The log density of log a, but for a constant."""
    return jnp.log(a) / 2 - 3 / 2 * jnp.log(a + num_variables)


def _expected_failures(bits: Array, forest: Forest, mass: SplitMass) -> ByVariable:
    """How often each variable was drawn at nodes that had used it up, given their waiting times."""
    waits = -jnp.log(uniform(bits))

    def failures_at(slot: Array) -> Array:
        closed = tree_prior.closed_mass(forest, forest.split.node[slot], mass)
        return closed * waits[slot] / (mass.ends[-1] - count(closed))

    return _by_variable(forest, sum_over_splits(forest, failures_at), len(mass.held))


def _update_concentration(
    bits: Array, sparsity: Sparsity, used: Array, weights: ByVariable
) -> Float[Array, ""]:
    """A Metropolis step. It mixes well because the unused variables count as one."""
    unused = ~used & (weights > 0)
    weight = jnp.append(weights * used, jnp.sum(weights * unused))
    log_share = jnp.append(sparsity.log_share, logsumexp(sparsity.log_share, where=unused))
    num_variables = jnp.sum(weights > 0, dtype=jnp.float32)

    def log_density(a: Array) -> Array:
        parts = jnp.where(weight > 0, a * weight * log_share - gammaln(a * weight), 0)
        return gammaln(a) + parts.sum() + log_concentration_prior(a, num_variables)

    old = sparsity.concentration
    new = old * jnp.exp(3 * normal(bits[0]) / jnp.sqrt(1 + used.sum(dtype=jnp.float32)))
    return jnp.where(jnp.log(uniform(bits[1])) < log_density(new) - log_density(old), new, old)


def _by_variable(forest: Forest, values: Array, num_variables: int) -> ByVariable:
    totals = jnp.zeros(num_variables, jnp.float32)
    return totals.at[forest.split.rule.variable].add(values.astype(jnp.float32))
