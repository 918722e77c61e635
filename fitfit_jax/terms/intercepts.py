"""Random intercepts: an effect for each group of rows, normal about zero or about a forest."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int32, UInt32

from fitfit_jax.runtime.bitsets import (
    WORD,
    RowValues,
    from_row_values,
    keep,
    padded_words,
    rows_where,
    to_row_values,
)
from fitfit_jax.runtime.compilation import static_field
from fitfit_jax.runtime.randomness import draw_bits, normal, uniform
from fitfit_jax.terms.forest.boxes import Snapshot
from fitfit_jax.terms.forest.hard.sweep import ForestState, HardForest
from fitfit_jax.terms.protocol import Precision, Record, Shapes, Turn

_SD_STEPS = 3

ByGroup = Float[Array, " groups"]


class InterceptState(NamedTuple):
    """A group's value is `level + explained + effect`."""

    level: Float[Array, ""]
    explained: ByGroup
    effect: ByGroup
    sd: Float[Array, ""]
    between: ForestState | None


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Intercepts:
    """The effects' sd is half-Cauchy with this `scale`, and the level is normal with it.

    `between` is a forest with a row for each group, on variables that are constant within groups.
    It is drawn with the effects integrated out, so its splits are judged on the number of groups.
    Taking turns with them, it could only move as far as the noise of a group's mean allows. The
    level does the same for the constant.
    """

    group: Int32[Array, "*tiles 32 words"]  # of each row
    scale: Float[Array, ""]
    between: HardForest | None
    num_groups: int = static_field()  # padded, as rows are
    stores_effects: bool = static_field()

    @classmethod
    def of(
        cls,
        codes: np.ndarray,
        scale: float,
        between: HardForest | None = None,
        *,
        stores_effects: bool = True,
    ) -> "Intercepts":
        group = to_row_values(codes, padded_words(len(codes)), np.int32)
        num_groups = WORD * padded_words(int(codes.max()) + 1)
        return cls(group, np.float32(scale), between, num_groups, stores_effects)  # type: ignore[arg-type]

    def init(self, num_slots: int) -> InterceptState:
        zeros: Any = np.zeros(self.num_groups, np.float32)
        between = None if self.between is None else self.between.init(num_slots)
        return InterceptState(zeros[0], zeros, zeros, self.scale, between)

    def random_shapes(self, state: InterceptState) -> Shapes:
        return [(_SD_STEPS, 2), (1 + self.num_groups,), (2,)]

    def update(
        self, turn: Turn, state: InterceptState, residual: RowValues, precision: Precision
    ) -> tuple[InterceptState, RowValues]:
        sd_bits, normal_bits, key_bits = turn.bits
        level, explained, effect, sd, between = state
        old, noise = level + explained + effect, normal(normal_bits)
        weights = keep(precision.rows, 1.0 if precision.weights is None else precision.weights)
        pairs = (
            jnp.stack([weights.ravel(), (weights * residual).ravel()], axis=1) / precision.variance
        )
        weight, total = jax.ops.segment_sum(pairs, self.group.ravel(), len(old)).T
        mean = old + total / jnp.maximum(weight, 1e-30)

        sd = _draw_sd(sd_bits, sd, mean - level - explained, weight, self.scale)
        reliability = weight / (1 + weight * sd**2)  # the precision of a mean, its effect unknown
        if self.between is not None and between is not None:
            num_words = len(old) // WORD
            sizes = jnp.zeros_like(old).at[self.group].max(keep(precision.rows, 1.0))
            gap, relative, seen = (
                to_row_values(v, num_words) for v in (mean - level - explained, reliability, sizes)
            )
            key = jax.random.wrap_key_data(key_bits, impl="threefry2x32")
            own = turn._replace(bits=draw_bits(key, *self.between.random_shapes(between)))
            given = Precision(rows_where(seen > 0), jnp.float32(1), relative)
            between, left = self.between.update(own, between, gap, given)
            explained += from_row_values(gap - left)

        level_variance = 1 / (reliability.sum() + self.scale**-2)
        level = (reliability * (mean - explained)).sum() * level_variance + noise[
            0
        ] * level_variance**0.5
        variance = 1 / (weight + sd**-2)
        effect = (mean - level - explained) * weight * variance + noise[1:] * variance**0.5
        change = level + explained + effect - old
        return InterceptState(level, explained, effect, sd, between), residual - change[self.group]

    def record(self, state: InterceptState) -> Record:
        trees = state.between and Snapshot.of(state.between.forest)
        return Record(
            trees, (state.level, state.effect[: None if self.stores_effects else 1], state.sd)
        )  # type: ignore[arg-type]


def _draw_sd(
    bits: UInt32[Array, "steps 2"], sd: Array, gap: ByGroup, weight: ByGroup, scale: Array
) -> Array:
    """Metropolis steps on its log, with the effects integrated out: long, middling and short."""

    def log_density(sd: Array) -> Array:
        inflation = 1 + weight * sd**2
        parts = jnp.log(inflation) + gap**2 * weight / inflation
        return jnp.log(sd) - jnp.log1p((sd / scale) ** 2) - parts.sum() / 2

    def step(sd: Array, given: tuple[Array, Array]) -> tuple[Array, None]:
        pair, length = given
        new = sd * jnp.exp(length * normal(pair[0]))
        return jnp.where(
            jnp.log(uniform(pair[1])) < log_density(new) - log_density(sd), new, sd
        ), None

    count = jnp.sum(weight > 0, dtype=jnp.float32)
    lengths = 1.5 * (1 + count) ** -jnp.linspace(0, 0.5, _SD_STEPS, dtype=jnp.float32)
    return lax.scan(step, sd, (bits, lengths))[0]
