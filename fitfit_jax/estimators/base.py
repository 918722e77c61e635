"""scikit-learn's conventions for input and randomness, in front of the library's own encoder."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from narwhals.dependencies import is_into_dataframe
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from fitfit_jax.data.censored import as_censored
from fitfit_jax.data.declared_clusters import with_clusters
from fitfit_jax.data.design import Design
from fitfit_jax.data.encoder import encode
from fitfit_jax.data.response import check_aligned

# Text and gaps are the encoder's to read, and infinite values its to refuse by name.
_AS_IT_IS: dict[str, Any] = {"dtype": None, "ensure_all_finite": False}


class TableEstimator(BaseEstimator):
    """Takes arrays as scikit-learn does, and data frames whole: with factors, dates and gaps."""

    random_state: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags

    def _training_data(
        self, X: Any, y: Any, sample_weight: Any = None, clusters: Any = None
    ) -> tuple[Design, Any]:
        check_aligned(X, y, "y")
        check_aligned(X, sample_weight, "sample_weight")
        checked = validate_data(self, X, skip_check_array=is_into_dataframe(X), **_AS_IT_IS)
        check_aligned(X, clusters, "clusters")
        if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
            y = pd.Categorical(y)
        elif not as_censored(y):
            y = column_or_1d(y, warn=True)
        return encode(with_clusters(checked, clusters)), y

    def _points(self, X: Any) -> Any:
        """A frame is left for the encoder to match by name, in any order."""
        check_is_fitted(self)
        if is_into_dataframe(X) and hasattr(self, "feature_names_in_"):
            return X
        return validate_data(self, X, reset=False, **_AS_IT_IS)

    def _settings(self) -> dict[str, Any]:
        """The parameters by the library's names. A whole `random_state` is the seed itself."""
        settings = self.get_params(deep=False)
        seed = settings.pop("random_state")
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(np.iinfo(np.int32).max)
        return {**settings, "seed": int(seed)}
