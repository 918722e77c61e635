"""The outcome that the options describe, in the form in which the library takes it."""

from typing import Any, NamedTuple

import pandas as pd

from fitfit_jax.cli.options import Columns
from fitfit_jax.data.cells import level_name
from fitfit_jax.data.censored import Censored
from fitfit_jax.data.table import check_known


class Target(NamedTuple):
    """`y` is labelled so that a result can name a row as the file numbers it. `options` go with
    it."""

    y: Any
    options: dict[str, Any]


def read_target(frame: pd.DataFrame, columns: Columns) -> Target:
    y: Any = frame[columns.target]
    if columns.event_value is not None and columns.event is None:
        raise ValueError("--event-value needs --event, the column in which to look for it.")
    if columns.levels:
        if columns.event or columns.outcome not in (None, "ordinal", "categorical", "binary"):
            raise ValueError("--levels is for a target of classes.")
        y = _in_order(y, columns.levels)
    if columns.event is not None:
        y = Censored(y, frame[columns.event], columns.event_value)
    exposure = None if columns.exposure is None else frame[columns.exposure]
    return Target(y, {"outcome": columns.outcome, "exposure": exposure})


def _in_order(column: pd.Series, given: list[str]) -> pd.Series:
    """The option may be repeated, for levels that hold a comma."""
    levels = [level_name(level) for level in (given if given[1:] else given[0].split(","))]
    if len(set(levels)) < len(levels):
        raise ValueError("--levels names a class twice.")
    names = column.astype(object).map(level_name)
    check_known(names.unique(), levels, "--levels lacks the class")
    return names.astype(pd.CategoricalDtype(levels, ordered=True))
