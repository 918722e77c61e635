"""An unfitted scikit-learn estimator as a first stage that can be fitted inside folds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitfit_jax.data.columns import ColumnMap
from fitfit_jax.data.design import Design
from fitfit_jax.data.response import Response, check_weights
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.models.adapters.external import Predictor
from fitfit_jax.runtime.scikit import fit_clone


@dataclass(frozen=True, eq=False)
class EstimatorStage:
    """Fits a seeded clone of `estimator`."""

    estimator: Any

    def sample(
        self, design: Design, response: Response, *, weights: np.ndarray | None, seed: int
    ) -> Predictor:
        """Fit the rows of positive weight."""
        from sklearn.base import is_classifier

        name, kind = type(self.estimator).__name__, OUTCOMES[response.outcome]
        if kind.estimator is None:
            raise ValueError(
                f"The {response.outcome} y needs one of our forests as model, not {name}"
            )
        if ("classifier" if is_classifier(self.estimator) else "regressor") != kind.estimator:
            raise ValueError(
                f"y is {response.outcome}, so model must be a {kind.estimator}, not {name}"
            )
        if not hasattr(self.estimator, kind.predict_method):
            raise ValueError(
                f"model must have {kind.predict_method} for a {response.outcome} y; {name} has none"
            )

        weights, y = check_weights(weights, design.num_rows), response.values
        if response.exposure is not None:
            weights, y = weights * response.exposure, kind.observed(response)
        rows = np.flatnonzero(weights)
        uneven = weights[rows] if (weights[rows] != 1).any() else None
        design = design.subset(design.names)  # without the caller's other columns
        inputs = self._inputs(design)
        table = inputs(design.take(rows))
        model = fit_clone(self.estimator, table, y[rows], uneven, seed)
        codes = tuple(range(len(response.classes or ()))) if kind.has_outputs else None
        return Predictor(model, design.encoder, response.outcome, codes, inputs)

    def brief(self) -> "EstimatorStage":
        """An estimator has no shorter run."""
        return self

    def _inputs(self, design: Design) -> Callable[[Design], Any]:
        """A pipeline encodes the table itself; a bare estimator needs complete numbers."""
        from sklearn.pipeline import Pipeline

        parts = [self.estimator, *self.estimator.get_params().values()]
        is_plain = not any(v.is_factor or v.has_missing for v in design.encoder.variables)
        if is_plain or any(isinstance(part, Pipeline) for part in parts):
            return Design.to_table
        return ColumnMap.learn(design, "value").transform
