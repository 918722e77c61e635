"""Each soft tree in turn decides its move and draws its leaves.

Every row is partly in every leaf, so a tree is a small ridge regression on its leaves' members.
The regression is for the *change* in the leaves' values: its sums are then of the size of the
errors, and single precision serves however strong the signal.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int32

from fitfit_jax.runtime.bitsets import add_up
from fitfit_jax.runtime.compilation import kernel_loop
from fitfit_jax.runtime.indexing import get_at, set_at
from fitfit_jax.terms.forest.soft.gates import Gate, divide
from fitfit_jax.terms.forest.soft.moves import Moves
from fitfit_jax.terms.forest.soft.urn import Urn

# Of a leaf's own weight. Where y has next to no noise, a smaller ridge would be lost to rounding.
_LEAST_RIDGE = 1e-5

ByRow = Float[Array, " rows"]
BySlot = Float[Array, "slots trees"]


class Rivals(NamedTuple):
    """Each tree as it stands, on side 0, and as it is proposed, on side 1."""

    num_leaves: Int32[Array, "2 trees"]
    source: Int32[Array, "2 slots trees"]
    gate: Gate
    value: Float[Array, "2 slots trees"]


class Given(NamedTuple):
    columns: Float[Array, "variables rows"]
    precision: ByRow
    leaf_precision: Float[Array, ""]
    split_weights: Float[Array, " variables"]


class Regressions(NamedTuple):
    """The two sides of the tree in hand."""

    members: Float[Array, "2 slots rows"]
    residual: Float[Array, "2 rows"]
    fit: ByRow  # of the side that was last sent down
    root: Float[Array, "2 slots slots"]  # the lower Cholesky factor of the leaves' precision
    whitened: Float[Array, "2 slots"]  # the gradient of their log posterior, over that factor
    evidence: Float[Array, " 2"]  # the log likelihood, with the leaves integrated out


def backfit(
    rivals: Rivals, moves: Moves, noise: BySlot, residual: ByRow, urn: Urn, given: Given
) -> tuple[Bool[Array, " trees"], BySlot, ByRow, Urn]:
    """Return which moves were accepted, the changes in the winners' leaves, and what is left."""
    num_slots, num_trees = noise.shape

    def update_tree(tree: Array, carry: tuple) -> tuple:
        accepted, changes, residual, urn, both = carry
        turn, move = _Turn(tree, rivals, given), get_at(moves, tree)

        def measure(side: Array, both: Regressions) -> Regressions:
            return turn.regress(side, turn.send_down(side, both, residual))

        both = kernel_loop(0, 2, measure, both)
        gain = both.evidence[1] - both.evidence[0] + urn.log_ratio(move, given.split_weights)
        accepts = gain > move.threshold
        changes, residual = turn.draw(accepts.astype(jnp.int32), both, noise, changes)
        return set_at(accepted, accepts, tree), changes, residual, urn.after(move, accepts), both

    (num_rows,), square = residual.shape, (2, num_slots, num_slots)
    shapes = (2, num_slots, num_rows), (2, num_rows), num_rows, square, square[:2], 2
    blank = Regressions(*(jnp.zeros(shape, jnp.float32) for shape in shapes))
    start = jnp.zeros(num_trees, bool), jnp.zeros_like(noise), residual, urn, blank
    return kernel_loop(0, num_trees, update_tree, start)[:4]


class _Turn(NamedTuple):
    """One tree's turn."""

    tree: Array
    rivals: Rivals
    given: Given

    def send_down(self, side: Array, both: Regressions, residual: ByRow) -> Regressions:
        """Share the rows among the leaves. Side 0 comes first, and leaves its fit to side 1."""

        def split(slot: Array, carry: tuple) -> tuple:
            members, fit = carry
            source, gate = get_at(self.rivals[1:3], side, slot, self.tree)
            share = gate.right(self.given.columns)
            members, right = divide(members, share, (side, source), (side, slot))
            return members, fit + right * (self.value(side, slot) - self.value(side, source))

        ones = jnp.ones_like(residual)
        start = set_at(both.members, ones, side, 0), ones * self.value(side, 0)
        members, fit = kernel_loop(1, self.num_leaves(side), split, start)
        residuals = set_at(both.residual, residual + (side > 0) * (both.fit - fit), side)
        return both._replace(members=members, residual=residuals, fit=fit)

    def regress(self, side: Array, both: Regressions) -> Regressions:
        """Factor the leaves' precision, a row at a time as its sums over the data come in."""
        precision, ridge = self.given.precision, self.given.leaf_precision
        residual, slots = get_at(both.residual, side), jnp.arange(both.root.shape[-1])

        def add_leaf(i: Array, carry: tuple) -> tuple:
            root, whitened, evidence = carry
            weighted, value = precision * get_at(both.members, side, i), self.value(side, i)

            def add_entry(j: Array, row: Array) -> Array:
                product = add_up(weighted * get_at(both.members, side, j))
                left = product - add_up(row * jnp.where(j == i, row, get_at(root, side, j)))
                pivot = jnp.sqrt(jnp.maximum(left, 0) + jnp.maximum(ridge, _LEAST_RIDGE * product))
                entry = jnp.where(j == i, pivot, left / get_at(root, side, j, j))
                return jnp.where(slots == j, entry, row)

            row = kernel_loop(0, i + 1, add_entry, jnp.zeros_like(whitened))
            pivot = get_at(row, i)
            z = (add_up(weighted * residual) - ridge * value - add_up(row * whitened)) / pivot
            evidence += (z**2 - ridge * value**2 - jnp.log(pivot**2 / ridge)) / 2
            return set_at(root, row, side, i), jnp.where(slots == i, z, whitened), evidence

        old = both.residual[0]
        misfit = add_up(precision * (residual - old) * (residual + old)) / 2
        start = both.root, jnp.zeros(len(slots), jnp.float32), -misfit
        found = kernel_loop(0, self.num_leaves(side), add_leaf, start)
        return Regressions(*both[:3], found[0], *set_at(both[4:], found[1:], side))

    def draw(
        self, side: Array, both: Regressions, noise: BySlot, changes: BySlot
    ) -> tuple[BySlot, ByRow]:
        """Draw the change in each leaf's value, last leaf first, and take it from the residual."""
        num_leaves = self.num_leaves(side)

        def draw_leaf(done: Array, carry: tuple) -> tuple:
            left, changes, residual = carry
            i = num_leaves - 1 - done
            row = get_at(both.root, side, i)
            change = (get_at(left, i) + get_at(noise, i, self.tree)) / get_at(row, i)
            residual -= change * get_at(both.members, side, i)
            return left - change * row, set_at(changes, change, i, self.tree), residual

        start = get_at(both.whitened, side), changes, get_at(both.residual, side)
        return kernel_loop(0, num_leaves, draw_leaf, start)[1:]

    def num_leaves(self, side: Array) -> Array:
        return get_at(self.rivals.num_leaves, side, self.tree)

    def value(self, side: Array, slot: Array | int) -> Array:
        return get_at(self.rivals.value, side, slot, self.tree)
