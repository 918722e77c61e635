"""Rows that belong together: the visits of a patient, the pupils of a school."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from fitfit_jax.data.cells import read_levels

Origin = Literal["given", "unit", "copies"]


@dataclass(frozen=True, eq=False)
class Clusters:
    """Each row's cluster, numbered by first appearance, so that spelling changes nothing.

    The first clusters have `labels`, and `name` is the column that held them. `origin` says whether
    the caller named them, a column turned out to be a unit, or they are sets of identical rows.
    Splits always keep a cluster whole. If they `have_effects`, each also has a random intercept.
    """

    codes: np.ndarray
    labels: tuple[str, ...] = ()
    name: str | None = None
    origin: Origin = "given"
    have_effects: bool = True

    @classmethod
    def of(cls, labels: pd.Series, name: str | None, origin: Origin = "given") -> "Clusters":
        """A row with no label is a cluster of its own."""
        cells = read_levels(labels, "clusters")
        codes, found = pd.factorize(cells.values)
        codes[codes < 0] = len(found) + np.arange(np.sum(codes < 0))
        names = tuple(cells.levels[int(position)] for position in found)
        return cls(codes, names, name, origin, bool(codes.max() + 1 < len(codes)))

    def take(self, rows: Any) -> "Clusters":
        return replace(self, codes=self.codes[rows])

    def count(self, among: Any = slice(None)) -> int:
        return len(np.unique(self.codes[among]))


def renumbered(codes: np.ndarray) -> np.ndarray:
    """The same groups, numbered from zero by first appearance."""
    return pd.factorize(codes, use_na_sentinel=False)[0]


def row_groups(*columns: np.ndarray) -> np.ndarray:
    """Number the rows so that those alike in every column share a number."""
    groups = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        groups = renumbered(groups * len(groups) + renumbered(column))
        if groups[-1] == len(groups) - 1:  # every row is already alone
            break
    return groups


def first_rows(groups: np.ndarray) -> np.ndarray:
    """For each row, the first of its group."""
    _, first, inverse = np.unique(groups, return_index=True, return_inverse=True)
    return first[inverse]


def constant_within(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Which columns of rows x columns never vary inside a group."""
    first = first_rows(groups)
    some = np.flatnonzero(first != np.arange(len(first)))[:32]  # enough to rule out most columns
    is_constant = ~(abs(values[some] - values[first[some]]) > 0).any(axis=0)
    for index in np.flatnonzero(is_constant):
        is_constant[index] = np.array_equal(values[:, index], values[first, index], equal_nan=True)
    return is_constant


def group_means(groups: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted means of rows, or of rows x columns, by groups that are numbered from zero."""
    totals = pd.DataFrame((values.T * weights).T).groupby(groups).sum().to_numpy()
    return (totals / np.bincount(groups, weights)[:, None]).reshape(-1, *values.shape[1:])
