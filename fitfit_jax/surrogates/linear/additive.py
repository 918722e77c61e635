"""A smooth curve for each column, and no interactions."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from fitfit_jax.data.checks import check_count
from fitfit_jax.data.columns import ColumnMap
from fitfit_jax.surrogates.linear import regression
from fitfit_jax.surrogates.link import Link, on_log_odds, standardise
from fitfit_jax.surrogates.protocol import PointwiseLoss
from fitfit_jax.surrogates.rows import Rows

MAX_CURVES = 32
_SMOOTHING_ROUNDS = 6


class Curves(NamedTuple):
    """Which columns may bend, and the range of each."""

    columns: Int[Array, " curves"]
    lowest: Float[Array, " curves"]
    span: Float[Array, " curves"]  # infinite for a column that cannot bend


class AdditiveFit(NamedTuple):
    curves: Curves
    coefficients: Float[Array, " features"]
    link: Link


@dataclass(frozen=True)
class Additive:
    """A line, a parabola and a cosine series in each column; logistic for probabilities.

    The penalty is a cubic smoothing spline's, and each curve's smoothness is learned. Among more
    than `MAX_CURVES` numeric columns, those that look straightest stay straight.

    Args:
        num_waves: Cosines in each curve. The last has `num_waves / 2` periods.

    Example:
        >>> import fitfit_jax as ff
        >>> X, _, fit, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> ff.search(X, fit, surrogate=ff.Additive(), max_size=2).subsets[2]
        ('x1', 'x2')
    """

    num_waves: int = 14

    def __post_init__(self) -> None:
        check_count("num_waves", self.num_waves, least=1, most=64)

    def fit(
        self,
        key: PRNGKeyArray,
        columns: Float[Array, "rows width"],
        mask: Bool[Array, " width"],
        target: Float[Array, " rows"],
        weights: Float[Array, " rows"],
        loss: PointwiseLoss,
    ) -> AdditiveFit:
        """Fit by penalised least squares, or by KL if the outcome is binary."""
        rows = Rows.of(columns, mask, target, weights)
        link, scores = standardise(rows.target, rows.shares, logistic=on_log_odds(loss))
        rows = rows._replace(columns=rows.columns * rows.varies)
        curves = _choose_curves(rows, scores)
        features = self._features(curves, rows.columns)
        products = regression.gram(features, rows.shares)
        penalty = self._learn_penalty(products, (rows.shares * scores) @ features, rows)
        coefficients = regression.least_squares(features, products, penalty, scores, rows.shares)
        if on_log_odds(loss):
            coefficients = regression.logistic(features, penalty, coefficients, rows, link)
        return AdditiveFit(curves, coefficients, link)

    def predict(
        self, parameters: AdditiveFit, columns: Float[Array, "rows width"]
    ) -> Float[Array, " rows"]:
        """Add up the curves."""
        return parameters.link(self._features(parameters.curves, columns) @ parameters.coefficients)

    def table(
        self, parameters: AdditiveFit, columns: ColumnMap, offset: float = 0.0
    ) -> pd.DataFrame:
        """The curves: each variable's `effect` at some of its values, in log-odds if binary.

        A numeric variable has a `value`; a factor's level and a missing number have a `level`.
        Effects are differences from the variable's centre, or from a factor's average level.
        """
        width = len(parameters.coefficients) - 1 - self._num_bends * len(parameters.curves.span)
        pieces = []
        for name in columns.names:
            owned = np.flatnonzero(columns.owners == columns.names.index(name))
            points, codes = columns.examples(name)
            grid = np.zeros((len(points) + 1, width), np.float32)
            grid[1:, owned] = codes
            scores = self._features(parameters.curves, grid) @ parameters.coefficients
            effect = np.asarray(scores[1:] - scores[0], np.float64) * float(parameters.link.scale)
            pieces.append(points.assign(effect=effect))
        return pd.concat(pieces, ignore_index=True)

    @property
    def _num_bends(self) -> int:
        return self.num_waves + 1

    def _features(self, curves: Curves, columns: Any) -> Float[Array, "rows features"]:
        """A constant, the columns, and then each bend of each curve."""
        position = _position(curves, columns)
        first = jnp.cos(jnp.pi * position)

        def next_wave(waves: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
            # Chebyshev's recurrence is much faster than a cosine for each wave.
            return (waves[1], 2 * first * waves[1] - waves[0]), waves[1]

        _, waves = lax.scan(next_wave, (jnp.ones_like(first), first), length=self.num_waves)
        # The cosines are flat at both ends. With the line, the parabola frees both slopes.
        bends = jnp.vstack([(2 * position[None] - 1) ** 2, waves]) * jnp.isfinite(curves.span)
        bends = bends.transpose(1, 0, 2).reshape(len(columns), -1)
        return jnp.column_stack([jnp.ones(len(columns), first.dtype), columns, bends])

    def _learn_penalty(self, products: Array, moments: Array, rows: Rows) -> Array:
        """Maximise the marginal likelihood over each curve's smoothness (MacKay's fixed point)."""
        width, size = rows.columns.shape[1], rows.effective_size
        roughness = np.arange(self._num_bends, dtype=np.float32).clip(1)[:, None] ** 4
        # One imaginary row of zeros steadies rare levels, and more columns than rows.
        ridge = jnp.full(width + 1, 1 / size).at[0].set(0)

        def penalty_of(smoothing: Array, noise: Array) -> Array:
            return jnp.concatenate([noise * ridge, (smoothing * roughness).ravel()])

        def by_curve(values: Array) -> Array:
            return values[width + 1 :].reshape(self._num_bends, -1)

        def update(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            penalty = penalty_of(*state)
            solved = regression.solve(products, penalty, jnp.column_stack([moments, products]))
            coefficients, freedom = solved[:, 0], solved[:, 1:].diagonal()
            error = 1 - coefficients @ (2 * moments - products @ coefficients)
            noise = jnp.clip(error / jnp.maximum(1 - freedom.sum() / size, 0.05), 1e-5, 1)
            bending = (roughness * by_curve(coefficients) ** 2).sum(axis=0)
            smoothing = noise * by_curve(freedom).sum(axis=0) / (size * bending + 1e-20)
            return jnp.clip(smoothing, 1e-10, 10), noise

        start = jnp.full(min(width, MAX_CURVES), 0.01 / size), jnp.float32(1)
        return penalty_of(*lax.fori_loop(0, _SMOOTHING_ROUNDS, update, start))


def _position(curves: Curves, columns: Any) -> Float[Array, "rows curves"]:
    chosen = jnp.asarray(columns)[:, curves.columns]
    return jnp.clip((chosen - curves.lowest) / curves.span, 0, 1)


def _choose_curves(rows: Rows, scores: Array) -> Curves:
    lowest, highest = rows.ranges
    inside = (rows.shares > 0)[:, None] & (rows.columns > lowest) & (rows.columns < highest)
    bends = inside.any(axis=0)
    curves = Curves(
        jnp.arange(len(bends)),
        jnp.where(bends, lowest, 0),
        jnp.where(bends, highest - lowest, jnp.inf),
    )
    if len(bends) <= MAX_CURVES:
        return curves
    angles = jnp.pi * _position(curves, rows.columns)
    bending = sum(((rows.shares * scores) @ jnp.cos(wave * angles)) ** 2 for wave in range(1, 7))
    _, chosen = lax.top_k(jnp.where(bends, bending, -1), MAX_CURVES)
    return Curves(*(field[chosen] for field in curves))
