"""The default search: screen to a pool, grow the pool while it falls short, and go both ways.

Forward search alone misses variables that only act together, and backward search from every
variable is slow and noisy.
"""

import functools
import hashlib

import numpy as np
import pandas as pd

from fitfit_jax.data.response import Response
from fitfit_jax.models.bart.settings import Bart
from fitfit_jax.selection.search.association import Associations
from fitfit_jax.selection.search.candidates import Candidate, Candidates, Subset, variables_of
from fitfit_jax.selection.search.cross_fitting import CrossFitter
from fitfit_jax.selection.search.fitted import has_quick_fit
from fitfit_jax.selection.search.sample import Sample
from fitfit_jax.selection.search.scoreboard import Scoreboard
from fitfit_jax.selection.search.strategies import backward, greedy_steps

POOL_SIZE = 10
MAX_POOL_SIZE = 100
_NOT_WORTH_A_FOREST = 16
_LEAST_NEWCOMERS = 6
_LOOKAHEAD = 2
_MOST_FOR_QUICK_FITS = 6
_SWAPS_A_MEMBER = 2


class AutoSearch:
    """Fills a board with the subsets worth trying."""

    def __init__(self, board: Scoreboard, candidates: Candidates, fitter: CrossFitter) -> None:
        self._board, self._candidates, self._fitter = board, candidates, fitter

    def run(self, fit: object, max_size: int | None, seed: int) -> bool:
        """Search, and return whether the pool was still growing when it reached its limit."""
        board, everything = self._board, _distinct(self._candidates.open, self._fitter.sample)
        size = max(POOL_SIZE, max_size or 0)
        if not hasattr(fit, "mean_split_counts") and len(everything) <= _NOT_WORTH_A_FOREST:
            size = len(everything)
        if len(everything) > size:
            splits = _split_counts(fit, self._fitter.sample, seed).to_dict()
            everything.sort(key=lambda c: -sum(splits.get(name, 0) for name in c.variables))

        pool, is_cut_off = self._grow(everything, size, limit=max(MAX_POOL_SIZE, 2 * size))
        self._shrink(pool)
        for subset in greedy_steps(board, self._in_order(pool), adding=True, lookahead=_LOOKAHEAD):
            if len(subset) >= len(board.knee()):
                break
        self._swap_look_alikes()
        if self._candidates.costs_differ:
            self._economise(max_size or len(everything))
        return is_cut_off

    def _grow(self, ranking: list[Candidate], size: int, limit: int) -> tuple[Subset, bool]:
        """Offer the best subset the next in rank, and what goes with its errors, while it gains."""
        board, pool, waiting = self._board, frozenset(ranking[:size]), ranking[size:]
        self._shrink(pool)
        if has_quick_fit(self._fitter.family) and len(board.knee()) > _MOST_FOR_QUICK_FITS:
            # A quick fit runs out of trees before it reaches the weaker of many variables.
            board.restart(quick=False)
            board.score([pool])
        while outside := [candidate for candidate in ranking if candidate not in pool]:
            if len(pool) >= limit:
                return pool, True
            best = board.best()
            count = max(_LEAST_NEWCOMERS, len(best) // 2)
            suspects = self._associations.suspects(self._residuals(best), outside)[:count]
            newcomers = list(dict.fromkeys([*suspects, *waiting]))[:count]
            board.score(best.union(newcomers[:first]) for first in (1, 2, len(suspects), count))
            if not board.improves(board.best(), on=best):
                break
            pool = best.union(newcomers)
            waiting = [candidate for candidate in waiting if candidate not in pool]
            if board.best() != pool:
                self._shrink(pool)
        return pool, False

    def _swap_look_alikes(self) -> None:
        """A screen may have let in a variable's proxy and left out the variable itself."""
        board, done = self._board, set()
        while (knee := board.knee()) not in done:
            done.add(knee)
            swapped = knee
            for member in self._in_order(knee):
                others = [c for c in self._candidates.open if c not in swapped]
                alike = self._associations.look_alikes(member, others)[:_SWAPS_A_MEMBER]
                options = [swapped, *(swapped ^ {member, other} for other in alike)]
                board.score(options)
                swapped = min(options, key=board.losses.__getitem__)
            if not board.improves(swapped, on=knee):
                return
            self._shrink(swapped)

    def _economise(self, max_size: int) -> None:
        """Try dropping each member of the frontier's subsets, or swapping it for a cheaper one."""

        @functools.cache
        def cheaper(member: Candidate) -> list[Candidate]:
            others = [other for other in self._candidates.open if other.cost < member.cost]
            return self._associations.look_alikes(member, others)[: 2 * _SWAPS_A_MEMBER]

        done: set[Subset] = set()
        while new := [subset for subset in self._board.frontier(max_size) if subset not in done]:
            done.update(new)
            self._board.score(
                (subset - {member}).union(swap)
                for subset in new
                for member in self._in_order(subset)
                for swap in [(), *zip(cheaper(member))]
            )

    def _shrink(self, pool: Subset) -> None:
        backward(self._board, self._in_order(pool), _LOOKAHEAD)

    def _in_order(self, subset: Subset) -> list[Candidate]:
        return [candidate for candidate in self._candidates.open if candidate in subset]

    def _residuals(self, subset: Subset) -> np.ndarray:
        names = variables_of([*self._candidates.kept, *subset])
        sample = self._fitter.sample
        return sample.gaps(sample.target, self._fitter.cross_fit([names])[0])

    @functools.cached_property
    def _associations(self) -> Associations:
        return Associations(self._fitter.sample)


def _distinct(candidates: tuple[Candidate, ...], sample: Sample) -> list[Candidate]:
    """Of candidates with identical values, only the cheapest, or else the first."""
    values = dict(zip(sample.design.names, sample.design.values.T, strict=True))
    originals: dict[bytes, Candidate] = {}
    for candidate in sorted(candidates, key=lambda candidate: candidate.cost):
        block = np.array([values[name] for name in candidate.variables])
        originals.setdefault(hashlib.blake2b(block.tobytes()).digest(), candidate)
    return list(filter(set(originals.values()).__contains__, candidates))


def _split_counts(fit: object, sample: Sample, seed: int) -> pd.Series:
    """The first stage's splits, or those of a small forest fitted to its fit."""
    if hasattr(fit, "mean_split_counts"):
        return fit.mean_split_counts()
    forest = Bart(num_trees=50, num_warmup=300, num_draws=100, num_chains=2)
    weights, counts = sample.shares * len(sample.shares), []
    for gaps in sample.gaps(sample.target, sample.mean):
        noise = 0.1 * np.random.default_rng(seed).standard_normal(len(gaps))
        # Without noise the trees would grow until they had used every variable.
        response = Response(gaps / (gaps.std() or 1.0) + noise, "continuous")
        posterior = forest.sample(sample.design, response, weights=weights, seed=seed)
        counts.append(posterior.mean_split_counts())
    return functools.reduce(pd.Series.add, counts)
