"""A caller's own likelihood: any that is normal in f, given some latent values."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int32

from fitfit_jax.data.design import Design
from fitfit_jax.data.response import Response
from fitfit_jax.likelihoods.normal import Normal
from fitfit_jax.likelihoods.protocol import Errors, Observed, Units
from fitfit_jax.runtime.bitsets import (
    RowValues,
    from_row_values,
    to_row_values,
)
from fitfit_jax.runtime.compilation import static_field
from fitfit_jax.terms.protocol import Precision, Shapes, Turn


def is_own(likelihood: Any) -> bool:
    """Whether this is an object with `init(y)` and `update(key, state, y, f)`."""
    if not (hasattr(likelihood, "init") and hasattr(likelihood, "update")):
        return False
    if isinstance(likelihood, type) or not isinstance(likelihood, Hashable):
        raise TypeError("likelihood must be an instance, and hashable: a @dataclass(frozen=True).")
    return True


class OwnState(NamedTuple):
    own: Any
    precision: RowValues


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Own:
    """Hands `likelihood` the rows that count, in the units of y."""

    y: Float[Array, " used"]
    rows: Int32[Array, " used"]
    centre: Float[Array, ""]
    scale: Float[Array, ""]
    likelihood: Any = static_field()  # noqa: RUF009

    @classmethod
    def of(
        cls, design: Design, response: Response, weights: np.ndarray, settings: Any
    ) -> tuple["Own", np.ndarray, Units]:
        rows = np.flatnonzero(weights).astype(np.int32)
        if np.ptp(weights[rows]):
            raise ValueError("Your own likelihood takes no weights: let it hold them itself.")
        _, y, units = Normal.of(design, response, weights, settings)
        fields: Any = np.float32(response.values[rows]), rows, *np.float32(units[:2])  # type: ignore[arg-type, misc]
        return cls(*fields, settings.likelihood), y, units  # type: ignore[call-arg]

    def init(self, observed: Observed) -> OwnState:
        # A Python number would change its type in the first sweep, which a compiled loop refuses.
        own = jax.tree.map(lambda x: np.asarray(jnp.asarray(x)), self.likelihood.init(self.y))
        return OwnState(own, np.ones_like(observed.y))  # type: ignore[arg-type]

    def random_shapes(self, observed: Observed) -> Shapes:
        return [(2,)]

    def impute(
        self,
        turn: Turn,
        state: OwnState,
        observed: Observed,
        target: RowValues,
        residual: RowValues,
    ) -> tuple[OwnState, RowValues, RowValues]:
        fit, key = target - residual, jax.random.wrap_key_data(turn.bits[0], impl="threefry2x32")
        f = self.centre + self.scale * from_row_values(fit)[self.rows]
        own, aim, variance = self.likelihood.update(key, state.own, self.y, f)
        error, precision = (
            to_row_values(jnp.zeros(fit.size).at[self.rows].set(values), len(observed.rows))
            for values in ((aim - f) / self.scale, self.scale**2 / variance)
        )
        return OwnState(own, precision), fit + error, error

    def precision(self, state: OwnState, observed: Observed) -> Precision:
        return Precision(observed.rows, jnp.float32(1), state.precision)

    def update(self, turn: Turn, state: Any, observed: Observed, residual: RowValues) -> Any:
        return state

    def record(self, state: OwnState) -> None:
        return None

    def gather(
        self,
        records: Any,
        last_states: list[Any],
        observed: Observed,
        sigma: np.ndarray,
        units: Units,
    ) -> tuple[Errors, Units]:
        return Errors(), units
