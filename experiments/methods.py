"""The methods of the selection study. Each maps (X, y, seed) to the variables that it selects."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LassoCV
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

import fitfit_jax as ff


def default(X: pd.DataFrame, y: np.ndarray, *, seed: int) -> Any:
    return ff.select(X, y, seed=seed)


def hard_trees(X: pd.DataFrame, y: np.ndarray, *, seed: int) -> Any:
    model = ff.Bart.for_selection(likelihood=None, pool_factors=False)
    return ff.select(X, y, model=model, seed=seed)


def tutorial(X: pd.DataFrame, y: np.ndarray, *, seed: int) -> Any:
    """Forward search by big trees, in sample. The tutorial picks the size by eye; we, by rule."""
    posterior = ff.fit_bart(X, y, seed=seed)
    path = ff.search(X, posterior, method="forward", surrogate=ff.BigTree(), scoring="in_sample")
    return ff.posterior_loss(posterior, path).choose(probability=0.9)


def abc(X: pd.DataFrame, y: np.ndarray, *, seed: int) -> Any:
    return ff.abc_forest(X, y, adaptive=False, num_simulations=500, seed=seed)


def sparse_median(X: pd.DataFrame, y: np.ndarray, *, seed: int) -> Any:
    """The variables that more than half of the forests use, under the Dirichlet prior."""
    posterior = ff.fit_bart(X, y, sparse=True, num_trees=50, seed=seed)
    return X.columns[(posterior.split_counts > 0).mean(axis=(0, 1)) > 0.5]


def lasso(X: pd.DataFrame, y: np.ndarray, *, seed: int) -> Any:
    """The penalty of least cross-validated squared error. A binary y is taken as 0 and 1."""
    return X.columns[LassoCV().fit(scale(X), y).coef_ != 0]


def permutation(X: pd.DataFrame, y: np.ndarray, *, seed: int) -> Any:
    """A random forest's importances on a held-out quarter, two standard deviations above zero."""
    is_binary = len(np.unique(y)) == 2
    forest = (RandomForestClassifier if is_binary else RandomForestRegressor)(random_state=seed)
    x, unseen_x, y, unseen_y = train_test_split(X.to_numpy(), y, random_state=seed)
    scoring = "neg_brier_score" if is_binary else "neg_mean_squared_error"
    found = permutation_importance(
        forest.fit(x, y), unseen_x, unseen_y, scoring=scoring, random_state=seed
    )
    return X.columns[found.importances_mean > 2 * found.importances_std]


METHODS = {
    method.__name__: method
    for method in (default, hard_trees, tutorial, abc, sparse_median, lasso, permutation)
}
