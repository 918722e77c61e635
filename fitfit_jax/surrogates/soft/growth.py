"""Growing soft trees: boosting, one gate at a time, from a menu of gates on single columns.

Gradients refine a gate but seldom move it to another column or past a bump. Choosing gates from
the data also leaves useless columns out, and needs no random numbers.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, UInt

from fitfit_jax.runtime.indexing import set_at
from fitfit_jax.surrogates.soft import menu as soft_menu
from fitfit_jax.surrogates.soft.ensemble import Ensemble, Gates, Inputs, products, soft_interval
from fitfit_jax.surrogates.soft.objective import Quadratic

SPAN = 3.0  # the range of every input, which gives a uniform one a variance near one

# Evidence is in squared z-scores: what one product shows by chance, what all of a column's bins do,
# what a gate needs beyond chance, and what is taken off a coefficient.
_CHANCE = 2.5
_CHANCE_IN_BINS = soft_menu.NUM_BINS + 4 * (2 * soft_menu.NUM_BINS) ** 0.5
_NEEDED = 15.5
_NEEDED_PER_LOG_COLUMN = 1.3
_SHRINKAGE = 4.7

# Factors on the evidence, which favour the simpler of two explanations.
_INTERACTION = 0.7
_PROBE = 0.38
_BUMP = 0.55
_USED_COLUMN = 1.3
_PATTERN = 0.2

_MOST_UNSCREENED = 32
_INDICATORS_RATED = 6

_ROBUST_SHARE = 0.17
_STEP = 0.35
_BLUR = 2.8  # a new gate is this much softer than on the menu, so that gradients reach its edges


class Grid(NamedTuple):
    """The training inputs, and the bin of each."""

    inputs: Inputs
    lowest: Float[Array, " width"]
    bins: UInt[Array, "width rows"]
    num_columns: UInt[Array, ""]  # the rest are padding, and cost nothing
    num_rows: Float[Array, ""]
    has_middle: Bool[Array, " width"]  # values between its ends, which an indicator lacks

    @classmethod
    def of(
        cls, inputs: Inputs, lowest: Array, varies: Array, live: Array, num_rows: Array
    ) -> "Grid":
        bins = (inputs[:-1] - lowest[:, None]) * (soft_menu.NUM_BINS / SPAN)
        bins = bins.clip(0, soft_menu.NUM_BINS - 1).astype(jnp.uint32)
        num_columns = jnp.max(varies * np.arange(len(varies), dtype=np.uint32)) + 1
        has_middle = varies & ((bins > 0) & (bins < soft_menu.NUM_BINS - 1) & live).any(axis=1)
        return cls(inputs, lowest, bins, num_columns, num_rows, has_middle)


class Growth(NamedTuple):
    """The ensemble so far, without the changes that training has made."""

    ensemble: Ensemble
    num_gates: UInt[Array, ""]
    latest: Float[Array, "depth-1 rows"]  # the last gates' values, the newest first
    is_used: Bool[Array, " width"]


def try_gate(
    grid: Grid, attempt: UInt[Array, ""], growth: Growth, loss: Quadratic
) -> tuple[Growth, Quadratic]:
    """Add the gate that gains most, alone or times the latest gates, unless chance explains it."""
    tree = products(jnp.ones_like(loss.pull), growth.latest)
    probes = _probes(grid, attempt, tree[len(tree) > 1])
    partners = jnp.stack([*tree, *probes], axis=1)
    emphasis = [1.0] + [_INTERACTION] * (len(tree) - 1) + [_PROBE] * len(probes)
    total = loss.weights.sum() + 1e-30
    noise = loss.pull @ loss.pull / total + 1e-30

    def merit(evidence: Array) -> Array:
        return jnp.matmul(np.array(emphasis, np.float32), jnp.maximum(evidence - _CHANCE, 0))

    moments = jnp.hstack([partners * loss.pull[:, None], partners**2 * loss.weights[:, None]])
    column, item, pattern = _best_gate(grid, growth.is_used, moments, noise, merit)
    shape = jnp.asarray(SPAN * soft_menu.MENU)[item]
    edges, half_width = grid.lowest[column] + shape[:2], shape[2:]
    values = soft_interval(*((grid.inputs[column] - edge) / half_width for edge in edges))
    mean = loss.weights @ values / total
    features = partners * (values - mean)[:, None]

    # The robust share of the variance keeps a few large residuals from earning a gate.
    fit, norm = loss.pull @ features, loss.weights @ features**2 + 1e-4 * total
    variance = (1 - _ROBUST_SHARE) * noise * norm + _ROBUST_SHARE * loss.pull**2 @ features**2
    evidence = fit**2 / (variance + 1e-30)
    log_columns = jnp.log(grid.num_columns.astype(jnp.float32))
    is_kept = merit(evidence) + pattern > _NEEDED + _NEEDED_PER_LOG_COLUMN * log_columns

    is_real = is_kept & (np.arange(len(emphasis)) < len(tree))
    coefficients = is_real * fit / norm * jnp.maximum(1 - _SHRINKAGE / (evidence + 1e-9), 0)
    change = features @ coefficients
    # The products overlap, so together they may overshoot.
    step = _STEP * jnp.minimum(coefficients @ fit / (loss.weights @ change**2 + 1e-30), 1)

    gate = Gates(
        direction=is_kept & (np.arange(len(grid.lowest), dtype=np.uint32) == column),
        edges=edges,
        log_sharpness=-jnp.log(_BLUR * half_width),
        mean=mean[None],
        coefficients=step * coefficients[: len(tree)],
    )
    gates, linear = growth.ensemble
    growth = Growth(
        Ensemble(set_at(gates, is_kept * gate.packed(), growth.num_gates), linear),
        growth.num_gates + is_kept,
        jnp.where(is_kept, jnp.vstack([values - mean, growth.latest])[:-1], growth.latest),
        growth.is_used | gate.direction,
    )
    return growth, loss.after(step * change)


def _best_gate(
    grid: Grid, is_used: Array, moments: Array, noise: Array, merit: Callable[[Array], Array]
) -> tuple[Array, Array, Array]:
    """The column and menu item of most merit, and the merit of that column's whole pattern.

    A fast wave is plain in its pattern, although no one of its bumps stands out from chance.
    """
    num_items = np.uint32(len(soft_menu.MENU))

    def rate_column(column: Array, ratings: tuple[Array, Array]) -> tuple[Array, Array]:
        gains, gains_in_bins = soft_menu.gains(grid.bins[column], moments, grid.num_rows)
        pattern = merit(gains_in_bins / noise - _CHANCE_IN_BINS)
        items = merit(gains / noise) * np.where(soft_menu.IS_BUMP, _BUMP, 1).astype(np.float32)
        items = jnp.where(is_used[column], _USED_COLUMN * items, items) + _PATTERN * pattern
        return set_at(ratings, (items, pattern), column)

    zeros = jnp.zeros((len(is_used), num_items), jnp.float32)
    columns, count = _worth_rating(grid, moments, noise, merit)
    items, patterns = lax.fori_loop(
        jnp.uint32(0), count, lambda i, old: rate_column(columns[i], old), (zeros, zeros[:, 0])
    )
    best = lax.argmax(items.ravel(), 0, jnp.uint32)
    column = lax.div(best, num_items)
    return column, lax.rem(best, num_items), patterns[column]


def _worth_rating(
    grid: Grid, moments: Array, noise: Array, merit: Callable[[Array], Array]
) -> tuple[Array, Array]:
    """Columns, and how many of them to rate. One product screens all the levels of a factor."""
    if len(grid.lowest) <= _MOST_UNSCREENED:
        return jnp.arange(len(grid.lowest), dtype=jnp.uint32), grid.num_columns
    inputs, (pulls, weights) = grid.inputs[:-1], jnp.split(moments, 2, axis=1)
    evidence = (inputs @ pulls) ** 2 / (inputs**2 @ weights + 1e-30) / noise
    order = jnp.argsort(jnp.where(grid.has_middle, -jnp.inf, -merit(evidence.T)))
    count = grid.has_middle.sum(dtype=jnp.uint32) + _INDICATORS_RATED
    return order.astype(jnp.uint32), jnp.minimum(count, grid.num_columns)


def _probes(grid: Grid, attempt: Array, latest: Array) -> list[Array]:
    """Stand-ins for a gate yet to come, which reveal interactions that have no main effects.

    Successive attempts go round the columns, and on each lap the wave has more turns.
    """
    lap, column = lax.div(attempt, grid.num_columns), lax.rem(attempt, grid.num_columns)
    other = grid.inputs[lax.rem(attempt + lap + (grid.num_columns >> 1), grid.num_columns)]
    line = grid.inputs[column]
    periods = 1 + lax.rem(lap, np.uint32(5)).astype(jnp.float32) / 2
    phase = (line - grid.lowest[column]) * periods / SPAN
    wave = 4 * abs(phase - jnp.floor(phase) - 0.5) - 1
    return [line, other, wave, line * jnp.where((column + lap) & 1, other, latest)]
