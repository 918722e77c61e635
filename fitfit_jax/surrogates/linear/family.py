"""The linear posterior summary of Hahn and Carvalho (2015)."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from fitfit_jax.data.columns import ColumnMap, Scale
from fitfit_jax.surrogates.linear import regression
from fitfit_jax.surrogates.link import Link, on_log_odds, standardise
from fitfit_jax.surrogates.protocol import PointwiseLoss
from fitfit_jax.surrogates.rows import Rows


class LinearFit(NamedTuple):
    intercept: Float[Array, ""]
    slopes: Float[Array, " width"]
    link: Link


@dataclass(frozen=True)
class Linear:
    """The projection of the fit on the variables' own values; logistic for probabilities.

    Example:
        >>> import fitfit_jax as ff
        >>> X, _, fit, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> ff.search(X, fit, surrogate=ff.Linear(), max_size=2).subsets[2]
        ('x1', 'x2')
    """

    scale: ClassVar[Scale] = "value"

    def fit(
        self,
        key: PRNGKeyArray,
        columns: Float[Array, "rows width"],
        mask: Bool[Array, " width"],
        target: Float[Array, " rows"],
        weights: Float[Array, " rows"],
        loss: PointwiseLoss,
    ) -> LinearFit:
        """Fit by weighted least squares, or by KL if the outcome is binary."""
        rows = Rows.of(columns, mask, target, weights)
        link, scores = standardise(rows.target, rows.shares, logistic=on_log_odds(loss))
        means = rows.shares @ rows.columns
        # A column that is constant on these rows would be left as rounding error, and be fitted.
        features = jnp.column_stack([jnp.ones_like(scores), (rows.columns - means) * rows.varies])
        penalty = jnp.zeros(features.shape[1], jnp.float32)
        products = regression.gram(features, rows.shares)
        coefficients = regression.least_squares(features, products, penalty, scores, rows.shares)
        if on_log_odds(loss):
            coefficients = regression.logistic(features, penalty, coefficients, rows, link)
        return LinearFit(coefficients[0] - means @ coefficients[1:], coefficients[1:], link)

    def predict(
        self, parameters: LinearFit, columns: Float[Array, "rows width"]
    ) -> Float[Array, " rows"]:
        """Evaluate the fitted plane."""
        return parameters.link(parameters.intercept + jnp.asarray(columns) @ parameters.slopes)

    def table(self, parameters: LinearFit, columns: ColumnMap, offset: float = 0.0) -> pd.DataFrame:
        """Each column's coefficient, per unit of its variable; in log-odds for probabilities."""
        slopes = np.asarray(parameters.slopes, np.float64) * float(parameters.link.scale)
        records = [
            (column.variable, column.label, slope * column.unit)
            for column, slope in zip(columns.columns, slopes, strict=False)
        ]
        return pd.DataFrame(records, columns=["variable", "term", "coefficient"])
