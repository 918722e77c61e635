"""The sparsity prior with its split weights integrated out: a Pólya urn of variables.

Drawn weights are all but zero for a variable that is not in use, which is then seldom even tried.
With the urn, moves may try it as often as they like, and the decision charges what it costs.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, UInt32

from fitfit_jax.runtime.indexing import get_at, set_at
from fitfit_jax.runtime.randomness import normal, uniform
from fitfit_jax.terms.forest.soft.moves import Moves
from fitfit_jax.terms.forest.sparsity import log_concentration_prior
from fitfit_jax.terms.forest.trees import Forest

_SHIFT = 3

ByVariable = Float[Array, " variables"]


class Urn(NamedTuple):
    """A split takes a variable with chance (weight + pull * count) / (1 + pull * total)."""

    counts: ByVariable  # of splits
    total: Float[Array, ""]
    pull: Float[Array, ""]  # one over the Dirichlet's concentration: zero without sparsity

    def log_ratio(self, move: Moves, weights: ByVariable) -> Array:
        """The prior of one move's new variable over that of its old one, given all other splits."""

        def chance(variable: Array, is_drawn: Array) -> Array:
            others = get_at(self.counts, variable) - move.removes * (variable == move.old_variable)
            mass = get_at(weights, variable) + self.pull * others
            return jnp.where(is_drawn, mass / (1 + self.pull * (self.total - move.removes)), 1)

        return jnp.log(
            chance(move.new_variable, move.adds) / chance(move.old_variable, move.removes)
        )

    def after(self, move: Moves, accepts: Array) -> "Urn":
        counts, total = self.counts, self.total
        for variable, change in (
            (move.old_variable, -(accepts & move.removes).astype(jnp.float32)),
            (move.new_variable, (accepts & move.adds).astype(jnp.float32)),
        ):
            counts = set_at(counts, get_at(counts, variable) + change, variable)
            total += change
        return Urn(counts, total, self.pull)

    def draw_pull(self, bits: UInt32[Array, " 2"], forest: Forest, weights: ByVariable) -> Array:
        """A Metropolis step on its log. The sum goes over splits, as variables may be many."""
        variable, is_split = forest.split.rule.variable, forest.split.node > 0
        count, weight = (jnp.where(is_split, part[variable], 1) for part in (self.counts, weights))
        num_variables = jnp.sum(weights > 0, dtype=jnp.float32)
        old = jnp.where(self.pull > 0, 1 / self.pull, num_variables)
        both = old * jnp.exp(1.5 * normal(bits[0]) * jnp.arange(2, dtype=jnp.float32))
        rising = _log_rising(both[:, None, None] * weight, count) * is_split / count
        density = rising.sum(axis=(1, 2)) - _log_rising(both, self.total)
        density += log_concentration_prior(both, num_variables)
        return 1 / jnp.where(jnp.log(uniform(bits[1])) < density[1] - density[0], both[1], both[0])


def _log_rising(start: Array, count: Array) -> Array:
    """log of start (start + 1) ... (start + count - 1), over start^count.

    For a large start, a difference of log gammas would be rounding alone. Stirling's series has no
    such difference, and is exact to a float's digits once the start is moved up a little.
    """
    moved = start + _SHIFT
    end = moved + count
    series = (end - 0.5) * jnp.log1p(count / moved) - count + _tail(end) - _tail(moved)
    back = sum(jnp.log1p(count / (start + step)) for step in range(_SHIFT))
    return series + count * jnp.log1p(_SHIFT / start) - back


def _tail(x: Array) -> Array:
    return (1 / 12 - 1 / (360 * x**2)) / x
