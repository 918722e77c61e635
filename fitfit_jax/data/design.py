"""A table after encoding: what every model and search reads."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fitfit_jax.data.cells import Cells, decode
from fitfit_jax.data.clusters import Clusters

if TYPE_CHECKING:
    from fitfit_jax.data.encoder import Encoder


@dataclass(frozen=True, eq=False)
class Design:
    """Rows x variables in float64, column-major, with the encoder that made them.

    A factor holds level codes. NaN marks a missing number, and a missing or unseen level of a
    factor that has no level for missing values. For a fitted outside model, `source` holds the
    same rows as the caller gave them.
    """

    encoder: "Encoder"
    values: np.ndarray
    clusters: Clusters | None = None
    source: pd.DataFrame | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return self.encoder.names

    @property
    def num_rows(self) -> int:
        return len(self.values)

    @property
    def shared_effects(self) -> Clusters | None:
        """The clusters, if their rows share an effect."""
        return self.clusters if self.clusters and self.clusters.have_effects else None

    def __len__(self) -> int:
        return self.num_rows

    def __repr__(self) -> str:
        return f"Design({self.num_rows:,} rows x {len(self.names):,} variables)"

    def take(self, rows: Any) -> "Design":
        """Some rows, given as positions, a mask or a slice."""
        if isinstance(rows, slice):
            values = self.values[rows]
        else:
            rows = np.asarray(rows)
            rows = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp)
            values = self.values.T.take(rows, axis=1).T
        source = None if self.source is None else self.source.iloc[rows]
        return Design(self.encoder, values, self.clusters and self.clusters.take(rows), source)

    def subset(self, names: Iterable[str]) -> "Design":
        """The named variables, in the order given."""
        names = tuple(names)
        values = self.values.T[self.encoder.positions(names)].T
        return Design(self.encoder.subset(names), values, self.clusters)

    def without(self, names: Collection[str], reason: str) -> "Design":
        """The other variables. Results say that these were left out, and why."""
        design = self.subset(name for name in self.names if name not in names)
        left_out = self.encoder.left_out | dict.fromkeys(names, reason)
        encoder = replace(self.encoder, variables=design.encoder.variables, left_out=left_out)
        return replace(self, encoder=encoder, values=design.values)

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
        ordered = (v.label for v in self.encoder.variables if v.is_ordered)
        columns |= {label: columns[label].as_ordered() for label in ordered}
        return pd.DataFrame(columns, index=pd.RangeIndex(self.num_rows))

    def to_table(self) -> pd.DataFrame | np.ndarray:
        """The points as an outside model knows them: an array, if the input had no names."""
        if self.source is not None:
            labels = {variable.name: variable.label for variable in self.encoder.variables}
            frame = self.source[[n for n in self.encoder.columns if n in self.source]]
            return frame.rename(columns=labels) if self.encoder.has_names else np.array(frame)
        if self.encoder.has_names:
            return self.to_frame()
        if any(variable.is_factor for variable in self.encoder.variables):
            return self.to_frame().to_numpy()
        return self.values
