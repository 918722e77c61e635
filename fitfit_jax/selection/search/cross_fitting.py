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
from fitfit_jax.selection.search.splits import Split, scored_once, split_points
from fitfit_jax.selection.search.subset_columns import SubsetColumns
from fitfit_jax.surrogates.protocol import Surrogate

Scoring = Literal["held_out", "in_sample"]

_POINTS_TO_RANK = 400
_LEAST_ROWS = 2_048  # for a family with a quick fit: companions fill what the points leave
_WORTH_BATCHING = 1_000
_BATCH_SIZE = 64
_SUBSETS_IN_MEMORY = 1_024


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
        design, target, self._alone, self._accompanied = split_points(
            sample, scoring == "held_out", num_rows, seed, fit
        )
        scale: Any = getattr(family, "scale", "rank")
        self._columns = SubsetColumns(design, scale, num_rows, sample.level_scores)
        self._has_short_fits = is_traceable(family) and num_rows <= 1024
        self._target = padded(target - self._offset, num_rows, *target.shape[1:])
        self._seeds = [np.uint32(child_seed(seed, split.number)) for split in self._alone]
        self._is_accompanied: dict[frozenset[str], bool] = {}

    def rank(
        self,
        subsets: Sequence[Names],
        quick: bool = True,
        advance: Callable[[float], Any] = lambda count: None,
    ) -> list[float]:
        """Each subset's loss. A family with a quick fit is ranked on fewer folds."""
        count = None
        if has_quick_fit(self.family):
            count = math.ceil(_POINTS_TO_RANK / len(self._alone[0].scored))
        folds = scored_once(self._alone)[:count]
        usual = scored_once(self._accompanied)[:count] or folds
        losses: list[float] = []
        for wave in in_pieces(subsets, _SUBSETS_IN_MEMORY):
            values = self._values(wave, usual, quick, advance)
            found = self._losses(values, folds)
            if self._accompanied:
                alone = self._losses_alone(wave, folds, quick, self._losses(values, folds[:1]))
                self._is_accompanied |= zip(map(frozenset, wave), found <= alone, strict=True)
                found = np.minimum(found, alone)
            losses += map(self._checked, found.tolist(), wave)
        return losses

    def cross_fit(self, subsets: Sequence[Names], like: Names | None = None) -> np.ndarray:
        """Subsets x points: each point's value under the surrogate that was fitted without it.

        Subsets that are `like` another learn with companions if it does, and need no ranking.
        """
        return self._fit_each(subsets, like, keeps=False)[0]

    def finish(self, subsets: Sequence[Names]) -> tuple[np.ndarray, list[FittedSurrogate]]:
        """`cross_fit`, and the surrogate that is kept for each subset."""
        fits, parameters = self._fit_each(subsets, None, keeps=True)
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
        self, subsets: Sequence[Names], folds: Sequence[Split], quick: bool, to_beat: np.ndarray
    ) -> np.ndarray:
        """With no companions. Infinite for a subset that does not gain by it in the first fold."""
        first = self._values(subsets, folds[:1], quick)
        hopeful = np.flatnonzero(self._losses(first, folds[:1]) < to_beat)
        losses = np.full(len(subsets), np.inf)
        if len(hopeful):
            rest = self._values([subsets[i] for i in hopeful.tolist()], folds[1:], quick)
            losses[hopeful] = self._losses(first[hopeful] + rest, folds)
        return losses

    def _values(
        self,
        subsets: Sequence[Names],
        splits: Sequence[Split],
        quick: bool,
        advance: Callable[[float], Any] = lambda count: None,
    ) -> np.ndarray:
        """Subsets x points, with zeros at the points that these splits do not score."""
        is_batched = self._has_short_fits and len(subsets) >= _WORTH_BATCHING and all(subsets)
        size = _BATCH_SIZE if is_batched else 1

        def fit(task: tuple[int, Split]) -> np.ndarray:
            start, split = task
            if is_batched:
                return self._fit_batch(subsets[start : start + size], split)
            return self._fit(subsets[start], split, quick)[1][None]

        tasks = list(itertools.product(range(0, len(subsets), size), splits))
        parts = spread(fit, tasks, on_result=lambda part: advance(len(part) / len(splits)))
        values = np.zeros((len(subsets), *self.sample.target.shape))
        for (start, split), part in zip(tasks, parts, strict=True):
            values[start : start + size, split.scored] = part
        return values

    def _losses(self, values: np.ndarray, splits: Sequence[Split]) -> np.ndarray:
        """Over the points of these splits."""
        rows = np.concatenate([split.scored for split in splits])
        target, shares = self.sample.target[rows], self.sample.shares[rows]
        return np.asarray(self.loss.distance(target, values[:, rows], shares / shares.sum()))

    def _fit_each(
        self, subsets: Sequence[Names], like: Names | None, *, keeps: bool
    ) -> tuple[np.ndarray, dict]:
        """Each point's value and, if it `keeps` them, the last split's parameters by subset."""
        guides = [like or subset for subset in subsets]
        if self._accompanied:
            self.rank(
                [s for s in dict.fromkeys(guides) if frozenset(s) not in self._is_accompanied]
            )
        ways = [
            self._accompanied if self._is_accompanied.get(frozenset(guide)) else self._alone
            for guide in guides
        ]
        tasks = [
            (index, split)
            for index, way in enumerate(ways)
            for split in (way if keeps else scored_once(way))
        ]
        results = spread(lambda task: self._fit(subsets[task[0]], task[1]), tasks)
        fits, last = np.empty((len(subsets), *self.sample.target.shape)), {}
        for (index, split), (parameters, values) in zip(tasks, results, strict=True):
            self._checked(values.sum(), subsets[index])
            last[subsets[index]] = parameters
            if split.number < len(scored_once(ways[index])):
                fits[index, split.scored] = values
        return fits, last

    def _fit(self, subset: Names, split: Split, quick: bool = False) -> tuple[Any, np.ndarray]:
        if not subset:
            return None, np.full(self.sample.target[split.scored].shape, self.constant)
        arrays = self._columns.arrays(subset)
        parameters, values = fit_and_predict(
            self.family, self.loss, *arrays, *self._shared(split), np.bool_(quick)
        )
        values = np.asarray(values)[split.scored]
        return parameters, in_outcome_units(values, self._offset, self.sample.outcome)

    def _fit_batch(self, subsets: Sequence[Names], split: Split) -> np.ndarray:
        """Many fits in one call. Handing each to JAX by itself would take as long as the fit."""
        arrays = self._columns.stack(subsets, _BATCH_SIZE)
        values = np.asarray(predict_each(self.family, self.loss, *arrays, *self._shared(split)))
        values = values[: len(subsets), split.scored]
        return in_outcome_units(values, self._offset, self.sample.outcome)

    def _shared(self, split: Split) -> tuple[Any, ...]:
        """The seed, offset, target and weights, which are the same for every subset."""
        weights = padded(split.weights, len(self._target))
        return self._seeds[split.number], np.float32(self._offset), self._target, weights

    def _checked(self, value: Any, subset: Names) -> float:
        if not math.isfinite(value):
            raise ValueError(
                f"The {self.loss.name} loss of {type(self.family).__name__} on {subset} is "
                f"{value}. The loss and the surrogate must be finite at every point."
            )
        return float(value)
