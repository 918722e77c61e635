"""The terms of a BART model: its forest, and random intercepts for clusters and large factors."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fitfit_jax.data.clusters import constant_within
from fitfit_jax.data.design import Design
from fitfit_jax.data.encoder import Encoder
from fitfit_jax.data.response import check_weights
from fitfit_jax.likelihoods.protocol import Units
from fitfit_jax.models.bart.forests import hard_forest, soft_forest
from fitfit_jax.models.bart.modifiers import modifiers
from fitfit_jax.terms.forest.soft.axes import Axes
from fitfit_jax.terms.intercepts import Intercepts
from fitfit_jax.terms.protocol import Term

_POOLED_FROM, _MOST_POOLED = 16, 4
_LEAST_TREES = 8


def terms_of(
    settings: Any,
    design: Design,
    trends: np.ndarray,
    used: np.ndarray,
    units: Units,
    axes: Axes | None,
) -> tuple[Term, ...]:
    """Those of the pooled factors, that of the clusters if there are any, and the forest, which
    is soft if there are `axes` for it. `trends` are those of `Kind`."""
    weights = _split_weights(settings.split_weights, design.encoder)
    pooled, scale = pooled_factors(settings, design), units.reach / 2
    if axes is None:
        _warn_of_rare_levels(design.without(pooled, "pooled"), settings.min_leaf_size)
    columns = design.subset(pooled).values.T
    terms: list[Any] = [Intercepts.of(column.astype(np.int32), scale) for column in columns]
    if clusters := design.shared_effects:
        codes, between = clusters.codes, None
        of_clusters = constant_within(codes, design.values)
        if (weights * of_clusters * [not v.is_constant for v in design.encoder.variables]).any():
            first = np.zeros(codes.max() + 1, int)
            first[codes] = np.arange(len(codes))
            # Every tree tends to split somewhere, so many trees on few clusters would fit noise.
            tenth = max(clusters.count(used) // 10, 1)
            few = replace(
                settings,
                k="learned",
                num_trees=min(settings.num_trees, max(tenth, _LEAST_TREES)),
                min_leaf_size=min(settings.min_leaf_size, tenth),
            )
            between = hard_forest(few, design.take(first), units, weights * of_clusters)
            rows = design.take(used)
            tests = [modifiers(rows, y[used], codes[used], of_clusters) for y in trends]
            weights = weights * (~of_clusters | np.any(tests, axis=0))
        terms.append(Intercepts.of(codes, scale, between, stores_effects=bool(clusters.labels)))
    if axes is None:
        return *terms, hard_forest(settings, design, units, weights)
    return *terms, soft_forest(settings, design, units, weights, axes, trends[:, used], used)


def pooled_factors(settings: Any, design: Design) -> list[str]:
    """Those with the most levels, of the factors that have many and are not barred."""
    weights = _split_weights(settings.split_weights, design.encoder) * settings.pool_factors
    pairs = zip(design.encoder.variables, weights, strict=True)
    large = [v for v, weight in pairs if weight and len(v.levels) >= _POOLED_FROM]
    return [v.name for v in sorted(large, key=lambda v: -len(v.levels))[:_MOST_POOLED]]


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


def _warn_of_rare_levels(design: Design, min_leaf_size: int) -> None:
    for variable, codes in zip(design.encoder.variables, design.values.T, strict=True):
        if len(variable.levels) * min_leaf_size <= design.num_rows or variable.is_constant:
            continue
        if variable.is_nominal and np.unique(codes, return_counts=True)[1].max() < min_leaf_size:
            warnings.warn(
                f"No level of {variable.name!r} has {min_leaf_size} rows, the fewest for a leaf, "
                "so the trees cannot use it. Merge its levels, or pass pool_factors=True.",
                stacklevel=2,
            )
