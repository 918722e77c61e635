"""Fit a first stage without each fold in turn, and predict the fold."""

from typing import Any

import numpy as np

from fitfit_jax.data.design import Design
from fitfit_jax.data.folds import assign_folds
from fitfit_jax.data.response import Response, check_weights
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.models.protocol import FirstStage
from fitfit_jax.runtime.batching import spread
from fitfit_jax.runtime.randomness import child_seed


def as_observations(
    design: Design, response: Response, weights: Any
) -> tuple[Design, Response, np.ndarray]:
    """One row for each observation: unless y is continuous, whole weights repeat the rows."""
    weights = check_weights(weights, design.num_rows)
    return OUTCOMES[response.outcome].as_observations(design, response, weights)


def balanced_folds(
    design: Design, response: Response, weights: np.ndarray, num_folds: int, seed: int
) -> np.ndarray:
    """Random folds that keep clusters whole and share out each class. Weight zero gets fold -1."""
    used = weights > 0
    strata = OUTCOMES[response.outcome].strata(response.take(used))
    folds = np.full(len(weights), -1)
    groups = None if design.clusters is None else design.clusters.codes[used]
    folds[used] = assign_folds(int(used.sum()), num_folds, seed, strata, groups)
    return folds


def predict_folds(
    stage: FirstStage,
    design: Design,
    response: Response,
    folds: np.ndarray,
    *,
    weights: np.ndarray,
    seed: int,
) -> np.ndarray:
    """Each row's prediction by a fit that did not see its fold. Rows of fold -1 get NaN."""

    def predict(fold: int) -> np.ndarray:
        held_out = np.flatnonzero(folds == fold)
        training = np.where(folds == fold, 0.0, weights)
        seen = observed[training > 0]
        if (seen == seen[0]).all():
            return np.full(observed[held_out].shape, seen[0])
        posterior = stage.sample(design, response, weights=training, seed=child_seed(seed, fold))
        return np.asarray(posterior.predict(design.take(held_out)))

    observed = OUTCOMES[response.outcome].observed(response)
    predictions = np.full(observed.shape, np.nan)
    for fold, values in enumerate(spread(predict, range(folds.max() + 1))):
        predictions[folds == fold] = values
    return predictions
