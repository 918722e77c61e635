"""Every kernel of the main job is fit for accelerators, as far as can be told without one."""

import re
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import fitfit_jax as ff
from fitfit_jax.runtime import compilation, lockstep

X, Y, F, _ = DATA = ff.simulate.friedman(100, 5)
FITS = {
    "hard trees": lambda: ff.fit_bart(X, Y, sparse=True, k="learned"),
    "soft trees": lambda: ff.fit_soft_bart(X, Y),
    "flexible errors": lambda: ff.fit_soft_bart(X, Y, likelihood="flexible"),
    "clusters": lambda: ff.fit_soft_bart(X, Y, clusters=np.arange(100) // 5),
    "probit": lambda: ff.fit_soft_bart(*ff.simulate.probit(DATA)[:2]),
    "categorical": lambda: ff.fit_soft_bart(*ff.simulate.categorical(DATA)[:2]),
    "ordinal": lambda: ff.fit_soft_bart(*ff.simulate.ordinal(DATA)[:2]),
    "counts": lambda: ff.fit_soft_bart(*ff.simulate.counts(DATA)[:2], outcome="count"),
    "survival": lambda: ff.fit_soft_bart(*ff.simulate.survival(DATA)[:2], likelihood="flexible"),
    "abc": lambda: ff.abc_forest(X, Y),
    "soft surrogates": lambda: ff.search(X, F),
    "surrogates of probabilities": lambda: ff.search(X, F / 40, outcome="binary"),
    "big trees": lambda: ff.search(X, F, surrogate=ff.BigTree()),
    "additive surrogates": lambda: ff.search(X, F, surrogate=ff.Additive()),
    "linear surrogates": lambda: ff.search(X, F, surrogate=ff.Linear()),
}


class FirstCall(BaseException):
    """Stands where a `Lockstep` would, and ends the work at its first compiled call."""

    def call(self, batched, arguments):
        self.function, self.arguments = batched.__wrapped__, arguments
        raise self


def problems(function, arguments):
    """What a batch of such calls would ask of a GPU or TPU that one of them cannot give."""
    batch = jax.tree.map(lambda leaf: np.stack([leaf] * 2), arguments)
    traced = jax.jit(function).trace(*batch)
    if "callback" in str(traced.jaxpr):
        return {"callback"}
    texts = (traced.lower(lowering_platforms=(name,)).as_text() for name in ("cuda", "tpu"))
    return set(re.findall(r"f64|infeed|outfeed|stablehlo\.(?:send|recv)|lapack", "".join(texts)))


@pytest.fixture
def first_call(as_on_an_accelerator, monkeypatch):
    def check(work):
        with as_on_an_accelerator():
            with monkeypatch.context() as patch:
                patch.setattr(lockstep, "current", SimpleNamespace(get=FirstCall))
                with pytest.raises(FirstCall) as call:
                    work()
            return problems(call.value.function, call.value.arguments)

    return check


@pytest.mark.parametrize("name", FITS)
@pytest.mark.slow
def test_a_fit_lowers_with_no_float64_and_no_host(name, first_call):
    assert first_call(FITS[name]) == set()


@pytest.mark.parametrize("fit", [ff.fit_bart, ff.fit_soft_bart])
@pytest.mark.slow
def test_predictions_lower(fit, first_call):
    posterior = fit(X, Y, num_trees=20, num_warmup=10, num_draws=10)
    assert first_call(lambda: posterior.draws(X)) == set()


@pytest.mark.parametrize("loss", ["rmse", "mae", "kl"])
def test_losses_lower(loss, first_call):
    path = ff.search(X, F / 40, surrogate=ff.Linear(), max_size=1)
    assert first_call(lambda: ff.posterior_loss(np.stack([F, F]) / 40, path, loss)) == set()


def test_the_check_sees_a_trip_to_the_host_and_a_float64():
    def on_host(x):
        return jax.pure_callback(np.sin, x, x, vmap_method="sequential")

    with jax.enable_x64():
        assert problems(jax.numpy.sin, (np.float64(1),)) == {"f64"}
    assert "callback" in problems(on_host, (np.float32(1),))


@pytest.mark.slow
def test_without_the_private_attribute_only_speed_is_lost(monkeypatch, replace_in_sampler):
    def fit():
        return ff.fit_bart(X, Y, num_trees=20, num_warmup=0, num_draws=20, num_chains=1).draws(X)

    usual = fit()
    replace_in_sampler(compilation, "_as_kernel", lambda results: results)
    np.testing.assert_allclose(fit(), usual, atol=1e-3)
