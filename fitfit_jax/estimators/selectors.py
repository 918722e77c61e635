"""Fit-the-fit and ABC forests as feature selectors."""

import inspect
import warnings
from collections.abc import Iterable
from typing import Any, Self

import narwhals
import numpy as np
import pandas as pd
from narwhals.dependencies import is_into_dataframe
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fitfit_jax.abc.abc_forest import abc_forest
from fitfit_jax.data.censored import as_censored
from fitfit_jax.data.design import Design
from fitfit_jax.data.response import check_weights
from fitfit_jax.data.table import check_known, row_labels
from fitfit_jax.estimators.base import TableEstimator
from fitfit_jax.selection.select import select

_ABC: Any = inspect.unwrap(abc_forest).__kwdefaults__


class _Selector(SelectorMixin, TableEstimator):
    result_: Any

    @property
    def selected_(self) -> tuple[str, ...]:
        """The selected names. The columns of an array are x1, x2, ..."""
        return self.result_.selected

    def transform(self, X: Any) -> Any:
        """The selected columns, in training order. A frame stays a frame, with its types."""
        check_is_fitted(self)
        if not (is_into_dataframe(X) and hasattr(self, "feature_names_in_")):
            return super().transform(X)
        frame, names = narwhals.from_native(X), list(self.get_feature_names_out())
        check_known(names, frame.columns, "The table has no column")
        if names:
            return frame[:, names].to_native()
        warnings.warn(f"No features were selected. {self.result_.answer}", stacklevel=2)
        return frame.drop(frame.columns).to_native()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _labelled_data(
        self, X: Any, y: Any, sample_weight: Any, clusters: Any
    ) -> tuple[Design, Any]:
        """y keeps the caller's row labels, by which outliers are named."""
        design, values = self._training_data(X, y, sample_weight, clusters)
        if as_censored(values):
            return design, values
        labels = row_labels(len(values), X, y)
        return design, pd.Series(values, labels if len(labels) == len(values) else None)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.array([name in self.selected_ for name in self.result_.encoder.columns])


class FitTheFitSelector(_Selector):
    """Keeps the variables that `select` selects. The parameters are those of `select`.

    After `fit`, `result_` is the whole `Selection`.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, _, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> selector = ff.FitTheFitSelector(ff.Bart(num_trees=20), surrogate=ff.Linear())
        >>> list(selector.fit_transform(X, y))
        ['x1', 'x2']
    """

    def __init__(
        self,
        model: Any = None,
        *,
        outcome: str | None = None,
        check_signal: bool = True,
        tolerance: float | None = None,
        method: str = "auto",
        surrogate: Any = None,
        max_size: int | None = None,
        keep: str | Iterable[str] = (),
        loss: Any = None,
        groups: Any = None,
        costs: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.model = model
        self.outcome = outcome
        self.check_signal = check_signal
        self.tolerance = tolerance
        self.method = method
        self.surrogate = surrogate
        self.max_size = max_size
        self.keep = keep
        self.loss = loss
        self.groups = groups
        self.costs = costs
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, clusters: Any = None, exposure: Any = None
    ) -> Self:
        """Fit the first stage, and select. `clusters` is a column of `X`, or the rows' labels."""
        design, y = self._labelled_data(X, y, sample_weight, clusters)
        weights = check_weights(sample_weight, design.num_rows, "sample_weight")
        self.result_ = select(design, y, weights=weights, exposure=exposure, **self._settings())
        return self


class AbcSelector(_Selector):
    """Keeps the variables that `abc_forest` selects. The parameters are those of `abc_forest`.

    After `fit`, `result_` is the whole `AbcResult`.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, _, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> selector = ff.AbcSelector(num_simulations=200, random_state=0).fit(X, y)
        >>> {"x1", "x2"} <= set(selector.selected_)
        True
    """

    def __init__(
        self,
        *,
        adaptive: bool | None = None,
        num_simulations: int = _ABC["num_simulations"],
        share: float | None = None,
        epsilon: float | None = None,
        threshold: float = _ABC["threshold"],
        train_share: float | None = None,
        num_trees: int = _ABC["num_trees"],
        num_warmup: int | None = None,
        outcome: str | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.adaptive = adaptive
        self.num_simulations = num_simulations
        self.share = share
        self.epsilon = epsilon
        self.threshold = threshold
        self.train_share = train_share
        self.num_trees = num_trees
        self.num_warmup = num_warmup
        self.outcome = outcome
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, clusters: Any = None, exposure: Any = None) -> Self:
        """Run the simulations, and select."""
        design, y = self._labelled_data(X, y, None, clusters)
        self.result_ = abc_forest(design, y, exposure=exposure, **self._settings())
        return self
