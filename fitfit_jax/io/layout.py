"""Where a table stands in a file, and how it is written, judged from the file's first rows."""

import csv
import itertools
from collections import Counter
from collections.abc import Iterable
from typing import TextIO

import numpy as np

from fitfit_jax.data import text

Rows = list[list[str]]

NUM_FIRST_ROWS = 200
_NUM_FIRST_COLUMNS = 100
_SEPARATORS = "\t;|,"


def first_rows(lines: Iterable[str], separator: str) -> Rows:
    """The start of a text file, as trimmed cells."""
    rows = itertools.islice(_split(lines, separator), NUM_FIRST_ROWS)
    return [[text.tidy(cell) for cell in row] for row in rows]


def find_separator(file: TextIO) -> str:
    """The separator that splits the most rows into one number of cells."""
    lines = list(itertools.islice(file, NUM_FIRST_ROWS))

    def regularity(separator: str) -> int:
        widths = Counter(len(row) for row in _split(lines, separator) if len(row) > 1)
        return max(widths.values(), default=0)

    # Commas come last, and lose a tie: they also stand inside numbers.
    scores = {separator: regularity(separator) for separator in _SEPARATORS}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def find_header(rows: Rows) -> int:
    """The position of the column names, below any titles and group headings."""
    filled = [{column for column, cell in enumerate(row) if cell} for row in rows]
    most = max(map(len, filled))
    wide = [position for position, columns in enumerate(filled) if len(columns) > most / 2]
    used = set().union(*(filled[position] for position in wide))
    # The first column may be an index without a name.
    to_name = used - {min(used)}
    for position in wide:
        if position > wide[0] and not np.isnan(text.parse_numbers(rows[position], ".")[0]).all():
            break
        if to_name <= filled[position]:
            return position
    return wide[0]


def lacks_index_name(names: list[str], body: Rows) -> bool:
    """Whether each row starts with a label that has no cell in the header, as R writes tables."""
    rows = [row for row in body if any(row)]
    if not all(len(row) == len(names) + 1 and row[-1] for row in rows):
        return False
    labels = [row[0] for row in rows]
    numbers, _ = text.parse_numbers(labels, ".")
    are_words = np.isnan(numbers).all() and len(set(labels)) == len(labels)
    return len(rows) > 2 and bool(are_words or np.all(np.diff(numbers) == 1))


def find_decimal(body: Rows) -> text.DecimalMark | None:
    """The decimal mark, if some column of numbers reads with it alone and none with the other."""
    marks = set()
    for cells in itertools.islice(itertools.zip_longest(*body, fillvalue=""), _NUM_FIRST_COLUMNS):
        texts = [cell for cell in cells if not text.is_placeholder(cell)]
        fitting = [mark for mark in text.DECIMAL_MARKS if text.all_numbers(texts, mark)]
        if len(fitting) == 1:
            marks.add(fitting[0])
    return marks.pop() if len(marks) == 1 else None


def short_rows(lines: Iterable[str], separator: str, width: int) -> list[int]:
    """The numbers of the rows with fewer than `width` cells."""
    return [number for number, row in enumerate(_split(lines, separator), 1) if len(row) < width]


def _split(lines: Iterable[str], separator: str) -> Iterable[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)
