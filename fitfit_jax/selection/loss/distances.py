"""The distance from every posterior draw to every surrogate, in blocks of bounded memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fitfit_jax.likelihoods.divergences import EXPANSIONS, squared_error
from fitfit_jax.losses import Loss
from fitfit_jax.models.protocol import Posterior
from fitfit_jax.runtime.batching import in_pieces, spread
from fitfit_jax.runtime.devices import on_cpu
from fitfit_jax.selection.loss.kernels import by_evaluation, by_expansion, is_near_zero
from fitfit_jax.selection.search.sample import Sample

_VALUES_A_BLOCK = 2_500
_POINTS_A_TILE = 1_250
_DRAWS_A_TASK = 256


def distances(
    draws: Posterior | np.ndarray, columns: Any, sample: Sample, fits: np.ndarray, loss: Loss
) -> np.ndarray:
    """Draws x fits. The sample's points are these `columns` of an array of draws, or all."""
    sample.check_loss(loss)
    total: Any = sum(
        _part(values, columns, points, sample, fits, loss)
        for points, values in _blocks(draws, sample, loss)
    )
    if not np.isfinite(total).all():
        raise ValueError(f"The {loss.label} is not finite: check the draws for missing values.")
    return loss.from_mean(np.maximum(total, 0)) if loss.is_built_in else total


def _blocks(
    draws: Posterior | np.ndarray, sample: Sample, loss: Loss
) -> Iterator[tuple[range, np.ndarray]]:
    every = range(len(sample.target))
    if isinstance(draws, np.ndarray):
        yield every, draws
        return
    size = _VALUES_A_BLOCK // sample.target[0].size if loss.is_pointwise else len(every)
    for points in in_pieces(every, size):
        values = np.asarray(draws.draws(sample.design.take(points)))
        if values.shape[1:] != sample.target[points].shape or not values.size:
            raise ValueError(
                f"The model's draws at {len(points):,} points have shape {values.shape}, "
                "but must be draws x points."
            )
        yield points, values


def _part(
    values: np.ndarray, columns: Any, points: range, sample: Sample, fits: np.ndarray, loss: Loss
) -> np.ndarray:
    """What these points add to each distance."""
    expands = loss.is_built_in and loss.function in EXPANSIONS and on_cpu()  # it needs float64
    kernels = []
    for tile in in_pieces(points, _POINTS_A_TILE if expands else len(points)):
        own = slice(tile.start, tile.stop)
        local = slice(tile.start - points.start, tile.stop - points.start)
        used = local if columns is None else columns[local]
        centre = sample.target[own]
        if loss.function is squared_error and is_near_zero(centre, values[0, used]):
            centre = np.zeros(len(centre))
        build = by_expansion if expands else by_evaluation
        kernels.append((build(loss, centre, fits[:, own], sample.shares[own]), used))

    def task(start: int) -> Any:
        return sum(kernel(values[start : start + _DRAWS_A_TASK, used]) for kernel, used in kernels)

    return np.concatenate(spread(task, range(0, len(values), _DRAWS_A_TASK)))
