import blackjax
import jax
import numpy as np
import pytest

import fitfit_jax as ff

X = np.random.default_rng(0).random((200, 3))
F = 100 + 4 * (X[:, 0] > 0.5)
Y = F + np.random.default_rng(1).normal(0, 0.5, 200)


@pytest.fixture(scope="module")
def kernel():
    return ff.bart_kernel(X, Y, num_trees=20, num_slots=16)


@pytest.mark.slow
def test_blackjax_runs_a_batch_of_chains(kernel):
    def run(key):
        return blackjax.util.run_inference_algorithm(
            key,
            kernel,
            300,
            initial_state=kernel.init(),
            transform=lambda state, info: (kernel.fit(state), kernel.sigma(state), info.overflow),
        )[1]

    f, sigma, overflow = jax.jit(jax.vmap(run))(jax.random.split(jax.random.key(0), 2))
    assert not overflow.any()
    assert not np.array_equal(sigma[0], sigma[1])
    np.testing.assert_allclose(sigma[:, 100:].mean(axis=1), 0.5, atol=0.1)
    assert np.sqrt(np.mean((f[:, 100:].mean(axis=(0, 1)) - F) ** 2)) < 0.3


@pytest.mark.slow
def test_a_step_is_pure_and_follows_a_new_response(kernel):
    state, key = kernel.init(), jax.random.key(0)
    np.testing.assert_array_equal(*(kernel.step(key, state)[0].residual for _ in range(2)))
    state = kernel.with_response(state, 204 - Y)
    for key in jax.random.split(jax.random.key(1), 200):
        state, _ = kernel.step(key, state)
    assert np.corrcoef(kernel.fit(state), F)[0, 1] < -0.9


@pytest.mark.slow
def test_a_full_tree_is_reported_and_stays_whole():
    with jax.enable_x64(True):
        kernel = ff.bart_kernel(X, Y, num_trees=20, num_slots=2)
        state, overflows = kernel.init(), []
        for key in jax.random.split(jax.random.key(0), 100):
            state, info = kernel.step(key, state)
            overflows.append(bool(info.overflow))
        assert overflows[:2] == [False, True]
        assert np.corrcoef(kernel.fit(state), F)[0, 1] > 0.9
