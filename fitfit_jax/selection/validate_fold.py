"""One fold of `validate`: the steps of `select` on its training rows, scored on the others."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fitfit_jax.data.design import Design
from fitfit_jax.data.response import Response
from fitfit_jax.evaluation.signal import check_signal, sample_for_selection
from fitfit_jax.evaluation.splits import Split
from fitfit_jax.losses import Loss
from fitfit_jax.models.protocol import FirstStage
from fitfit_jax.selection.candidates import Names
from fitfit_jax.selection.posterior_loss import posterior_loss
from fitfit_jax.selection.refit import refit
from fitfit_jax.selection.rule import SizeRule
from fitfit_jax.selection.search import search


@dataclass(frozen=True, eq=False)
class FoldOutcome:
    """Losses at each held-out row. `surrogates` and `refits` have a row of them for each subset."""

    rows: np.ndarray
    sizes: np.ndarray
    chosen: int
    selected: Names
    constant: np.ndarray
    full: np.ndarray
    surrogates: np.ndarray
    refits: np.ndarray

    def positions(self, sizes: np.ndarray) -> list[int]:
        """For each size, the path's last subset that is no larger."""
        return [int(np.flatnonzero(self.sizes <= size)[-1]) for size in sizes]


@dataclass(frozen=True, eq=False)
class FoldPlan:
    """What all folds share."""

    stage: FirstStage
    design: Design
    response: Response
    weights: np.ndarray
    loss: Loss
    rule: SizeRule
    checks_signal: bool
    refits: bool
    search_options: dict[str, Any]
    seed: int

    def run(self, split: Split) -> FoldOutcome:
        train, test = split
        design, response = self.design.take(train), self.response.take(train)
        shared: dict[str, Any] = {"weights": self.weights[train], "seed": self.seed}
        signal = None
        if self.checks_signal:
            signal = check_signal(self.stage, design, response, **shared)
        posterior = sample_for_selection(self.stage, design, response, signal, **shared)
        path = search(design, posterior, loss=self.loss, **shared, **self.search_options)
        chosen = posterior_loss(posterior, path).chosen(self.rule)
        if signal is not None and not signal.has_signal:
            chosen = 0

        points, y = self.design.take(test), self.response.values[test]

        def losses(predictions: Any) -> np.ndarray:
            return np.array([self.loss(y, values) for values in predictions], np.float64)

        refitted: Any = ()
        if self.refits:
            refitted = refit(design, response, path, model=self.stage, **shared).predict(points)
        constant, full = losses([np.full(len(y), path.constant), posterior.predict(points)])
        return FoldOutcome(
            rows=test,
            sizes=path.sizes,
            chosen=chosen,
            selected=path.subsets[chosen],
            constant=constant,
            full=full,
            surrogates=losses(path.predict(points)),
            refits=losses(refitted),
        )
