"""CSV, TSV, Parquet and Excel files, as frames indexed by their row numbers in the file."""

import csv
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from fitfit_jax.data import text
from fitfit_jax.data.limits import MAX_ROWS, check_table_size
from fitfit_jax.data.table import check_known, quoted
from fitfit_jax.io import layout
from fitfit_jax.io.file_format import FileFormat
from fitfit_jax.io.grid import FileTable, below_header, header_position

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_PARQUET = {".parquet", ".pq"}
_NO_MARK = "\a"
_LONGEST_CELL = 2**31 - 1


def read_file(
    path: Path, form: FileFormat, *, needed: Collection[str], as_text: Collection[str] = ()
) -> FileTable:
    """Read the table with the `needed` columns. Columns named in `as_text` keep their spelling."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise ValueError(f"{path} is not a regular file: save the table to one first.")
    if suffix in _PARQUET:
        table = _read_parquet(path, form)
    elif suffix in _WORKBOOKS:
        table = _read_workbook(path, form, needed)
    else:
        table = _read_text(path, form, needed, as_text)
    names = table.frame.columns
    if names.has_duplicates:
        raise ValueError(
            f"{path} repeats the column name {quoted(list(names[names.duplicated()]))}. Rename "
            "it, or give --header-row if the names stand in another row."
        )
    check_known(needed, list(names), f"{path} has no column")
    if table.frame.empty:
        raise ValueError(f"{path} has column names, but no rows of data.")
    return table


def _read_parquet(path: Path, form: FileFormat) -> FileTable:
    import pyarrow
    import pyarrow.parquet

    try:
        stored = pyarrow.parquet.read_metadata(path)
        check_table_size(stored.num_rows, stored.num_columns)
        frame = pd.read_parquet(path)
    except pyarrow.ArrowException as error:
        raise ValueError(f"{path} is not a whole Parquet file: {error}") from None
    frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
    frame.index += 1
    frame.columns = pd.Index([text.tidy(str(name)) for name in frame.columns])
    return FileTable(frame, form.decimal)


def _read_workbook(path: Path, form: FileFormat, needed: Collection[str]) -> FileTable:
    from python_calamine import CalamineError

    try:
        sheets = pd.read_excel(
            path, sheet_name=None, header=None, engine="calamine", dtype=object, na_filter=False
        )
    except CalamineError as error:
        raise ValueError(f"{path} is not a whole, unlocked workbook: {error}") from None
    starts = {
        name: [
            [text.tidy(str(cell)) for cell in row]
            for row in sheet.to_numpy()[: layout.NUM_FIRST_ROWS]
        ]
        for name, sheet in sheets.items()
    }
    name = _choose_sheet(path, starts, form.sheet, needed)
    header = header_position(path, starts[name], form, needed)
    body = sheets[name].iloc[header + 1 :]
    body = body.mask(body.isin(text.MISSING_TEXT)).infer_objects()
    # Only cells of text have a decimal mark.
    first = body.to_numpy(object)[: layout.NUM_FIRST_ROWS]
    written = [[text.tidy(cell) if isinstance(cell, str) else "" for cell in row] for row in first]
    decimal = form.decimal or layout.find_decimal(written)
    table = below_header(path, body, starts[name], header, decimal)
    if len(sheets) == 1:
        return table
    return table._replace(notes=(f"Read the sheet {name!r} (see --sheet).", *table.notes))


def _choose_sheet(
    path: Path, starts: dict[str, layout.Rows], chosen: str | None, needed: Collection[str]
) -> str:
    if chosen is not None:
        check_known([chosen], list(starts), f"{path} has no sheet")
        return chosen
    filled = [name for name, rows in starts.items() if rows] or list(starts)[:1]
    holding = [name for name in filled if any(set(needed) <= set(row) for row in starts[name])]
    candidates = holding or filled
    if len(candidates) > 1:
        raise ValueError(f"{path} has the sheets {quoted(candidates)}: choose one with --sheet.")
    return candidates[0]


def _read_text(
    path: Path, form: FileFormat, needed: Collection[str], as_text: Collection[str]
) -> FileTable:
    encoding = "utf-8-sig" if form.encoding.lower() in ("utf-8", "utf8") else form.encoding
    separator = "\t" if form.separator in ("tab", "\\t") else form.separator
    if separator is not None and len(separator) != 1:
        raise ValueError(f"--separator takes one character or 'tab', not {separator!r}.")
    csv.field_size_limit(_LONGEST_CELL)
    try:
        with path.open(encoding=encoding) as file:
            separator = separator or layout.find_separator(file)
            file.seek(0)
            rows = layout.first_rows(file, separator)
            header = header_position(path, rows, form, needed)
            # Between commas, a cell too many may be half of a number.
            if separator != "," and layout.lacks_index_name(rows[header], rows[header + 1 :]):
                rows[header].insert(0, "")
            decimal = form.decimal or layout.find_decimal(rows[header + 1 :])
            file.seek(0)
            body = pd.read_csv(
                file,
                sep=separator,
                names=range(max(map(len, rows[header:]))),
                skiprows=header + 1,
                nrows=MAX_ROWS + 1,
                dtype={i: str for i, name in enumerate(rows[header]) if name in as_text},
                decimal=_mark_to_parse(decimal, separator),
                na_values=list(text.MISSING_TEXT),
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
            )
            file.seek(0)
            # pandas fills a short row from the right, so only a gap there can hide one.
            width = max(i for i, name in enumerate(rows[header], 1) if name)
            short = layout.short_rows(file, separator, width) if body[width - 1].hasnans else []
    except LookupError:
        raise ValueError(f"--encoding {form.encoding!r} is not a known encoding.") from None
    except UnicodeError:
        raise ValueError(
            f"{path} is not {form.encoding} text. Give its --encoding, such as cp1252 or utf-16; "
            "unpack it if it is compressed; or give an Excel or Parquet file its usual ending."
        ) from None
    except (csv.Error, pd.errors.ParserError) as error:
        raise ValueError(
            f"{path} is not a table of cells separated by {separator!r} ({str(error).strip()}). "
            "Check its quotes, or give --separator."
        ) from None
    body.index += header + 1
    table = below_header(path, body, rows, header, decimal)
    if short := [row for row in short if row in table.frame.index]:
        note = f"Fewer cells than names in row {quoted(short)}: took the last ones as missing."
        return table._replace(notes=(*table.notes, note))
    return table


def _mark_to_parse(decimal: text.DecimalMark | None, separator: str) -> str:
    """Beside commas, 1.234 is plainly a decimal. While in doubt, only whole numbers are parsed."""
    if separator == ",":
        return _NO_MARK if decimal == "," else "."
    return decimal or _NO_MARK
