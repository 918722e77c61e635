"""How a result reads in a terminal and in a notebook."""

import html
import itertools
import math
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import pandas as pd

from fitfit_jax.data.table import listed
from fitfit_jax.data.visible import visible

_LINE_WIDTH = 100
_WIDEST_CELL = 40
_TEXT_COLUMNS = "change", "variables", "family", ""


class Displayed(ABC):
    """A result that shows as a few sentences, a table, and perhaps some more sentences."""

    @abstractmethod
    def table(self) -> pd.DataFrame: ...

    @abstractmethod
    def paragraphs(self) -> list[str]:
        """What stands above the table."""

    def footnotes(self) -> list[str]:
        """What stands below the table."""
        return []

    def readable_table(self) -> pd.DataFrame:
        """`table()` as text for people: rounded, and with no column that repeats another."""
        table = self.table()
        return as_text(table.drop(columns="variables") if "change" in table else table)

    def __repr__(self) -> str:
        above, below = (
            "\n".join(textwrap.fill(printable(text), _LINE_WIDTH) for text in texts)
            for texts in (self.paragraphs(), self.footnotes())
        )
        return "\n\n".join(filter(None, [above, _aligned(self.readable_table()), below]))

    def _repr_html_(self) -> str:
        above, below = (
            "".join(f"<p>{html.escape(text)}</p>" for text in texts)
            for texts in (self.paragraphs(), self.footnotes())
        )
        # These classes keep MathJax from reading the dollar signs in names.
        table = self.readable_table().to_html(index=False, border=0)
        return f'<div class="tex2jax_ignore mathjax_ignore">{above}{table}{below}</div>'


def wild_rows(labels: Sequence[Any]) -> str:
    """A sentence that names the outliers."""
    rows = f"{len(labels):,} rows" if labels[1:] else "one row"
    return (
        f"y is wild in {rows}, far from all that the predictors explain, and was not fitted there: "
        f"{'rows' if labels[1:] else 'row'} {listed(labels, 10)}. Look for slips and codes."
    )


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({name: _cells(str(name), column) for name, column in table.items()})


def printable(text: str) -> str:
    """Text on one line, with its control characters spelt out."""
    return visible(text).replace("\n", "\\n")


def rounded(values: pd.Series) -> list[str]:
    """Numbers with the same decimals, enough for four digits of the largest."""
    largest = values.abs().max()
    if largest > 0 and not 1e-4 <= largest < 1e9:
        return [f"{value:.3g}" for value in values]
    decimals = max(0, 3 - math.floor(math.log10(largest))) if largest > 0 else 0
    return [f"{value:z,.{decimals}f}" for value in values]


def _cells(name: str, column: pd.Series) -> list[str]:
    if name.endswith("r2"):
        return [f"{value:z.4f}" for value in column]
    if name == "cost":
        return [f"{value:g}" for value in column]
    return rounded(column) if column.dtype.kind == "f" else [str(value) for value in column]


def _aligned(table: pd.DataFrame) -> str:
    """A long cell goes on over the next lines."""
    cells = [[printable(cell) for cell in (str(name), *column)] for name, column in table.items()]
    widths = [min(max(map(len, column)), _WIDEST_CELL) for column in cells]
    sides = [str.ljust if name in _TEXT_COLUMNS else str.rjust for name in table]
    lines = []
    for row in zip(*cells, strict=True):
        parts = (textwrap.wrap(cell, _WIDEST_CELL, break_on_hyphens=False) for cell in row)
        for line in itertools.zip_longest(*parts, fillvalue=""):
            padded = (side(text, n) for side, text, n in zip(sides, line, widths, strict=True))
            lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)
