"""Values of f in the form in which a caller gets them."""

from typing import Any

import numpy as np
import pandas as pd

from fitfit_jax.data.exposure import read_exposure
from fitfit_jax.data.response import check_aligned
from fitfit_jax.data.table import row_labels
from fitfit_jax.likelihoods.counts import CountErrors


def as_prediction(f: np.ndarray, result: Any, points: Any, exposure: Any) -> Any:
    """`result` has the `outcome` and its `classes`, which name the columns if f has several."""
    if f.ndim == 2:
        f = pd.DataFrame(f, index_of(points, len(f)), result.classes and list(result.classes))  # type: ignore[assignment]
    return f if exposure is None else f * exposure_of(points, exposure, result.outcome, len(f))


def as_interval(values: np.ndarray, points: Any, classes: Any) -> pd.DataFrame:
    """From rows x 3, or rows x classes x 3."""
    index = index_of(points, len(values)).repeat(np.prod(values.shape[1:-1], dtype=int))
    table = pd.DataFrame(values.reshape(-1, 3), index, ["mean", "lower", "upper"])
    if values.ndim == 3:
        table.insert(0, "class", list(classes or range(values.shape[1])) * len(values))
    return table


def exposure_of(points: Any, exposure: Any, outcome: str, num_rows: int) -> np.ndarray:
    if outcome != "count":
        raise ValueError(f"An exposure belongs to counts, and this outcome is {outcome}.")
    check_aligned(points, exposure, "exposure")
    return read_exposure(points, exposure, num_rows)


def check_exposure_given(posterior: Any, exposure: Any) -> None:
    """Counts that are scored or fitted again without their exposure would be taken for rates."""
    errors = getattr(posterior, "errors", None)
    if exposure is None and isinstance(errors, CountErrors) and errors.has_exposure:
        raise ValueError("These counts were fitted with an exposure: pass exposure= here too.")


def check_survival(outcome: str) -> None:
    if outcome != "survival":
        raise ValueError(f"survival needs a y of ff.Censored times, and this one is {outcome}.")


def log_times(times: Any) -> np.ndarray:
    times = np.atleast_1d(np.asarray(times, float))
    if times.ndim != 1 or not (times >= 0).all():
        raise ValueError("times must be a list of numbers that are not negative.")
    with np.errstate(divide="ignore"):
        return np.log(times)


def as_survival(shares: np.ndarray, points: Any, times: Any) -> pd.DataFrame:
    return pd.DataFrame(shares, index_of(points, len(shares)), np.atleast_1d(times))


def index_of(points: Any, num_rows: int) -> pd.Index:
    """A series may be one row of a table, and its index is then no label of rows."""
    labels = row_labels(num_rows, points)
    return labels if len(labels) == num_rows else pd.RangeIndex(num_rows)
