"""What one column holds: numbers, dates or levels."""

import contextlib
import itertools
import re
from collections.abc import Collection
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types
from pyarrow import compute

from fitfit_jax.data import text

Kind = Literal["number", "boolean", "date", "duration", "text", "category"]

_KIND_OF_INFERRED_TYPE: dict[str, Kind] = {
    **dict.fromkeys(("floating", "integer", "mixed-integer-float", "decimal", "empty"), "number"),
    **dict.fromkeys(("datetime64", "datetime", "date"), "date"),
    **dict.fromkeys(("timedelta64", "timedelta"), "duration"),
    "boolean": "boolean",
    "categorical": "category",
}
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0")
_QUANTITY = re.compile(r"[^\w\s]{0,2}\s?\d[\d.,' ]*[^\d]{0,8}")  # such as "12 km" or "<5"
_CODE = re.compile("[A-Z]{2}")
_MOST_NUMBERED_LEVELS = 10
_FEW_CELLS, _FEW_CELLS_SHARE = 2, 0.05
_MISSING_CELLS = pa.array(text.MISSING_TEXT)
_UNKNOWN = text.Notation()


class Cells(NamedTuple):
    """A column as float64, NaN where missing. For a factor the values index the sorted `levels`.

    `originals` are the levels as the caller had them, which need not be text. `notation` is how
    numbers or dates that came as text were written.
    """

    kind: Kind
    values: np.ndarray
    levels: tuple[str, ...] = ()
    originals: tuple[Any, ...] = ()
    notation: text.Notation = _UNKNOWN


class StrayTextError(ValueError):
    """A column of numbers or dates with cells that are neither, the first at `position`."""

    def __init__(self, cause: str, position: int) -> None:
        super().__init__(cause)
        self.position = position


def read_cells(
    column: pd.Series,
    subject: str,
    *,
    as_factor: bool | None = None,
    notation: text.Notation = _UNKNOWN,
) -> Cells:
    """Read a column as its type and contents suggest, or as `as_factor` demands.

    `subject` names the column in errors.
    """
    kind = declared_kind(column, subject)
    if as_factor or (kind == "category" and as_factor is None):
        return read_levels(column, subject)
    if kind in ("text", "category"):
        try:
            cells = read_text(column, subject, notation, may_be_factor=as_factor is None)
        except text.AmbiguousTextError as error:
            cause = error.args[0]
            raise ValueError(f"{subject} is ambiguous: {cause}. Convert it from text.") from None
        except StrayTextError as error:
            fix = "" if as_factor is False else ", or make it a factor with .astype('category')"
            raise ValueError(f"{subject} {error}. Correct such cells{fix}.") from None
    else:
        cells = Cells(kind, _read_numbers(column, kind))
    infinite = np.isinf(cells.values)
    if infinite.any():
        raise ValueError(
            f"{subject} is infinite in {infinite.sum():,} of its rows, first in row "
            f"{column.index[int(infinite.argmax())]}. Make those values finite or missing."
        )
    return cells


def read_levels(column: pd.Series, subject: str, kept: Collection[str] | None = None) -> Cells:
    """Read a column as a factor, whatever it holds. A mark for missing is a level if it is `kept`.

    By default "NA" is, as a declared category or among codes of two capitals, such as countries'.
    """
    kind: Kind = "category" if declared_kind(column, subject) == "category" else "text"
    try:
        codes, distinct = pd.factorize(column)
    except (TypeError, NotImplementedError):
        raise TypeError(
            f"{subject} holds lists or other containers, but each argument must be a string "
            "or a number. Give each part a column of its own."
        ) from None
    found = distinct.tolist()
    names = [level_name(value) for value in found]
    if kept is None:
        others = set(names) - text.MISSING_TEXT
        kept = ["NA"] * (
            kind == "category" or (len(others) > 1 and all(map(_CODE.fullmatch, others)))
        )
    originals = {
        name: value if isinstance(value, str | int | float) else name
        for name, value in zip(names, found, strict=True)
        if name not in text.MISSING_TEXT or name in kept
    }
    levels = tuple(sorted(originals))
    position = {name: code for code, name in enumerate(levels)}
    # The last entry serves pandas' code for a missing cell, -1.
    recoded = np.array([*(position.get(name, np.nan) for name in names), np.nan])
    return Cells(kind, recoded[codes], levels, tuple(originals[name] for name in levels))


def in_declared_order(cells: Cells, column: pd.Series) -> Cells:
    """The levels of a categorical column as it lists them, and not sorted."""
    place = {level_name(level): at for at, level in enumerate(column.dtype.categories.tolist())}  # type: ignore[union-attr]
    order = np.argsort([place[level] for level in cells.levels])
    codes = np.append(np.argsort(order), np.nan)[np.nan_to_num(cells.values, nan=-1).astype(int)]
    levels, originals = (tuple(each[at] for at in order) for each in cells[2:4])
    return cells._replace(values=codes, levels=levels, originals=originals)


def read_text(
    column: pd.Series,
    subject: str,
    notation: text.Notation,
    *,
    may_be_factor: bool,
    points_are_decimal: bool = True,
) -> Cells:
    """Turn text that spells numbers, dates or truth values into those; leave a real factor.

    `points_are_decimal` holds only where the notation is unknown and the column has no comma.
    """
    assumed = notation.decimal or ("." if points_are_decimal else None)
    if (plain := _plain_numbers(column, assumed)) is not None:
        return Cells("number", plain, notation=notation._replace(decimal=assumed))
    cells = read_levels(column, subject)
    if "," not in "".join(cells.levels):
        notation = notation._replace(decimal=assumed)
    present = ~np.isnan(cells.values)
    codes = cells.values[present].astype(np.intp)
    filled = np.array([not text.is_placeholder(level) for level in cells.levels], dtype=bool)
    texts = [level for level, is_filled in zip(cells.levels, filled, strict=True) if is_filled]
    counts = np.bincount(codes, minlength=len(filled))[filled]

    originals = list(itertools.compress(cells.originals, filled))
    kind, parsed, notation = text.best_reading(texts, originals, notation)
    of_level = np.full(len(filled), np.nan)
    of_level[filled] = parsed
    values = np.full(len(present), np.nan)
    values[present] = of_level[codes]

    unread = np.isnan(parsed)
    if notation.strays_are_missing or not unread.any():
        return Cells(kind, values, notation=notation)
    if may_be_factor and _is_factor(texts, counts, unread):
        return cells
    first = np.flatnonzero(present)[np.argmax((filled & np.isnan(of_level))[codes])]
    raise StrayTextError(
        f"should hold {kind}s, but has text such as {cells.levels[int(cells.values[first])]!r} in "
        f"{counts[unread].sum():,} of its cells",
        int(first),
    )


def decode(cells: Cells) -> Any:
    """The cells as an array of their kind, for a data frame. A code past the levels is missing."""
    kind, values, originals = cells.kind, cells.values, cells.originals
    if originals:
        codes = np.where(values < len(originals), values, -1).astype(np.intp)
        levels = pd.Categorical.from_codes(codes, pd.Index(originals))
        return levels if kind == "category" else np.asarray(levels)
    if kind == "date":
        return pd.DatetimeIndex((1e6 * values).round().astype("datetime64[us]"))
    if kind == "duration":
        return pd.to_timedelta(values, unit="s")
    return values == 1 if kind == "boolean" and np.isin(values, (0, 1)).all() else values


def without_codes(column: pd.Series, codes: Collection[str]) -> pd.Series:
    """The column with its codes for a missing value, such as "-99", made missing."""
    if not codes:
        return column
    numbers = pd.to_numeric(pd.Series(list(codes)), errors="coerce").dropna()
    is_text = isinstance(column.dtype, pd.StringDtype)
    return column.mask(column.isin(list(codes) if is_text else [*codes, *numbers]))


def level_name(value: Any) -> str:
    """A level as text. 2, 2.0 and " 2" are one level: readers change a column's type freely."""
    name = text.tidy(str(value))
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(name)) else name


def declared_kind(column: pd.Series, subject: str) -> Kind:
    """What the column's type, or that of all its cells, says it holds."""
    if column.dtype.kind == "c":
        raise ValueError(f"{subject} holds complex numbers: pass their real parts or their sizes.")
    if column.dtype.kind in "fiu":
        return "number"
    if isinstance(column.dtype, pd.ArrowDtype) and str(column.dtype).startswith("dictionary"):
        return "category"
    if isinstance(column.dtype, pd.PeriodDtype):
        return "date"
    return _KIND_OF_INFERRED_TYPE.get(types.infer_dtype(column, skipna=True), "text")


def _plain_numbers(column: pd.Series, decimal: str | None) -> np.ndarray | None:
    """Arrow reads a column of bare numbers exactly, and many times faster. None for any other."""
    if isinstance(column.dtype, pd.StringDtype):
        cells = pa.array(column)
        cells = compute.if_else(compute.is_in(cells, _MISSING_CELLS), None, cells)
        if decimal == "." or not compute.any(compute.match_substring(cells, ".")).as_py():
            cells = compute.replace_substring(cells, ",", ".") if decimal == "," else cells
            with contextlib.suppress(pa.ArrowInvalid):
                return np.array(cells.cast(pa.float64()))
    return None


def _is_factor(texts: list[str], counts: np.ndarray, unread: np.ndarray) -> bool:
    """Tell levels such as 4.6, 5.5 and "other" from measurements with a slip among them."""
    num_words = counts[unread].sum()
    if num_words <= max(_FEW_CELLS, _FEW_CELLS_SHARE * counts.sum()) < counts[~unread].sum():
        return False
    measured = np.sum(~unread | [bool(_QUANTITY.fullmatch(word)) for word in texts])
    return bool(measured <= max(_MOST_NUMBERED_LEVELS, len(texts) / 2))


def _read_numbers(column: pd.Series, kind: Kind) -> np.ndarray:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if kind == "date":
        instants = pd.DatetimeIndex(pd.to_datetime(column, utc=True)).tz_localize(None).to_numpy()
        return (instants - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    if kind == "duration":
        return pd.TimedeltaIndex(column).to_numpy() / np.timedelta64(1, "s")
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return np.ascontiguousarray(column.to_numpy(), dtype=np.float64)
    return column.to_numpy(dtype=np.float64, na_value=np.nan)
