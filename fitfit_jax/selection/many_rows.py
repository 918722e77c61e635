"""On many rows the first stage sees a sample, and the other rows say whether that was enough."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fitfit_jax.data.response import Response
from fitfit_jax.likelihoods.flexible.errors import FlexibleErrors
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.likelihoods.own import is_own
from fitfit_jax.likelihoods.wild import suspects
from fitfit_jax.losses import as_loss, on_linear_scale
from fitfit_jax.models.bart.posterior import BartPosterior
from fitfit_jax.models.training import Training
from fitfit_jax.runtime.batching import in_pieces
from fitfit_jax.selection.result import Selection

FIRST_SAMPLE, GROWTH = 5_000, 8
_LEAST_OF_A_CLASS, _LEAST_OF_A_CLUSTER = 50, 10
_MOST_BLUR = 0.25  # of the full fit's loss over a constant's. More could hide an interaction.
_MARGIN = 2  # tolerances. Under one, the answer would turn on what no number of rows can settle.
_MOST_CHECKED, _MOST_WILD = 200_000, 20_000
_STEP = 0.01  # of the differences that stand for derivatives, in standard deviations of f


def samples(stage: Any, training: Training, seed: int) -> Iterator[np.ndarray]:
    """Ever more of the rows, but never half. None, if the stage wants all."""
    rows, limit = np.flatnonzero(training.weights), getattr(stage, "sample_above", None)
    # A user's own likelihood may hold a value for each row.
    if limit is None or len(rows) <= limit or is_own(stage.likelihood):
        return
    clusters, size = training.design.shared_effects, FIRST_SAMPLE
    least = _LEAST_OF_A_CLUSTER * clusters.count(rows) if clusters else 0
    rows = np.random.default_rng([seed, 1]).permutation(rows)
    strata = OUTCOMES[training.response.outcome].strata(training.response.take(rows))
    strata = np.unique(strata, return_inverse=True)[1]
    while 2 * size < len(rows):
        rarest = np.bincount(strata[:size], minlength=strata.max() + 1).min()
        if size >= least and rarest >= _LEAST_OF_A_CLASS:
            yield np.sort(rows[:size])
        size *= GROWTH


def is_enough(result: Selection, training: Training, others: np.ndarray) -> bool:
    """Whether the fit is sharp, and neither it nor the `others` of the rows show a clear gain
    that the selection has missed."""
    loss, best = result.distances, result.distances.best
    stated, full, empty, tolerated = (
        on_linear_scale(loss.name, np.mean(values, axis=0))
        for values in (
            loss.values,
            loss.full,
            loss.empty,
            loss.values[:, best] + loss.allowance(result.rule),
        )
    )
    if not result.selected or not full < _MOST_BLUR * empty:
        return False
    tolerance, own = tolerated - stated[best], stated[result.position]
    # Endless rows would take the blur from every loss, and leave what the surrogates miss.
    sharp, margin = np.sqrt(np.maximum(stated**2 - full**2, 0)), _MARGIN * tolerance
    if sharp[result.position] - sharp[best] > tolerance and own**2 - stated[best] ** 2 > margin**2:
        return False
    is_selected = np.isin(training.design.names, result.selected)
    # The selected variables may correct as much as the stated loss allows for.
    limits = np.where(is_selected, max(margin, own), margin) / empty
    rows = np.random.default_rng(0).permutation(others)[:_MOST_CHECKED]
    return bool(np.all(_gains_left(result, training, np.sort(rows)) <= limits**2))


def with_all_wild_rows(
    result: Selection, training: Training, sample: np.ndarray, others: np.ndarray
) -> Selection:
    """The positions of the wild rows among all of `training`, in place of those in the sample."""
    posterior = result.posterior
    if not isinstance(posterior, BartPosterior):
        return result
    wild = sample[posterior.errors.wild()]
    if isinstance(posterior.errors, FlexibleErrors):
        y, weights = training.response.values, _least_weights(training)
        if posterior.clusters and training.design.clusters:
            # With no intercept for its cluster, a row cannot be judged.
            others = others[training.design.clusters.codes[others] < len(posterior.clusters.labels)]
        fit = result.surrogate.predict(training.design.subset(result.selected))
        sizes = (abs(y - fit) * weights**0.5)[others]
        far = np.argsort(-sizes)[
            : min(np.sum(sizes > 3 * posterior.errors.sigma.mean()), _MOST_WILD)
        ]
        chain: Any = posterior.chain(0)
        for rows in in_pieces(others[far], 1024):
            points, response = training.design.take(rows), training.response.take(rows)
            chances = chain.errors.wild_chance(
                response, chain.draws_at(points), points, weights[rows]
            )
            wild = np.append(wild, rows[chances > 1 / 2])
    errors = posterior.errors.with_wild(np.sort(wild))
    return replace(result, posterior=replace(posterior, errors=errors))


def _least_weights(training: Training) -> np.ndarray:
    """The fit may have evened out weights that count duplicates."""
    weights = training.weights
    return np.minimum(weights, weights[weights > 0].mean()) if training.is_merged else weights


def _gains_left(result: Selection, training: Training, rows: np.ndarray) -> np.ndarray:
    """For each variable, what a step function of it would add, as a share of the selection's gain.

    Each step is one of Newton's on the held-out loss, less what it would gain by chance.
    """
    kind, design = OUTCOMES[result.outcome], training.design.take(rows)
    response, weights = training.response.take(rows), _least_weights(training)[rows]
    if kind.has_scale:
        weights = weights * ~suspects(design, response.values, weights > 0)
    weights, f = response.in_population(weights), result.surrogate.predict(design)
    changes = list(_derivatives(response, f, weights))
    constant, own = (_losses(response, each) for each in (result.path.constant, f))
    gains = np.zeros(len(design.names))
    for index in range(len(gains)):
        (bins,) = design.bins(slice(index, index + 1))
        for slope, curvature in changes:
            sums, squares, curves = (np.bincount(bins, v) for v in (slope, slope**2, curvature))
            gains[index] += np.sum((sums**2 - squares)[curves > 0] / curves[curves > 0]) / 2
    gained = weights @ (constant - own)
    return gains / gained if gained > 0 else np.full(len(gains), np.inf)


def _derivatives(
    response: Response, f: np.ndarray, weights: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The first and second of each row's loss, for each sum of terms that makes up f. The first
    is that after a shift of all rows, which is no variable's gain."""
    kind = OUTCOMES[response.outcome]
    additive, count = kind.to_additive(f), len(kind.trends_of(f))
    step = _STEP * (additive.std() or 1)
    # In one call, as the loss of survival times fits a spread to all that it is given.
    thrice = response.take(np.tile(np.arange(len(f)), 3))
    for direction in np.eye(count):
        change = np.broadcast_to(step * direction, additive.shape)
        shifted = np.concatenate([kind.shifted(f, sign * change) for sign in (1, 0, -1)])
        up, middle, down = weights * _losses(thrice, shifted).reshape(3, -1)
        slope, curvature = (up - down) / 2, up + down - 2 * middle
        yield slope - curvature * slope.sum() / curvature.sum(), curvature


def _losses(response: Response, f: np.ndarray) -> np.ndarray:
    return as_loss(None, response.outcome).held_out(response, f)
