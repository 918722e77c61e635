"""First stages fitted elsewhere: any model that predicts, or an array of draws."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fitfit_jax.data.classes import positions_among
from fitfit_jax.data.design import Design
from fitfit_jax.data.encoder import Encoder
from fitfit_jax.data.response import Outcome
from fitfit_jax.likelihoods.outcomes import OUTCOMES

_OPTIONAL_MEMBERS = {
    "classes", "is_approximate", "mean_split_counts", "num_chains", "sigma", "total_weight"
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Predictor:
    """A model with a fit and no draws: it gives a path of subsets, but no posterior for their loss.

    `model` has `predict` or `predict_proba`, or is a function of a table. It sees the points as the
    caller passed them, unless `inputs` makes something else of their design.
    """

    model: Any
    encoder: Encoder
    outcome: Outcome
    classes: tuple | None = None
    inputs: Callable[[Design], Any] = Design.to_table

    has_draws = False

    def predict(self, points: Any) -> np.ndarray:
        """The model's mean, or its probability of `classes[1]`, at each row."""
        design = self.encoder.encode(points)
        table = _as_fitted(self.model, self.inputs(design))
        method = getattr(self.model, OUTCOMES[self.outcome].predict_method, None)
        values = np.asarray((method or getattr(self.model, "predict", self.model))(table))
        if OUTCOMES[self.outcome].has_outputs:
            return checked_values(self._by_class(values), self.outcome, "model's predictions")
        if values.shape == (design.num_rows, 2) and hasattr(self.model, "predict_proba"):
            values = values[:, self._positive_column()]
        if values.shape not in {(design.num_rows,), (design.num_rows, 1)}:
            raise ValueError(
                f"model returned shape {values.shape} for {design.num_rows} points; "
                "it must give one number for each"
            )
        return checked_values(values.ravel(), self.outcome, "model's predictions")

    def draws(self, points: Any) -> np.ndarray:
        """The fit itself, as a single draw."""
        return self.predict(points)[None]

    def _by_class(self, values: np.ndarray) -> np.ndarray:
        """In the order of `classes`, with zeros for any that the model has not met."""
        if self.classes is None or not hasattr(self.model, "classes_"):
            return values
        found = positions_among(tuple(self.model.classes_.tolist()), self.classes, "model")
        return values @ np.eye(len(self.classes))[found.astype(int)]

    def _positive_column(self) -> int:
        labels = list(getattr(self.model, "classes_", ()))
        return 0 if self.classes is not None and labels == list(self.classes[::-1]) else 1


@dataclass(frozen=True, eq=False)
class ForeignPosterior:
    """A caller's own `Posterior`, which is handed tables like the caller's, never a `Design`."""

    model: Any
    encoder: Encoder

    @property
    def outcome(self) -> Outcome:
        return self.model.outcome

    def predict(self, points: Any) -> np.ndarray:
        values = self.model.predict(self.encoder.encode(points).to_table())
        return checked_values(values, self.outcome, "model's predictions")

    def draws(self, points: Any) -> np.ndarray:
        values = self.model.draws(self.encoder.encode(points).to_table())
        return checked_values(values, self.outcome, "model's draws")

    def __getattr__(self, name: str) -> Any:
        if name in _OPTIONAL_MEMBERS:
            return getattr(self.model, name)
        raise AttributeError(name)


@dataclass(frozen=True, eq=False)
class DrawArray:
    """Draws of f at a fixed set of points, from PyMC, R or a model of treatment effects.

    f is a function of the variables, so identical points share the mean of their draws.
    """

    points: Design
    values: np.ndarray
    outcome: Outcome
    num_chains: int | None = None

    @classmethod
    def at(cls, points: Design, draws: Any, outcome: Outcome) -> "DrawArray":
        """Wrap an array of points, draws x points, or chains x draws x points."""
        if OUTCOMES[outcome].has_outputs:
            raise ValueError(f"For the {outcome} y, model must be one that predicts, and no array.")
        values = checked_values(draws, outcome, "model")
        if not 1 <= values.ndim <= 3 or values.shape[-1] != points.num_rows or values.size == 0:
            raise ValueError(
                f"model has shape {values.shape}, but there are {points.num_rows} points; "
                "pass draws x points (or chains x draws x points), transposing if need be"
            )
        num_chains = len(values) if values.ndim == 3 else None
        values = values.reshape(-1, points.num_rows)
        group, distinct = _row_keys(points).factorize()
        if len(distinct) < points.num_rows:
            values = pd.DataFrame(values.T).groupby(group).mean().to_numpy().T
            points = points.take(np.unique(group, return_index=True)[1])
        return cls(points, values, outcome, num_chains)

    @property
    def encoder(self) -> Encoder:
        return self.points.encoder

    @property
    def has_draws(self) -> bool:
        return len(self.values) > 1

    def predict(self, points: Any) -> np.ndarray:
        """The mean of the draws at each row."""
        return self._mean[self._find(points)]

    def draws(self, points: Any) -> np.ndarray:
        """Draws x rows."""
        return self.values[:, self._find(points)]

    @cached_property
    def _mean(self) -> np.ndarray:
        return self.values.mean(axis=0)

    @cached_property
    def _keys(self) -> pd.Index:
        return _row_keys(self.points)

    def _find(self, points: Any) -> np.ndarray:
        rows = self._keys.get_indexer(_row_keys(self.encoder.encode(points)))
        if (rows < 0).any():
            raise ValueError(
                f"the array of draws has no values at {(rows < 0).sum()} of these points; "
                "pass a model that can predict, or draws at exactly the points in use"
            )
        return rows


def checked_values(values: Any, outcome: str, name: str) -> np.ndarray:
    """Values of f from outside the library, as finite float64 in the outcome's range."""
    try:
        values = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be numbers: means of y, or probabilities") from error
    if not np.isfinite(values).all():
        raise ValueError(f"{name}: {(~np.isfinite(values)).sum()} values are missing or infinite")
    OUTCOMES[outcome].check(values, name)
    return values


def _as_fitted(model: Any, table: Any) -> Any:
    """scikit-learn wants the columns in its training order, and names only if it had them."""
    if not isinstance(table, pd.DataFrame):
        return table
    if hasattr(model, "feature_names_in_"):
        missing = [name for name in model.feature_names_in_ if name not in table]
        if missing:
            raise ValueError(f"model was fitted on columns that are not variables of X: {missing}")
        return table[list(model.feature_names_in_)]
    return table.to_numpy() if hasattr(model, "n_features_in_") else table


def _row_keys(points: Design) -> pd.Index:
    # Adding zero turns -0.0 into 0.0, and every NaN must have the same bytes.
    values = np.where(np.isnan(points.values), np.inf, points.values + 0.0)
    return pd.Index([row.tobytes() for row in values], dtype=object)
