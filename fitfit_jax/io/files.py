"""Parquet files, workbooks and text files, as frames indexed by their row numbers in the file."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd
import pyarrow

from fitfit_jax.data.limits import check_table_size
from fitfit_jax.data.table import check_known, quoted
from fitfit_jax.data.text import tidy
from fitfit_jax.io.delimited import read_delimited
from fitfit_jax.io.file_format import FileFormat
from fitfit_jax.io.grid import NUM_FIRST_ROWS, FileTable, Start, below_header


def read_file(path: Path, form: FileFormat, needed: Collection[str]) -> FileTable:
    """The table that has the `needed` columns. Text stays text, and an empty cell is null."""
    if not path.is_file():
        raise ValueError(f"{path} is not a regular file: save the table to one first.")
    if path.suffix.lower() in (".parquet", ".pq"):
        table = _read_parquet(path)
    elif path.suffix.lower() in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        table = _read_workbook(path, form, needed)
    else:
        table = read_delimited(path, form, needed)
    if (names := table.frame.columns).has_duplicates:
        repeated = quoted(list(names[names.duplicated()]))
        raise ValueError(f"{path} repeats the column name {repeated}. Rename it.")
    check_known(needed, list(names), f"{path} has no column")
    if table.frame.empty:
        raise ValueError(f"{path} has column names, but no rows of data.")
    return table


def _read_parquet(path: Path) -> FileTable:
    from pyarrow import parquet

    try:
        stored = parquet.read_metadata(path)
        check_table_size(stored.num_rows, stored.num_columns)
        frame = parquet.read_table(path).to_pandas(ignore_metadata=True)
    except pyarrow.ArrowException as error:
        raise ValueError(f"{path} is not a whole Parquet file: {error}") from None
    frame = frame.loc[:, ~frame.columns.str.startswith("__index_level_")]
    return FileTable(frame.rename(columns=tidy).set_axis(range(1, len(frame) + 1)))


def _read_workbook(path: Path, form: FileFormat, needed: Collection[str]) -> FileTable:
    from python_calamine import CalamineError

    try:
        sheets = pd.read_excel(
            path, None, header=None, engine="calamine", dtype=object, na_filter=False
        )
    except CalamineError as error:
        raise ValueError(f"{path} is not a whole, unlocked workbook: {error}") from None
    names = list(sheets) if form.sheet is None else [form.sheet]
    check_known(names, list(sheets), f"{path} has no sheet")
    num_first = (form.header_row or 0) + NUM_FIRST_ROWS
    starts = {n: Start.of(sheets[n][:num_first].to_numpy(), form, needed) for n in names}
    filled = [name for name in names if starts[name].rows] or names[:1]
    name, *others = [name for name in filled if starts[name].has_needed] or filled
    if others:
        raise ValueError(
            f"{path} has the sheets {quoted([name, *others])}: choose one with --sheet."
        )
    body = sheets[name][starts[name].checked(path).header + 1 :]
    table = below_header(path, body.mask(body == "").infer_objects(), starts[name])
    note = f"Read the sheet {name!r} (see --sheet)."
    return table._replace(notes=(note,) * (len(sheets) > 1) + table.notes)
