"""The outcome and the row weights, checked against the predictors."""

from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from fitfit_jax.data.cells import level_name, read_cells
from fitfit_jax.data.checks import check_choice
from fitfit_jax.data.design import Design
from fitfit_jax.data.encoder import encode
from fitfit_jax.data.limits import check_table_size
from fitfit_jax.data.table import as_frame, quoted

Outcome = Literal["continuous", "binary"]


class ManyClassesError(ValueError):
    """An outcome that should have two classes, and has more."""


@dataclass(frozen=True, eq=False)
class Response:
    """The outcome in float64. A binary one is 1 for `classes[1]` and 0 for `classes[0]`.

    `tilt` is how many times more a row of the second class counts in the population than one of
    the first, though it is no more evidence.
    """

    values: np.ndarray
    outcome: Outcome
    classes: tuple[Any, ...] | None = None
    name: str = "y"
    tilt: float = 1.0

    def in_population(self, weights: Any) -> np.ndarray:
        """The rows' weights, with the tilt."""
        return (1 if weights is None else weights) * self.tilt**self.values

    def take(self, rows: Any) -> "Response":
        """Some rows, given as positions, a mask or a slice."""
        return replace(self, values=self.values[rows])


def encode_data(X: Any, y: Any, *, outcome: str | None = None) -> tuple[Design, Response]:
    """Encode predictors and outcome, and check that their rows belong together.

    A `y` with exactly two values is binary unless `outcome` says otherwise.
    """
    check_aligned(X, y, "y")
    design, response = encode(X), encode_response(y, outcome=outcome)
    if design.num_rows != len(response.values):
        raise ValueError(
            f"X has {design.num_rows:,} rows but y has {len(response.values):,}. "
            "Pass X as rows x columns, with one row for each value of y."
        )
    return design, response


def encode_response(
    y: Any, *, outcome: str | None = None, classes: tuple[Any, ...] | None = None
) -> Response:
    """Encode an outcome. Pass a fitted model's `classes` to encode held-out labels as it did."""
    check_choice("outcome", outcome, (*get_args(Outcome), None))
    if isinstance(y, Response):
        if outcome in (None, y.outcome) and classes in (None, y.classes):
            return y
        labels = y.values if y.classes is None else np.array(y.classes)[y.values.astype(int)]
        y = pd.Series(labels, name=y.name)
    column, name = _one_column(y)
    subject = "y" if name == "y" else f"The outcome {name!r}"
    cells = read_cells(column, subject)
    if num_missing := np.isnan(cells.values).sum():
        raise ValueError(
            f"{subject} is missing in {num_missing:,} of {len(column):,} rows. "
            "Leave those rows out of both X and y."
        )
    _, first, codes = np.unique(cells.values, return_index=True, return_inverse=True)
    found = tuple(_plain(label) for label in column.iloc[first[:9]].tolist())
    if classes is not None:
        return Response(_match_classes(found, classes, subject)[codes], "binary", classes, name)
    if len(first) < 2:
        raise ValueError(
            f"{subject} is constant (one class or value: {quoted(found)}), so there is nothing "
            "to predict. Pass rows in which it varies."
        )
    if len(first) == 2 and outcome != "continuous":
        return Response(codes.astype(np.float64), "binary", found, name)
    if outcome == "binary" or cells.levels:
        raise ManyClassesError(
            f"{subject} has {len(first):,} classes ({quoted(found[:4])}"
            f"{', ...' if len(first) > 4 else ''}), but a binary outcome has two and a continuous "
            "one holds numbers. Merge the classes into two, or convert them to numbers."
        )
    return Response(cells.values.copy(), "continuous", None, name)


def check_aligned(X: Any, values: Any, name: str) -> None:
    """Refuse pandas objects of one length whose indexes disagree: pairing by position would lie."""
    if not all(isinstance(item, pd.DataFrame | pd.Series) for item in (X, values)):
        return
    if len(X) == len(values) and not X.index.equals(values.index):
        raise ValueError(
            f"X and {name} have different indexes, so their rows may not belong together. Align "
            f"them with {name}.loc[X.index], or pair them by position with {name}.to_numpy()."
        )


def check_weights(weights: Any, num_rows: int, name: str = "weights") -> np.ndarray:
    """One finite, non-negative float64 weight a row, not all zero. `None` gives ones."""
    if weights is None:
        return np.ones(num_rows)
    try:
        checked = np.array(weights, dtype=np.float64)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be numbers, one for each row.") from None
    if checked.shape != (num_rows,):
        raise ValueError(f"{name} must have shape ({num_rows},), not {checked.shape}.")
    if not np.all(np.isfinite(checked) & (checked >= 0)):
        raise ValueError(f"{name} must be finite and not negative.")
    if not checked.any():
        raise ValueError(f"All {name} are zero: give some rows a positive weight.")
    return checked


def repeat_rows(
    design: Design, response: Response, counts: np.ndarray
) -> tuple[Design, Response, np.ndarray]:
    """Each row as many times as its whole count says, with weights that are at most one."""
    if counts.max() == 1:
        return design, response, counts
    check_table_size(int(counts.sum()), len(design.names))
    rows = np.repeat(np.arange(design.num_rows), counts.astype(int))
    return design.take(rows), response.take(rows), np.ones(len(rows))


def _one_column(y: Any) -> tuple[pd.Series, str]:
    if y is None or np.isscalar(y):
        raise TypeError(f"y must hold the outcome's values, one for each row, not {y!r}.")
    frame, has_name = as_frame(y)
    if frame.shape[1] != 1 or frame.empty:
        raise ValueError(f"y must be one column of values, but its shape is {frame.shape}.")
    return frame.iloc[:, 0], str(frame.columns[0]) if has_name else "y"


def _plain(label: Any) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    return label if isinstance(label, str | int | float) else str(label)


def _match_classes(found: tuple[Any, ...], classes: tuple[Any, ...], subject: str) -> np.ndarray:
    code = {key: i for i, label in enumerate(classes) for key in (label, level_name(label))}
    matched = np.array([code.get(label, code.get(level_name(label), np.nan)) for label in found])
    if np.isnan(matched).any():
        raise ValueError(f"{subject} holds {quoted(found)}, but the classes are {quoted(classes)}.")
    return matched.astype(np.float64)
