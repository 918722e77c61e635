"""What useless variables could gain by luck: that of the errors, and that of the surrogates."""

import itertools
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from fitfit_jax.data.variable import Variable
from fitfit_jax.effects.shuffling import donors_of, knowing_only
from fitfit_jax.losses import Loss
from fitfit_jax.models.bart.posterior import BartPosterior
from fitfit_jax.selection.loss.rule import chance_gain
from fitfit_jax.selection.search.path import SearchPath

_ENOUGH_DRAWS, _NUM_SHUFFLES = 125, 4


class Chance(NamedTuple):
    """For each subset of a path, how far luck lowered its mean squared error or KL: `gains` is what
    that of the errors might have done, and `flukes` what that of its surrogate must have."""

    gains: np.ndarray
    flukes: np.ndarray
    is_clustered: bool = False


def chance_on_path(posterior: Any, path: SearchPath, loss: Loss, fits: np.ndarray) -> Chance | None:
    """None if the model does not say how large its errors are."""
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
    is_clustered = isinstance(posterior, BartPosterior) and posterior.clusters is not None
    if is_clustered:
        # Surrogates of clustered points are erratic, so a gain counts as far as the forest agrees.
        inclusion = posterior.split_inclusion.clip(lower=0.01)
        multiples = {name: charge / inclusion.get(name, 1) for name, charge in multiples.items()}
    totals = [sum(multiples.get(name, 0) for name in subset) for subset in path.subsets]
    by_errors = one * np.diff(totals) * _noisiness(posterior, path, fits)

    return Chance(np.cumsum([0, *by_errors]), _flukes(posterior, path, loss, fits), is_clustered)


def _flukes(posterior: Any, path: SearchPath, loss: Loss, fits: np.ndarray) -> np.ndarray:
    """A surrogate may do better for a variable that the fit ignores, if only by erring elsewhere.

    The fit, averaged over shuffles of the variables outside a subset, is a function of that subset.
    Its loss is thus at least what they could all add, and gains beyond that are flukes.
    """
    if not isinstance(posterior, BartPosterior):
        return np.zeros(len(fits))
    points, shares, few = path.points, path.sample.shares, posterior.thinned(_ENOUGH_DRAWS)
    donors, whole = donors_of(shares, _NUM_SHUFFLES), np.asarray(few.predict(points))
    averaged = (knowing_only(few.predict, points, subset, donors) for subset in path.subsets[:-1])
    moves = [loss(whole, fit) @ shares for fit in averaged]
    if posterior.clusters is not None:
        # Averaging so few shuffles adds this share to a move. Elsewhere that is a harmless margin.
        moves = [move / (1 + 1 / _NUM_SHUFFLES) for move in moves]
    losses = np.asarray(loss(path.target, fits)) @ shares
    floors = np.maximum.accumulate([0, *(losses[:-1] - moves)])
    return np.maximum(floors - losses, 0)


def _multiple(posterior: Any, variables: Iterable[Variable], log: float) -> float:
    """How many times `chance_gain` these could gain, entering together.

    With d degrees of freedom, the luckiest of p chi-squared variables passes that of one by about
    (d - 1) + 2 sqrt((d - 1) log 2p) (Laurent and Massart 2000). A variable of clusters has their
    number of observations, not that of the rows.
    """
    variables, effects = list(variables), getattr(posterior, "design_effects", {})
    outputs = posterior.errors.num_predictors - 1 if isinstance(posterior, BartPosterior) else 1
    extra = sum(max(len(variable.levels) - 1, 1) for variable in variables) * max(outputs, 1) - 1
    inflation = max(effects.get(variable.name, 1.0) for variable in variables)
    return inflation * (1 + (extra + 2 * math.sqrt(extra * log)) / (2 * log))


def _noisiness(posterior: Any, path: SearchPath, fits: np.ndarray) -> Any:
    """The variance of the errors where each step changes the fit, over their mean; or one."""
    if not isinstance(posterior, BartPosterior):
        return 1.0
    variances, shares = posterior.errors.relative_variance(path.points), path.sample.shares
    changes = [np.sum(path.sample.gaps(*pair) ** 2, axis=0) for pair in itertools.pairwise(fits)]
    sizes = np.reshape(changes, (-1, len(shares))) * shares
    return np.maximum(sizes @ variances / (sizes.sum(axis=1) * (shares @ variances) + 1e-300), 1)
