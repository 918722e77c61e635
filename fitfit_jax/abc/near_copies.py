"""Groups of variables that are so alike that they would split their vote."""

import numpy as np
import pandas as pd

from fitfit_jax.data.design import Design
from fitfit_jax.runtime.batching import in_pieces

LEAST_CORRELATION = 0.85
_LEAST_ROWS, _MOST_ROWS, _BLOCK = 10, 2000, 512


def near_copies(design: Design, candidates: np.ndarray) -> np.ndarray:
    """For each variable, the position of the first of its group, whose ranks it follows closely."""
    pairs = zip(design.encoder.variables, candidates, strict=True)
    numbers = np.flatnonzero([is_open and len(v.levels) <= 2 for v, is_open in pairs])
    rows = np.random.default_rng(0).permutation(design.num_rows)[:_MOST_ROWS]
    frame = pd.DataFrame(design.values[np.ix_(rows, numbers)]).rank()
    ranks = (frame - frame.mean()).fillna(0).to_numpy(np.float32)
    # Two rare indicators may share their few rows by chance.
    is_rare = (ranks != np.median(ranks, axis=0)).sum(axis=0) < _LEAST_ROWS
    ranks = ~is_rare * ranks / np.linalg.norm(ranks, axis=0).clip(1e-30)
    # A pair passes r by chance with probability below (1 - r^2)^(n/2 - 1). Allow 1 % for all pairs.
    by_chance = np.sqrt(1 - (0.02 / (1 + len(numbers)) ** 2) ** (2 / max(len(rows) - 2, 1)))

    first, is_free = np.arange(len(candidates)), np.ones(len(numbers), bool)
    for block in in_pieces(range(len(numbers)), _BLOCK):
        is_close = abs(ranks[:, block].T @ ranks) > max(LEAST_CORRELATION, by_chance)
        for index, close in zip(block, is_close, strict=True):
            if is_free[index]:
                first[numbers[close & is_free]] = numbers[index]
                is_free &= ~close
    return first


def diluted(rng: np.random.Generator, subset: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A subset in which a group has the chance of one variable (George 2010).

    A group that is in brings a random member, and on average at most one more.
    """
    sizes = np.bincount(groups)[groups]
    if sizes.max() == 1:
        return subset
    order = rng.permutation(len(groups))
    leader = np.zeros(len(groups), int)
    leader[groups[order]] = order
    joins = (leader[groups] == np.arange(len(groups))) | (rng.random(len(groups)) * sizes < 1)
    return subset & subset[leader[groups]] & joins


def one_of_each(rng: np.random.Generator, subset: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The subset with one random member left of each group in it."""
    members = np.flatnonzero(subset)
    if len(set(groups[members])) == len(members):
        return subset
    members = rng.permutation(members)
    kept = members[np.unique(groups[members], return_index=True)[1]]
    return np.isin(np.arange(len(subset)), kept)
