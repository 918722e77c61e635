"""The marginal likelihood of a linear model under Zellner's g-prior, for one subset or for all."""

from dataclasses import dataclass

import numpy as np

from fitfit_jax.data.columns import ColumnMap
from fitfit_jax.data.design import Design

MAX_COLUMNS = 5_000
_COLLINEAR = 1e-10  # a column with less than this share of its variance left adds nothing
_BLOCK_ROWS = 1 << 14


@dataclass(frozen=True, eq=False)
class LinearEvidence:
    """`gram` holds the correlations of the columns and, last, y. `owners` are their variables."""

    gram: np.ndarray
    owners: np.ndarray
    num_rows: int
    g: float

    @classmethod
    def of(cls, design: Design, y: np.ndarray, g: float) -> "LinearEvidence":
        columns = ColumnMap.learn(design, "value")
        if len(columns.owners) > MAX_COLUMNS:
            raise ValueError(
                f"The linear model has {len(columns.owners):,} columns, and the limit is "
                f"{MAX_COLUMNS:,}. Drop some variables, or use abc_forest."
            )
        y = (y - y.mean()) / y.std()
        totals = np.zeros(len(columns.owners) + 1)
        products = np.zeros((len(totals), len(totals)))
        for start in range(0, len(y), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            block = np.column_stack([columns.transform(design.take(rows)), y[rows]])
            products, totals = products + block.T @ block, totals + block.sum(axis=0)
        products -= np.outer(totals, totals) / len(y)
        norms = np.sqrt(products.diagonal().clip(1e-300))
        return cls(products / norms / norms[:, None], columns.owners, len(y), g)

    def of_subset(self, subset: np.ndarray) -> float:
        """The log Bayes factor of the flagged variables against the intercept alone."""
        return float(self._log_bayes_factor(*self.least_squares(subset)))

    def gains_from_adding(self, subset: np.ndarray) -> np.ndarray:
        """How each variable would raise `of_subset`; NaN unless it adds one clearly new column."""
        columns = np.flatnonzero(subset[self.owners])
        rows = self.gram[columns]
        slopes, _, rank, spectrum = np.linalg.lstsq(rows[:, columns], rows, rcond=_COLLINEAR)
        variances = self.gram.diagonal() - (rows * slopes).sum(axis=0)
        with_y = self.gram[-1] - rows[:, -1] @ slopes
        # Rounding decides the rank of nearly collinear columns, so `of_subset` must be asked.
        has_clear_rank = np.all((spectrum > 1e-6) | (spectrum < _COLLINEAR / 100))
        is_clear = has_clear_rank & (variances > 1e-6 * (1 + (slopes**2).sum(axis=0)))
        alone = np.flatnonzero((np.bincount(self.owners) == 1)[self.owners] & is_clear[:-1])
        after = self._log_bayes_factor(with_y[-1] - with_y[alone] ** 2 / variances[alone], rank + 1)
        gains = np.full(len(subset), np.nan)
        gains[self.owners[alone]] = after - self._log_bayes_factor(with_y[-1], rank)
        return gains

    def of_all_subsets(self, variables: np.ndarray) -> np.ndarray:
        """The same for each subset of `variables`. Bit j of its index is set if it has the j-th.

        Each variable doubles a stack of Gram matrices: with it, its columns are regressed out of
        the rest, and without it they are dropped. Subsets thus share nearly all of their work.
        """
        blocks = [np.flatnonzero(self.owners == variable) for variable in variables]
        order = np.concatenate([*blocks, [len(self.owners)]])
        grams, ranks = self.gram[np.ix_(order, order)][None], np.zeros(1, int)
        for width in map(len, blocks):
            rest, rank = grams, ranks
            for _ in range(width):
                pivot = rest[:, :1, :1]
                slopes = rest[:, :1, 1:] / np.where(pivot > _COLLINEAR, pivot, np.inf)
                rest = rest[:, 1:, 1:] - rest[:, 1:, :1] * slopes
                rank = rank + (pivot.ravel() > _COLLINEAR)
            grams = np.concatenate([grams[:, width:, width:], rest])
            ranks = np.concatenate([ranks, rank])
        return self._log_bayes_factor(grams.ravel(), ranks)

    def least_squares(self, subset: np.ndarray) -> tuple[float, int]:
        """1 - R^2 and the rank, of the columns of the flagged variables."""
        columns = np.flatnonzero(subset[self.owners])
        with_y = self.gram[columns, -1]
        gram = self.gram[columns[:, None], columns]
        slopes, _, rank, _ = np.linalg.lstsq(gram, with_y, rcond=_COLLINEAR)
        return 1 - slopes @ with_y, int(rank)

    def _log_bayes_factor(
        self, unexplained: np.ndarray | float, rank: np.ndarray | int
    ) -> np.ndarray:
        """A model with no residual degree of freedom fits any y, and is ruled out."""
        freedom, misfit = self.num_rows - 1, np.log1p(self.g * np.maximum(unexplained, 0))
        log_factor = ((freedom - rank) * np.log1p(self.g) - freedom * misfit) / 2
        return np.where(rank < freedom, log_factor, -np.inf)
