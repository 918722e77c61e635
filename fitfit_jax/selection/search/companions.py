"""More points like the search's own, from which surrogates can learn a fit that is cheap to ask.

From a few hundred points a surrogate copies the fit so roughly that its luck decides between
subsets. Companions only train surrogates, which are scored on the real points alone.
"""

from typing import NamedTuple

import numpy as np

from fitfit_jax.data.design import Design
from fitfit_jax.data.ranks import normal_scores
from fitfit_jax.models.bart.posterior import BartPosterior

_FEW_VALUES = 10  # a number with no more is held, as a factor is
_LEAST_POINTS, _LEAST_IN_A_LEVEL = 200, 50  # effective numbers, after weights
_ENOUGH_DRAWS = 200
_MOST_CELLS = 1 << 23


class Companions(NamedTuple):
    """Each was made from the point `parent`, and has its weight and its fold."""

    values: np.ndarray
    target: np.ndarray
    parent: np.ndarray


def companions_of(
    points: Design, parents: np.ndarray, fit: object, count: int, seed: int
) -> Companions | None:
    """None unless `fit` is one of our forests, with no clusters, and there is room for enough."""
    if not isinstance(fit, BartPosterior) or fit.clusters or points.shared_effects:
        return None
    if count < len(parents) / 2 or count * len(points.names) > _MOST_CELLS:
        return None
    if not (drawn := draw_near(points.take(parents), count, np.random.default_rng(seed))):
        return None
    values, parent = drawn
    target = np.asarray(fit.thinned(_ENOUGH_DRAWS).predict(Design(points.encoder, values)))
    return Companions(values, target, parents[parent])


def can_stand_in(points: Design, weights: np.ndarray, count: int) -> bool:
    """Whether `count` companions can by themselves train a surrogate that all the points score.

    They must far outnumber the points, which are then not missed, and must not give a parent away.
    They keep the points' chance correlations and the means of their levels and gaps, and each of
    these explains by luck one part of the error in as many as it has points.
    """
    if count < 3 * len(points) or weights.sum() ** 2 < _LEAST_POINTS * (weights @ weights):
        return False
    gaps = np.isnan(points.values).T
    levels = [points.values[:, j] == seen[:, None] for j, seen in _held_levels(points).items()]
    groups = np.vstack([gaps, ~gaps, *levels])
    return bool(np.all((groups @ weights) ** 2 >= _LEAST_IN_A_LEVEL * (groups @ weights**2)))


def draw_near(
    points: Design, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray] | None:
    """New rows and their parents' positions, or None if the levels leave little free to move.

    A row keeps its parent's levels and gaps. Given the levels, the normal scores of the other
    variables take half their variance from the parent's and half from fresh noise of the same
    covariance. That keeps each variable's distribution, and their rank correlations.
    """
    ordered = [np.sort(column[~np.isnan(column)]) for column in points.values.T]
    held = _held_levels(points)
    moving = [j for j in range(len(ordered)) if j not in held]
    if not moving or sum(len(seen) - 1 for seen in held.values()) > len(points) / 2:
        return None
    scores = np.column_stack([_scores(points.values[:, j]) for j in moving])
    levels = np.column_stack(
        [np.ones(len(points)), *(points.values[:, [j]] == seen for j, seen in held.items())]
    )
    centres = levels @ np.linalg.lstsq(levels, scores)[0]
    own = scores - centres
    fresh = rng.standard_normal((count, len(points))) @ own / len(points) ** 0.5

    parent = np.resize(rng.permutation(len(points)), count)
    drawn = centres[parent] + (own[parent] + fresh) / 2**0.5
    values = np.asfortranarray(points.values[parent])
    for j, score in zip(moving, drawn.T, strict=True):
        steps = normal_scores(np.arange(len(ordered[j])))
        moved = ordered[j][np.searchsorted((steps[:-1] + steps[1:]) / 2, score)]
        values[:, j] = np.where(np.isnan(values[:, j]), np.nan, moved)
    return values, parent


def _held_levels(points: Design) -> dict[int, np.ndarray]:
    """By position, the values of each variable in which a companion is the same as its parent."""
    distinct = (np.unique(column[~np.isnan(column)]) for column in points.values.T)
    pairs = enumerate(zip(points.encoder.variables, distinct, strict=True))
    return {j: seen for j, (v, seen) in pairs if v.is_factor or len(seen) <= _FEW_VALUES}


def _scores(values: np.ndarray) -> np.ndarray:
    """Zero where a value is missing."""
    scores, is_seen = np.zeros(len(values)), ~np.isnan(values)
    scores[is_seen] = normal_scores(values[is_seen])
    return scores
