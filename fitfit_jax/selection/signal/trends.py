"""The column, or product of two columns, that follows y most closely. No model is fitted."""

import math
from statistics import NormalDist

import numpy as np

from fitfit_jax.data.ranks import normal_scores
from fitfit_jax.selection.signal.comparisons import Comparison
from fitfit_jax.selection.signal.covariance import covariance_z

_MAX_COLUMNS_TO_PAIR = 1_000


class Trends:
    """Each test gives a term's name and its z, after Bonferroni's correction for all tests."""

    def __init__(self, names: list[str], rows: Comparison, num_levels: int = 1) -> None:
        self._names, self._rows, self._num_tests = names, rows, 2 * num_levels
        self._shares = (rows.weights / rows.weights.sum()).astype(np.float32)
        self._columns = rows.centred(rows.values).astype(np.float32)
        self._pulls = self._shares * rows.centred(normal_scores(rows.y)).astype(np.float32)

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
        z = covariance_z(term.astype(np.float64), *self._rows[1:], cautious=cautious)
        chance = self._num_tests * num_terms * math.erfc(z / math.sqrt(2))
        return -NormalDist().inv_cdf(min(max(chance, 1e-300), 0.5))


def _ratio(covariances: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Proportional to the correlations. A constant term, whose variance is rounding, gets none."""
    return covariances / np.sqrt(np.where(variances > 1e-6, variances, np.inf))
