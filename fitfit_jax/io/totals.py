"""Rows at the foot of a training table that only sum up the others."""

import re

import numpy as np
import pandas as pd

from fitfit_jax.io.grid import FileTable

_LABEL = re.compile(r"(?i)((grand |sub)?totals?|sums?|average|avg|mean|median):?")
_LEAST_ROWS = 5  # among fewer, a last row may equal the sum by chance


def without_totals(table: FileTable) -> FileTable:
    """Less its empty rows, and any last ones with a label such as Total that no other row has."""
    frame, notes = table.frame.dropna(how="all"), table.notes
    while len(frame) > 1 and any(
        isinstance(cell, str)
        and _LABEL.fullmatch(cell.strip())
        and (frame[name] == cell).sum() == 1
        for name, cell in zip(frame.columns, frame.iloc[-1], strict=True)
    ):
        frame, notes = (
            frame.iloc[:-1],
            (*notes, f"Left out row {frame.index[-1]}, which holds totals."),
        )
    return table._replace(frame=frame, notes=notes)


def ends_with_sums(frame: pd.DataFrame) -> bool:
    """Whether the last row's numbers are their columns' sums: two or more, or all its cells."""
    numbers = frame.select_dtypes("number", exclude="timedelta").to_numpy(float, na_value=np.nan)
    if len(numbers) < _LEAST_ROWS:
        return False
    above, last = numbers[:-1], numbers[-1]
    sums = np.isclose(np.nansum(above, axis=0), last, rtol=1e-3, atol=0)
    count = np.sum(sums & (last != 0) & (np.sum(abs(above) > 0, axis=0) > 2))
    return bool(count >= max(min(2, frame.iloc[-1].count()), np.isfinite(last).sum() / 2, 1))
