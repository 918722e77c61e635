"""The parts that a page is made of, and those that every page has."""

from typing import NamedTuple

import pandas as pd

from fitfit_jax.data.encoder import Encoder
from fitfit_jax.reports.figures import Draw


class Plot(NamedTuple):
    """Plots with a `title` stand side by side."""

    draw: Draw
    caption: str = ""
    title: str | None = None


class Table(NamedTuple):
    """Cells of text, or tuples of names. The `marked` rows stand out."""

    cells: pd.DataFrame
    words: tuple[str, ...]  # the columns that are not numbers
    marked: tuple[int, ...] = ()


class Section(NamedTuple):
    """Its paragraphs, plots and table, in that order."""

    heading: str
    paragraphs: tuple[str, ...] = ()
    plots: tuple[Plot, ...] = ()
    table: Table | None = None
    is_part: bool = False  # of the section before it


def data_section(encoder: Encoder, notes: tuple[str, ...]) -> Section:
    cells = pd.DataFrame(encoder.readings().items(), columns=["read as", "columns"])
    return Section("How the data was read", notes, table=Table(cells, tuple(cells.columns)))
