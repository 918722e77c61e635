"""Soft trees under other losses, and as functions to differentiate."""

import jax
import jax.flatten_util
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtri

import fitfit_jax as ff
from fitfit_jax.likelihoods.divergences import twice_bernoulli_kl
from fitfit_jax.losses import as_loss

RNG = np.random.default_rng(0)
X, NOISE = RNG.random((2048, 3)), RNG.standard_normal(2048)
CURVE = np.sin(6 * X[:, 0])


def pinball(target, prediction):
    return jnp.maximum(0.9 * (target - prediction), -0.1 * (target - prediction))


@pytest.mark.parametrize("unit", [1, 1e-8])
def test_an_asymmetric_loss_gives_the_quantile(fit, unit):
    # The second column moves the quantile but not the mean.
    spread = np.where(X[:, 1] > 0.5, 0.8, 0.2)
    target, quantile = CURVE + spread * NOISE, CURVE + spread * ndtri(0.9)
    held_out = fit(ff.SoftTrees(), X, unit * target[:1500], loss=pinball).held_out / unit
    for half in (X[1500:, 1] > 0.5, X[1500:, 1] <= 0.5):
        assert abs(np.mean((held_out - quantile[1500:])[half])) < 0.1
    assert np.mean(target[1500:] < held_out) == pytest.approx(0.9, abs=0.035)


@pytest.mark.parametrize(
    "loss", ["mae", lambda t, p: jnp.abs(t - p).mean()], ids=["built in", "over all points"]
)
def test_absolute_error_gives_the_median(fit, loss):
    target = CURVE + 0.5 * np.exp(NOISE)  # the noise has median 0.5 and mean 0.82
    held_out = fit(ff.SoftTrees(), X, target[:1500], loss=loss).held_out
    assert np.mean(held_out - CURVE[1500:]) == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("shift", [0, -7], ids=["even", "rare"])
def test_probabilities_are_copied(fit, shift):
    chances = expit(2 * CURVE + 3 * X[:, 1] * X[:, 2] + shift)
    held_out = fit(ff.SoftTrees(), X, chances[:500], outcome="binary").held_out
    error, null = (twice_bernoulli_kl(chances[500:], q).mean() for q in (held_out, chances.mean()))
    assert error < 0.02 * null


def test_what_is_left_out_is_averaged_as_a_probability_not_as_log_odds(fit):
    chances = np.where(X[:, 1] < 0.2, 1.0, 0.0)
    fitted = fit(ff.SoftTrees(), X[:, :1], chances, outcome="binary").fitted
    assert fitted.mean() == pytest.approx(chances.mean(), abs=0.02)


def test_certain_classes_give_probabilities_inside_the_interval(fit):
    classes = X[:, 0] + X[:, 1] > 1.2
    held_out = fit(ff.SoftTrees(), X, classes[:1000], outcome="binary").held_out
    assert ((held_out > 0) & (held_out < 1)).all()
    assert np.mean((held_out > 0.5) == classes[1000:]) > 0.97


def test_gradients_in_the_parameters_match_finite_differences(fit):
    family = ff.SoftTrees()
    result = fit(family, X, CURVE * X[:, 1] + 0.1 * NOISE, loss=pinball)
    columns = np.pad(result.column_map.transform(ff.encode(X)), ((0, 0), (0, 13)))
    with jax.enable_x64():
        flat, unflatten = jax.flatten_util.ravel_pytree(
            jax.tree.map(np.float64, jax.device_get(result.parameters.ensemble))
        )

        @jax.jit
        def loss(flat):
            parameters = result.parameters._replace(ensemble=unflatten(flat))
            return pinball(CURVE, family.predict(parameters, columns.astype(float))).mean()

        gradient = jax.jit(jax.grad(loss))(flat)
        for direction in np.random.default_rng(1).standard_normal((5, len(flat))):
            rise = loss(flat + 1e-7 * direction) - loss(flat - 1e-7 * direction)
            assert float(gradient @ direction) == pytest.approx(float(rise) / 2e-7, rel=1e-3)


def test_a_fitted_surrogate_has_the_slopes_of_its_predictions_and_of_the_truth():
    points = pd.DataFrame({"a": 100 + 50 * X[:1000, 0], "b": X[:1000, 1]})
    path = ff.search(points, np.sin(points.a / 10) * points.b, keep=["a", "b"])
    surrogate, inner = path.surrogates[-1], points[(abs(X[:1000, :2] - 0.5) < 0.45).all(axis=1)]
    slopes = np.asarray(jax.jit(jax.vmap(jax.grad(surrogate)))(inner.to_numpy()))
    truth = np.cos(inner.a / 10) * inner.b / 10, np.sin(inner.a / 10)
    for slope, true_slope, step in zip(slopes.T, truth, np.diag([0.01, 0.0002]), strict=True):
        rise = surrogate.predict(inner + step) - surrogate.predict(inner - step)
        np.testing.assert_allclose(slope, rise / (2 * step.sum()), atol=0.01 * true_slope.std())
        assert np.corrcoef(slope, true_slope)[0, 1] > 0.98


@pytest.mark.parametrize(
    "family", [ff.SoftTrees(), ff.BigTree(), ff.Linear(), ff.Additive()], ids=repr
)
@pytest.mark.parametrize("outcome", ["continuous", "binary"])
def test_families_trace_under_vmap_with_64_bit_types_switched_on(family, outcome):
    def fit_and_predict(mask):
        loss, ones = as_loss(None, outcome), np.ones(len(X))
        return family.predict(family.fit(jax.random.key(0), X, mask, X[:, 0], ones, loss), X)

    with jax.enable_x64():
        assert jax.eval_shape(jax.vmap(fit_and_predict), np.eye(3, dtype=bool)).shape == (3, len(X))
