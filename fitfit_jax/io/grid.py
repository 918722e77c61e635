"""From a grid of cells, as text files and sheets hold them, to a table with named columns."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from fitfit_jax.data.limits import check_table_size
from fitfit_jax.data.table import check_known
from fitfit_jax.data.text import tidy
from fitfit_jax.io.file_format import FileFormat

NUM_FIRST_ROWS = 200
_MADE_UP = re.compile(r"Unnamed: 0|column \d+")  # names for columns that have none


class FileTable(NamedTuple):
    """A file's table, with remarks on what was passed over. One column has no `separator`."""

    frame: pd.DataFrame
    notes: tuple[str, ...] = ()
    separator: str | None = None


class Start(NamedTuple):
    """The first rows of a grid. The `header` is the one with the names that were asked for."""

    rows: list[list[str]]
    header: int
    needed: set[str]

    @classmethod
    def of(cls, grid: Iterable, form: FileFormat, needed: Collection[str]) -> "Start":
        rows = [[tidy(str(cell)) for cell in row] for row in grid]
        names = {name for name in needed if not _MADE_UP.fullmatch(name)}
        sizes = [sum(map(bool, row)) for row in rows]
        # A title is narrower than the table.
        fits = [
            (len(names & {*row}), 2 * size > max(sizes))
            for row, size in zip(rows, sizes, strict=True)
        ]
        found = fits.index(max(fits)) if fits else 0
        return cls(rows, found if form.header_row is None else form.header_row - 1, names)

    @property
    def names(self) -> list[str]:
        return self.rows[self.header] if self.header < len(self.rows) else []

    @property
    def has_needed(self) -> bool:
        return self.needed <= {*self.names}

    def checked(self, path: Path, advice: str = "") -> "Start":
        if not any(self.names):
            raise ValueError(f"{path} is empty, in the row that should name the columns.")
        check_known(
            sorted(self.needed), list(filter(None, self.names)), f"{advice}{path} has no column"
        )
        return self


def below_header(path: Path, body: pd.DataFrame, start: Start) -> FileTable:
    """Name the columns, and leave out those that have neither a name nor a cell."""
    check_table_size(*body.shape)
    body, header = body.set_axis(body.index + 1), start.header + 1
    named = {column: name for column, name in enumerate(start.names) if name}
    columns: list[int] = [n for n in range(body.shape[1]) if n in named or body[n].notna().any()]
    if columns[-1] not in named:
        raise ValueError(
            f"Row {body[columns[-1]].first_valid_index()!s} of {path} has more cells than row "
            f"{header} has names. Name each column and quote any cell that holds the separator, "
            "or give --header-row or --separator."
        )
    named.setdefault(columns[0], "Unnamed: 0")
    frame = body[columns].set_axis([named.get(n, f"column {n + 1}") for n in columns], axis=1)
    note = f"Took the column names from row {header} (see --header-row)."
    return FileTable(frame, (note,) * any(map(any, start.rows[: start.header])))
