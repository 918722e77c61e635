import threading

import jax
import numpy as np
import pandas as pd
import pytest

import fitfit_jax as ff
from fitfit_jax.runtime import lockstep
from fitfit_jax.runtime.compilation import compiled

scaled = compiled(lambda power, x: x**power, num_static=1)


@pytest.fixture
def batches(monkeypatch):
    """How many threads each batched call serves."""
    sizes, answer = [], lockstep.Lockstep._answer

    def counted(self, kind, calls, width):
        sizes.append(len(calls))
        answer(self, kind, calls, width)

    monkeypatch.setattr(lockstep.Lockstep, "_answer", counted)
    monkeypatch.setattr("fitfit_jax.studies.replicates.num_workers", lambda wide: 1)
    return sizes


def wandering(number):
    """Each input makes its own number of calls, with one of two shapes and one of two codes."""
    x = np.full(1 + number % 2, number, np.float32)
    for _ in range(number % 3):
        x = scaled(1 + (number > 9), x) + 1
    return np.asarray(x).tolist()


def test_calls_that_are_alike_are_batched_and_each_gets_its_own_result(
    as_on_an_accelerator, batches
):
    expected = [wandering(number) for number in range(20)]
    assert ff.map_replicates(wandering, range(20)) == expected
    with as_on_an_accelerator():
        assert ff.map_replicates(wandering, range(20)) == expected
        assert ff.map_replicates(wandering, []) == []
    assert sum(batches) == sum(number % 3 for number in range(20))
    assert len(batches) == 2 * 2 * 2


@pytest.mark.parametrize("fails", [lambda: 1 / 0, lambda: compiled(lambda x: 1 / 0)(1)])
def test_one_failure_ends_the_batch_with_its_own_error(fails, as_on_an_accelerator):
    def work(number):
        return fails() if number == 3 else wandering(number)

    with as_on_an_accelerator(), pytest.raises(ZeroDivisionError):
        ff.map_replicates(work, range(6))


def test_keys_are_batched_and_large_arguments_go_a_few_at_a_time(
    as_on_an_accelerator, batches, monkeypatch
):
    draw = compiled(lambda key, x: jax.random.uniform(key) + x.sum())

    def work(seed):
        return float(draw(jax.random.key(seed), np.zeros(100, np.float32)))

    monkeypatch.setattr(lockstep, "_MOST_BYTES", 1000)
    expected = [work(seed) for seed in range(5)]
    with as_on_an_accelerator():
        assert ff.map_replicates(work, range(5)) == expected
    assert batches == [2, 2, 1]


def test_a_lock_around_a_fit_is_no_deadlock(as_on_an_accelerator, monkeypatch):
    monkeypatch.setattr(lockstep, "_PATIENCE_SECONDS", 0.05)
    lock = threading.Lock()

    def work(number):
        with lock:
            return float(scaled(2, np.float32(number)))

    with as_on_an_accelerator():
        assert ff.map_replicates(work, range(3)) == [0, 1, 4]


@pytest.mark.parametrize("forest", [ff.Bart, ff.SoftBart])
@pytest.mark.slow
def test_a_study_in_batches_gives_the_same_table(forest, as_on_an_accelerator, batches):
    def method(X, y, *, seed):
        model = forest(num_trees=5, num_warmup=60, num_draws=60, num_chains=1)
        return ff.select(X, y, model=model, surrogate=ff.Linear(), max_size=3, seed=seed)

    def simulator(n, p, *, seed):
        return ff.simulate.linear(n, p, seed=seed, coefficients=(2.0, -1.5))

    def study():
        return ff.run_study([ff.Scenario("small", simulator, 200, 4)], {"m": method}, 3)

    plain = study()
    with as_on_an_accelerator():
        batched = study()
    assert max(batches) == 3
    exact = ["scenario", "method", "replicate", "f1", "selected"]
    pd.testing.assert_frame_equal(batched[exact], plain[exact])
    np.testing.assert_allclose(batched["held_out_loss"], plain["held_out_loss"], rtol=0.05)
