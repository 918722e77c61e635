"""A test of covariance that stays calibrated in small, skewed and uneven samples."""

import numpy as np

from fitfit_jax.data.ranks import normal_scores


def covariance_z(
    predictions: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    folds: np.ndarray,
    *,
    cautious: bool = False,
) -> float:
    """A z-score for the covariance of predictions with y, within folds.

    A fold with a high mean of y leaves a low mean to train on, so a covariance across folds is
    biased downwards. Normal scores of y keep heavy tails from deciding the answer. Raw predictions
    show an effect on a few rows best, and their scores one that outliers would hide. A
    `cautious` score cannot be made large by a few rows.
    """

    def centred(values: np.ndarray) -> np.ndarray:
        # Subtracting a member first makes a fold of equal values exactly zero.
        values = values - values[np.unique(folds, return_index=True)[1]][folds]
        return values - (np.bincount(folds, weights * values) / np.bincount(folds, weights))[folds]

    freedom = len(y) - folds.max() - 2
    outcome = np.sqrt(weights) * centred(normal_scores(y))
    raw = centred(predictions)
    if freedom < 1 or not outcome.any() or not raw.any():
        return 0.0
    # If y is binary or mostly one value, its spread follows its mean and is even under noise.
    # Allowing for an uneven one would hold z below the root of the number of rare rows.
    is_mostly_tied = 2 * np.unique(y, return_counts=True)[1].max() >= len(y)
    is_even = bool(is_mostly_tied and np.ptp(weights) == 0 and not cautious)
    versions = (raw, centred(normal_scores(raw)))
    return max(_slope_z(np.sqrt(weights) * x, outcome, freedom, is_even) for x in versions)


def _slope_z(x: np.ndarray, y: np.ndarray, freedom: int, is_even: bool) -> float:
    """The z-score of the slope of y on x, both centred, safe in small, uneven or skewed samples."""
    x, y = x / np.linalg.norm(x), y / np.linalg.norm(y)
    correlation = x @ y
    squared_residuals = (y - correlation * x) ** 2
    variance = max(squared_residuals.sum(), 1e-12) / freedom
    if not is_even:
        variance = max(variance, x**2 @ squared_residuals)
    # Wallace's (1959) normal score of a t statistic.
    z = np.sqrt((freedom - 0.5) * np.log1p(correlation**2 / variance / freedom))
    if correlation <= 0:
        return float(-z)
    # A rare class that meets a few high predictions by chance skews z. Wilson and Hilferty's cube
    # root undoes that, given the skewness of the correlation over permutations.
    skewness = max(np.sum(x**3) * np.sum(y**3) * np.sqrt(len(x)), 1e-6)
    return float(6 / skewness * (np.cbrt(1 + skewness * z / 2) - 1) + skewness / 6)
