"""What every posterior with draws can say of its variables, at some points."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from fitfit_jax.data.design import Design
from fitfit_jax.data.response import check_weights
from fitfit_jax.data.sampling import sample_rows
from fitfit_jax.effects.curves import Method, effect_table
from fitfit_jax.effects.function import Function, summarised
from fitfit_jax.effects.interactions import interaction_table
from fitfit_jax.effects.shuffling import donors_of, knowing_only
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.losses import as_loss

MOST_DRAWS = 500
_FEW_DRAWS, _FEW_POINTS, _NUM_SHUFFLES = 200, 500, 8


class Explanations:
    """Methods for a Posterior with `Summaries`. Curves and importances are over `points`."""

    def effects(
        self: Any,
        points: Any,
        variables: Iterable[str] | str | None = None,
        *,
        method: Method = "accumulated",
        level: float = 0.95,
        weights: Any = None,
    ) -> pd.DataFrame:
        """How f changes with each variable, as in `Selection.effects`, but in the full model."""
        return effect_table(self._function(points, weights, MOST_DRAWS), variables, method, level)

    def interactions(
        self: Any,
        points: Any,
        variables: Iterable[str] | None = None,
        *,
        level: float = 0.95,
        weights: Any = None,
    ) -> pd.DataFrame:
        """How far each pair acts together, as in `Selection.interactions`, in the full model."""
        return interaction_table(self._function(points, weights, _FEW_DRAWS), variables, level)

    def importance(
        self: Any, points: Any, *, level: float = 0.95, weights: Any = None
    ) -> pd.DataFrame:
        """How much the loss rises when the prediction is averaged over each variable's values.

        Nothing is refitted, so a variable counts as far as this model leans on it.
        """
        design = self.encoder.encode(points)
        rows, shares = sample_rows(check_weights(weights, len(design)), _FEW_POINTS, seed=0)
        design, few = design.take(rows), self.thinned(_FEW_DRAWS)
        loss, donors = as_loss(None, self.outcome), donors_of(shares, _NUM_SHUFFLES)
        draws = few.draws_at(design)
        whole = loss.distance(draws, np.asarray(few.predict(design)), shares)
        rises = np.zeros((len(draws), len(design.names)))
        for index in np.flatnonzero(getattr(self, "split_inclusion", np.ones(len(design.names)))):
            others = design.names[:index] + design.names[index + 1 :]
            without = knowing_only(few.predict, design, others, donors)
            rises[:, index] = loss.distance(draws, without, shares) - whole
        return importance_table(rises, design.names, level)

    def thinned(self: Any, most: int) -> Any:
        """A model that can do with fewer draws keeps at most so many."""
        return self

    def _function(self: Any, points: Any, weights: Any, most_draws: int) -> Function:
        design, few = self.encoder.encode(points), self.thinned(most_draws)
        weights, kind = check_weights(weights, len(design)), OUTCOMES[self.outcome]

        def evaluate(block: Design) -> np.ndarray:
            draws = few.draws_at(block)
            mean = kind.average(draws.reshape(len(draws), -1), np.full(len(draws), 1 / len(draws)))
            return np.concatenate([mean.reshape(1, *draws.shape[1:]), draws])

        num_versions = len(evaluate(design.take([0])))
        classes = self.classes if kind.has_outputs else None
        return Function(evaluate, num_versions, design, weights / weights.sum(), kind, classes)


def importance_table(rises: np.ndarray, names: Iterable[str], level: float) -> pd.DataFrame:
    """From draws x variables. One draw is a model with none, and gets no interval."""
    versions = np.vstack([rises.mean(axis=0), rises])[: None if len(rises) > 1 else 1]
    table = summarised(versions, level, pd.Index(names, name="variable"))
    return table.sort_values("mean", ascending=False, kind="stable")
