"""A block of soft trees for accelerators: the same draws, from a few wide operations a tree.

The queue of the CPU takes thousands of small steps. Here each decision factors a whole matrix.
"""

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Bool, Float

from fitfit_jax.runtime.indexing import get_at, set_at
from fitfit_jax.terms.forest.soft.backfit import Block, Fit
from fitfit_jax.terms.forest.soft.basis import Basis, Rivals, helmert
from fitfit_jax.terms.forest.soft.gates import divide
from fitfit_jax.terms.forest.soft.regression import CONSTANT, FIRST_FREE, TARGET


class DenseBlock(Block):
    def update(self, fit: Fit, basis: Basis, members: Array) -> tuple[Fit, Basis, Array]:
        seats, num_trees = jnp.arange(len(basis), dtype=jnp.int32), len(fit.accepted)
        firsts = jax.vmap(lambda tree: self.first_seat(0, tree))(jnp.arange(num_trees))
        tree = (firsts <= seats[:, None]).sum(axis=1, dtype=jnp.int32) - 1
        side = (seats - firsts[tree] >= self.rivals.num_splits[0, tree]).astype(jnp.int32)
        slot = seats - firsts[tree] - side * self.rivals.num_splits[0, tree] + 1
        is_taken = (seats >= FIRST_FREE) & (seats < self.first_seat(0, self.end))

        def in_use(accepted: Array) -> Bool[Array, " seats"]:
            return (is_taken & (side == accepted[tree])) | (seats == CONSTANT)

        contrasts = _contrasts(self.rivals, self.given.columns, members)
        basis = jnp.where(is_taken[:, None], contrasts[side, tree, slot], 0).at[CONSTANT].set(1)
        old = (in_use(fit.accepted) * fit.coefficients[slot, tree]).at[CONSTANT].set(fit.level)
        basis = basis.at[TARGET].set(fit.residual + old @ basis)
        sums = basis * self.given.precision @ basis.T
        ridge = jnp.where(seats == CONSTANT, self.given.level_precision, self.given.leaf_precision)

        def take_turn(index: Array, fit: Fit) -> Fit:
            # With this tree's seats last, they hold what it adds to all the others.
            order = (seats + self.first_seat(0, index + 1)) % len(seats)

            def gain(accepts: Array) -> Array:
                used = in_use(set_at(fit.accepted, accepts, index))
                root, scores = _factored(sums, ridge, used, order)
                gains = scores**2 - jnp.log(jnp.diag(root) ** 2 / ridge[order])
                return jnp.sum(gains, where=(is_taken & (tree == index))[order]) / 2

            move, (kept, moved) = get_at(self.moves, index), jax.vmap(gain)(jnp.arange(2) > 0)
            accepts = moved - kept > move.threshold - fit.urn.log_ratio(move, weights)
            accepted = set_at(fit.accepted, accepts, index)
            return fit._replace(accepted=accepted, urn=fit.urn.after(move, accepts))

        weights = self.given.split_weights
        fit = lax.fori_loop(self.start, self.end, take_turn, fit)
        used = in_use(fit.accepted)
        root, scores = _factored(sums, ridge, used, seats)
        noise = self.noise[slot, tree].at[CONSTANT].set(self.noise[0, self.start])
        drawn = used * solve_triangular(root, scores + noise, trans="T", lower=True)
        written = jnp.where(used & is_taken, tree, num_trees)
        fit = fit._replace(
            coefficients=fit.coefficients.at[slot, written].set(drawn, mode="drop"),
            level=drawn[CONSTANT],
            residual=basis[TARGET] - drawn @ basis,
        )
        return fit, basis, members


def _contrasts(rivals: Rivals, columns: Array, empty: Array) -> Float[Array, "2 trees slots rows"]:
    end = rivals.num_splits.max() + 1

    def of_tree(tree: Rivals) -> Array:
        def split(slot: Array, members: Array) -> Array:
            source, gate = get_at(tree[1:], slot)
            share = jnp.where(slot <= tree.num_splits, gate.right(columns), 0)
            return divide(members, share, source, slot, slot == 1)[0]

        return helmert(len(empty)).T @ lax.fori_loop(jnp.int32(1), end, split, empty)

    return jax.vmap(jax.vmap(of_tree, in_axes=-1))(rivals)


def _factored(sums: Array, ridge: Array, used: Array, order: Array) -> tuple[Array, Array]:
    """The Cholesky factor of the precision of the seats in use, and the target in its terms."""
    precision = jnp.where(used & used[:, None], sums, 0) + jnp.diag(ridge)
    root = lax.linalg.cholesky(precision[order][:, order], symmetrize_input=False)
    return root, solve_triangular(root, (used * sums[TARGET])[order], lower=True)
