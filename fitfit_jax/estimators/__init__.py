"""scikit-learn estimators: BART, and both ways to select variables."""

from fitfit_jax.estimators.bart import (
    BartClassifier,
    BartRegressor,
    SoftBartClassifier,
    SoftBartRegressor,
)
from fitfit_jax.estimators.selectors import AbcSelector, FitTheFitSelector

__all__ = [
    "AbcSelector",
    "BartClassifier",
    "BartRegressor",
    "FitTheFitSelector",
    "SoftBartClassifier",
    "SoftBartRegressor",
]
