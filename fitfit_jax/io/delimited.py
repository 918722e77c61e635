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

_BATCH_CELLS = 200_000


def read_delimited(path: Path, form: FileFormat, needed: Collection[str]) -> FileTable:
    """The separator is the one under which a row has the `needed` names. A blank line is no row,
    except among the cells of a lone column."""
    given = "\t" if form.separator in ("tab", "\\t") else form.separator
    if given is not None and len(given) != 1:
        raise ValueError(f"--separator takes one character or 'tab', not {given!r}.")
    encoding = "utf-8-sig" if form.encoding.lower() in ("utf-8", "utf8") else form.encoding
    try:
        with path.open(encoding=encoding) as file:
            lines = list(itertools.islice(file, NUM_FIRST_ROWS))
            starts = {s: Start.of(_split(lines, s, form), form, needed) for s in given or "\t;|,"}
            separator = max(starts, key=lambda each: _fit(starts[each]))
            is_lone = len(starts[separator].names) == 1
            start = starts[separator].checked(path, "Is there another --separator? " * is_lone)
            rows = _split(itertools.chain(lines, file), separator, form)
            grid = _in_arrow(itertools.islice(rows, start.header + 1, None), len(start.names))
    except LookupError:
        raise ValueError(f"--encoding {form.encoding!r} is not a known encoding.") from None
    except UnicodeError:
        raise ValueError(
            f"{path} is not {form.encoding} text. Give its --encoding, such as cp1252 or utf-16; "
            "unpack it if it is compressed; or give an Excel or Parquet file its usual ending."
        ) from None
    # Between commas, a cell too many may be half of a number.
    if separator != "," and _lacks_index_name(start):
        start.names.insert(0, "")

    sizes = np.array(compute.list_value_length(grid), np.int64)
    cells, firsts = compute.list_flatten(grid), np.cumsum(sizes) - sizes
    if form.quotes is None and (at := _swallowing_cell(cells, separator, len(start.names))) >= 0:
        raise ValueError(
            f"In row {start.header + 1 + firsts.searchsorted(at, 'right')} of {path}, a quoted "
            "cell seems to swallow whole rows. Check its quotes, or give --quotes trust or ignore."
        )
    cells = compute.utf8_trim_whitespace(cells)
    cells = compute.if_else(compute.equal(cells, ""), None, cells).combine_chunks()
    check_table_size(len(sizes), width := max(len(start.names), sizes.max(initial=0)))
    columns = (cells.take(pa.array(firsts + at, mask=at >= sizes)) for at in range(width))
    body = pd.DataFrame(dict(enumerate(map(pd.arrays.ArrowStringArray, columns))))
    is_row = (sizes > 1) | body[0].notna()
    if is_lone:
        is_row = np.cumsum(sizes[::-1])[::-1] > 0
    table = below_header(
        path, body.set_axis(body.index + start.header + 1)[np.array(is_row)], start
    )

    num_named = np.flatnonzero(start.names)[-1] + 1
    short = table.frame.index[(sizes[is_row] < num_named) & table.frame.notna().any(axis=1)]
    note = f"Fewer cells than names in row {quoted(short.tolist())}: took the last ones as missing."
    return FileTable(
        table.frame, table.notes + (note,) * bool(len(short)), None if is_lone else separator
    )


def _split(lines: Iterable[str], separator: str, form: FileFormat) -> Iterator[list[str]]:
    csv.field_size_limit(2**31 - 1)
    quoting: Any = csv.QUOTE_NONE if form.quotes == "ignore" else csv.QUOTE_MINIMAL
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, quoting=quoting)


def _fit(start: Start) -> tuple[int, int]:
    alike = sum(len(row) == len(start.names) > 1 for row in start.rows)
    return len(start.needed & {*start.names}), alike


def _in_arrow(rows: Iterator[list[str]], width: int) -> pa.ChunkedArray:
    kind, batches, size = pa.list_(pa.large_string()), list[pa.Array](), _BATCH_CELLS // width + 1
    while batch := list(itertools.islice(rows, size)):
        check_table_size(len(batches) * size + len(batch), width)
        batches.append(pa.array(batch, kind))
    return pa.chunked_array(batches, kind)


def _swallowing_cell(cells: pa.ChunkedArray, separator: str, width: int) -> int:
    """The first cell of several lines that has most of the separators of as many rows, or -1."""
    for at in np.flatnonzero(compute.match_substring(cells, "\n")):
        cell = cells[at].as_py()
        lines = sum(map(bool, cell.split("\n")[1:]))
        if lines and cell.count(separator) >= 0.75 * lines * (width - 1):
            return int(at)
    return -1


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
