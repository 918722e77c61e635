import jax
import numpy as np
import numpyro
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from numpyro import distributions as dist
from numpyro.infer import HMC, MCMC
from scipy import special, stats

from fitfit_jax.data import simulate
from fitfit_jax.data.response import encode_data
from fitfit_jax.models.adapters.numpyro_adapter import from_numpyro
from fitfit_jax.models.network.model import NeuralNet
from fitfit_jax.runtime.batching import spread

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.standard_normal((40, 2)), columns=["a", "b"])
SLOPES = rng.standard_normal((30, 2))
SMALL = NeuralNet(num_hidden=8, num_warmup=100, num_draws=60, num_chains=2, num_leapfrog=16)


def regression(x, y=None):
    slopes = numpyro.sample("slopes", dist.Normal().expand([2]).to_event())
    noise = numpyro.sample("noise", dist.HalfNormal())
    mean = numpyro.deterministic("mean", x @ slopes)
    with numpyro.plate("rows", len(x)):
        numpyro.sample("y", dist.Normal(mean, noise), obs=y)


def logistic(x, y=None):
    slopes = numpyro.sample("slopes", dist.Normal().expand([2]).to_event())
    numpyro.sample("y", dist.Bernoulli(logits=x @ slopes), obs=y)


@pytest.mark.slow
def test_an_mcmc_run_predicts_new_points_by_name():
    mcmc = MCMC(
        HMC(regression, step_size=0.03, adapt_step_size=False, adapt_mass_matrix=False),
        num_warmup=0,
        num_samples=10,
        num_chains=2,
        chain_method="vectorized",
        progress_bar=False,
    )
    mcmc.run(jax.random.key(0), X.to_numpy(), (X.a + rng.standard_normal(40)).to_numpy())
    posterior = from_numpyro(regression, mcmc, X)
    new = X[:7] + 1
    expected = np.asarray(mcmc.get_samples()["slopes"]) @ new.to_numpy().T
    assert_allclose(posterior.draws(new[["b", "a"]]), expected, atol=1e-5)
    assert_allclose(posterior.predict(new), expected.mean(axis=0), atol=1e-5)
    assert_allclose(from_numpyro(regression, mcmc, X, site="mean").draws(new), expected, atol=1e-5)
    assert_allclose(posterior.sigma, mcmc.get_samples(group_by_chain=True)["noise"])


def test_a_bernoulli_site_gives_probabilities_from_any_thread():
    posterior = from_numpyro(logistic, {"slopes": SLOPES}, X)
    assert (posterior.outcome, posterior.sigma) == ("binary", None)
    expected = special.expit(SLOPES @ X.to_numpy().T)
    for draws in spread(lambda size: posterior.draws(X[:size]), range(30, 34)):
        assert_allclose(draws, expected[:, : draws.shape[1]], atol=1e-5)


def test_a_table_with_factors_needs_inputs():
    table = X.assign(b=np.where(X.b > 0, "yes", "no"))
    with pytest.raises(ValueError, match="pass inputs="):
        from_numpyro(logistic, {"slopes": SLOPES}, table)

    def inputs(rows):
        return np.column_stack([rows.a, rows.b == "yes"])

    posterior = from_numpyro(logistic, {"slopes": SLOPES}, table, inputs=inputs)
    assert_allclose(posterior.draws(table), special.expit(SLOPES @ inputs(table).T), atol=1e-5)


def test_missing_draws_and_wrong_sites_are_named():
    with pytest.raises(ValueError, match=r"\['noise', 'y'\]"):
        from_numpyro(regression, {"slopes": SLOPES}, X)
    with pytest.raises(ValueError, match="no site 'mu'"):
        from_numpyro(logistic, {"slopes": SLOPES}, X, site="mu")
    with pytest.raises(TypeError, match="samples must be"):
        from_numpyro(logistic, SLOPES, X)


def curve(seed):
    x = np.random.default_rng(seed).uniform(-2, 2, (300, 3))
    return x, x[:, 0] ** 2 + x[:, 1]


def test_the_network_learns_a_curve_and_its_noise_in_any_units():
    x, f = curve(1)
    y = f + 0.3 * np.random.default_rng(2).standard_normal(300)
    posterior = SMALL.sample(*encode_data(x, 1e9 + 1e-3 * y), weights=None, seed=0)
    new, truth = curve(3)
    assert np.std(1e3 * (posterior.predict(new) - 1e9) - truth) < 0.25
    assert 1e3 * posterior.sigma.mean() == pytest.approx(0.3, rel=0.2)
    assert posterior.draws(new).shape == (120, 300)


def test_the_networks_weights_are_precisions_and_zero_hides_a_row():
    x, f = curve(1)
    weights = np.resize([0, 100.0, 400.0], 300)
    y = f + np.random.default_rng(2).normal(0, 5 / np.sqrt(np.maximum(weights, 1)))
    fits = [
        SMALL.sample(*encode_data(x, np.where(weights > 0, y, hidden)), weights=weights, seed=0)
        for hidden in (0, 1e6)
    ]
    assert_array_equal(fits[0].predict(x), fits[1].predict(x))
    assert fits[0].sigma.mean() == pytest.approx(5, rel=0.2)


@pytest.mark.slow
def test_the_network_gives_probabilities_for_a_binary_outcome():
    X, y, f, _ = simulate.probit(simulate.linear(1500, 6))
    posterior = SMALL.sample(*encode_data(X[:1000], y[:1000]), weights=None, seed=0)
    assert np.abs(posterior.predict(X[1000:]) - f[1000:]).mean() < 0.06
    assert stats.spearmanr(posterior.predict(X[1000:]), f[1000:]).statistic > 0.97


def test_bad_network_settings_are_named():
    with pytest.raises(ValueError, match="num_hidden must be a whole number"):
        NeuralNet(num_hidden=0)
