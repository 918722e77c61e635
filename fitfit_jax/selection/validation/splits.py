"""The caller's cross-validation folds, in any of their usual forms."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from fitfit_jax.data.design import Design
from fitfit_jax.data.response import Response
from fitfit_jax.selection.signal.cross_fit import balanced_folds

Split = tuple[np.ndarray, np.ndarray]


def as_splits(
    folds: Any, design: Design, response: Response, weights: np.ndarray, seed: int
) -> list[Split]:
    """Training and held-out rows for each fold. Rows of weight zero are in neither.

    `folds` is their number, a label for each row, a scikit-learn splitter, or pairs of row
    positions.
    """
    rows = np.arange(len(weights))
    if isinstance(folds, int | np.integer):
        folds = balanced_folds(design, response, weights, int(folds), seed)
    elif hasattr(folds, "get_n_splits"):
        folds = folds.split(
            rows[:, None], response.values if response.event is None else response.event
        )
    if isinstance(folds, str) or not isinstance(folds, Iterable):
        raise TypeError(
            "folds must be a number, a label for each row, a scikit-learn splitter, or pairs of "
            f"(training, held-out) row positions, not {folds!r}."
        )
    folds = folds if hasattr(folds, "shape") else list(folds)
    is_pairs = isinstance(folds, list) and folds and isinstance(folds[0], tuple | list)
    splits = [_positions(pair, rows) for pair in folds] if is_pairs else _by_label(folds, rows)
    splits = [(train[weights[train] > 0], test[weights[test] > 0]) for train, test in splits]
    splits = [(train, test) for train, test in splits if len(test)]
    if not splits:
        raise ValueError("folds holds out no row of positive weight.")
    for number, (train, test) in enumerate(splits):
        if np.isin(test, train).any():
            raise ValueError(f"Fold {number} trains on rows that it holds out, which leaks.")
        if len(np.unique(response.values[train])) < 2:
            raise ValueError(
                f"y does not vary in the {len(train):,} training rows of fold {number}. "
                "Pass folds that leave more than one of its values to train on."
            )
    return splits


def _by_label(labels: Any, rows: np.ndarray) -> list[Split]:
    if np.shape(labels) != rows.shape or pd.isna(np.asarray(labels)).any():
        raise ValueError(f"folds must give a label to each of the {len(rows):,} rows.")
    codes, found = pd.factorize(np.asarray(labels), sort=True)
    return [(rows[codes != code], rows[codes == code]) for code in range(len(found))]


def _positions(pair: Any, rows: np.ndarray) -> Split:
    try:
        train, test = (rows[np.asarray(part)] for part in pair)
    except (IndexError, ValueError) as error:
        raise ValueError(
            f"Each fold must be a pair (training, held-out) of positions among {len(rows):,} rows."
        ) from error
    return train, test
