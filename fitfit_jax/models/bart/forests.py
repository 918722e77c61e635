"""The forest of a model, hard or soft, from its settings and rows."""

from typing import Any

import numpy as np

from fitfit_jax.data.design import Design
from fitfit_jax.data.ranks import normal_scores
from fitfit_jax.likelihoods.protocol import Units
from fitfit_jax.runtime.bitsets import WORD, padded_words
from fitfit_jax.runtime.compilation import padded_size
from fitfit_jax.terms.forest.binning import bin_predictors
from fitfit_jax.terms.forest.hard.sweep import HardForest
from fitfit_jax.terms.forest.prior import Prior
from fitfit_jax.terms.forest.soft.axes import Axes
from fitfit_jax.terms.forest.soft.sweep import SoftForest

# Where a learned k starts, and the scale of its half-normal prior. A gentle split needs leaves far
# apart to make the same difference: under the hard prior, soft trees miss weak interactions.
HARD_K, SOFT_K = (2.0, 10.0), (1.0, 1.0)
_SCREEN_BINS = 4


def hard_forest(settings: Any, design: Design, units: Units, weights: np.ndarray) -> HardForest:
    predictors = bin_predictors(design, padded_words(design.num_rows))
    weights = np.pad(weights, (0, len(predictors.num_cuts) - len(weights)))
    weights = weights * (predictors.num_cuts > 0)
    is_sparse = settings.sparse and bool(weights.any())
    return HardForest(
        predictors, _prior(settings, units, weights, HARD_K), settings.num_trees, is_sparse
    )


def soft_forest(
    settings: Any,
    design: Design,
    units: Units,
    weights: np.ndarray,
    axes: Axes,
    trends: np.ndarray,
    used: np.ndarray,
) -> SoftForest:
    """`trends` are outputs x the rows that are `used`."""
    variables = design.encoder.variables
    weights = weights * [not variable.is_constant for variable in variables]
    weights = weights / (weights.sum() or 1)
    num_rows = padded_size(len(used), least=256, steps_per_doubling=4)
    shape = padded_size(len(variables), least=32), min(num_rows, WORD * padded_words(len(used)))
    columns = axes.columns(design, range(len(variables)), shape)
    promise = weights + _screen(columns[: len(variables), np.flatnonzero(used)], trends, weights)
    weights, promise, num_levels = (
        np.pad(values, (0, len(columns) - len(values)))
        for values in (weights, promise.astype(np.float32), axes.num_levels)
    )
    arrays: Any = columns, num_levels, promise, _prior(settings, units, weights, SOFT_K)
    return SoftForest(*arrays, settings.num_trees, settings.sparse and bool(weights.any()))  # type: ignore[call-arg]


def _prior(settings: Any, units: Units, split_weights: np.ndarray, learned_k: tuple) -> Prior:
    variance_at_one = units.reach**2 / settings.num_trees
    first_k, k_scale = learned_k
    learns_k = isinstance(settings.k, str)
    values = {
        "base": settings.base,
        "power": settings.power,
        "min_leaf_size": settings.min_leaf_size,
        "leaf_variance": variance_at_one / (first_k if learns_k else float(settings.k)) ** 2,
        "leaf_scale": variance_at_one / k_scale**2 if learns_k else 0,
        "split_weights": split_weights,
    }
    arrays: Any = {name: np.asarray(value, np.float32) for name, value in values.items()}
    return Prior(**arrays)


def _screen(columns: np.ndarray, trends: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Shares that fall with each variable's rank in a one-way analysis of variance of y's ranks."""
    scores, explained = [normal_scores(y) for y in trends], np.zeros(len(columns))
    for variable, positions in enumerate(columns):
        bins = (np.nan_to_num(positions, nan=1).clip(0, 0.999) * _SCREEN_BINS).astype(int)
        totals = np.array([np.bincount(bins, each) for each in scores])
        explained[variable] = np.sum(totals**2 / np.bincount(bins).clip(1))
    ranks = np.argsort(np.argsort(-explained * (weights > 0), kind="stable"))
    shares = (weights > 0) / (ranks + 5)
    return shares / (shares.sum() or 1)
