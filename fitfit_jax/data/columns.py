"""A design as the dense, well-scaled numbers that surrogates are fitted to."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pandas as pd

from fitfit_jax.data.checks import check_choice
from fitfit_jax.data.design import Design
from fitfit_jax.data.table import check_known
from fitfit_jax.data.variable import MISSING_LEVEL, Variable

Scale = Literal["rank", "value", "order"]

MAX_LEVEL_COLUMNS = 500
MAX_SKEW = 0.4
_RARE_SHARE = 0.02
_RANK_TOLERANCE = 0.05
_NUM_QUANTILES = 101
_FLOAT32_GAP = 4 * float(np.finfo(np.float32).eps)
# Gives an indicator that splits the rows evenly the unit variance of a numeric column.
_INDICATOR_HEIGHT = 2.0


class Number(NamedTuple):
    """A numeric variable under an increasing, piecewise linear map. Missing values go to zero."""

    variable: str
    knots: np.ndarray
    heights: np.ndarray
    extrapolates: bool = False

    @property
    def label(self) -> str:
        return self.variable

    @property
    def unit(self) -> float:
        """The column's mean rise for one unit of the variable."""
        return float(np.ptp(self.heights) / (np.ptp(self.knots) or 1))

    def apply(self, values: Any, xp: Any) -> Any:
        if self.extrapolates:
            heights = self.heights[0] + self.unit * (values - self.knots[0])
        else:
            heights = xp.interp(values, self.knots, self.heights)
        return xp.where(xp.isnan(values), 0.0, heights)


class Level(NamedTuple):
    """Whether a factor is at one level, centred so that an unknown level is the average one."""

    variable: str
    level: str
    code: int
    share: float
    other: str | None = None  # the level that has no column, of a factor with two

    @property
    def label(self) -> str:
        return f"{self.variable} = {self.level}"

    @property
    def unit(self) -> float:
        return _INDICATOR_HEIGHT

    def apply(self, values: Any, xp: Any) -> Any:
        return xp.where(xp.isnan(values), 0.0, self.unit * ((values == self.code) - self.share))


class Missing(NamedTuple):
    """Whether a numeric variable is missing."""

    variable: str
    share: float

    @property
    def label(self) -> str:
        return f"{self.variable} is missing"

    @property
    def unit(self) -> float:
        return _INDICATOR_HEIGHT

    def apply(self, values: Any, xp: Any) -> Any:
        return self.unit * (xp.isnan(values) - self.share)


class Score(NamedTuple):
    """A number for each level of a factor, standardised. An unknown level gets zero."""

    variable: str
    levels: tuple[str, ...]
    heights: np.ndarray
    unit: float

    @property
    def label(self) -> str:
        return f"effect of {self.variable}"

    def apply(self, values: Any, xp: Any) -> Any:
        codes = xp.nan_to_num(values, nan=len(self.levels)).astype(int)
        return xp.append(xp.asarray(self.heights), 0)[codes]


Column = Number | Level | Missing | Score


@dataclass(frozen=True, eq=False)
class ColumnMap:
    """Turns each variable into one or more adjacent columns with mean zero and no NaN."""

    names: tuple[str, ...]
    columns: tuple[Column, ...]

    @classmethod
    def learn(
        cls,
        design: Design,
        scale: Scale = "rank",
        level_scores: Mapping[str, np.ndarray] | None = None,
    ) -> "ColumnMap":
        """Learn the map from a design.

        "value" only standardises numbers. "rank" also draws skewed ones and outliers towards their
        ranks. "order" is "value", except that distinct values stay distinct in float32.
        A factor gets a column for each of its commonest levels. If it has `level_scores`, one
        column of those takes the place of all its rare levels.
        """
        check_choice("scale", scale, get_args(Scale))
        columns: list[Column] = []
        for variable, values in zip(design.encoder.variables, design.values.T, strict=True):
            missing = np.isnan(values)
            if variable.is_factor:
                levels = _levels(variable.name, variable.levels, values[~missing])
                columns += _pooled(variable, levels, values[~missing], level_scores or {})
                continue
            columns.append(_number(variable.name, values[~missing], scale))
            if missing.any() and not missing.all():
                columns.append(Missing(variable.name, float(missing.mean())))
        return cls(tuple(design.names), tuple(columns))

    @property
    def owners(self) -> np.ndarray:
        """For each column, the position of its variable in `names`."""
        position = {name: index for index, name in enumerate(self.names)}
        return np.array([position[column.variable] for column in self.columns], dtype=int)

    def transform(self, design: Design) -> np.ndarray:
        """Rows x columns in float32. The design's variables are matched by name."""
        values = dict(zip(design.names, design.values.T, strict=True))
        result = np.empty((design.num_rows, len(self.columns)), np.float32)
        for index, column in enumerate(self.columns):
            result[:, index] = column.apply(values[column.variable], np)
        return result

    def apply(self, values: Any) -> Any:
        """`transform` as a JAX function of an array whose last axis follows `names`."""
        import jax.numpy as jnp

        values = jnp.asarray(values, float)
        pairs = zip(self.columns, self.owners, strict=True)
        return jnp.stack([column.apply(values[..., owner], jnp) for column, owner in pairs], -1)

    def subset(self, names: Iterable[str]) -> "ColumnMap":
        """The map of some variables, in the order given."""
        names = tuple(names)
        check_known(names, self.names, "No variable is named")
        return ColumnMap(
            names,
            tuple(column for name in names for column in self.columns if column.variable == name),
        )

    def rule(self, position: int, threshold: float) -> str:
        """In the variable's own terms, the condition that a column is above `threshold`."""
        column = self.columns[position]
        if isinstance(column, Score):
            return f"{column.label} > {threshold / column.unit:.4g}"
        if not isinstance(column, Number):
            return column.label
        cut = np.interp(threshold, column.heights, column.knots)
        # Enough digits to place the cut among the values, even far from zero, as times are.
        digits = 4 + int(np.log10(1 + abs(cut) / np.ptp(column.knots)))
        text = np.format_float_positional(cut, digits, fractional=False, trim="-")
        has_missing = any(isinstance(other, Missing) for other in self.columns[position + 1 :][:1])
        return f"{column.variable} > {text}" + " or missing" * bool(has_missing and threshold < 0)

    def examples(self, name: str) -> tuple[pd.DataFrame, np.ndarray]:
        """A variable's `value`s or `level`s, for drawing its effect, and its columns at each."""
        columns = self.subset([name]).columns
        first = columns[0]
        levels: list[str | None]
        if isinstance(first, Number):
            heights = np.linspace(first.heights[0], first.heights[-1], _NUM_QUANTILES)
            few = len(first.knots) < _NUM_QUANTILES and not first.extrapolates
            values = first.knots if few else np.interp(heights, first.heights, first.knots)
            levels = [None] * len(values) + [MISSING_LEVEL] * (len(columns) - 1)
            codes = values = np.append(values, [np.nan] * (len(columns) - 1))
        elif isinstance(first, Score):
            levels, codes = list(first.levels), np.arange(len(first.levels))
            values = np.full(len(codes), np.nan)
        else:
            named = [(level.level, level.code) for level in columns if isinstance(level, Level)]
            if isinstance(first, Level) and first.other is not None:
                named.insert(0, (first.other, -1))
            levels, codes = [level for level, _ in named], np.array([code for _, code in named])
            values = np.full(len(codes), np.nan)
        points = pd.DataFrame({"variable": name, "value": values, "level": levels})
        return points, np.column_stack([column.apply(codes, np) for column in columns])


def _number(name: str, values: np.ndarray, scale: Scale) -> Number:
    knots, counts = np.unique(values, return_counts=True)
    if len(knots) < 2:
        return Number(name, knots if len(knots) else np.zeros(1), np.zeros(1))
    ranks = (np.cumsum(counts) - counts / 2) / counts.sum()
    heights = np.interp(knots, knots[[0, -1]], ranks[[0, -1]])
    kept = np.array([0, len(knots) - 1])
    if scale == "order":
        kept = np.arange(len(knots))
        heights += _FLOAT32_GAP * kept
    elif scale == "rank":
        corners = _corners(knots, ranks, max(_RANK_TOLERANCE, len(values) ** -0.5))
        skew = np.interp(knots, knots[corners], ranks[corners]) - heights
        # Bending only as far as need be leaves a line in a normal or uniform variable a line.
        heights += skew * (1 - MAX_SKEW / max(np.abs(skew).max(), MAX_SKEW))
        quantiles = np.linspace(0, len(knots) - 1, _NUM_QUANTILES).round().astype(int)
        kept = np.union1d(corners, quantiles)
    heights -= np.average(heights, weights=counts)
    heights /= np.sqrt(np.average(heights**2, weights=counts))
    return Number(name, knots[kept], heights[kept], extrapolates=scale == "value")


def _corners(values: np.ndarray, ranks: np.ndarray, tolerance: float) -> np.ndarray:
    """The ends of a few straight lines that stay near the ranks, without the ranks' jitter."""
    corners = np.array([0, len(ranks) - 1])
    while True:
        errors = np.nan_to_num(np.abs(np.interp(values, values[corners], ranks[corners]) - ranks))
        if errors.max() <= tolerance:
            return corners
        corners = np.union1d(corners, [errors.argmax()])


def _levels(name: str, levels: tuple[str, ...], codes: np.ndarray) -> list[Column]:
    counts = np.bincount(codes.astype(int), minlength=len(levels))
    commonest = np.argsort(-counts, kind="stable")[:MAX_LEVEL_COLUMNS]
    present = sorted(commonest[counts[commonest] > 0].tolist())
    if len(present) < 2:
        return [Number(name, np.zeros(1), np.zeros(1))]
    other = levels[present.pop(0)] if len(present) == 2 else None
    shares = (counts / len(codes)).tolist()
    return [Level(name, levels[code], code, shares[code], other) for code in present]


def _pooled(
    variable: Variable, levels: list[Column], codes: np.ndarray, scores: Mapping[str, np.ndarray]
) -> list[Column]:
    common: list[Column] = [c for c in levels if isinstance(c, Level) and c.share >= _RARE_SHARE]
    if variable.name not in scores or len(common) == len(levels) or not len(codes):
        return levels
    seen = scores[variable.name][codes.astype(int)]
    unit = 1 / (float(seen.std()) or 1)
    heights = (scores[variable.name] - seen.mean()) * unit
    return [Score(variable.name, variable.levels, heights, unit), *common]
