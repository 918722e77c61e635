import threading
import time

import jax
import jax.numpy as jnp
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fitfit_jax.runtime import batching
from fitfit_jax.runtime.batching import spread, stop_if_abandoned
from fitfit_jax.runtime.compilation import compiled, padded_size, single_kernel


def test_results_keep_the_order_of_their_tasks_even_when_nested():
    seen = []
    found = spread(lambda a: spread(lambda b: a * b, range(3)), range(4), on_result=seen.append)
    assert found == [[a * b for b in range(3)] for a in range(4)]
    assert sorted(seen) == found


def test_a_failure_stops_the_other_tasks(monkeypatch):
    monkeypatch.setattr(batching, "num_workers", lambda wide: 2)
    started, finished = threading.Event(), []

    def work(task):
        if task == 0:
            started.wait(10)
            raise KeyError(task)
        started.set()
        for _ in range(1000):
            stop_if_abandoned()
            time.sleep(0.01)
        finished.append(task)

    with pytest.raises(KeyError):
        spread(work, range(4))
    assert not finished


def test_a_single_kernel_may_ignore_an_argument():
    def double(x, times, ignored):
        return jax.lax.fori_loop(0, times, lambda _, pair: (2 * pair[0], pair[1]), (x, ignored))[0]

    assert compiled(single_kernel(double))(jnp.ones(3), 4, jnp.ones(5)).tolist() == [16] * 3


@settings(derandomize=True)
@given(st.integers(0, 10**7), st.sampled_from([1, 32, 512]), st.sampled_from([1, 4]))
def test_padding_is_enough_and_bounded(size, least, steps):
    padded = padded_size(size, least=least, steps_per_doubling=steps)
    assert size <= padded <= max(size + least, size * (1 + 1 / steps))
    assert padded % least == 0
    assert padded_size(padded, least=least, steps_per_doubling=steps) == padded
