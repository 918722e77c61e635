"""From a grid of cells, as text files and sheets hold them, to a table with named columns."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from fitfit_jax.data import text
from fitfit_jax.data.limits import check_table_size
from fitfit_jax.data.table import check_known
from fitfit_jax.io import layout
from fitfit_jax.io.file_format import FileFormat

_MADE_UP = re.compile(r"Unnamed: 0|column \d+")  # names for columns that have none
_TOTAL = re.compile(r"((grand )?totals?|sum|average|mean):?", re.IGNORECASE)


class FileTable(NamedTuple):
    """A file's table, its decimal mark if that is known, and remarks on what was passed over."""

    frame: pd.DataFrame
    decimal: text.DecimalMark | None
    notes: tuple[str, ...] = ()


def header_position(
    path: Path, rows: layout.Rows, form: FileFormat, needed: Collection[str]
) -> int:
    """The position of the row of column names, which must hold the `needed` ones."""
    if not any(map(any, rows)):
        raise ValueError(f"{path} is empty.")
    header = layout.find_header(rows) if form.header_row is None else form.header_row - 1
    if header >= len(rows) or not any(rows[header]):
        raise ValueError(f"--header-row {form.header_row}: {path} has no column names there.")
    names = list(filter(None, rows[header]))
    try:
        check_known(
            [name for name in needed if not _MADE_UP.fullmatch(name)],
            names,
            f"{path} has no column",
        )
    except ValueError as error:
        holding = [number for number, row in enumerate(rows, 1) if set(needed) <= set(row)]
        if holding:
            advice = f" If the names stand in row {holding[0]}, give --header-row {holding[0]}."
        else:
            advice = " If the file has other columns, give --separator." * (len(names) == 1)
        raise ValueError(f"{error}{advice}") from None
    return header


def below_header(
    path: Path, body: pd.DataFrame, rows: layout.Rows, header: int, decimal: text.DecimalMark | None
) -> FileTable:
    """Name the columns, and drop what is not data: empty rows and columns, and a row of totals."""
    check_table_size(*body.shape)
    body.index += 1
    filled = body.notna()
    named = {column: name for column, name in enumerate(rows[header]) if name}
    columns = [c for c, is_used in enumerate(filled.any()) if is_used or c in named]
    if columns[-1] not in named:
        raise ValueError(
            f"Row {filled[columns[-1]].idxmax()} of {path} has more cells than row {header + 1} "
            "has names. Name each column and quote any cell that holds the separator, or give "
            "--header-row or --separator."
        )
    named.setdefault(columns[0], "Unnamed: 0")
    frame = body.loc[filled.any(axis=1), columns]
    frame.columns = pd.Index([named.get(column, f"column {column + 1}") for column in columns])

    notes = []
    if any(map(any, rows[:header])):
        notes.append(f"Took the column names from row {header + 1} (see --header-row).")
    if decimal == ",":
        notes.append("Took the comma for the decimal mark (see --decimal).")
    if _ends_with_totals(frame):
        notes.append(f"Left out row {frame.index[-1]}, which holds totals.")
        frame = frame.iloc[:-1]
    return FileTable(frame, decimal, tuple(notes))


def _ends_with_totals(frame: pd.DataFrame) -> bool:
    return len(frame) > 1 and any(
        isinstance(cell, str)
        and _TOTAL.fullmatch(cell.strip())
        and (frame.iloc[:, i] == cell).sum() == 1
        for i, cell in enumerate(frame.iloc[-1])
    )
