"""Each variable as a position between zero and one, which is where soft rules cut it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fitfit_jax.data.design import Design
from fitfit_jax.data.variable import Variable

_NUM_KNOTS = 33
_BY_CHANCE = 0.46  # the 95 % point of the Cramér-von Mises statistic
_ROOM_FOR_MISSING = 0.25  # a cut up here sets the missing values apart


@dataclass(frozen=True, eq=False)
class Axes:
    """Broken lines through variables x knots, level beyond their ends.

    A number's position is halfway between its place in the range, which keeps a line straight, and
    its rank, which no wild value can squeeze. Ranks that differ from the first only by chance are
    left out, as they would make a smooth function rough.
    """

    knots: np.ndarray
    positions: np.ndarray
    of_missing: np.ndarray  # NaN where the rules learn where to send them
    num_levels: np.ndarray  # zero for a number or an ordered factor

    @classmethod
    def learn(cls, design: Design, used: np.ndarray) -> "Axes":
        pairs = zip(design.encoder.variables, design.values.T, strict=True)
        lines = [_line(variable, values[used]) for variable, values in pairs]
        num_levels = [len(v.levels) * v.is_nominal for v in design.encoder.variables]
        return cls(*map(np.array, zip(*lines, strict=True)), np.array(num_levels, np.int32))  # type: ignore[call-arg]

    def place(self, variable: int, values: Any) -> Any:
        """One variable's positions, in NumPy or in JAX as the values came."""
        xp = values.__array_namespace__()
        is_missing = xp.isnan(values)
        line = self.knots[variable], self.positions[variable]
        placed = xp.interp(xp.where(is_missing, line[0][0], values), *line)
        return xp.where(is_missing, self.of_missing[variable], placed)

    def columns(self, design: Design, variables: Any, shape: tuple[int, int]) -> np.ndarray:
        """The positions of some variables, as variables x rows padded to a shape."""
        columns = np.zeros(shape, np.float32)
        for column, variable in zip(columns, variables, strict=False):
            column[: design.num_rows] = self.place(variable, design.values[:, variable])
        return columns


def _line(variable: Variable, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    grid = np.linspace(0, 1, _NUM_KNOTS)
    if variable.is_factor:
        count = len(variable.levels)
        return (
            grid * count - 0.5,
            grid,
            -1.0 if variable.is_nominal else (variable.median + 0.5) / count,
        )
    ordered = np.sort(values[~np.isnan(values)])
    if not ordered.size or ordered[0] == ordered[-1]:
        return grid, 0 * grid, np.nan if variable.has_missing else 0.0
    # Every other knot is a quantile of the distinct values, lest one common value take them all.
    pairs = (ordered, grid[::2]), (np.unique(ordered), grid[1::2])
    knots = np.sort(np.concatenate([v[np.round(q * (len(v) - 1)).astype(int)] for v, q in pairs]))
    ranks = np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right")
    ranks = (ranks - ranks[0]) / (ranks[-1] - ranks[0])
    even = (knots / 2 - knots[0] / 2) / (knots[-1] / 2 - knots[0] / 2)
    distance = len(ordered) * np.mean((ranks - even) ** 2)
    positions = even + (ranks - even) / 2 * (1 - _BY_CHANCE / max(distance, _BY_CHANCE))
    if variable.has_missing:
        return knots, positions * (1 - _ROOM_FOR_MISSING), np.nan
    return knots, positions, float(np.interp(variable.median, knots, positions))
