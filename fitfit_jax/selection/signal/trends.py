"""The column, or product of two columns, that follows y most closely. No model is fitted."""

import math
from statistics import NormalDist

import numpy as np

from fitfit_jax.data.columns import ColumnMap
from fitfit_jax.data.design import Design
from fitfit_jax.data.ranks import normal_scores
from fitfit_jax.selection.signal.covariance import covariance_z

_MAX_COLUMNS_TO_PAIR = 1_000


class Trends:
    """Each test gives a term's name and its z, after Bonferroni's correction for both tests."""

    def __init__(self, design: Design, y: np.ndarray, weights: np.ndarray) -> None:
        column_map = ColumnMap.learn(design)
        self._names = [column.variable for column in column_map.columns]
        self._columns, self._y, self._weights = column_map.transform(design), y, weights
        self._shares = (weights / weights.sum()).astype(np.float32)
        self._columns -= self._shares @ self._columns
        scores = normal_scores(y).astype(np.float32)
        self._pulls = self._shares * (scores - self._shares @ scores)

    def of_a_column(self) -> tuple[str, float]:
        columns = self._columns
        correlations = _ratio(self._pulls @ columns, self._shares @ columns**2)
        best = int(np.abs(correlations).argmax())
        term = np.sign(correlations[best]) * columns[:, best]
        return self._names[best], self._corrected_z(term, len(self._names))

    def of_a_product(self) -> tuple[str, float]:
        columns, shares, count = self._columns, self._shares[:, None], len(self._names)
        if count > _MAX_COLUMNS_TO_PAIR:
            return "", 0.0
        squares = columns**2
        variances = squares.T @ (shares * squares) - (columns.T @ (shares * columns)) ** 2
        correlations = _ratio(columns.T @ (self._pulls[:, None] * columns), variances)
        left, right = sorted(divmod(int(np.abs(correlations).argmax()), count))
        term = np.sign(correlations[left, right]) * columns[:, left] * columns[:, right]
        name = f"{self._names[left]} times {self._names[right]}"
        # A product is large in few rows, and of so many products one would meet a rare class.
        return name, self._corrected_z(term, count * (count + 1) // 2, cautious=True)

    def _corrected_z(self, term: np.ndarray, num_terms: int, cautious: bool = False) -> float:
        one_fold = np.zeros(len(term), int)
        z = covariance_z(
            term.astype(np.float64), self._y, self._weights, one_fold, cautious=cautious
        )
        chance = 2 * num_terms * math.erfc(z / math.sqrt(2))
        return -NormalDist().inv_cdf(min(max(chance, 1e-300), 0.5))


def _ratio(covariances: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Proportional to the correlations. A constant term, whose variance is rounding, gets none."""
    return covariances / np.sqrt(np.where(variances > 1e-6, variances, np.inf))
