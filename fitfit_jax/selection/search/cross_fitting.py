"""Fit a family of surrogates to subsets of the variables, and score them on held-out points."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import jax
import numpy as np

from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.losses import Loss
from fitfit_jax.runtime.batching import in_pieces, spread
from fitfit_jax.runtime.compilation import padded_size
from fitfit_jax.runtime.randomness import child_seed
from fitfit_jax.selection.search.candidates import Names
from fitfit_jax.selection.search.fitted import (
    FittedSurrogate,
    fit_and_predict,
    has_quick_fit,
    in_outcome_units,
    is_traceable,
    padded,
    predict_each,
)
from fitfit_jax.selection.search.sample import Sample
from fitfit_jax.selection.search.splits import point_splits
from fitfit_jax.selection.search.subset_columns import SubsetColumns
from fitfit_jax.surrogates.protocol import Surrogate

Scoring = Literal["held_out", "in_sample"]

_POINTS_TO_RANK = 400
_WORTH_BATCHING = 1_000
_BATCH_SIZE = 64
_SUBSETS_IN_MEMORY = 1_024


class CrossFitter:
    """Fits depend on the subset and the seed alone: all subsets share folds and random keys."""

    def __init__(
        self, sample: Sample, family: Surrogate, loss: Loss, scoring: Scoring, seed: int
    ) -> None:
        self.sample, self.family, self.loss = sample, family, loss
        self.constant = sample.best_constant(loss)
        self._offset = sample.mean if OUTCOMES[sample.outcome].has_scale else 0.0

        num_points = len(sample.target)
        # Quick fits work on samples of rows, so padding is cheap, and more tables share their code.
        least_rows = 1024 if has_quick_fit(family) else 128
        num_rows = padded_size(num_points, least=least_rows, steps_per_doubling=4)
        weights, holds_out = sample.shares * num_points, scoring == "held_out"
        rows, splits = point_splits(sample.design, weights, holds_out, num_rows, seed)
        scale: Any = getattr(family, "scale", "rank")
        self._columns = SubsetColumns(
            sample.design.take(rows), scale, num_rows, sample.level_scores
        )
        self._has_short_fits = (
            is_traceable(family) and not has_quick_fit(family) and num_rows <= 1024
        )
        self._target = padded(sample.target[rows] - self._offset, num_rows)
        self._splits = [(padded(training, num_rows), scored) for training, scored in splits]
        self._scored = range(max(len(self._splits) - 1, 1))
        self._seeds = [np.uint32(child_seed(seed, split)) for split in range(len(self._splits))]

    def rank(
        self,
        subsets: Sequence[Names],
        quick: bool = True,
        advance: Callable[[float], Any] = lambda count: None,
    ) -> list[float]:
        """Each subset's loss. A family with a quick fit is ranked on fewer folds."""
        splits = self._scored
        if has_quick_fit(self.family):
            splits = splits[: math.ceil(_POINTS_TO_RANK / len(self._splits[0][1]))]
        rows = np.concatenate([self._splits[split][1] for split in splits])
        target, shares = self.sample.target[rows], self.sample.shares[rows]
        shares = shares / shares.sum()

        is_batched = self._has_short_fits and len(subsets) >= _WORTH_BATCHING and all(subsets)

        def fit(task: tuple[Sequence[Names], int]) -> np.ndarray:
            batch, split = task
            if is_batched:
                return self._fit_batch(batch, split)
            return self._fit(batch[0], split, quick)[1][None]

        losses: list[float] = []
        for wave in in_pieces(subsets, _SUBSETS_IN_MEMORY):
            tasks = itertools.product(in_pieces(wave, _BATCH_SIZE if is_batched else 1), splits)
            parts = spread(fit, tasks, on_result=lambda part: advance(len(part) / len(splits)))
            values = np.block(in_pieces(parts, len(splits)))
            distances = np.asarray(self.loss.distance(target, values, shares))
            losses += map(self._checked, distances.tolist(), wave)
        return losses

    def cross_fit(self, subsets: Sequence[Names]) -> np.ndarray:
        """Subsets x points: each point's value under the surrogate that was fitted without it."""
        return self._fit_each(subsets, self._scored)[0]

    def finish(self, subsets: Sequence[Names]) -> tuple[np.ndarray, list[FittedSurrogate]]:
        """`cross_fit`, and each subset's surrogate fitted to every point."""
        fits, parameters = self._fit_each(subsets, range(len(self._splits)))
        surrogates = [
            FittedSurrogate(
                self.family,
                jax.device_get(parameters[subset]),
                self.sample.design.encoder.subset(subset),
                *self._columns.map(subset),
                self._offset if subset else self.constant,
                self.sample.outcome,
            )
            for subset in subsets
        ]
        return fits, surrogates

    def _fit_each(self, subsets: Sequence[Names], splits: range) -> tuple[np.ndarray, dict]:
        """The scored splits' values, and the last split's parameters by subset."""
        tasks = list(itertools.product(range(len(subsets)), splits))
        results = spread(lambda task: self._fit(subsets[task[0]], task[1]), tasks)
        fits, last = np.empty((len(subsets), len(self.sample.target))), {}
        for (index, split), (parameters, values) in zip(tasks, results, strict=True):
            self._checked(values.sum(), subsets[index])
            last[subsets[index]] = parameters
            if split in self._scored:
                fits[index, self._splits[split][1]] = values
        return fits, last

    def _fit(self, subset: Names, split: int, quick: bool = False) -> tuple[Any, np.ndarray]:
        weights, rows = self._splits[split]
        if not subset:
            return None, np.full(len(rows), self.constant)
        parameters, values = fit_and_predict(
            self.family,
            self.loss,
            self._seeds[split],
            np.float32(self._offset),
            *self._columns.arrays(subset),
            self._target,
            weights,
            np.bool_(quick),
        )
        values = np.asarray(values)[rows]
        return parameters, in_outcome_units(values, self._offset, self.sample.outcome)

    def _fit_batch(self, subsets: Sequence[Names], split: int) -> np.ndarray:
        """Many fits in one call. Handing each to JAX by itself would take as long as the fit."""
        weights, rows = self._splits[split]
        columns, masks = self._columns.stack(subsets, _BATCH_SIZE)
        shared = self._seeds[split], np.float32(self._offset), self._target, weights
        values = np.asarray(predict_each(self.family, self.loss, columns, masks, *shared))
        return in_outcome_units(values[: len(subsets), rows], self._offset, self.sample.outcome)

    def _checked(self, value: Any, subset: Names) -> float:
        if not math.isfinite(value):
            raise ValueError(
                f"The {self.loss.name} loss of {type(self.family).__name__} on {subset} is "
                f"{value}. The loss and the surrogate must be finite at every point."
            )
        return float(value)
