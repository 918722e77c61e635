"""A sample of rows that stands for all of them."""

import numpy as np


def sample_rows(weights: np.ndarray, limit: int | None, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `limit` rows of positive weight, and shares that keep weighted means right.

    This is priority sampling: heavy rows are sure to be taken, and equal weights give a simple
    random sample.
    """
    rows = np.flatnonzero(weights)
    kept = weights[rows] / weights.max()
    if limit is not None and len(rows) > limit:
        priority = kept / (1 - np.random.default_rng(seed).random(len(rows)))
        order = np.argpartition(-priority, limit)
        taken = np.sort(order[:limit])
        rows, kept = rows[taken], np.maximum(kept[taken], priority[order[limit]])
    if len(rows) < 2:
        raise ValueError("There must be at least 2 points of positive weight.")
    return rows, kept / kept.sum()
