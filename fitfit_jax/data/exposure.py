"""What a caller passes as `exposure=`: a column of X, one number, or a number for each row."""

from numbers import Real
from typing import Any

import numpy as np

from fitfit_jax.data.cells import read_cells
from fitfit_jax.data.design import Design
from fitfit_jax.data.table import as_frame, check_known, column_names

IS_EXPOSURE = "it is the exposure, so it is no candidate"


def read_exposure(X: Any, exposure: Any, num_rows: int) -> np.ndarray:
    """Positive numbers."""
    if isinstance(exposure, str):
        frame = X.to_frame() if isinstance(X, Design) else as_frame(X)[0]
        check_known([exposure], column_names(frame), "exposure names no column of X:")
        exposure = frame.iloc[:, column_names(frame).index(exposure)]
    given = as_frame(np.full(num_rows, exposure) if isinstance(exposure, Real) else exposure)[0]
    if given.shape != (num_rows, 1):
        raise ValueError(
            f"exposure must name a column of X, or give a number to each of its {num_rows:,} "
            f"rows, but its shape is {np.shape(exposure)}."
        )
    values = read_cells(given.iloc[:, 0], "The exposure", as_factor=False).values
    if count := (~(values > 0)).sum():
        raise ValueError(
            f"The exposure is zero, negative or missing in {count:,} of {num_rows:,} rows. "
            "Nothing can be counted in such rows: leave them out."
        )
    return values


def without_exposure(design: Design, exposure: np.ndarray) -> Design:
    """Less the columns that hold it, or its logarithm as a regression's offset does."""
    copies = [
        variable.name
        for variable, values in zip(design.encoder.variables, design.values.T, strict=True)
        if not variable.is_factor
        and (np.array_equal(values, exposure) or np.allclose(values, np.log(exposure), 0, 1e-6))
    ]
    if len(copies) == len(design.names):
        raise ValueError("X has no predictor beside the exposure.")
    return design.without(copies, IS_EXPOSURE)
