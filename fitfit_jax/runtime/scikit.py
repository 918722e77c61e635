"""Fitting a caller's scikit-learn estimator, repeatably and without changing it."""

from typing import Any

import numpy as np


def fit_clone(
    estimator: Any, table: Any, target: np.ndarray, weights: np.ndarray | None, seed: int
) -> Any:
    """Fit a clone of `estimator`, seeded wherever its `random_state` is None."""
    from sklearn.base import clone

    model = clone(estimator)
    for name, value in model.get_params().items():
        if name.endswith("random_state") and value is None:
            model.set_params(**{name: seed % 2**32})
    model.fit(table, target, **({} if weights is None else {_weight_argument(model): weights}))
    return model


def _weight_argument(estimator: Any) -> str:
    """The name under which `fit` takes weights, and hands them on to the model that it wraps."""
    from sklearn import get_config
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.model_selection._search import BaseSearchCV
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    is_wrapper = isinstance(estimator, Pipeline | BaseSearchCV | TransformedTargetRegressor)
    if is_wrapper and get_config()["enable_metadata_routing"]:
        return "sample_weight"  # scikit-learn objects unless some step asks for them
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_argument(last)}"
    if isinstance(estimator, BaseSearchCV):
        return _weight_argument(estimator.estimator)
    if isinstance(estimator, TransformedTargetRegressor):
        return (
            "sample_weight"
            if estimator.regressor is None
            else _weight_argument(estimator.regressor)
        )
    if not has_fit_parameter(estimator, "sample_weight"):
        raise ValueError(
            f"{type(estimator).__name__} cannot take weights: leave them out, or use another "
            "estimator."
        )
    return "sample_weight"
