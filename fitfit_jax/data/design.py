"""A table after encoding: what every model and search reads."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fitfit_jax.data.cells import Cells, decode

if TYPE_CHECKING:
    from fitfit_jax.data.encoder import Encoder


@dataclass(frozen=True, eq=False)
class Design:
    """Rows x variables in float64, column-major, with the encoder that made them.

    A factor holds level codes. NaN marks a missing number, and a missing or unseen level of a
    factor that has no level for missing values.
    """

    encoder: "Encoder"
    values: np.ndarray

    @property
    def names(self) -> tuple[str, ...]:
        return self.encoder.names

    @property
    def num_rows(self) -> int:
        return len(self.values)

    def __len__(self) -> int:
        return self.num_rows

    def __repr__(self) -> str:
        return f"Design({self.num_rows:,} rows x {len(self.names):,} variables)"

    def take(self, rows: Any) -> "Design":
        """Some rows, given as positions, a mask or a slice."""
        if isinstance(rows, slice):
            return Design(self.encoder, self.values[rows])
        rows = np.asarray(rows)
        positions = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp)
        return Design(self.encoder, self.values.T.take(positions, axis=1).T)

    def subset(self, names: Iterable[str]) -> "Design":
        """The named variables, in the order given."""
        names = tuple(names)
        return Design(self.encoder.subset(names), self.values.T[self.encoder.positions(names)].T)

    def bins(self, part: slice = slice(None)) -> np.ndarray:
        """A `part` of the variables x rows: level codes, or the number of cuts below each value.

        Missing values get `MISSING_BIN`. A number that was never missing in training gets the bin
        of the training median instead, as no rule has learned where to send it.
        """
        variables, columns = self.encoder.variables[part], self.values.T[part]
        bins = np.empty(columns.shape, np.uint16)
        for row, variable, values in zip(bins, variables, columns, strict=True):
            row[:] = variable.bins(values)
        return bins

    def to_frame(self) -> pd.DataFrame:
        """The points with the caller's column labels, levels and dates."""
        pairs = zip(self.encoder.variables, self.values.T, strict=True)
        columns = {
            v.label: decode(Cells(v.kind, values, v.levels, v.originals)) for v, values in pairs
        }
        return pd.DataFrame(columns, index=pd.RangeIndex(self.num_rows))

    def to_table(self) -> pd.DataFrame | np.ndarray:
        """The points as an outside model knows them: an array, if the input had no names."""
        if self.encoder.has_names:
            return self.to_frame()
        if any(variable.is_factor for variable in self.encoder.variables):
            return self.to_frame().to_numpy()
        return self.values
