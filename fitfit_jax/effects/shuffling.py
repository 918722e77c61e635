"""A prediction without some variables: its mean over other points' values of them."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np

from fitfit_jax.data.design import Design


def donors_of(shares: np.ndarray, num_shuffles: int) -> np.ndarray:
    """Shuffles x points of the positions of other points."""
    return np.random.default_rng(0).choice(len(shares), (num_shuffles, len(shares)), p=shares)


def knowing_only(
    predict: Callable[[Design], Any], points: Design, known: Collection[str], donors: np.ndarray
) -> np.ndarray:
    own = np.tile(np.arange(len(points)), len(donors))
    shuffled = points.take(own)
    is_known = np.isin(points.names, list(known))
    values = np.where(is_known, shuffled.values, points.take(donors.ravel()).values)
    f = np.asarray(predict(replace(shuffled, values=values, source=None)))
    return f.reshape(*donors.shape, *f.shape[1:]).mean(axis=0)
