"""The queue of columns against a ridge regression solved afresh."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from fitfit_jax.terms.forest.soft.basis import leaf_values
from fitfit_jax.terms.forest.soft.regression import CONSTANT, TARGET, Regression
from fitfit_jax.terms.forest.soft.urn import _log_rising

NUM_SEATS, RIDGE = 16, 0.5
joined, without_front, draw = map(
    jax.jit, (Regression.joined, Regression.without_front, Regression.draw)
)


def solved(sums, queue):
    """The log evidence, and the mean and covariance of the coefficients."""
    precision = sums[np.ix_(queue, queue)] + RIDGE * np.eye(len(queue))
    mean = np.linalg.solve(precision, sums[queue, TARGET])
    evidence = (mean @ sums[queue, TARGET] - np.linalg.slogdet(precision / RIDGE)[1]) / 2
    return evidence, mean, np.linalg.inv(precision)


@pytest.mark.parametrize("seed", range(5))
def test_any_history_of_joining_and_leaving_gives_the_regression_on_those_left(seed):
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(NUM_SEATS, 4)) @ rng.normal(size=(4, 30))
    columns += 0.1 * rng.normal(size=columns.shape)
    sums, queue = columns @ columns.T, [CONSTANT]
    rows = jnp.asarray(sums, jnp.float32)
    regression, _ = joined(Regression.empty(NUM_SEATS), CONSTANT, rows[CONSTANT], RIDGE)
    for _ in range(60):
        if len(queue) > rng.integers(2, 12):
            regression = without_front(regression)
            del queue[1]
        seat = rng.choice(sorted(set(range(1, NUM_SEATS)) - set(queue)))
        regression, gain = joined(regression, seat, rows[seat], RIDGE)
        assert_allclose(gain, solved(sums, [*queue, seat])[0] - solved(sums, queue)[0], 1e-3, 5e-3)
        queue.append(seat)

    _, mean, covariance = solved(sums, queue)
    centre = draw(regression, jnp.zeros(NUM_SEATS, jnp.float32))
    steps = np.array([draw(regression, unit) - centre for unit in np.eye(NUM_SEATS, dtype="f4")])
    assert_allclose(np.asarray(centre)[queue], mean, atol=2e-3)
    assert_allclose(steps[:, queue].T @ steps[:, queue], covariance, atol=2e-3)
    assert not np.delete(steps, queue, axis=1).any()


@pytest.mark.parametrize("num_leaves", [2, 3, 7])
def test_independent_coefficients_give_independent_leaves_less_their_mean(num_leaves):
    values = leaf_values(np.eye(8, dtype=np.float32)[:, 1:num_leaves])[:num_leaves]
    assert_allclose(values @ values.T, np.eye(num_leaves) - 1 / num_leaves, atol=1e-6)


def test_the_urns_rising_factorial_is_the_sum_of_its_logs():
    start, count = np.meshgrid(np.float32(10.0 ** np.arange(-9, 9)), np.float32([0, 1, 2, 7, 90]))
    exact = np.vectorize(lambda s, c: np.log1p(np.arange(c) / float(s)).sum())(start, count)
    np.testing.assert_allclose(_log_rising(start, count), exact, rtol=1e-5, atol=1e-4)
