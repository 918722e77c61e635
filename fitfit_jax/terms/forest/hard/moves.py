"""Grow, prune and change: a proposal for every tree, and the test that accepts it."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, UInt32

from fitfit_jax.runtime.indexing import get_at
from fitfit_jax.runtime.randomness import below, uniform
from fitfit_jax.terms.forest import prior as tree_prior
from fitfit_jax.terms.forest import trees
from fitfit_jax.terms.forest.prior import OpenCuts, Prior, SplitMass
from fitfit_jax.terms.forest.rules import Predictors, Rule
from fitfit_jax.terms.forest.sums import Sums, log_likelihood_ratio
from fitfit_jax.terms.forest.trees import ByTree, Forest, Split, count, pick

GROW = PRUNE = 1 / 3  # the other moves change a cut; a single leaf always grows
CHANGE_REACH = 4  # how many cuts away a change may land
NUM_WORDS = 5


class Moves(NamedTuple):
    """At one node of each tree: remove its split (prune), add a split (grow), or both (change)."""

    removes: Bool[Array, " trees"]
    adds: Bool[Array, " trees"]
    twig: ByTree  # the slot of the split to remove; 0, which holds no split, if there is none
    free: ByTree  # the first free slot
    split: Split  # the split to add; its node and source hold for every kind of move
    threshold: Float[Array, " trees"]  # accept if the log likelihood ratio is above this


def propose(
    bits: UInt32[Array, "bits trees"],
    forest: Forest,
    mass: SplitMass,
    predictors: Predictors,
    prior: Prior,
) -> Moves:
    """Draw a move for each tree. A rule that the node may not use makes a null move."""
    kind_bits, node_bits, variable_bits, cut_bits, accept_bits = bits
    leaves, is_twig = trees.num_leaves(forest), trees.twigs(forest)
    num_twigs = count(is_twig)
    grows = uniform(kind_bits) < _grow_probability(leaves)
    prunes = ~grows & (uniform(kind_bits) < GROW + PRUNE)

    choice = below(node_bits, jnp.where(grows, leaves, num_twigs))
    twig = jnp.where(grows, 0, trees.nth(is_twig, choice))
    old = jax.tree.map(lambda field: pick(field, twig), forest.split)
    source = jnp.where(grows, choice, old.source)
    node = jnp.where(grows, pick(forest.leaf, choice), old.node)

    closed = tree_prior.closed_mass(forest, node, mass)
    here = mass.ends[-1] - count(closed)
    drawn = _draw_variable(variable_bits, here, closed, forest, mass)
    variable = jnp.where(grows, drawn, old.rule.variable)
    cuts = tree_prior.open_cuts(forest, node, variable, predictors)
    rule = _draw_rule(cut_bits, variable, cuts, ~grows, old.rule.cut, predictors)
    is_open = (here > 0) & _is_open(rule, cuts, forest, node)
    split = Split(node, source, rule, *tree_prior.closes(rule, cuts, predictors))

    def odds(split: Split) -> Array:
        sides = (split.closes_left, split.closes_right)
        left, right = (here - closes * mass.held[variable] for closes in sides)
        return tree_prior.split_odds(prior, node, here, left, right) * _rule_ratio(cuts)

    twigs_after_growing = num_twigs + 1 - count((forest.leaf == node ^ 1) & (node > 1))
    grow_ratio = odds(split) * _prune_over_grow(leaves, twigs_after_growing)
    prune_ratio = 1 / (odds(old) * _prune_over_grow(leaves - 1, num_twigs))
    ratio = jnp.where(grows, grow_ratio, jnp.where(prunes, prune_ratio, odds(split) / odds(old)))

    adds = ~prunes & is_open & (leaves < len(forest.leaf))
    removes = prunes | (adds & ~grows)
    threshold = jnp.where(adds | removes, jnp.log(uniform(accept_bits) / ratio), jnp.inf)
    return Moves(removes, adds, twig * removes, leaves, split, threshold)


def decide(
    move: Moves, leaves: Sums, new: Sums, noise_variance: Array, prior: Prior
) -> tuple[Bool[Array, ""], Sums, Sums]:
    """The Metropolis-Hastings test of one tree's move, and the left and right leaves that result.

    `leaves` are its sums by slot, and `new` those of the rows that the new split would send right.
    """
    node = get_at(leaves, move.split.source)
    old, new = get_at(leaves, move.twig).only_if(move.removes), new.only_if(move.adds)
    shrinkage = noise_variance / prior.leaf_variance
    log_ratio = log_likelihood_ratio(node, old, new, noise_variance, shrinkage)
    too_small = jnp.minimum(new.size, node.size - new.size) < prior.min_leaf_size
    accepts = (log_ratio > move.threshold) & ~(move.adds & too_small)
    right = jax.tree.map(functools.partial(jnp.where, accepts), new, old)
    return accepts, node.less(right), right


def apply(trial: Forest, moves: Moves, accepted: Bool[Array, " trees"]) -> Forest:
    """Settle trees that hold the proposed split in their free slot, beside any that it replaces."""
    slots = trees.slots(trial)
    left = moves.split.node * (1 + moves.adds)
    leaf = jnp.where(accepted & (slots == moves.split.source), left, trial.leaf)
    unused = (slots == moves.free) & ~(accepted & moves.adds)
    forest = jax.tree.map(lambda field: field * ~unused, trial._replace(leaf=leaf))
    return trees.close_gap(forest, jnp.where(accepted & moves.removes, moves.twig, len(slots)))


def _draw_variable(
    bits: Array, num_open: ByTree, closed: Array, forest: Forest, mass: SplitMass
) -> ByTree:
    """Draw a unit of the open mass, step over the closed ones before it, and find its variable."""
    unit = mass.unit(bits, num_open)
    variables = forest.split.rule.variable
    closed_up_to = trees.sum_over_splits(
        forest, lambda slot: jnp.where(variables[slot] <= variables, closed[slot], 0)
    )
    open_before = mass.ends.at[variables].get(mode="promise_in_bounds") - closed_up_to
    unit += count(jnp.where(open_before <= unit, closed, 0))
    return mass.variable_at(unit)


def _draw_rule(
    bits: Array,
    variable: ByTree,
    cuts: OpenCuts,
    changes: Array,
    old_cut: ByTree,
    predictors: Predictors,
) -> Rule:
    """Any open cut for a new split or a factor; for a change, a cut close to the old one."""
    step = below(bits >> 1, 2 * CHANGE_REACH) - CHANGE_REACH
    nearby = old_cut + step + (step >= 0)
    anywhere = cuts.first + below(bits >> 1, cuts.end - cuts.first)
    cut = jnp.where(changes & ~predictors.is_factor[variable], nearby, anywhere)
    # The cut above every observed value is there to set the missing ones apart.
    is_last = cut == predictors.num_cuts[variable] - 1
    return Rule(variable, cut, predictors.has_missing[variable] & (is_last | (bits & 1 == 1)))


def _is_open(rule: Rule, cuts: OpenCuts, forest: Forest, node: ByTree) -> Array:
    rules, (left_of, _) = forest.split.rule, trees.ancestors(forest, node)
    repeats = count(left_of & (rules.variable == rule.variable) & (rules.cut == rule.cut))
    return (cuts.number > 0) & (cuts.first <= rule.cut) & (rule.cut < cuts.end) & (repeats == 0)


def _rule_ratio(cuts: OpenCuts) -> Array:
    """Prior over proposal for a rule: only the proposal counts a factor's lost levels."""
    return (cuts.end - cuts.first).astype(jnp.float32) / cuts.number


def _prune_over_grow(leaves_before: ByTree, twigs_after: ByTree) -> Array:
    """The chance of choosing to prune a new twig, over that of choosing to grow its leaf."""
    return jnp.float32(PRUNE) / twigs_after * leaves_before / _grow_probability(leaves_before)


def _grow_probability(leaves: ByTree) -> Array:
    return jnp.where(leaves == 1, 1, jnp.float32(GROW))
