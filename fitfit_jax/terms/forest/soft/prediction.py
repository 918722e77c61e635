"""Evaluate stored soft forests at new points, a tile of points and a block of draws at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int32

from fitfit_jax.data.design import Design
from fitfit_jax.data.limits import check_draws_size
from fitfit_jax.runtime.batching import spread
from fitfit_jax.runtime.compilation import compiled, kernel_loop, padded_size, single_kernel
from fitfit_jax.runtime.indexing import get_at, set_at
from fitfit_jax.terms.forest.rules import Rule
from fitfit_jax.terms.forest.soft.axes import Axes
from fitfit_jax.terms.forest.soft.draws import SoftSums
from fitfit_jax.terms.forest.soft.gates import Gate, divide

_TILE = 256
_BLOCK = 250


class Splits(NamedTuple):
    """Those of `SoftSums`. Their variables are numbered among those in use."""

    slot: Int32[Array, "*draws splits"]
    source: Int32[Array, "*draws splits"]
    code: Int32[Array, "*draws splits"]
    bandwidth: Float[Array, "*draws splits"]
    step: Float[Array, "*draws splits"]

    def add(
        self, index: tuple, columns: Array, num_levels: Array, carry: tuple[Array, Array]
    ) -> tuple[Array, Array]:
        """Add one split to a total. `carry` holds the members of its tree's leaves too."""
        (members, total), split = carry, get_at(self, *index)
        rule = Rule.from_code(split.code)
        gate = Gate.of(rule, split.bandwidth, get_at(num_levels, rule.variable))
        share, is_root = gate.right(columns), split.slot == 1
        members, right = divide(members, share, split.source, split.slot, is_root)
        return members, total + split.step * right


@dataclass(frozen=True, eq=False)
class SoftForests:
    """Posterior draws of a soft forest, with the axes that it cuts."""

    sums: SoftSums
    axes: Axes

    def take(self, draws: slice | np.ndarray) -> "SoftForests":
        return replace(self, sums=self.sums.take(draws))

    def draws_at(self, design: Design) -> np.ndarray:
        """Draws x points."""
        num_draws, num_points = len(self.sums.constant), design.num_rows
        check_draws_size(num_draws, num_points)
        variables, splits, num_levels, num_slots = self._compact(-(-num_draws // _BLOCK) * _BLOCK)
        blocks = [
            jax.tree.map(lambda field, at=first: field[at : at + _BLOCK], splits)
            for first in range(0, num_draws, _BLOCK)
        ]
        draws = np.empty((num_draws, num_points))

        def evaluate_tile(start: int) -> None:
            points = slice(start, start + _TILE)
            tile = design.take(points)
            columns = self.axes.columns(tile, variables, (len(num_levels), _TILE))
            members = np.zeros((num_slots, _TILE), np.float32)
            values = np.concatenate([_add_up(b, columns, num_levels, members) for b in blocks])
            draws[:, points] = values[:num_draws, : len(tile)] + self.sums.constant[:, None]

        spread(evaluate_tile, range(0, num_points, _TILE))
        return draws

    def function(self) -> Callable[[Float[Array, " variables"]], Float[Array, " draws"]]:
        """The draws at one encoded point, in a form that JAX can differentiate."""
        variables, splits, num_levels, num_slots = self._compact(len(self.sums.constant))
        used = slice(max(self.sums.slot.shape[1], 1))
        splits = jax.tree.map(lambda field: field[:, used], splits)

        def at(point: Array) -> Array:
            placed = [self.axes.place(variable, point[variable]) for variable in variables]
            columns = jnp.stack([*placed, 0.0]).astype(jnp.float32)[:, None]

            def one_draw(own: Splits) -> Array:
                def add(index: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
                    return own.add((index,), columns, jnp.asarray(num_levels), carry)

                start = jnp.zeros((num_slots, 1), jnp.float32), jnp.zeros(1, jnp.float32)
                return jax.lax.fori_loop(0, len(own.slot), add, start)[1][0]

            return self.sums.constant + jax.vmap(one_draw)(splits)

        return at

    def _compact(self, num_draws: int) -> tuple[np.ndarray, Splits, np.ndarray, int]:
        """The variables in use, the splits, those variables' levels, and room for any tree."""
        num_splits = padded_size(self.sums.slot.shape[1], least=256)
        _, slot, source, code, bandwidth, step = self.sums.padded(num_draws, num_splits)
        rule = Rule.from_code(code)
        is_used = np.bincount(rule.variable[slot > 0], minlength=len(self.axes.knots)) > 0
        variables, numbers = np.flatnonzero(is_used), (is_used.cumsum() - is_used).astype(np.int32)
        codes = rule._replace(variable=numbers[rule.variable]).code()  # type: ignore[arg-type]
        num_levels = np.zeros(padded_size(len(variables), least=64), np.int32)
        num_levels[: len(variables)] = self.axes.num_levels[variables]
        splits = Splits(slot, source, codes, np.where(slot > 0, bandwidth, 1), step)  # type: ignore[arg-type]
        return variables, splits, num_levels, padded_size(int(slot.max()) + 1, least=32)


@compiled
def _add_up(splits: Splits, columns: Any, num_levels: Any, members: Any) -> Array:
    lengths = jnp.sum(splits.slot > 0, axis=1, dtype=jnp.int32)
    return single_kernel(_each_draw)(splits, lengths, columns, num_levels, members)


def _each_draw(
    splits: Splits, lengths: Array, columns: Array, num_levels: Array, members: Array
) -> Float[Array, "draws points"]:
    def one_draw(draw: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        def add(index: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            return splits.add((draw, index), columns, num_levels, carry)

        start = carry[0], jnp.zeros(columns.shape[1], jnp.float32)
        members, total = kernel_loop(0, get_at(lengths, draw), add, start)
        return members, set_at(carry[1], total, draw)

    draws = jnp.zeros((len(lengths), columns.shape[1]), jnp.float32)
    return kernel_loop(0, len(lengths), one_draw, (members, draws))[1]
