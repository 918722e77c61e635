import numpy as np
import pytest

from fitfit_jax.terms.forest.sums import Sums, log_likelihood_ratio


def test_the_ratio_of_a_large_quiet_node_survives_single_precision():
    variance, shrinkage = 1e-4, 0.3
    node, right = Sums(5e4, 1e6, 1e6), Sums(20_010.0, 4e5, 4e5)

    def evidence(partial, weight):
        return (partial**2 / (weight + shrinkage) / variance - np.log1p(weight / shrinkage)) / 2

    exact = evidence(29_990, 6e5) + evidence(20_010, 4e5) - evidence(5e4, 1e6)
    node, none, right = (Sums(*np.float32(sums)) for sums in (node, (0, 0, 0), right))
    found = log_likelihood_ratio(node, none, right, np.float32(variance), np.float32(shrinkage))
    assert found == pytest.approx(exact, abs=0.01)
