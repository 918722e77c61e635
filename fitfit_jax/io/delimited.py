"""A text file as a grid of cells. Python's `csv` splits them, and Arrow holds them."""

import csv
import itertools
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from fitfit_jax.data.limits import check_table_size
from fitfit_jax.data.table import quoted
from fitfit_jax.io.file_format import FileFormat
from fitfit_jax.io.grid import NUM_FIRST_ROWS, FileTable, Start, below_header

_BATCH_CELLS, _LEAST_BATCH_ROWS = 50_000, 500
_FIRST_CHARACTERS, _LEAST_LINES = 200_000, 20


def read_delimited(path: Path, form: FileFormat, needed: Collection[str]) -> FileTable:
    """The separator is the one under which a row has the `needed` names. A blank line is no row,
    except among the cells of a lone column."""
    given = "\t" if form.separator in ("tab", "\\t") else form.separator
    if given is not None and len(given) != 1:
        raise ValueError(f"--separator takes one character or 'tab', not {given!r}.")
    encoding = "utf-8-sig" if form.encoding.lower() in ("utf-8", "utf8") else form.encoding
    try:
        with path.open(encoding=encoding) as file:
            first = _first_lines(file, form)
            starts = {s: Start.of(_split(first, s, form), form, needed) for s in given or "\t;|,"}
            separator = max(starts, key=lambda each: _fit(starts[each]))
            is_lone = len(starts[separator].names) == 1
            start = starts[separator].checked(path, "Is there another --separator? " * is_lone)
            # Between commas, a cell too many may be half of a number.
            if separator != "," and _lacks_index_name(start):
                start.names.insert(0, "")
            file.seek(0)
            rows = _split(file, separator, form)
            if form.quotes is None:
                rows = _refusing_stray_quotes(rows, path, start)
            body, sizes = _body(itertools.islice(rows, start.header + 1, None), len(start.names))
    except LookupError:
        raise ValueError(f"--encoding {form.encoding!r} is not a known encoding.") from None
    except UnicodeError:
        raise ValueError(
            f"{path} is not {form.encoding} text. Give its --encoding, such as cp1252 or utf-16; "
            "unpack it if it is compressed; or give an Excel or Parquet file its usual ending."
        ) from None
    body.index += start.header + 1
    is_row = (sizes > 1) | body[0].notna().to_numpy()
    if is_lone:
        is_row = np.cumsum(sizes[::-1])[::-1] > 0
    table = below_header(path, body if is_row.all() else body[is_row], start)

    num_named = np.flatnonzero(start.names)[-1] + 1
    short = table.frame.index[(sizes[is_row] < num_named) & table.frame.notna().any(axis=1)]
    note = f"Fewer cells than names in row {quoted(short.tolist())}: took the last ones as missing."
    return FileTable(
        table.frame, table.notes + (note,) * bool(len(short)), None if is_lone else separator
    )


def _first_lines(file: Iterator[str], form: FileFormat) -> list[str]:
    """Those down to a given header, and enough more to judge by: of a very wide table, a few."""
    above = list(itertools.islice(file, form.header_row or 0))
    lines = list(itertools.islice(file, NUM_FIRST_ROWS))
    num_within = np.searchsorted(np.cumsum(list(map(len, lines))), _FIRST_CHARACTERS)
    return above + lines[: num_within + _LEAST_LINES]


def _split(lines: Iterable[str], separator: str, form: FileFormat) -> Any:
    csv.field_size_limit(2**31 - 1)
    quoting: Any = csv.QUOTE_NONE if form.quotes == "ignore" else csv.QUOTE_MINIMAL
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, quoting=quoting)


def _fit(start: Start) -> tuple[int, int]:
    alike = sum(len(row) == len(start.names) > 1 for row in start.rows)
    return len(start.needed & {*start.names}), alike


def _body(rows: Iterator[list[str]], width: int) -> tuple[pd.DataFrame, np.ndarray]:
    """The trimmed cells, and how many each row has."""
    tables, sizes, num_rows = [], [], 0
    while batch := list(itertools.islice(rows, max(_BATCH_CELLS // width, _LEAST_BATCH_ROWS))):
        counts = np.array(list(map(len, batch)))
        num_rows, width = num_rows + len(batch), max(width, counts.max())
        check_table_size(num_rows, width)
        cells = compute.utf8_trim_whitespace(pa.array(batch, pa.list_(pa.large_string())).values)
        cells = compute.if_else(compute.equal(cells, ""), None, cells)
        firsts = counts.cumsum() - counts
        columns = {str(n): cells.take(pa.array(firsts + n, mask=n >= counts)) for n in range(width)}
        tables.append(pa.table(columns))
        sizes.append(counts)
    if not tables:
        return pd.DataFrame(columns=range(width)), np.zeros(0, int)
    whole = pa.concat_tables(tables, promote_options="default").columns
    body = pd.DataFrame(dict(enumerate(map(pd.arrays.ArrowStringArray, whole))))
    return body, np.concatenate(sizes)


def _refusing_stray_quotes(reader: Any, path: Path, start: Start) -> Iterator[list[str]]:
    """The rows of a `csv.reader`, checked before trimming takes the line ends off their cells."""
    separator, width, last_line = reader.dialect.delimiter, len(start.names), 0
    for number, row in enumerate(reader, 1):
        has_several_lines, last_line = reader.line_num > last_line + 1, reader.line_num
        is_suspect = has_several_lines and number > start.header
        if is_suspect and any(_looks_like_rows(cell, separator, width) for cell in row):
            raise ValueError(
                f"In row {number} of {path}, a quoted cell seems to swallow whole rows. "
                "Check its quotes, or give --quotes trust or ignore."
            )
        yield row


def _looks_like_rows(cell: str, separator: str, width: int) -> bool:
    """Whether it has further lines, and most of the separators of as many rows."""
    num_rows = max(sum(bool(line.strip(" ")) for line in cell.split("\n")[1:]), 1)
    return "\n" in cell and cell.count(separator) >= 0.75 * num_rows * (width - 1)


def _lacks_index_name(start: Start) -> bool:
    """Whether each row starts with a label that has no cell in the header, as R writes tables."""
    rows = [row for row in start.rows[start.header + 1 :] if any(row)]
    if (
        not rows
        or {len(row) for row in rows} != {len(start.names) + 1}
        or not any(row[-1] for row in rows)
    ):
        return False
    labels = pd.Series([row[0] for row in rows])
    numbers = pd.to_numeric(labels, errors="coerce")
    return labels.is_unique if numbers.isna().all() else bool((numbers.diff()[1:] > 0).all())
