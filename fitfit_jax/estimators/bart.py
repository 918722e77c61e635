"""BART, with hard or soft trees, as a regressor and a classifier."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import type_of_target

from fitfit_jax.data.design import Design
from fitfit_jax.data.response import ManyClassesError, Response, check_weights, encode_response
from fitfit_jax.estimators.base import TableEstimator
from fitfit_jax.models.bart.settings import Bart, fit_bart
from fitfit_jax.models.bart.soft import SoftBart, fit_soft_bart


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
        random_state: Any = 0,
    ) -> None:
        self.num_trees = num_trees
        self.num_warmup = num_warmup
        self.num_draws = num_draws
        self.num_chains = num_chains
        self.thin = thin
        self.sparse = sparse
        self.likelihood = likelihood
        self.random_state = random_state

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the forest's splits."""
        counts = self.posterior_.mean_split_counts()
        counts = counts.reindex(self.posterior_.encoder.columns, fill_value=0.0)
        return counts.to_numpy() / (counts.sum() or 1)

    def _sample(self, design: Design, response: Response, sample_weight: Any) -> Self:
        weights = check_weights(sample_weight, design.num_rows, "sample_weight")
        self.posterior_ = self._fit_forest(design, response, weights=weights, **self._settings())
        return self

    def _mean(self, X: Any) -> np.ndarray:
        points = self._points(X)
        return self.posterior_.predict(points)


class BartRegressor(RegressorMixin, _BartEstimator):
    """Bayesian additive regression trees. The parameters are those of `Bart`.

    After `fit`, `posterior_` gives draws and intervals.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, clusters: Any = None) -> Self:
        """Sample the posterior. A row of weight w has noise of variance sigma² / w."""
        design, y = self._training_data(X, y, sample_weight, clusters)
        return self._sample(design, encode_response(y, outcome="continuous"), sample_weight)

    def predict(self, X: Any) -> np.ndarray:
        """The posterior mean at each row."""
        return self._mean(X)


class BartClassifier(ClassifierMixin, _BartEstimator):
    """Probit BART for two classes. The parameters are those of `Bart`.

    After `fit`, `posterior_` gives draws and intervals for the probability of `classes_[1]`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, clusters: Any = None) -> Self:
        """Sample the posterior."""
        design, y = self._training_data(X, y, sample_weight, clusters)
        try:
            response = encode_response(y, outcome="binary")
        except ManyClassesError as error:
            raise ValueError(
                f"Only binary classification is supported, and y is {type_of_target(y)}. {error} "
                "Or use scikit-learn's OneVsRestClassifier."
            ) from None
        labels = y[[response.values.argmin(), response.values.argmax()]]
        self.classes_ = np.sort(labels)
        if self.classes_[0] != labels[0]:
            # scikit-learn's metrics expect its own order, in which "10" comes before "9".
            response = replace(response, values=1 - response.values, classes=(*labels[::-1],))
        return self._sample(design, response, sample_weight)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The posterior mean probability of each class at each row."""
        probability = self._mean(X)
        return np.column_stack([1 - probability, probability])

    def predict(self, X: Any) -> np.ndarray:
        """The more probable class at each row."""
        is_second = self._mean(X) > 0.5
        return self.classes_[is_second.astype(int)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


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
            random_state=random_state,
        )


class SoftBartRegressor(_SoftEstimator, BartRegressor):
    """`BartRegressor` with soft trees. The parameters are those of `SoftBart`."""


class SoftBartClassifier(_SoftEstimator, BartClassifier):
    """`BartClassifier` with soft trees. The parameters are those of `SoftBart`."""
