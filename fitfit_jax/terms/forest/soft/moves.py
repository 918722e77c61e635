"""A proposal for every soft tree. It does not depend on y, so all trees make theirs at once.

A rule's prior does not depend on the rules above it, so any split may take a new cut or variable.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int32, UInt32

from fitfit_jax.runtime.randomness import below, normal, uniform
from fitfit_jax.terms.forest import trees
from fitfit_jax.terms.forest.prior import Prior, SplitMass, split_odds
from fitfit_jax.terms.forest.rules import Rule
from fitfit_jax.terms.forest.soft.gates import CUT_BITS, NUM_CUTS, has_subsets
from fitfit_jax.terms.forest.trees import Forest, Split, count, pick

NUM_WORDS = 7
MEAN_BANDWIDTH = 0.1  # of its exponential prior
# Grow, prune, redraw a rule, shift a cut; the other moves stretch the bandwidth.
_KINDS = np.cumsum([0.15, 0.15, 0.15, 0.275], dtype=np.float32)
_LONGEST_SHIFT, _LONGEST_STRETCH = 0.6, 2.0


class Trees(NamedTuple):
    forest: Forest
    bandwidth: Float[Array, " trees"]


class Moves(NamedTuple):
    """What the decision needs, beside the trees before and after."""

    removes: Bool[Array, " trees"]  # a split on `old_variable`
    adds: Bool[Array, " trees"]
    old_variable: Int32[Array, " trees"]
    new_variable: Int32[Array, " trees"]
    threshold: Float[Array, " trees"]  # accept if the evidence and the variables gain more


def propose(
    bits: UInt32[Array, "bits trees"],
    old: Trees,
    offers: SplitMass,
    prior: Prior,
    num_levels: Array,
) -> tuple[Trees, Moves]:
    """Variables are drawn from `offers`."""
    kind_bits, node_bits, variable_bits, cut_bits, step_bits, length_bits, accept_bits = bits
    forest, slots = old.forest, trees.slots(old.forest)
    leaves, is_twig = trees.num_leaves(forest), trees.twigs(forest)
    num_twigs, kind = count(is_twig), count(uniform(kind_bits) > _KINDS[:, None])
    grows = (kind == 0) & (leaves < len(slots)) & (offers.ends[-1] > 0)
    prunes, redraws, shifts = ((kind == k) & (leaves > 1) for k in (1, 2, 3))

    choice = below(node_bits, jnp.where(grows, leaves, jnp.where(prunes, num_twigs, leaves - 1)))
    slot = jnp.where(prunes, trees.nth(is_twig, choice), (choice + 1) * (redraws | shifts))
    split = jax.tree.map(lambda field: pick(field, slot), forest.split)
    source = jnp.where(grows, choice, split.source)
    node = jnp.where(grows, pick(forest.leaf, choice), split.node)

    adds, removes = grows | redraws, prunes | redraws
    # Steps of many lengths, as a sharp split is pinned down far better than a gentle one.
    step = normal(step_bits) * jnp.exp(-3 * uniform(length_bits) ** 2)
    shifted = split.rule.cut + jnp.round(step * _LONGEST_SHIFT * NUM_CUTS).astype(jnp.int32)
    flipped = split.rule.cut ^ 1 << below(length_bits, CUT_BITS)
    shifted = jnp.where(has_subsets(num_levels[split.rule.variable]), flipped, shifted)
    variable = offers.variable_at(offers.unit(variable_bits, offers.ends[-1]))
    rule = Rule(
        jnp.where(adds, variable, split.rule.variable),
        jnp.where(adds, below(cut_bits >> 8, NUM_CUTS), shifted % NUM_CUTS),
        jnp.where(adds, cut_bits & 1 == 1, split.rule.missing_right ^ (cut_bits & 7 == 0)),
    )
    stretch = jnp.where(kind == len(_KINDS), step * _LONGEST_STRETCH, 0)
    bandwidth = old.bandwidth * jnp.exp(stretch)

    new = trees.put(forest, jnp.where(grows, leaves, -1), split._replace(node=node, source=source))
    changed = slots == jnp.where(grows, leaves, jnp.where(redraws | shifts, slot, -1))
    rules = jax.tree.map(lambda new, old: jnp.where(changed, new, old), rule, new.split.rule)
    leaf = jnp.where((grows | prunes) & (slots == source), node * (1 + grows), new.leaf)
    new = Forest(Split(*new.split[:2], rules, *new.split[3:]), leaf, new.value)
    new = trees.close_gap(*lax.optimization_barrier((new, jnp.where(prunes, slot, len(slots)))))

    twigs_after_growing = num_twigs + 1 - count((forest.leaf == node ^ 1) & (node > 1))
    odds = split_odds(prior, node, 1, 1, 1)
    ratio = jnp.where(grows, odds * leaves / twigs_after_growing, 1)
    ratio = jnp.where(prunes, num_twigs / (odds * (leaves - 1)), ratio)
    chances = offers.held / offers.ends[-1].astype(jnp.float32)
    ratio *= jnp.where(removes, chances[split.rule.variable], 1)
    ratio /= jnp.where(adds, chances[variable], 1)
    threshold = jnp.log(uniform(accept_bits) / ratio)
    threshold += (bandwidth - old.bandwidth) / MEAN_BANDWIDTH - stretch
    return Trees(new, bandwidth), Moves(removes, adds, split.rule.variable, variable, threshold)
