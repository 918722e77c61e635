"""Fit a family of surrogates to subsets of the variables, and score them on held-out points."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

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
from fitfit_jax.selection.search.splits import split_points
from fitfit_jax.selection.search.subset_columns import SubsetColumns
from fitfit_jax.surrogates.protocol import Surrogate

Scoring = Literal["held_out", "in_sample"]

_POINTS_TO_RANK = 400
_LEAST_ROWS = 2_048  # for a family with a quick fit: companions fill what the points leave
_WORTH_BATCHING = 1_000
_BATCH_SIZE = 64
_SUBSETS_IN_MEMORY = 1_024


class _Fit(NamedTuple):
    subset: Names
    split: int
    is_accompanied: bool


class CrossFitter:
    """Fits depend on the subset and the seed alone: all subsets share folds and random keys.

    Companions of the points mislead where variables are tied in ways that they do not keep. So each
    subset learns with them or without, whichever ranks it better.
    """

    def __init__(
        self,
        sample: Sample,
        family: Surrogate,
        loss: Loss,
        scoring: Scoring,
        seed: int,
        fit: object = None,
    ) -> None:
        self.sample, self.family, self.loss = sample, family, loss
        self.constant = sample.best_constant(loss)
        self._offset = sample.mean * OUTCOMES[sample.outcome].has_scale

        num_points = len(sample.target)
        if has_quick_fit(family):
            # These work on samples of rows, so padding is cheap, and more tables share their code.
            num_rows = max(padded_size(num_points, least=1024, steps_per_doubling=4), _LEAST_ROWS)
        else:
            num_rows, fit = padded_size(num_points, least=128, steps_per_doubling=4), None
        design, target, splits, self._has_companions = split_points(
            sample, scoring == "held_out", num_rows, seed, fit
        )
        scale: Any = getattr(family, "scale", "rank")
        self._columns = SubsetColumns(design, scale, num_rows, sample.level_scores)
        self._has_short_fits = is_traceable(family) and num_rows <= 1024
        self._target = padded(target - self._offset, num_rows, *target.shape[1:])
        self._weights = [
            [
                padded(own[:num_points] if self._has_companions else own, num_rows),
                padded(own, num_rows),
            ]
            for own, _ in splits
        ]
        self._points = [scored for _, scored in splits]
        self._scored = range(max(len(splits) - 1, 1))
        self._seeds = [np.uint32(child_seed(seed, split)) for split in range(len(splits))]
        self._is_accompanied: dict[frozenset[str], bool] = {}

    def rank(
        self,
        subsets: Sequence[Names],
        quick: bool = True,
        advance: Callable[[float], Any] = lambda count: None,
    ) -> list[float]:
        """Each subset's loss. A family with a quick fit is ranked on fewer folds."""
        splits = self._scored
        if has_quick_fit(self.family):
            splits = splits[: math.ceil(_POINTS_TO_RANK / len(self._points[0]))]
        losses: list[float] = []
        for wave in in_pieces(subsets, _SUBSETS_IN_MEMORY):
            values = self._values(wave, splits, self._has_companions, quick, advance)
            found = self._losses(values, splits)
            if self._has_companions:
                alone = self._losses_alone(wave, splits, quick, self._losses(values, splits[:1]))
                self._is_accompanied |= zip(map(frozenset, wave), found <= alone, strict=True)
                found = np.minimum(found, alone)
            losses += map(self._checked, found.tolist(), wave)
        return losses

    def cross_fit(self, subsets: Sequence[Names], like: Names | None = None) -> np.ndarray:
        """Subsets x points: each point's value under the surrogate that was fitted without it.

        Subsets that are `like` another learn with companions if it does, and need no ranking.
        """
        return self._fit_each(subsets, self._scored, like)[0]

    def finish(self, subsets: Sequence[Names]) -> tuple[np.ndarray, list[FittedSurrogate]]:
        """`cross_fit`, and each subset's surrogate fitted to every point."""
        fits, parameters = self._fit_each(subsets, range(len(self._points)))
        surrogates = [
            FittedSurrogate(
                self.family,
                jax.device_get(parameters[subset]),
                self.sample.design.encoder.subset(subset),
                *self._columns.map(subset),
                self._offset if subset else self.constant,
                self.sample.outcome,
                self.sample,
            )
            for subset in subsets
        ]
        return fits, surrogates

    def _losses_alone(
        self, subsets: Sequence[Names], splits: range, quick: bool, to_beat: np.ndarray
    ) -> np.ndarray:
        """With no companions. Infinite for a subset that does not gain by it in the first split."""
        first = self._values(subsets, splits[:1], False, quick)
        hopeful = np.flatnonzero(self._losses(first, splits[:1]) < to_beat)
        losses, values = np.full(len(subsets), np.inf), first[hopeful]
        if len(hopeful):
            if rest := splits[1:]:
                chosen = [subsets[i] for i in hopeful.tolist()]
                values = np.hstack([values, self._values(chosen, rest, False, quick)])
            losses[hopeful] = self._losses(values, splits)
        return losses

    def _values(
        self,
        subsets: Sequence[Names],
        splits: range,
        is_accompanied: bool,
        quick: bool,
        advance: Callable[[float], Any] = lambda count: None,
    ) -> np.ndarray:
        """Subsets x the points of these splits, split after split."""
        is_batched = self._has_short_fits and len(subsets) >= _WORTH_BATCHING and all(subsets)

        def fit(task: tuple[Sequence[Names], int]) -> np.ndarray:
            batch, split = task
            if is_batched:
                return self._fit_batch(batch, split)
            return self._fit(_Fit(batch[0], split, is_accompanied), quick)[1][None]

        tasks = itertools.product(in_pieces(subsets, _BATCH_SIZE if is_batched else 1), splits)
        parts = spread(fit, tasks, on_result=lambda part: advance(len(part) / len(splits)))
        return np.concatenate([np.hstack(row) for row in in_pieces(parts, len(splits))])

    def _losses(self, values: np.ndarray, splits: range) -> np.ndarray:
        """Over the points of these splits, with which `values` start."""
        rows = np.concatenate([self._points[split] for split in splits])
        target, shares = self.sample.target[rows], self.sample.shares[rows]
        return np.asarray(self.loss.distance(target, values[:, : len(rows)], shares / shares.sum()))

    def _fit_each(
        self, subsets: Sequence[Names], splits: range, like: Names | None = None
    ) -> tuple[np.ndarray, dict]:
        """The scored splits' values, and the last split's parameters by subset."""
        guides = [like or subset for subset in subsets]
        if self._has_companions:
            self.rank(
                [s for s in dict.fromkeys(guides) if frozenset(s) not in self._is_accompanied]
            )
        ways = [self._is_accompanied.get(frozenset(guide), False) for guide in guides]
        tasks = list(itertools.product(range(len(subsets)), splits))
        results = spread(self._fit, [_Fit(subsets[i], split, ways[i]) for i, split in tasks])
        fits, last = np.empty((len(subsets), *self.sample.target.shape)), {}
        for (index, split), (parameters, values) in zip(tasks, results, strict=True):
            self._checked(values.sum(), subsets[index])
            last[subsets[index]] = parameters
            if split in self._scored:
                fits[index, self._points[split]] = values
        return fits, last

    def _fit(self, task: _Fit, quick: bool = False) -> tuple[Any, np.ndarray]:
        rows = self._points[task.split]
        if not task.subset:
            return None, np.full(self.sample.target[rows].shape, self.constant)
        parameters, values = fit_and_predict(
            self.family,
            self.loss,
            self._seeds[task.split],
            np.float32(self._offset),
            *self._columns.arrays(task.subset),
            self._target,
            self._weights[task.split][int(task.is_accompanied)],
            np.bool_(quick),
        )
        values = np.asarray(values)[rows]
        return parameters, in_outcome_units(values, self._offset, self.sample.outcome)

    def _fit_batch(self, subsets: Sequence[Names], split: int) -> np.ndarray:
        """Many fits in one call. Handing each to JAX by itself would take as long as the fit."""
        weights, rows = self._weights[split][0], self._points[split]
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
