"""The data-based prior on BART's noise."""

import numpy as np

from fitfit_jax.data.design import Design

_MAX_ROWS = 20_000
_MAX_COLUMNS = 1_000
_LEAST_FREEDOM = 10
_LEAST_SHARE = 1e-3  # of sd(y): an exact linear fit must not give a prior of zero


def least_squares_sigma(design: Design, y: np.ndarray, weights: np.ndarray) -> float:
    """The residual sd of a linear fit to a centred y; sd(y) where the columns are too many."""
    rows = np.flatnonzero(weights)
    spread = float(np.sqrt(weights @ y**2 / max(len(rows) - 1, 1))) or 1.0
    if len(rows) > _MAX_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(rows, _MAX_ROWS, replace=False))
    width = sum(len(variable.levels) or 1 for variable in design.encoder.variables)
    if width > min(_MAX_COLUMNS, len(rows) - _LEAST_FREEDOM):
        return spread
    root = np.sqrt(weights[rows])
    columns, target = _linear_columns(design.take(rows)) * root, y[rows] * root
    # The small Gram matrix is far quicker to factor than the table.
    slopes, _, rank, _ = np.linalg.lstsq(columns @ columns.T, columns @ target, rcond=1e-11)
    sigma = np.sqrt(np.sum((target - slopes @ columns) ** 2) / (len(rows) - rank))
    return max(float(sigma), _LEAST_SHARE * spread)


def noise_scale(rough_sigma: float, df: float, quantile: float) -> float:
    """The scale at which the prior puts `quantile` of its mass below the rough sigma."""
    return rough_sigma**2 * _chi_squared_exceeded(df, quantile) / df


def _chi_squared_exceeded(df: float, probability: float) -> float:
    if (df, probability) == (3, 0.9):  # the default: importing SciPy is a tenth of a short command
        return 0.5843743741551831
    from scipy.special import chdtri

    return float(chdtri(df, probability))


def _linear_columns(design: Design) -> np.ndarray:
    """An intercept, dummies, and numbers in [-1, 1] with the median where they are missing."""
    columns = [np.ones((1, design.num_rows))]
    for variable, values in zip(design.encoder.variables, design.values.T, strict=True):
        if variable.is_factor:
            columns.append(values == np.arange(len(variable.levels))[:, None])
        else:
            centred = np.nan_to_num(values - variable.median)
            columns.append(centred[None] / (np.abs(centred).max() or 1))
    return np.concatenate(columns)
