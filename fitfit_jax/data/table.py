"""Any table that a caller may hold, as a pandas frame."""

import difflib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fitfit_jax.data.limits import check_table_size


def as_frame(table: Any) -> tuple[pd.DataFrame, bool]:
    """Return the table as a frame, sharing memory where it can, and whether it had column names.

    Columns without names are called x1, x2, ... A vector is one column.
    """
    frame = _named_frame(table)
    if frame is None:
        return _frame_of_array(table), False
    check_table_size(*frame.shape)
    repeated = [name for name, count in Counter(column_names(frame)).items() if count > 1]
    if repeated:
        raise ValueError(
            f"Column names must differ, but {quoted(repeated)} is repeated: rename it."
        )
    # pandas can hold Arrow's string views, but cannot compute with them.
    for label in frame.columns[
        [isinstance(t, pd.ArrowDtype) and str(t).startswith("string_view") for t in frame.dtypes]
    ]:
        frame = frame.copy(deep=False)
        frame[label] = pd.arrays.ArrowStringArray(pa.array(frame[label].array).cast("large_string"))
    return frame, True


def column_names(frame: pd.DataFrame) -> tuple[str, ...]:
    """The names that the library knows a frame's columns by."""
    return tuple(str(label) for label in frame.columns.tolist())


def check_known(names: Iterable[str], known: Sequence[str], problem: str) -> None:
    """Raise `problem` followed by the names that are not known, and suggest the nearest."""
    available = set(known)
    unknown = [name for name in names if name not in available]
    if not unknown:
        return
    by_spelling = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(str(unknown[0]).casefold(), by_spelling, n=1)
    hint = f"Did you mean {by_spelling[nearest[0]]!r}?" if nearest else f"It has {quoted(known)}."
    raise ValueError(f"{problem} {quoted(unknown)}. {hint}")


def quoted(items: Sequence[Any]) -> str:
    """The first few items for a message, with any control characters escaped."""
    return listed(items, 8, repr)


def listed(items: Sequence[Any], most: int = 20, show: Callable[[Any], str] = str) -> str:
    """The first items, and a count of the rest."""
    shown = ", ".join(map(show, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def _named_frame(table: Any) -> pd.DataFrame | None:
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, pd.Series):
        return None if table.name is None else table.to_frame()
    if isinstance(table, np.ndarray):
        return pd.DataFrame(table) if table.dtype.names else None
    if isinstance(table, Mapping):
        return pd.DataFrame(
            [table] if all(np.ndim(v) == 0 for v in table.values()) else dict(table)
        )
    if isinstance(table, list | tuple):
        return pd.DataFrame(table) if table and isinstance(table[0], Mapping) else None

    import narwhals

    wrapped = narwhals.from_native(table, pass_through=True, allow_series=True)
    if isinstance(wrapped, narwhals.LazyFrame):
        wrapped = wrapped.collect()
    if isinstance(wrapped, narwhals.Series):
        return wrapped.to_frame().to_pandas() if wrapped.name else None
    return wrapped.to_pandas() if isinstance(wrapped, narwhals.DataFrame) else None


def _frame_of_array(table: Any) -> pd.DataFrame:
    if hasattr(table, "toarray"):
        raise TypeError("A sparse matrix is not supported: pass its .toarray().")
    if isinstance(table, list | tuple):
        # As objects, so that one text column does not turn the numbers beside it into text.
        table = np.array(table, dtype=object)
        if table.ndim == 1 and any(np.ndim(row) for row in table):
            raise ValueError("The table's rows differ in length: give each one the same columns.")
    elif not isinstance(table, pd.Series | pd.Categorical | np.ma.MaskedArray):
        table = np.asarray(table)
    if table.ndim == 0:
        raise TypeError("Expected a data frame or an array of rows x columns, not a single value.")
    if table.ndim > 2:
        raise ValueError(
            f"Expected a table of rows x columns, not an array of shape {table.shape}."
        )
    width = table.shape[1] if table.ndim == 2 else 1
    check_table_size(len(table), width)
    frame = pd.DataFrame(table, copy=False)
    frame.columns = pd.Index([f"x{position + 1}" for position in range(width)])
    return frame


def row_labels(num_rows: int, *tables: Any) -> pd.Index:
    """The index of the first pandas object among these, or else the rows' positions."""
    indexes = (table.index for table in tables if isinstance(table, pd.DataFrame | pd.Series))
    return next(indexes, pd.RangeIndex(num_rows))
