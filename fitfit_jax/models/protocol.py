"""What the rest of the library asks of a first stage."""

from typing import Any, Protocol, runtime_checkable

import numpy as np

from fitfit_jax.data.design import Design
from fitfit_jax.data.response import Outcome, Response


@runtime_checkable
class Posterior(Protocol):
    """A fitted first stage. For a binary outcome its values are probabilities."""

    @property
    def outcome(self) -> Outcome: ...

    def predict(self, points: Any) -> np.ndarray:
        """The posterior mean of f at each row of a table."""
        ...

    def draws(self, points: Any) -> np.ndarray:
        """Draws x rows. Every call gives the same draws of f, so points can come in blocks."""
        ...


@runtime_checkable
class FirstStage(Protocol):
    """The settings of a model that can be fitted, and fitted again inside folds."""

    def sample(
        self, design: Design, response: Response, *, weights: np.ndarray | None, seed: int
    ) -> Posterior:
        """Fit the model. Rows of weight zero are left out, so folds share compiled code."""
        ...

    def brief(self) -> "FirstStage":
        """The same model with a short run: enough for a posterior mean inside a fold."""
        ...
