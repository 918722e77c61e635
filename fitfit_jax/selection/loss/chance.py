"""What useless variables could gain by luck: that of the errors, and that of the points."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from fitfit_jax.data.clusters import renumbered
from fitfit_jax.data.design import Design
from fitfit_jax.data.repeats import copies, is_table_of_cells
from fitfit_jax.data.variable import Variable
from fitfit_jax.losses import Loss
from fitfit_jax.models.bart.posterior import BartPosterior
from fitfit_jax.selection.loss.rule import chance_gain
from fitfit_jax.selection.search.path import SearchPath


class Chance(NamedTuple):
    """For each subset of a path: how far luck might have lowered its mean squared error or KL, and
    how far other points of the same kind might move its loss from the best subset's."""

    gains: np.ndarray
    margins: np.ndarray


def chance_on_path(
    posterior: Any, path: SearchPath, loss: Loss, fits: np.ndarray, best: int
) -> Chance | None:
    """Each step along the path is charged for whichever luck is the greater."""
    candidates, encoder = path.plan.candidates.open, path.points.encoder
    if not (one := chance_gain(posterior, loss.name, len(candidates))):
        return None
    log = math.log(2 * max(len(candidates), 1))
    used = {name for subset in path.subsets for name in subset}
    multiples = {
        first: _multiple(posterior, encoder.subset(candidate.variables).variables, log)
        for candidate in candidates
        if (first := candidate.variables[0]) in used
    }
    totals = [sum(multiples.get(name, 0) for name in subset) for subset in path.subsets]
    by_errors = one * np.diff(totals) * _noisiness(posterior, path, np.diff(fits, axis=0))

    if (units := _units(path.points)) is None:
        return Chance(np.cumsum([0, *by_errors]), np.zeros(len(fits)))

    # With few distinct points, one more variable may help the held-out fits by luck alone.
    pointwise = loss(path.target, fits)
    by_points, margins = (
        _error_of_mean(*pair, path.sample.shares, units) * math.sqrt(2 * log)
        for pair in ((pointwise[:-1], pointwise[1:]), (pointwise, pointwise[[best]]))
    )
    return Chance(np.cumsum([0, *np.maximum(by_errors, by_points)]), margins)


def _error_of_mean(
    first: np.ndarray, second: np.ndarray, shares: np.ndarray, units: np.ndarray
) -> np.ndarray:
    """The standard error of the mean difference in loss, for each pair of subsets x points.

    Where f has a long tail, a few points hold most of any difference, however real. So it is also
    judged on the roots of the losses, and the surer verdict stands.
    """
    found = []
    for power in (1, 1 / 2):
        gaps = abs(first) ** power - abs(second) ** power
        mean = gaps @ shares
        pulls = [np.bincount(units, row) for row in shares * (gaps - mean[:, None])]
        found.append((mean, np.array([np.linalg.norm(row) for row in pulls])))
    (mean, error), (root_mean, root_error) = found
    agrees = mean * root_mean > 0
    return np.minimum(error, np.where(agrees, root_error * mean / (root_mean + ~agrees), np.inf))


def _multiple(posterior: Any, variables: Iterable[Variable], log: float) -> float:
    """How many times `chance_gain` these could gain, entering together.

    With d degrees of freedom, the luckiest of p chi-squared variables passes that of one by about
    (d - 1) + 2 sqrt((d - 1) log 2p) (Laurent and Massart 2000). A variable of clusters has their
    number of observations, not that of the rows.
    """
    variables, effects = list(variables), getattr(posterior, "design_effects", {})
    extra = sum(max(len(variable.levels) - 1, 1) for variable in variables) - 1
    inflation = max(effects.get(variable.name, 1.0) for variable in variables)
    return inflation * (1 + (extra + 2 * math.sqrt(extra * log)) / (2 * log))


def _noisiness(posterior: Any, path: SearchPath, changes: np.ndarray) -> Any:
    """The variance of the errors where each change falls, over their mean variance; or one."""
    if not isinstance(posterior, BartPosterior):
        return 1.0
    variances, shares = posterior.errors.relative_variance(path.points), path.sample.shares
    sizes = changes**2 * shares
    return np.maximum(sizes @ variances / (sizes.sum(axis=1) * (shares @ variances) + 1e-300), 1)


def _units(points: Design) -> np.ndarray | None:
    """Which points were drawn together, if most were. Cells are not drawn."""
    units = copies(points)
    if is_table_of_cells(points, units):
        return None
    if points.shared_effects is not None:
        return renumbered(points.shared_effects.codes)
    return units if np.mean(np.bincount(units)[units] > 1) > 1 / 2 else None
