"""Make the fit add up to y, as benchmarking does in survey statistics.

Noisy rows count for less, so the prior shrinks their fit most. Where the spread grows with the
mean, as it does for prices and counts, those are the high rows, and the fit would be some percent
too low. A line in f puts that back. It can bring no variable into f that was not there.
"""

from typing import Any, NamedTuple

import numpy as np

from fitfit_jax.likelihoods.protocol import Observed, Units
from fitfit_jax.runtime.bitsets import from_row_values


class Tally(NamedTuple):
    """Each row's sums over the sweeps since the warm-up."""

    sweeps: Any
    tame: Any
    fit: Any
    spread: Any

    @classmethod
    def means(cls, chains: list["Tally"]) -> "Tally":
        """Over all the chains, in the order of the rows."""
        totals = [from_row_values(values) for values in np.sum(chains, axis=0, dtype=float)]
        return cls(*(values / np.maximum(totals[0], 1) for values in totals))


def benchmarked(units: Units, means: Tally, observed: Observed, skews: np.ndarray) -> Units:
    """Share out the mean residual of the tame rows as the spread goes with the fit.

    Under symmetric errors that mean is only noise, so it counts as far as the draws of the skew
    agree on its sign, or as the rows fall on one side of the fit beyond chance.
    """
    weights = 1 if observed.weights is None else from_row_values(observed.weights)
    shares = weights * (means.tame >= 1 / 2)
    if not shares.any():
        return units
    shares = shares / shares.sum()
    spread, middle = means.spread * np.sqrt(weights), shares @ means.fit
    y = from_row_values(observed.y)
    residual, fit = shares @ y - middle, means.fit - middle
    lopsided = (shares @ np.sign(y - means.fit)) ** 2 / (shares @ shares)
    residual *= max(np.sign(skews).mean() ** 2, 1 - 4 / max(lopsided, 4))
    # A fit with hardly any range has no slope to speak of, and must not be stretched into one.
    slope = shares @ (fit * spread) / (shares @ fit**2 + abs(residual) * (shares @ spread))
    stretch = residual * slope / (shares @ spread)
    centre = units.centre + units.scale * (residual - stretch * middle)
    return units._replace(centre=float(centre), scale=float(units.scale * (1 + stretch)))
