"""From an encoded table to what the forest sampler reads: bits, a scaled y, and a prior."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fitfit_jax.data.design import Design
from fitfit_jax.data.encoder import Encoder
from fitfit_jax.data.response import Response, check_weights, repeat_rows
from fitfit_jax.data.variable import MISSING_BIN
from fitfit_jax.forest import sweep
from fitfit_jax.forest.bitsets import pack, padded_words, to_row_values
from fitfit_jax.forest.data import Data
from fitfit_jax.forest.prior import Prior
from fitfit_jax.forest.rules import Predictors, bit_planes
from fitfit_jax.models.bart_noise import least_squares_sigma, noise_scale
from fitfit_jax.runtime.batching import in_pieces, spread
from fitfit_jax.runtime.compilation import padded_size
from fitfit_jax.runtime.devices import on_cpu

if TYPE_CHECKING:
    from fitfit_jax.models.tree_sum import TreeSum

_CELLS_A_TASK = 1 << 17
_MAX_WEIGHT_RATIO = 1_000_000
_FIRST_K, _K_SCALE = 2.0, 10.0  # a learned k starts at the first, and is half-normal a priori


@dataclass(frozen=True, eq=False)
class Problem:
    """f is `centre + scale * trees`; for a binary y, that is on the probit scale."""

    settings: "TreeSum"
    data: Data
    prior: Prior
    binary: bool
    centre: float
    scale: float
    sigma_unit: float  # the sampler's sigma of one, in the units of y at a weight of one
    rough_sigma: float  # by least squares, in the sampler's units

    @classmethod
    def of(
        cls,
        settings: "TreeSum",
        design: Design,
        response: Response,
        weights: np.ndarray | None = None,
    ) -> "Problem":
        """Rows and variables are padded to a few sizes, so that similar tables share their code."""
        weights = check_weights(weights, design.num_rows)
        binary = response.outcome == "binary"
        if binary:
            _check_counts(weights)
            design, response, weights = repeat_rows(design, response, weights)
        used = weights > 0
        _check_even(weights[used])
        _warn_of_rare_levels(design, settings.min_leaf_size)
        typical_weight = weights[used].mean()
        weights = weights / typical_weight
        mean = float(np.average(response.values, weights=weights))
        if binary:
            least = 0.5 / (used.sum() + 1)
            centre, scale = NormalDist().inv_cdf(min(max(mean, least), 1 - least)), 1.0
            y, rough_sigma = response.values, 1.0
        else:
            centre, scale = mean, float(np.ptp(response.values[used])) or 1.0
            y = np.where(used, (response.values - centre) / scale, 0)
            rough_sigma = least_squares_sigma(design, y, weights)

        num_words = padded_words(design.num_rows)
        predictors = bin_predictors(design, num_words, padded_size(len(design.names), least=32))
        relative = to_row_values(weights, num_words) if np.ptp(weights[used]) else None
        data: Any = (predictors, pack(used, num_words), to_row_values(y, num_words), relative)
        variance_at_one = (3.0 if binary else 0.5) ** 2 / settings.num_trees
        learns_k = isinstance(settings.k, str)
        split_weights = np.zeros(len(predictors.num_cuts))
        split_weights[: len(design.names)] = _split_weights(settings.split_weights, design.encoder)
        values = {
            "base": settings.base,
            "power": settings.power,
            "min_leaf_size": settings.min_leaf_size,
            "leaf_variance": variance_at_one / (_FIRST_K if learns_k else float(settings.k)) ** 2,
            "leaf_scale": variance_at_one / _K_SCALE**2 if learns_k else 0,
            "noise_df": settings.sigma_df,
            "noise_scale": noise_scale(rough_sigma, settings.sigma_df, settings.sigma_quantile),
            "split_weights": split_weights * (predictors.num_cuts > 0),
            "offset": centre if binary else 0,
        }
        prior: Any = {name: np.asarray(value, np.float32) for name, value in values.items()}
        sigma_unit = scale * float(typical_weight) ** 0.5
        return cls(
            settings, Data(*data), Prior(**prior), binary, centre, scale, sigma_unit, rough_sigma
        )

    def initial_state(self, num_slots: int | None = None, *, sparse: bool = False) -> sweep.State:
        """Single leaves. Slots cost little beside many rows, where trees also grow larger."""
        rows = self.data.y.size if on_cpu() else 0  # an accelerator pays for every slot
        return sweep.init(
            self.data,
            self.prior,
            np.float32(self.rough_sigma**2),  # type: ignore[arg-type]
            num_trees=self.settings.num_trees,
            num_slots=num_slots or (16 if rows <= 1 << 13 else 32 if rows <= 1 << 16 else 64),
            sparse=sparse,
        )


def bin_predictors(design: Design, num_words: int, num_variables: int) -> Predictors:
    """The design's bins as bits, padded with empty rows and with variables that have no cuts."""
    variables = design.encoder.variables
    is_factor = np.array([variable.is_factor for variable in variables], bool)
    # A factor's missing values are one of its levels; a number's get a last cut to themselves.
    has_missing = np.array([variable.has_missing for variable in variables], bool) & ~is_factor
    num_cuts = np.array([len(v.levels) or len(v.cuts) for v in variables], np.int32) + has_missing
    num_cuts *= np.array([not variable.is_constant for variable in variables], bool)

    def planes_of(part: range) -> np.ndarray:
        bins = design.bins(slice(part.start, part.stop))
        return bit_planes(bins, bins == MISSING_BIN, int(num_cuts.max(initial=0)), num_words)

    width = -(-_CELLS_A_TASK // max(design.num_rows, 1))
    planes = np.concatenate(spread(planes_of, in_pieces(range(len(variables)), width)))
    padded: Any = (
        np.pad(field, [(0, num_variables - len(variables))] + [(0, 0)] * (field.ndim - 1))
        for field in (planes, num_cuts, is_factor, has_missing)
    )
    return Predictors(*padded)


def _split_weights(given: Any, encoder: Encoder) -> np.ndarray:
    """Weights in the order of the variables, or by name with one for those not named."""
    if isinstance(given, Mapping | pd.Series):
        named = dict(given)
        given = np.ones(len(encoder.names), object)
        given[encoder.positions(map(str, named))] = list(named.values())
    if given is not None and np.shape(given) == (len(encoder.names),) and not np.any(given):
        return np.zeros(len(encoder.names))
    weights = check_weights(given, len(encoder.names), "split_weights")
    return weights / weights.max()


def _check_counts(weights: np.ndarray) -> None:
    """A binary row of weight w is w rows, each with a latent normal of its own."""
    if (weights != weights.round()).any():
        raise ValueError(
            "BART takes the weight of a binary row as the number of times that it was observed, "
            "so weights must be whole numbers. Round them; or, to say which rows matter most to "
            "the selection, pass them to select as at_weights."
        )


def _check_even(weights: np.ndarray) -> None:
    if (ratio := weights.max() / np.median(weights)) > _MAX_WEIGHT_RATIO:
        raise ValueError(
            f"The largest weight is {ratio:.2g} times the median, and BART's limit is "
            f"{_MAX_WEIGHT_RATIO:,}: the lighter rows would be lost to rounding. Cap the weights."
        )


def _warn_of_rare_levels(design: Design, min_leaf_size: int) -> None:
    for variable, codes in zip(design.encoder.variables, design.values.T, strict=True):
        if len(variable.levels) * min_leaf_size <= design.num_rows or variable.is_constant:
            continue
        if variable.is_factor and np.unique(codes, return_counts=True)[1].max() < min_leaf_size:
            warnings.warn(
                f"No level of {variable.name!r} has {min_leaf_size} rows, the fewest for a leaf, "
                "so the trees cannot use it. Merge its levels, or lower BART's min_leaf_size.",
                stacklevel=2,
            )
