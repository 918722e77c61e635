"""A quick look, with no surrogate, at which variables go with some values."""

import functools
from collections.abc import Sequence

import numpy as np

from fitfit_jax.data.columns import ColumnMap
from fitfit_jax.selection.search.candidates import Candidate
from fitfit_jax.selection.search.sample import Sample

_NUM_BINS = 8
_LEAST_Z = 4.0
_ALIKE_SHARE = 0.15
_MOST_COLUMNS = 16


class Associations:
    """One-way analyses of variance, on each variable's levels or coarse bins."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._size = 1 / (sample.shares @ sample.shares)

    def suspects(self, residuals: np.ndarray, options: Sequence[Candidate]) -> list[Candidate]:
        """Those that go with the residuals, which are outputs x points; then those that, by
        interacting, go with their size."""
        lists = [self._ranked(series, options, 0.0) for series in (residuals, abs(residuals))]
        return list(dict.fromkeys(lists[0] + lists[1]))

    def look_alikes(self, candidate: Candidate, options: Sequence[Candidate]) -> list[Candidate]:
        """Those that carry much of `candidate`'s information, the most first."""
        design = self._sample.design.subset(candidate.variables)
        columns = ColumnMap.learn(design).transform(design).T[:_MOST_COLUMNS]
        return self._ranked(columns, options, _ALIKE_SHARE)

    def _ranked(
        self, series: np.ndarray, options: Sequence[Candidate], least_share: float
    ) -> list[Candidate]:
        shares = self._sample.shares
        series = series - (series @ shares)[:, None]
        spreads = np.sqrt(series**2 @ shares)
        weighted = shares * series[spreads > 0] / spreads[spreads > 0, None]
        strengths = {
            option: max(self._explained(weighted, name) for name in option.variables)
            for option in options
        }
        found = [option for option in options if strengths[option] > least_share]
        return sorted(found, key=strengths.__getitem__, reverse=True)

    def _explained(self, weighted: np.ndarray, name: str) -> float:
        """The most that a variable explains of any series' variance; 0 if chance could do it."""
        bins, inverse_masses, freedom = self._bins[name]
        sums = (np.bincount(bins, row) for row in weighted)
        explained = max((total**2 @ inverse_masses for total in sums), default=0)
        beyond_chance = explained - freedom / self._size
        return beyond_chance if beyond_chance > _LEAST_Z * (2 * freedom) ** 0.5 / self._size else 0

    @functools.cached_property
    def _bins(self) -> dict[str, tuple[np.ndarray, np.ndarray, int]]:
        """By variable: each point's bin, one over each bin's share, and the degrees of freedom."""
        design, found = self._sample.design, {}
        for variable, fine in zip(design.encoder.variables, design.bins(), strict=True):
            merged = 1 if variable.is_factor else len(variable.cuts) // _NUM_BINS + 1
            # Missing values get the bin after the last.
            bins = np.minimum(fine // merged, len(variable.levels) + _NUM_BINS)
            masses = np.bincount(bins, self._sample.shares)
            inverse = np.divide(1, masses, out=np.zeros_like(masses), where=masses > 0)
            found[variable.name] = bins, inverse, int(np.count_nonzero(masses)) - 1
        return found
