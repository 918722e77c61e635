"""The one way from tables to arrays, learned in training and reused at prediction."""

import functools
import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fitfit_jax.data.cells import Cells, in_declared_order, read_cells, read_levels, without_codes
from fitfit_jax.data.classes import is_ordered
from fitfit_jax.data.design import Design
from fitfit_jax.data.table import as_frame, check_known, column_names, quoted
from fitfit_jax.data.text import gist
from fitfit_jax.data.variable import Variable

# What pandas, R, readr and Arrow call an index that was saved without a name.
_UNNAMED = re.compile(r"\s*|Unnamed: 0(\.\d+)?|\.\.\.1|__index_level_0__")
_IDENTIFIER = re.compile(r"(?i:(.*[ _.])?id|index|row_?(id|names?))|.*[a-z]I[Dd]")
_COUNTER = re.compile(
    r"X(\.\d)?|(?i:(row|line|obs|observation|case|record|serial|idx|#|no|nr)\.?"
    r"|(row|line|obs|case|record|serial|s|sl|sr)[ _.]*(#|no|nr|num|number)\.?)"
)


@dataclass(frozen=True, eq=False)
class Encoder:
    """The variables of a training table, and the reason for each column that is `left_out`.

    `columns` names all that the table had, which places the columns of a later array.
    `missing_codes` stood for missing values in the training file, and go on doing so, and
    `separator` parted its cells. One that `keeps_tables` serves a fitted outside model.
    """

    variables: tuple[Variable, ...]
    left_out: dict[str, str]
    columns: tuple[str, ...]
    has_names: bool
    missing_codes: tuple[str, ...] = ()
    separator: str | None = None
    keeps_tables: bool = False

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.variables)

    def __repr__(self) -> str:
        return f"Encoder({quoted(self.names)})"

    def positions(self, names: Iterable[str]) -> list[int]:
        """Where each named variable stands."""
        names = tuple(names)
        for name in names:
            if name in self.left_out:
                raise ValueError(f"Column {name!r} was left out: {self.left_out[name]}.")
        check_known(names, self.names, "The data has no variable")
        position = {name: index for index, name in enumerate(self.names)}
        return [position[name] for name in names]

    def subset(self, names: Iterable[str]) -> "Encoder":
        """An encoder that needs only the named variables, in the order given."""
        variables = tuple(self.variables[i] for i in self.positions(names))
        return replace(self, variables=variables, keeps_tables=False)

    def encode(self, table: Any) -> Design:
        """Encode new points as in training. Columns are matched by name, and others ignored."""
        if isinstance(table, Design):
            if table.encoder is self:
                return table
            if set(self.variables) <= set(table.encoder.variables):
                source = table.source if self.keeps_tables else None
                return Design(self, table.subset(self.names).values, source=source)
        frame, names = self._match_columns(table)
        columns = dict(zip(names, frame.columns, strict=True))
        values = np.empty((len(frame), len(self.variables)), order="F")
        for variable, encoded in zip(self.variables, values.T, strict=True):
            column = without_codes(frame[columns[variable.name]], self.missing_codes)
            encoded[:] = _encode_column(variable, column)
        source = frame.set_axis(list(names), axis=1) if self.keeps_tables else None
        return Design(self, values, source=source)

    def table(self) -> pd.DataFrame:
        """How each column was read, one row a column."""
        readings = {variable.name: _describe(variable) for variable in self.variables}
        readings |= {name: f"left out: {reason}" for name, reason in self.left_out.items()}
        rows = [(name, readings[name]) for name in self.columns if name in readings]
        return pd.DataFrame(rows, columns=["column", "read as"])

    def readings(self) -> dict[str, tuple[str, ...]]:
        """Each way in which a column was read, with the columns that were read so."""
        groups = self.table().groupby("read as", sort=False)["column"]
        return {str(reading): tuple(names) for reading, names in groups}

    def notes(self) -> list[str]:
        """A sentence on each column that was left out."""
        return [f"Column {name!r} was left out: {why}." for name, why in self.left_out.items()]

    def _match_columns(self, table: Any) -> tuple[pd.DataFrame, tuple[str, ...]]:
        """The table as a frame, and the training name of each of its columns."""
        if isinstance(table, Design):
            frame, has_names = table.to_frame(), table.encoder.has_names
        elif isinstance(table, pd.Series) and self.names and set(self.names) <= {*table.index}:
            frame, has_names = as_frame(table.to_frame().T)
        else:
            frame, has_names = as_frame(table)
        names = column_names(frame)
        if (has_names or isinstance(table, Design)) and set(self.names) <= set(names):
            return frame, names
        if has_names and (self.has_names or len(names) != len(self.columns)):
            check_known(self.names, names, "The table has no column")
        for layout in (self.columns, self.names):
            if len(names) == len(layout):
                return frame, layout
        if not self.names:
            return frame, names
        raise ValueError(
            f"The points have {len(names):,} columns, but the training data had "
            f"{len(self.columns):,}. Pass rows x columns, or a table with the names "
            f"{quoted(self.names)}."
        )


def encode(table: Any, *, leave_out: Mapping[str, str] | None = None) -> Design:
    """Learn an encoder from a table, and encode the table. A `Design` is not encoded again.

    `leave_out` names columns that are no predictors, each with the reason.

    Example:
        >>> import fitfit_jax as ff
        >>> design = ff.encode({"age": [31, 45, 27, 52], "town": ["Ayr", "Ely", "Ayr", "Ely"]})
        >>> len(design), design.encoder.columns
        (4, ('age', 'town'))
    """
    if isinstance(table, Design):
        for name, why in (leave_out or {}).items():
            table = table.without([name], why)
        return table
    frame, has_names = as_frame(table)
    if frame.empty:
        raise ValueError(f"The table needs rows and columns, but its shape is {frame.shape}.")
    variables: list[Variable] = []
    left_out = dict(leave_out or {})
    values = np.empty(frame.shape, order="F")
    for label, column in frame.items():
        if (name := str(label)) in left_out:
            continue
        cells = read_cells(column, f"Column {name!r}")
        if reason := _why_row_label(name, cells, frame.shape[1] > 1):
            left_out[name] = reason
            continue
        cells = in_declared_order(cells, column) if is_ordered(column) else cells
        variable = Variable.learn(label, cells, is_ordered(column))
        values[:, len(variables)] = _with_missing_level(variable, cells.values)
        variables.append(variable)
    if not variables:
        raise ValueError(f"No predictor is left: {quoted(list(left_out))} only labels the rows.")
    encoder = Encoder(tuple(variables), left_out, column_names(frame), has_names)
    return Design(encoder, values[:, : len(variables)])


def _why_row_label(name: str, cells: Cells, has_company: bool) -> str | None:
    if len(cells.values) < 3:
        return None
    num_filled = np.count_nonzero(~np.isnan(cells.values)) if cells.kind == "text" else 0
    if len(cells.levels) == num_filled > len(cells.values) / 2:
        return "a row label (different text in every row)"
    is_index = _UNNAMED.fullmatch(name)
    if (is_index or _IDENTIFIER.fullmatch(name)) and np.all(cells.values % 1 == 0):
        if is_index:
            return "a row label (an unnamed index)"
        if len(np.unique(cells.values)) == len(cells.values):
            return "a row label (a different identifier in every row)"
    if has_company and _COUNTER.fullmatch(name) and counts_rows(cells.values):
        return "a row label (it counts the rows)"
    return None


def counts_rows(values: np.ndarray) -> bool:
    """Whether these are 1, 2, 3, ... in any order, perhaps from 0 and with some rows left out."""
    is_dense = np.all(values % 1 == 0) and values.min() >= 0 and values.max() < 2 * len(values)
    return bool(is_dense) and len(np.unique(values)) == len(values)


def _encode_column(variable: Variable, column: pd.Series) -> np.ndarray:
    subject = f"Column {variable.name!r}"
    if variable.is_constant and variable.has_missing:
        return np.full(len(column), np.nan)
    if not variable.is_factor:
        cells = read_cells(column, subject, as_factor=False, notation=variable.notation)
        if (cells.kind == "date") != (variable.kind == "date") and np.isfinite(cells.values).any():
            raise ValueError(
                f"{subject} holds {cells.kind}s, but held {variable.kind}s in training: convert it."
            )
        return cells.values
    cells = read_levels(column, subject, kept=variable.levels)
    known = {level: code for code, level in enumerate(variable.levels)}
    if unseen := [level for level in cells.levels if level not in known]:
        warnings.warn(
            f"{subject} has levels not seen in training, treated as missing: {quoted(unseen)}.",
            stacklevel=3,
        )
    codes = np.array([*(known.get(level, np.nan) for level in cells.levels), np.nan])
    return _with_missing_level(variable, codes[np.nan_to_num(cells.values, nan=-1).astype(np.intp)])


def _with_missing_level(variable: Variable, values: np.ndarray) -> np.ndarray:
    if variable.is_factor and variable.has_missing:
        return np.nan_to_num(values, nan=len(variable.levels) - 1)
    return values


def _describe(variable: Variable) -> str:
    if variable.is_constant:
        return "all missing" if variable.has_missing else "constant"
    reading = f"factor, {len(variable.originals)} levels" if variable.is_factor else variable.kind
    reading = "ordered " * variable.is_ordered + reading
    if variable.has_missing:
        reading += ", some missing"
    spellings: dict[str, str] = {}
    for level in variable.levels:
        key = gist(level)
        if spellings.setdefault(key, level) != level:
            return f"{reading} ({spellings[key]!r} and {level!r} count as two: a slip?)"
    return reading
