"""From an encoded table to the model that the Gibbs step reads."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fitfit_jax.data.design import Design
from fitfit_jax.data.encoder import Encoder
from fitfit_jax.data.response import Response, check_weights
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.likelihoods.protocol import Observed, Units
from fitfit_jax.mcmc.gibbs import Model, State
from fitfit_jax.runtime.bitsets import pack, padded_words, to_row_values
from fitfit_jax.runtime.devices import on_cpu
from fitfit_jax.terms.forest.binning import bin_predictors
from fitfit_jax.terms.forest.hard.sweep import HardForest
from fitfit_jax.terms.forest.prior import Prior

_MAX_WEIGHT_RATIO = 1_000_000
_FIRST_K, _K_SCALE = 2.0, 10.0  # a learned k starts at the first, and is half-normal a priori


@dataclass(frozen=True, eq=False)
class Problem:
    """A model in the sampler's units, and the way back to those of y."""

    model: Model
    units: Units
    sigma_unit: float  # the sampler's sigma of one, in the units of y at a weight of one

    @classmethod
    def of(
        cls, settings: Any, design: Design, response: Response, weights: np.ndarray | None = None
    ) -> "Problem":
        """Rows and variables are padded to a few sizes, so that similar tables share their code."""
        kind, weights = OUTCOMES[response.outcome], check_weights(weights, design.num_rows)
        design, response, weights = kind.as_observations(design, response, weights, strict=True)
        used = weights > 0
        _check_even(weights[used])
        _warn_of_rare_levels(design, settings.min_leaf_size)
        typical_weight = weights[used].mean()
        weights = weights / typical_weight
        likelihood, y, units = kind.likelihoods[None].of(design, response.values, weights, settings)

        num_words = padded_words(design.num_rows)
        relative = to_row_values(weights, num_words) if np.ptp(weights[used]) else None
        observed: Any = to_row_values(y, num_words), pack(used, num_words), relative
        model = Model(Observed(*observed), likelihood, (forest_term(settings, design, units),))
        return cls(model, units, units.scale * float(typical_weight) ** 0.5)

    @property
    def size(self) -> int:
        """The rows, with their padding."""
        return self.model.observed.y.size

    @property
    def num_variables(self) -> int:
        """With their padding."""
        forest: Any = self.model.terms[-1]
        return len(forest.prior.split_weights)

    def initial_state(self, num_slots: int | None = None) -> State:
        """Single leaves. Slots cost little beside many rows, where trees also grow larger."""
        rows = self.size if on_cpu() else 0  # an accelerator pays for every slot
        return self.model.init(
            num_slots or (16 if rows <= 1 << 13 else 32 if rows <= 1 << 16 else 64)
        )


def forest_term(settings: Any, design: Design, units: Units) -> HardForest:
    predictors = bin_predictors(design, padded_words(design.num_rows))
    variance_at_one = units.reach**2 / settings.num_trees
    learns_k = isinstance(settings.k, str)
    split_weights = np.zeros(len(predictors.num_cuts))
    split_weights[: len(design.names)] = _split_weights(settings.split_weights, design.encoder)
    values = {
        "base": settings.base,
        "power": settings.power,
        "min_leaf_size": settings.min_leaf_size,
        "leaf_variance": variance_at_one / (_FIRST_K if learns_k else float(settings.k)) ** 2,
        "leaf_scale": variance_at_one / _K_SCALE**2 if learns_k else 0,
        "split_weights": split_weights * (predictors.num_cuts > 0),
    }
    prior: Any = {name: np.asarray(value, np.float32) for name, value in values.items()}
    return HardForest(predictors, Prior(**prior), settings.num_trees, settings.sparse)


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
