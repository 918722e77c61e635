import jax
import numpy as np
import pytest
from scipy import stats

from fitfit_jax.runtime import randomness

SIZE = 50_000


def bits(*shape):
    return np.random.default_rng(0).integers(2**32, size=shape, dtype=np.uint32)


@pytest.mark.parametrize("bound", [-30.0, -1.0, 0.0, 3.0, 8.9, 9.1, 40.0])
def test_truncated_normals_are_right_far_into_the_tail(bound):
    draws = jax.jit(randomness.normal_above)(bits(SIZE), bound)
    assert stats.kstest(np.asarray(draws, float), stats.truncnorm(bound, np.inf).cdf).pvalue > 1e-3


def test_the_extreme_bits_give_finite_draws():
    bits = np.array([[0], [2**32 - 1]], np.uint32)
    assert np.isfinite(randomness.normal_above(bits, np.linspace(-50, 50, 1001))).all()


@pytest.mark.parametrize("shape", [1e-3, 0.5, 2.0, 300.0, 5e5])
def test_log_gamma_draws_follow_their_distribution(shape):
    draws = jax.jit(randomness.log_gamma)(bits(randomness.GAMMA_WORDS, SIZE), shape)
    assert stats.kstest(np.asarray(draws, float), stats.loggamma(shape).cdf).pvalue > 1e-3
