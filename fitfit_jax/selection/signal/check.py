"""Is there anything to select? A test that some variable, or a held-out prediction, follows y.

A flexible model fits some noise, and its fit then has a best subset like any other. Comparing
held-out losses with a constant's would miss weak signals, so the tests are on the covariance.
"""

import math
import operator
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from fitfit_jax.data.columns import ColumnMap
from fitfit_jax.data.design import Design
from fitfit_jax.data.response import Response
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.models.bart.settings import Bart
from fitfit_jax.models.bart.soft import SoftBart
from fitfit_jax.models.protocol import FirstStage, Posterior
from fitfit_jax.selection.signal.comparisons import Comparison, comparisons
from fitfit_jax.selection.signal.covariance import covariance_z
from fitfit_jax.selection.signal.cross_fit import as_observations, balanced_folds, predict_folds
from fitfit_jax.selection.signal.trends import Trends

THRESHOLD = 2.5
_MAX_FOLDS = 5
_LEAST_FOLD_SIZE = 4
_MAX_TREND_ROWS = 5_000


@dataclass(frozen=True)
class SignalCheck:
    """`z` is no wider than a standard normal when y is unrelated to X.

    It is that of a trend over `num_rows` rows in `variable`, which may name a product of two. If
    that is None, it is that of held-out predictions.
    """

    z: float
    num_rows: int
    variable: str | None = None
    threshold: float = THRESHOLD

    @property
    def has_signal(self) -> bool:
        return self.z > self.threshold

    def __str__(self) -> str:
        finding = f"predictions of {self.num_rows:,} held-out rows follow y"
        if self.variable is not None:
            finding = f"{self.variable} follows y, even allowing for the number of columns"
        elif not self.has_signal:
            finding += " no better than chance"
        return f"{finding} (z = {self.z:.1f}; a signal needs more than {self.threshold:g})"


def check_signal(
    stage: FirstStage,
    design: Design,
    response: Response,
    *,
    weights: np.ndarray | None = None,
    seed: int = 0,
) -> SignalCheck:
    """Look for a simple trend, which needs no fit, and else cross-validate `stage`."""
    if (trend := _check_trends(design, response, weights, seed)).has_signal:
        return trend

    design, response, weights = as_observations(design, response, weights)
    rows = np.flatnonzero(weights)
    num_units = len(rows) if design.clusters is None else design.clusters.count(rows)
    num_folds = min(_MAX_FOLDS, len(rows) // _LEAST_FOLD_SIZE, num_units)
    if num_folds < 2:
        return SignalCheck(z=0.0, num_rows=0)
    folds = balanced_folds(design, response, weights, num_folds, seed)
    predictions = predict_folds(
        detector(sized(stage, design, response, weights)),
        design,
        response,
        folds,
        weights=weights,
        seed=seed,
    )
    # Two similar rows in different folds each help to predict the other, so their product enters
    # the covariance twice. Under noise that doubles its variance.
    scores = _held_out_z(design, rows, predictions[rows], response, weights, folds[rows])
    return SignalCheck(z=_the_largest(scores / math.sqrt(2)), num_rows=len(rows))


def check_fitted_signal(
    posterior: Posterior, design: Design, response: Response, *, weights: np.ndarray | None = None
) -> SignalCheck:
    """The same test for a fitted model, on rows that it was not fitted to."""
    design, response, weights = as_observations(design, response, weights)
    rows = np.flatnonzero(weights)
    predictions = np.asarray(posterior.predict(design.take(rows)))
    z = _held_out_z(design, rows, predictions, response, weights, np.zeros(len(rows), int))
    return SignalCheck(z=_the_largest(z), num_rows=len(rows))


def strongest_trend(design: Design, y: np.ndarray, weights: np.ndarray) -> SignalCheck:
    """Test the columns and levels one at a time, and then in pairs. `y` may be outputs x rows."""
    column_map = ColumnMap.learn(design)
    columns, blocks = column_map.transform(design), np.zeros(len(design), int)
    rows = [Comparison(columns, each, weights, blocks) for each in np.atleast_2d(y)]
    levels = [level for each in rows for level in comparisons(each, design.clusters)]
    names = [column.variable for column in column_map.columns]
    tests = [Trends(names, level, len(levels)) for level in levels]
    term, z = max((trends.of_a_column() for trends in tests), key=operator.itemgetter(1))
    if z > THRESHOLD:
        return SignalCheck(z, len(design), term)
    term, z = max((trends.of_a_product() for trends in tests), key=operator.itemgetter(1))
    return SignalCheck(z, len(design), term)


def detector(stage: FirstStage) -> FirstStage:
    """The model to cross-validate. A few trees find an interaction far sooner than 200 do."""
    if not isinstance(stage, Bart):
        return stage.brief()
    return replace(stage.brief(), num_trees=min(stage.num_trees, 20), num_warmup=300, num_draws=300)


def sized(stage: FirstStage, design: Design, response: Response, weights: Any) -> FirstStage:
    """The model for this many observations."""
    if not isinstance(stage, SoftBart):
        return stage
    return stage.for_rows(len(as_observations(design, response, weights)[2]))


def _held_out_z(
    design: Design,
    rows: np.ndarray,
    predictions: np.ndarray,
    response: Response,
    weights: np.ndarray,
    folds: np.ndarray,
) -> np.ndarray:
    """A score for each output."""
    kind, response, scores = OUTCOMES[response.outcome], response.take(rows), []
    for f, y in zip(kind.trends_of(predictions), kind.trends(response), strict=True):
        every = Comparison(f[:, None], y, weights[rows] * kind.emphasis(response), folds)
        levels = comparisons(every, design.clusters and design.clusters.take(rows))
        scores.append(max(covariance_z(level.values[:, 0], *level[1:]) for level in levels))
    return np.array(scores)


def _the_largest(scores: np.ndarray) -> float:
    """After Bonferroni's correction for their number."""
    if len(scores) == 1 or (chance := len(scores) * NormalDist().cdf(-scores.max())) == 0:
        return float(scores.max())
    return -NormalDist().inv_cdf(min(chance, 0.5))


def _check_trends(
    design: Design, response: Response, weights: np.ndarray | None, seed: int
) -> SignalCheck:
    design, response, weights = as_observations(design, response, weights)
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(weights))
    some = np.sort(rows[:_MAX_TREND_ROWS])
    kind, response = OUTCOMES[response.outcome], response.take(some)
    weights = weights[some] * kind.emphasis(response)
    return strongest_trend(design.take(some), kind.trends(response), weights)
