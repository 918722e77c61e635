"""A file's columns as numbers, dates and levels: learned in training, and repeated to predict."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from fitfit_jax.cli.options import FileFormat
from fitfit_jax.data import text
from fitfit_jax.data.cells import StrayTextError, declared_kind, decode, read_text, without_codes
from fitfit_jax.data.encoder import Encoder
from fitfit_jax.data.text import AmbiguousTextError, Notation
from fitfit_jax.io.files import read_file
from fitfit_jax.io.grid import NUM_FIRST_ROWS, FileTable
from fitfit_jax.io.totals import ends_with_sums

_NUM_FIRST_COLUMNS = 100
_SETTLED_BY = {
    "decimal": "--decimal . or --decimal ,",
    "date_order": "--date-order dmy or --date-order mdy",
    "first_year": "--first-year, such as 1930",
}


def as_training(
    table: FileTable,
    names: list[str],
    form: FileFormat,
    factors: Collection[str],
    numeric: Collection[str],
) -> tuple[pd.DataFrame, dict[str, Notation], list[str]]:
    """The named columns, how each was written, and remarks on the reading."""
    decimal = form.decimal or _decimal_shown(table.frame.drop(columns=list(factors)))
    notations = {
        n: Notation(decimal, form.date_order, form.first_year, n in numeric) for n in names
    }
    typed = {}
    for name in names:
        column = without_codes(table.frame[name], form.missing or ())
        if name in factors:
            # Beside empty cells, NA is something else.
            marks = text.MISSING_TEXT - ({"NA"} if table.frame[name].hasnans else set())
            typed[name] = column.mask(column.isin(marks)).astype("category")
        else:
            is_plain = table.separator == ","
            typed[name], notations[name] = _read(
                column, form.missing or (), notations[name], is_plain, True
            )
    frame, notes = pd.DataFrame(typed, copy=False), list(table.notes)
    notes += ["Took the comma for the decimal mark (see --decimal)."] * (decimal == ",")
    if ends_with_sums(frame):
        notes.append(f"Left out row {frame.index[-1]}, which holds the sums of the others.")
        frame = frame.iloc[:-1]
    return frame, notations, notes


def read_points(
    path: Path,
    form: FileFormat,
    encoder: Encoder,
    labels: Collection[str] = (),
    numbers: Collection[str] = (),
) -> pd.DataFrame:
    """Every row of the columns that an encoder needs, read as in training; any `labels` as they
    stand; and any other `numbers`."""
    table = read_file(path, form, [*encoder.names, *numbers, *labels])
    codes = [*encoder.missing_codes, *(form.missing or ())]
    trained = {v.name: v.notation for v in encoder.variables if not (v.is_factor or v.is_constant)}
    trained = dict.fromkeys(numbers, Notation(_usual_decimal(encoder))) | trained
    shown = _decimal_shown(table.frame[list(trained)])
    # A file with another separator comes from another program, which may write numbers otherwise.
    is_alike = None in (table.separator, encoder.separator) or table.separator == encoder.separator
    frame = table.frame[list(dict.fromkeys([*encoder.names, *numbers, *labels]))].copy()
    for name, known in trained.items():
        marks = {known.decimal if is_alike else None, shown} - {None}
        decimal = form.decimal or (next(iter(marks)) if len(marks) == 1 else None)
        given = Notation(
            decimal,
            form.date_order or known.date_order,
            form.first_year or known.first_year,
            known.strays_are_missing,
        )
        is_plain = not marks and (table.separator or encoder.separator or ",") == ","
        frame[name] = _read(without_codes(frame[name], codes), codes, given, is_plain, False)[0]
    return frame


def _usual_decimal(encoder: Encoder) -> text.DecimalMark | None:
    marks = {variable.notation.decimal for variable in encoder.variables} - {None}
    return marks.pop() if len(marks) == 1 else None


def _decimal_shown(frame: pd.DataFrame) -> text.DecimalMark | None:
    """The decimal mark, if some column of numbers reads with it alone and none with the other."""
    marks: set[text.DecimalMark] = set()
    for column in frame.iloc[:NUM_FIRST_ROWS, :_NUM_FIRST_COLUMNS].to_numpy(object).T:
        cells = {text.tidy(cell) for cell in column if isinstance(cell, str)}
        cells = {cell for cell in cells if not text.is_placeholder(cell)}
        point, comma = (not any(np.isnan(text.number(c, mark)) for c in cells) for mark in ".,")
        if point != comma:
            marks.add("." if point else ",")
    return marks.pop() if len(marks) == 1 else None


def _read(
    column: pd.Series,
    codes: Collection[str],
    notation: Notation,
    points_are_decimal: bool,
    may_retype: bool,
) -> tuple[pd.Series, Notation]:
    """Here an error can name a row and an option."""
    subject = f"Column {column.name!r}"
    kind = declared_kind(column, subject)
    if kind != "text" and not (kind == "category" and notation.strays_are_missing):
        return column, notation
    try:
        cells = read_text(
            column,
            subject,
            notation,
            may_be_factor=may_retype,
            points_are_decimal=points_are_decimal,
        )
    except AmbiguousTextError as error:
        cause, field = error.args
        raise ValueError(f"{subject} is ambiguous: {cause}. Give {_SETTLED_BY[field]}") from None
    except StrayTextError as error:
        fix = "Correct such cells, or name the text with --missing"
        fix += f"; or give --numeric, --factor or --drop {column.name!r}" * may_retype
        row = column.index[error.position]
        raise ValueError(f"{subject} {error}, first in row {row}. {fix}.") from None
    return without_codes(pd.Series(decode(cells), column.index), codes), cells.notation
