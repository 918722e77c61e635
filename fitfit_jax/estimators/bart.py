"""BART, with hard or soft trees, as a regressor and a classifier."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from fitfit_jax.data.censored import as_censored
from fitfit_jax.data.classes import is_ordered, positions_among
from fitfit_jax.data.design import Design
from fitfit_jax.data.response import (
    Response,
    check_aligned,
    check_weights,
    encode_data,
    encode_response,
)
from fitfit_jax.data.sampling import sample_rows
from fitfit_jax.estimators.base import TableEstimator
from fitfit_jax.models.bart.settings import Bart, fit_bart
from fitfit_jax.models.bart.soft import SoftBart, fit_soft_bart

_ROWS_KEPT = 500  # of the predictors, at which importances are measured when first asked for


class _BartEstimator(TableEstimator):
    _fit_forest = staticmethod(fit_bart)

    def __init__(
        self,
        *,
        num_trees: int = Bart.num_trees,
        num_warmup: int = Bart.num_warmup,
        num_draws: int = Bart.num_draws,
        num_chains: int = Bart.num_chains,
        thin: int = Bart.thin,
        sparse: bool = Bart.sparse,
        likelihood: str | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.num_trees = num_trees
        self.num_warmup = num_warmup
        self.num_draws = num_draws
        self.num_chains = num_chains
        self.thin = thin
        self.sparse = sparse
        self.likelihood = likelihood
        self.n_jobs = n_jobs
        self.random_state = random_state

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of `posterior_.importance`: the loss that its absence brings."""
        check_is_fitted(self)
        if not self._importances:
            rises = self.posterior_.importance(self._some_rows[0], weights=self._some_rows[1])[
                "mean"
            ]
            self._importances.append(
                rises.reindex(self.posterior_.encoder.columns, fill_value=0.0).clip(0)
            )
        return self._importances[0].to_numpy() / (self._importances[0].sum() or 1)

    def _sample(self, design: Design, response: Response, sample_weight: Any) -> Self:
        weights = check_weights(sample_weight, design.num_rows, "sample_weight")
        self.posterior_ = self._fit_forest(design, response, weights=weights, **self._settings())
        rows, shares = sample_rows(response.in_population(weights), _ROWS_KEPT, seed=0)
        self._some_rows, self._importances = (design.take(rows), shares), list[Any]()
        return self

    def _mean(self, X: Any) -> np.ndarray:
        points = self._points(X)
        return np.asarray(self.posterior_.predict(points))


class BartRegressor(RegressorMixin, _BartEstimator):
    """Bayesian additive regression trees. The parameters are those of `Bart`.

    After `fit`, `posterior_` gives draws and intervals.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, _, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> regressor = ff.BartRegressor(num_trees=20, random_state=0).fit(X[:150], y[:150])
        >>> print(regressor.score(X[150:], y[150:]) > 0.5)
        True
    """

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, clusters: Any = None, exposure: Any = None
    ) -> Self:
        """Sample the posterior. A row of weight w has noise of variance sigma² / w.

        y may be `Censored` times. It is a count if there is an `exposure`, or if `likelihood` is
        "negative-binomial".
        """
        check_aligned(X, exposure, "exposure")
        design, y = self._training_data(X, y, sample_weight, clusters)
        is_count = exposure is not None or self.likelihood == "negative-binomial"
        outcome = "survival" if as_censored(y) else "count" if is_count else "continuous"
        design, response = encode_data(design, y, outcome=outcome, exposure=exposure)
        return self._sample(design, response, sample_weight)

    def predict(self, X: Any) -> np.ndarray:
        """The posterior mean, rate or median time at each row."""
        return self._mean(X)


class BartClassifier(ClassifierMixin, _BartEstimator):
    """BART for classes, which are ordered if y is an ordered categorical. The parameters are those
    of `Bart`.

    After `fit`, `posterior_` gives draws and intervals: with two classes, for `classes_[1]`.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, _, _ = ff.simulate.probit(ff.simulate.linear(200, 5))
        >>> ff.BartClassifier(num_trees=20, num_chains=1).fit(X, y).predict_proba(X[:3]).shape
        (3, 2)
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, clusters: Any = None) -> Self:
        """Sample the posterior."""
        design, y = self._training_data(X, y, sample_weight, clusters)
        check_classification_targets(np.asarray(y))
        # scikit-learn's metrics expect its own order, in which "10" comes before "9".
        self.classes_ = np.unique(np.asarray(y))
        classes = tuple(self.classes_.tolist())
        response = encode_response(y, outcome=None if is_ordered(y) else "categorical")
        if response.outcome != "ordinal":
            response = encode_response(np.asarray(y), classes=classes)
        return self._sample(design, response, sample_weight)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The posterior mean probability of each class at each row."""
        f = self._mean(X)
        if f.ndim == 1:
            return np.column_stack([1 - f, f])
        classes: Any = self.posterior_.classes
        f = f[:, positions_among(tuple(self.classes_.tolist()), classes, "y").astype(int)]
        return f / f.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class at each row."""
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]


class _SoftEstimator(_BartEstimator):
    _fit_forest = staticmethod(fit_soft_bart)

    def __init__(
        self,
        *,
        num_trees: int = SoftBart.num_trees,
        num_warmup: int = SoftBart.num_warmup,
        num_draws: int = SoftBart.num_draws,
        num_chains: int = SoftBart.num_chains,
        thin: int = SoftBart.thin,
        sparse: bool = SoftBart.sparse,
        likelihood: str | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        # scikit-learn reads the defaults from this signature.
        super().__init__(
            num_trees=num_trees,
            num_warmup=num_warmup,
            num_draws=num_draws,
            num_chains=num_chains,
            thin=thin,
            sparse=sparse,
            likelihood=likelihood,
            n_jobs=n_jobs,
            random_state=random_state,
        )


class SoftBartRegressor(_SoftEstimator, BartRegressor):
    """`BartRegressor` with soft trees. The parameters are those of `SoftBart`.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, _, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> ff.SoftBartRegressor(num_chains=1, likelihood="auto").fit(X, y).predict(X[:3]).shape
        (3,)
    """


class SoftBartClassifier(_SoftEstimator, BartClassifier):
    """`BartClassifier` with soft trees. The parameters are those of `SoftBart`.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, _, _ = ff.simulate.probit(ff.simulate.linear(200, 5))
        >>> ff.SoftBartClassifier(num_chains=1).fit(X, y).predict_proba(X[:3]).shape
        (3, 2)
    """
