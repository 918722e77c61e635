"""What is learned about one column: its levels, or where trees may cut it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fitfit_jax.data.cells import Cells, Kind
from fitfit_jax.data.limits import MAX_LEVELS
from fitfit_jax.data.text import Notation

MAX_CUTS = 100
MISSING_BIN = 65535
MISSING_LEVEL = "(missing)"


@dataclass(frozen=True, eq=False)
class Variable:
    """One predictor as it was in training.

    A factor's `levels` are sorted, or as declared if it `is_ordered`, and end with `MISSING_LEVEL`
    if it `has_missing`. `label`, `kind`, `originals` and `notation` are the name, type, levels and
    spelling that the caller had.
    """

    name: str
    label: str | int
    kind: Kind
    has_missing: bool
    levels: tuple[str, ...] = ()
    originals: tuple[Any, ...] = ()
    cuts: np.ndarray = field(default_factory=lambda: np.empty(0))
    median: float = 0.0
    notation: Notation = field(default_factory=Notation)
    is_ordered: bool = False

    @classmethod
    def learn(cls, label: Any, cells: Cells, is_ordered: bool = False) -> "Variable":
        """Describe a training column."""
        name, label = str(label), label if isinstance(label, int) else str(label)
        missing = np.isnan(cells.values)
        has_missing = bool(missing.any())
        if len(cells.levels) > MAX_LEVELS:
            raise ValueError(
                f"Column {name!r} has {len(cells.levels):,} levels, and the limit is "
                f"{MAX_LEVELS:,}. Merge its rare levels, or drop it if it only labels the rows."
            )
        if cells.levels:
            levels = cells.levels + (MISSING_LEVEL,) * has_missing
            factor = cls(name, label, cells.kind, has_missing, levels, cells.originals)
            if not is_ordered:
                return factor
            return replace(factor, median=float(np.nanmedian(cells.values) // 1), is_ordered=True)
        ordered = np.sort(cells.values)[: len(missing) - missing.sum()]
        if ordered.size == 0:
            return cls(name, label, "number", has_missing)
        cuts = quantile_cuts(ordered)
        if has_missing and cuts.size == 0:
            # One value and gaps: a rule needs some cut to send the gaps the other way.
            cuts = ordered[:1].copy()
        median = float(ordered[(len(ordered) - 1) // 2])
        return cls(name, label, cells.kind, has_missing, (), (), cuts, median, cells.notation)

    @property
    def is_factor(self) -> bool:
        return bool(self.levels)

    @property
    def is_nominal(self) -> bool:
        """Whether trees split it by naming levels. They cut an ordered factor like a number."""
        return self.is_factor and not self.is_ordered

    @property
    def is_constant(self) -> bool:
        return len(self.levels) < 2 and self.cuts.size == 0

    def bins(self, values: np.ndarray) -> np.ndarray:
        """Each value's level code, or the number of cuts below it."""
        missing = np.isnan(values)
        if self.is_factor:
            return np.where(
                missing, self.median if self.is_ordered else MISSING_BIN, values
            ).astype(np.uint16)
        bins = np.searchsorted(self.cuts, values).astype(np.uint16)
        bins[missing] = MISSING_BIN if self.has_missing else np.searchsorted(self.cuts, self.median)
        return bins


def quantile_cuts(ordered: np.ndarray) -> np.ndarray:
    """At most `MAX_CUTS` cuts, halfway between distinct sorted values, with even counts between.

    A heavily tied value gets a bin of its own, and the other values share the remaining cuts.
    """
    starts = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    if len(starts) > MAX_CUTS:
        counts = np.diff(starts, prepend=0, append=len(ordered))
        heavy = counts > 2 * len(ordered) / MAX_CUTS
        chosen = heavy[:-1] | heavy[1:]
        num_free = MAX_CUTS - chosen.sum()
        light_below = np.cumsum(counts * ~heavy)
        quantiles = np.arange(1, num_free + 1) * light_below[-1] // (num_free + 1)
        chosen[np.searchsorted(light_below[:-2], quantiles)] = True
        starts = starts[chosen]
    below, above = ordered[starts - 1], ordered[starts]
    halfway = below / 2 + above / 2
    # Between neighbouring floats the halfway point may round up.
    return np.where(halfway < above, halfway, below)
