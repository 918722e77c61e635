"""The outcome and the row weights, checked against the predictors."""

from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from fitfit_jax.data import classes as labels
from fitfit_jax.data.cells import Cells, read_cells
from fitfit_jax.data.censored import Censored, as_censored, labelled, positive_times, read_events
from fitfit_jax.data.checks import check_choice
from fitfit_jax.data.design import Design
from fitfit_jax.data.encoder import encode
from fitfit_jax.data.exposure import read_exposure, without_exposure
from fitfit_jax.data.limits import check_table_size
from fitfit_jax.data.table import as_frame, listed, quoted

Outcome = Literal["continuous", "binary", "categorical", "ordinal", "count", "survival"]


@dataclass(frozen=True, eq=False)
class Response:
    """The outcome in float64. A class is its position in `classes`.

    `tilt` is how many times more a row of the second class counts in the population than one of
    the first, though it is no more evidence. Counts may have an `exposure`, and times have an
    `event`. `notes` say how the caller's values were read.
    """

    values: np.ndarray
    outcome: Outcome
    classes: tuple[Any, ...] | None = None
    name: str = "y"
    tilt: float = 1.0
    exposure: np.ndarray | None = None
    event: np.ndarray | None = None
    notes: tuple[str, ...] = ()

    @property
    def columns(self) -> dict[str, np.ndarray]:
        """All that was observed of each row."""
        found = {name: getattr(self, name) for name in ("values", "exposure", "event")}
        return {name: column for name, column in found.items() if column is not None}

    def in_population(self, weights: Any) -> np.ndarray:
        """How much each row matters: its weight, with the tilt and the exposure."""
        exposure = 1 if self.exposure is None else self.exposure
        return (1 if weights is None else weights) * self.tilt**self.values * exposure

    def take(self, rows: Any) -> "Response":
        """Some rows, given as positions, a mask or a slice."""
        taken: Any = {name: column[rows] for name, column in self.columns.items()}
        return replace(self, **taken)


def described(outcome: Outcome, classes: tuple | None) -> str:
    """What follows "The outcome is"."""
    if outcome == "binary":
        return "binary, with the probability of {1!r} against {0!r}".format(*classes or (0, 1))
    if outcome == "categorical":
        return f"categorical, with the classes {quoted(classes or ())}"
    if outcome == "ordinal":
        return f"ordinal, from lowest to highest {listed(classes or (), 32, repr)}"
    return {"count": "a count", "survival": "a survival time"}.get(outcome, outcome)


def encode_data(
    X: Any, y: Any, *, outcome: str | None = None, exposure: Any = None
) -> tuple[Design, Response]:
    """Encode predictors and outcome, and check that their rows belong together."""
    check_aligned(X, y, "y")
    check_aligned(y, exposure, "exposure")
    design, response = encode(X), encode_outcome(X, y, outcome=outcome, exposure=exposure)
    if design.num_rows != len(response.values):
        raise ValueError(
            f"X has {design.num_rows:,} rows but y has {len(response.values):,}. "
            "Pass X as rows x columns, with one row for each value of y."
        )
    if exposure is not None and response.exposure is not None:
        design = without_exposure(design, response.exposure)
    return design, response


def encode_outcome(
    X: Any, y: Any, *, outcome: str | None, classes: tuple | None = None, exposure: Any = None
) -> Response:
    """`encode_response`, with an exposure that may be a column of `X`. It makes y a count."""
    if exposure is None:
        return encode_response(y, outcome=outcome, classes=classes)
    if outcome not in (None, "count"):
        raise ValueError(f"An exposure belongs to counts, and this outcome is {outcome}.")
    check_aligned(X, exposure, "exposure")
    response = encode_response(y, outcome="count")
    return replace(response, exposure=read_exposure(X, exposure, len(response.values)))


def encode_response(
    y: Any, *, outcome: str | None = None, classes: tuple[Any, ...] | None = None
) -> Response:
    """Encode an outcome. Pass a fitted model's `classes` to encode held-out labels as it did.

    Unless `outcome` says otherwise, two values are binary, more labels are classes, and more
    numbers are continuous.
    """
    check_choice("outcome", outcome, (*get_args(Outcome), None))
    if isinstance(y, Response):
        if outcome in (None, y.outcome) and classes in (None, y.classes):
            return y
        found = y.values if y.classes is None else np.array(y.classes)[y.values.astype(int)]
        y = pd.Series(found, name=y.name)
    censored = as_censored(y)
    if (outcome == "survival") != (censored is not None) and outcome is not None:
        raise ValueError(
            "Survival times, and they alone, are given as ff.Censored(time, event) or by --event; "
            f"but this y is {'censored' if censored else 'not'}, and the outcome is {outcome}."
        )
    column, name = _one_column(y if censored is None else censored.time)
    subject = "y" if name == "y" else f"The outcome {name!r}"
    is_number = censored is not None or outcome == "count"
    cells = read_cells(column, subject, as_factor=False if is_number else None)
    if num_missing := np.isnan(cells.values).sum():
        raise ValueError(
            f"{subject} is missing in {num_missing:,} of {len(column):,} rows. "
            "Leave those rows out of both X and y."
        )
    if censored is not None:
        return _as_times(censored, cells.values, subject, name)
    count = len(np.unique(cells.values))
    if count < 2 and classes is None:
        raise ValueError(
            f"{subject} is constant (one class or value: {quoted(column[:1].tolist())}), so there "
            "is nothing to predict. Pass rows in which it varies."
        )
    if outcome == "count":
        return _as_counts(cells.values, subject, name)
    is_continuous = outcome == "continuous" or (outcome is None and count > 2)
    if is_continuous and classes is None and not cells.levels:
        return Response(cells.values.copy(), "continuous", None, name)
    return replace(_as_classes(column, cells, subject, outcome, classes), name=name)


def _as_classes(
    column: pd.Series, cells: Cells, subject: str, outcome: str | None, classes: tuple | None
) -> Response:
    codes, found = labels.labels_found(column, cells, subject)
    is_ordered = labels.is_ordered(column) and outcome != "categorical"
    if classes is None:
        if outcome == "continuous" or (outcome == "binary" and len(found) > 2):
            raise labels.ManyClassesError(
                f"{subject} has {len(found):,} classes ({quoted(found[:4])}), but a binary outcome "
                "has two and a continuous one holds numbers. Leave outcome out to fit the classes."
            )
        if outcome == "ordinal" and cells.levels and not is_ordered:
            raise ValueError(
                f"{subject} is ordinal, but the order of {quoted(found)} is not known. Pass "
                "pd.Categorical(y, categories=[lowest, ...], ordered=True), or give --levels."
            )
        if outcome is None and len(found) > 2 and cells.kind == "text":
            labels.check_no_slips(found, subject)
        classes = found
        if len(found) > 2 or is_ordered or outcome == "categorical":
            classes = labels.declared_classes(column, subject) or found
        if len(found) == 2 and outcome in (None, "binary"):
            seen = np.sort(labels.positions_among(found, classes, subject))
            classes = tuple(classes[int(position)] for position in seen)
    kind: Outcome = "ordinal" if is_ordered or outcome == "ordinal" else "categorical"
    values = labels.positions_among(found, classes, subject)[codes]
    return Response(values, "binary" if len(classes) == 2 else kind, classes)


def _as_counts(values: np.ndarray, subject: str, name: str) -> Response:
    if count := ((values < 0) | (values % 1 != 0)).sum():
        raise ValueError(
            f"{subject} is negative or fractional in {count:,} of {len(values):,} rows, so it is "
            "no count. For a rate, pass the count itself, with its exposure."
        )
    return Response(values.copy(), "count", None, name)


def _as_times(y: Censored, times: np.ndarray, subject: str, name: str) -> Response:
    check_aligned(y.time, y.event, "event")
    event, meant = read_events(_one_column(y.event)[0], y.event_value)
    if len(event) != len(times):
        raise ValueError(f"There are {len(times):,} times, but {len(event):,} values of the event.")
    values = positive_times(times, subject)
    if not np.ptp(values):
        raise ValueError(f"{subject} is the same in every row. Are time and event swapped?")
    notes = [
        f"The event is {meant}: {event.sum():,} rows have it, and {(~event).sum():,} are censored."
    ]
    if count := (times == 0).sum():
        notes.append(f"{count:,} times of zero count as half the shortest other, {values.min():g}.")
    return Response(values, "survival", None, name, event=event, notes=tuple(notes))


def check_aligned(X: Any, values: Any, name: str) -> None:
    """Refuse pandas objects of one length whose indexes disagree: pairing by position would lie."""
    values = labelled(values)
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
