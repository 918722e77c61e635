"""Values replaced by their ranks, on the normal scale."""

import functools
from statistics import NormalDist

import numpy as np


def normal_scores(values: np.ndarray) -> np.ndarray:
    """Replace values by the normal quantiles of their ranks (Blom); ties share their mean rank."""
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    half_steps = 2 * np.cumsum(counts) - counts - 1
    return _scores_by_half_rank(values.size)[half_steps][position].reshape(values.shape)


@functools.lru_cache(maxsize=2)
def _scores_by_half_rank(size: int) -> np.ndarray:
    """For the ranks 1, 1.5, ..., size. All the series of a posterior share this table."""
    levels = (np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4)
    return np.fromiter(map(NormalDist().inv_cdf, levels.tolist()), np.float64)
