import jax
import numpy as np
import pandas as pd
import pytest

from fitfit_jax.data.response import encode_data
from fitfit_jax.models.bart.problem import Problem
from fitfit_jax.models.bart.xbart import XBart
from fitfit_jax.runtime.bitsets import from_row_values, pack
from fitfit_jax.terms.forest.grow import histograms
from tests.terms import reference


@pytest.mark.parametrize("on_cpu", [True, False], ids=["row by row", "by scatter"])
def test_histograms_equal_bincount(on_cpu, monkeypatch):
    """With more variables than one pass takes, and more levels than a byte holds."""
    monkeypatch.setattr(histograms, "on_cpu", lambda: on_cpu)
    rng, n = np.random.default_rng(0), 900
    X = pd.DataFrame(np.where(rng.random((n, 18)) < 0.1, np.nan, rng.random((n, 18))))
    X[18] = pd.Categorical(rng.permutation(n) % 300)
    weights = rng.exponential(size=n) * (rng.random(n) < 0.8)
    design, response = encode_data(X, rng.normal(size=n))
    problem = Problem.of(XBart(), design, response, weights)
    data, y = reference.forest_data(problem), problem.model.observed.y
    bins = histograms.unpack_bins(data.predictors)[:19]
    among = rng.random(n) < 0.4

    @jax.jit
    def add_up(bins, rows, data):
        return histograms.histogram(bins, histograms.as_pairs(y, data), rows, data)

    found = add_up(bins, pack(among, len(data.rows)), data)
    y, weights = (from_row_values(values)[:n] * among for values in (y, data.weights))
    for sums, values in zip(found, (weights * y, weights, weights > 0), strict=True):
        expected = [np.bincount(row.clip(max=511), values, 512) for row in design.bins()]
        np.testing.assert_allclose(sums, expected, rtol=1e-5, atol=1e-5)
