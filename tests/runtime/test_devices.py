import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import ks_2samp

import fitfit_jax as ff
from fitfit_jax.runtime.batching import spread


def platform(_):
    return jnp.zeros(1).device.platform


@pytest.mark.skipif(jax.default_backend() == "cpu", reason="needs an accelerator")
def test_only_wide_work_goes_to_the_accelerator_unless_the_caller_chooses():
    accelerator = jax.default_backend()

    def both_kinds(_):
        return [spread(platform, range(2), wide=wide)[0] for wide in (False, True)]

    with jax.default_device(None):
        assert spread(both_kinds, range(2)) == [["cpu", accelerator]] * 2
    for chosen in ("cpu", accelerator):
        with jax.default_device(chosen):
            assert spread(both_kinds, range(2)) == [[chosen, chosen]] * 2


@pytest.mark.skipif(jax.default_backend() == "cpu", reason="needs an accelerator")
def test_the_accelerator_gives_the_answers_of_the_cpu():
    X, y, f, truth = ff.simulate.linear(2000, 8)
    with jax.default_device(jax.default_backend()):
        model = ff.Bart.for_selection(num_warmup=200, num_draws=200, num_chains=2)
        result = ff.select(X, y, model=model, surrogate=ff.Linear())
        abc = ff.abc_forest(X, y, adaptive=False)
        assert set(result.selected) == set(abc.selected) == set(truth)
        fit = result.posterior.predict(X)
    with jax.default_device("cpu"):
        np.testing.assert_allclose(result.posterior.predict(X), fit, atol=1e-4)
        other = ff.abc_forest(X, y, adaptive=False, seed=1)
        assert ks_2samp(abc.discrepancies, other.discrepancies).pvalue > 1e-3
    assert np.sqrt(np.mean((fit - f) ** 2)) < 0.6


TWO_DEVICES = """
import threading, jax
jax.config.update("jax_num_cpu_devices", 2)
jax.config.update("jax_default_device", None)
from fitfit_jax.runtime import batching
batching.num_workers = lambda wide: 2
both_seated = threading.Barrier(2, timeout=60)

def where(_):
    return jax.numpy.zeros(1).device.id

def outer_and_inner(_):
    both_seated.wait()
    return where(_), *batching.spread(where, range(2))

assert sorted(batching.spread(outer_and_inner, range(2))) == [(0, 0, 0), (1, 1, 1)]
with jax.default_device(jax.devices("cpu")[1]):
    assert batching.spread(outer_and_inner, range(2)) == [(1, 1, 1)] * 2
"""


def test_tasks_share_out_the_devices_or_keep_to_the_one_that_the_caller_chose():
    subprocess.run([sys.executable, "-c", TWO_DEVICES], check=True)
