"""One surrogate, fitted to one subset: how it is fitted, and how it predicts."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float

from fitfit_jax.data.columns import ColumnMap
from fitfit_jax.data.encoder import Encoder
from fitfit_jax.data.response import Outcome
from fitfit_jax.effects.curves import effect_table
from fitfit_jax.effects.function import Function
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.losses import Loss
from fitfit_jax.plots.effects import plot_effects
from fitfit_jax.plots.surrogates import plot_curves, plot_terms, plot_tree
from fitfit_jax.runtime.batching import in_pieces, spread
from fitfit_jax.runtime.compilation import compiled
from fitfit_jax.selection.search.sample import Sample
from fitfit_jax.surrogates.outputs import fit_outputs, is_traceable, one_output, predict_outputs
from fitfit_jax.surrogates.protocol import Surrogate

# One block size gives one compilation, and a row the same value alone as in a batch.
_BLOCK_ROWS = 1024


@dataclass(frozen=True, eq=False)
class FittedSurrogate:
    """A function of a few variables: `offset` plus the family's prediction from `columns`.

    With no variables it is the constant `offset`. For three or more classes, values have a last
    axis of their probabilities.
    """

    family: Surrogate
    parameters: Any
    encoder: Encoder
    columns: ColumnMap
    width: int
    offset: Any
    outcome: Outcome
    sample: Sample | None = None  # the points that it was fitted to

    @property
    def variables(self) -> tuple[str, ...]:
        return self.encoder.names

    def __repr__(self) -> str:
        return f"FittedSurrogate({self.family!r}, {self.variables!r})"

    def __call__(self, values: Float[Array, "*rows variables"]) -> Float[Array, "*rows"]:
        """The surrogate as a JAX function, for `jax.grad`, `jit` and `vmap`.

        The last axis holds `variables`, in their own units; a factor is the position of its level.
        """
        values = jnp.asarray(values, float)
        if values.shape[-1:] != (len(self.variables),):
            raise ValueError(
                f"The last axis must hold {self.variables}, but the shape is {values.shape}."
            )
        if not self.variables:
            return jnp.full(values.shape[:-1] + np.shape(self.offset), self.offset)
        order = np.array(self.encoder.positions(self.columns.names))
        columns = self.columns.apply(values.reshape(-1, len(order))[:, order])
        columns = jnp.pad(columns, ((0, 0), (0, self.width - columns.shape[1])))
        fitted = predict_outputs(
            self.family, self.outcome, self.parameters, columns.astype(jnp.float32)
        )
        fitted = in_outcome_units(fitted, self.offset, self.outcome)
        return fitted.reshape(values.shape[:-1] + np.shape(self.offset))

    def predict(self, points: Any) -> np.ndarray:
        """Values at the rows of a table, which needs only this surrogate's variables."""
        design = self.encoder.encode(points)
        if not self.variables or not design.num_rows:
            return np.full((design.num_rows, *np.shape(self.offset)), self.offset)
        columns = self.columns.transform(design)
        predict = _compiled_predict if is_traceable(self.family) else predict_outputs

        def predict_block(rows: np.ndarray) -> np.ndarray:
            block = padded(rows, _BLOCK_ROWS, self.width)
            return np.asarray(predict(self.family, self.outcome, self.parameters, block))

        values = np.concatenate(spread(predict_block, in_pieces(columns, _BLOCK_ROWS)))
        return in_outcome_units(values[: len(columns)], self.offset, self.outcome)

    def table(self, of_class: int = 0) -> pd.DataFrame:
        """What the family has learned: a tree's nodes, additive curves, or linear coefficients.
        Other families give their effect curves, as in `Selection.effects` but with no bands.

        The first three are of the log of a rate or a time. Of ordered classes they are of the
        mean rank, and of unordered ones, of that in the position `of_class` against the rest.
        """
        if not self.variables:
            raise TypeError("A surrogate with no variables has no table or plot.")
        if not hasattr(self.family, "table"):
            return self._effects()
        own = one_output(self.outcome, self.parameters, of_class)
        return self.family.table(own, self.columns, float(np.mean(self.offset)))

    def plot(self, ax: Any = None, *, of_class: int = 0, **options: Any) -> Any:
        """Draw a tree or linear coefficients on axes, or curves on one for each variable.

        A tree takes `max_depth`, the number of splits to show.
        """
        table = self.table(of_class)
        if not hasattr(self.family, "table"):
            return plot_effects(table, f"change in the {OUTCOMES[self.outcome].quantity}", ax)
        if "effect" in table:
            options["ordered"] = [v.name for v in self.encoder.variables if v.is_ordered]
        plot = plot_tree if "left" in table else plot_curves if "effect" in table else plot_terms
        return plot(table, ax, **options)

    def _effects(self) -> pd.DataFrame:
        if self.sample is None:
            raise TypeError("This surrogate was saved without its points: use `result.effects()`.")
        points, shares = self.encoder.encode(self.sample.design), self.sample.shares
        classes = tuple(range(np.size(self.offset))) if np.ndim(self.offset) else None
        function = Function(
            lambda at: self.predict(at)[None], 1, points, shares, OUTCOMES[self.outcome], classes
        )
        return effect_table(function, None, "accumulated", 0.95)


def fit_and_predict(family: Surrogate, loss: Loss, *arrays: Any) -> tuple[Any, Any]:
    """Fit on the rows of positive weight, and return the parameters and every row's value.

    The arrays are the columns, mask, seed, offset, target, weights and whether to be quick.
    """
    kernel = _compiled_fit_and_predict if is_traceable(family) else _fit_and_predict
    return kernel(family, loss, *arrays)


def has_quick_fit(family: Surrogate) -> bool:
    return getattr(family, "has_quick_fit", False)


def padded(values: np.ndarray, *shape: int) -> np.ndarray:
    """`values` in float32, in the first corner of an array of zeros."""
    result = np.zeros(shape, np.float32)
    result[tuple(map(slice, values.shape))] = values
    return result


def in_outcome_units(values: Any, offset: Any, outcome: Outcome) -> Any:
    """Undo the centring in float64, and hold any family's probabilities inside (0, 1)."""
    return OUTCOMES[outcome].bound(values.astype(float) + offset)


def _fit_and_predict(
    family: Surrogate, loss: Loss, columns: Any, mask: Any, *shared: Any
) -> tuple[Any, Any]:
    seed, offset, target, weights, quick = shared
    options = {"quick": quick} if has_quick_fit(family) else {}
    key = jax.random.key(seed)

    def fit(target: Any, weights: Any, loss: Loss) -> Any:
        return family.fit(key, columns, mask, target, weights, loss, **options)

    parameters = fit_outputs(family, loss.about(offset), columns, target, weights, fit)
    return parameters, predict_outputs(family, loss.outcome, parameters, columns)


def _predict_each(family: Surrogate, loss: Loss, columns: Any, masks: Any, *shared: Any) -> Any:
    """Every row's value under a fit to each of a stack of columns."""
    return jax.lax.map(
        lambda subset: _fit_and_predict(family, loss, *subset, *shared, False)[1], (columns, masks)
    )


_compiled_fit_and_predict = compiled(_fit_and_predict, num_static=2)
predict_each = compiled(_predict_each, num_static=2)
_compiled_predict = compiled(predict_outputs, num_static=2)
