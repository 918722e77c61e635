"""Geweke's (2004) test of flexible errors under a forest: steps that alternate with fresh data
must leave the prior in place. The data and the prior's moments are worked out here."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import special

import fitfit_jax as ff
from fitfit_jax.data.response import encode_data
from fitfit_jax.likelihoods.flexible import likelihood, ramps, shape, spread
from fitfit_jax.models.bart.problem import Problem
from fitfit_jax.runtime import traces
from fitfit_jax.runtime.bitsets import keep, to_row_values
from tests.terms import reference

pytestmark = pytest.mark.usefixtures("on_host")

NUM_SWEEPS, MAX_Z, NUM_TREES = 60_000, 5, 2
ROWS_PER_WILD, OFF_WEIGHT, ROUGH_SIGMA = 9, 15, 0.3
ROW = np.arange(8)
X = pd.DataFrame({"four": ROW % 4, "level": list("aabbccab")})


def z_scores():
    settings = ff.Bart(NUM_TREES, min_leaf_size=0, base=0.5, likelihood="flexible")
    model = Problem.of(settings, *encode_data(X, ROW), weights=1 + ROW % 3).model
    errors = model.likelihood._replace(
        spread=model.likelihood.spread._replace(off_weight=np.float32(OFF_WEIGHT)),
        rough_sigma=np.float32(ROUGH_SIGMA),
        blur=0 * model.likelihood.blur,
        rows_per_wild=np.float32(ROWS_PER_WILD),
    )
    model = jax.device_put(model._replace(likelihood=errors))
    weights = jnp.where(model.observed.weights > 0, model.observed.weights, 1)

    def simulate(key, state):
        keys, size, own = jax.random.split(key, 4), state.fit.shape, state.likelihood
        inside = jax.vmap(lambda box: box.rows(model.likelihood.spread.predictors))(own.boxes)
        log_spread = keep(inside, own.boxes.height[:, None, None]).sum(axis=0)
        log_spread += own.ramps.rise.sum() * to_row_values(ROW % 4 * 4 / 15 - 0.5, 32)
        sd = ROUGH_SIGMA * jnp.exp(log_spread) / weights**0.5
        mixture = shape.Mixture.of(own.shape)
        part = jnp.searchsorted(
            shape.SHARES.cumsum()[:-1], jax.random.uniform(keys[0], size), method="compare_all"
        )
        error = mixture.mean[part] + mixture.sd[part] * jax.random.normal(keys[1], size)
        is_wild = jax.random.uniform(keys[2], size) < jax.nn.sigmoid(own.shape[3])
        return jnp.where(is_wild, 30 * jax.random.cauchy(keys[3], size), state.fit + sd * error)

    def alternate(state, key):
        data_key, step_key = jax.random.split(key)
        observed = model.observed._replace(y=simulate(data_key, state))
        state = model._replace(observed=observed).step(step_key, state)
        return state, (*state.likelihood[:3], state.fit[0, 0])

    keys = jax.random.split(jax.random.key(0), NUM_SWEEPS)
    shapes, boxes, trends, f = jax.device_get(jax.lax.scan(alternate, model.init(16), keys)[1])

    standard = {
        **dict(zip(("tails", "bend", "skew"), (shapes[:, :3] / shape.PRIOR_SD).T, strict=True)),
        "constant": boxes.height[:, 0] / spread.CONSTANT_SD,
        "f": f / np.sqrt(NUM_TREES * model.terms[-1].prior.leaf_variance),
    }
    num_on = (spread.NUM_BOXES - 1) / (1 + OFF_WEIGHT)
    odds = ramps.ON_CHANCE / (1 - ramps.ON_CHANCE) / 2  # the factor takes none
    num_ramps = ramps.NUM_RAMPS * odds / (1 + odds)
    moments = {
        "ramps": (trends.is_on.sum(axis=1), num_ramps),
        "rises squared": ((trends.rise**2).sum(axis=1), num_ramps * ramps.RISE_SD**2),
        **{name: (values, 0) for name, values in standard.items()},
        **{f"{name} squared": (values**2, 1) for name, values in standard.items()},
        "wild": (shapes[:, 3], special.digamma(1) - special.digamma(ROWS_PER_WILD)),
        "boxes": ((boxes.num_rules > 0).sum(axis=1), num_on),
        "two rules": ((boxes.num_rules == 2).sum(axis=1), num_on * spread.TWO_RULES),
        "on the factor": (
            ((boxes.num_rules > 0) * (boxes.rule[..., 0] >> 14)).sum(axis=1),
            num_on / 2,
        ),
        "steps": (boxes.height[:, 1:].sum(axis=1), 0),
        "steps squared": ((boxes.height[:, 1:] ** 2).sum(axis=1), num_on * spread.STEP_SD**2),
    }
    scores = {name: float(reference.z_scores(*pair)) for name, pair in moments.items()}
    print({name: round(z, 1) for name, z in scores.items()})
    return np.abs(list(scores.values()))


@pytest.mark.slow
def test_the_prior_is_recovered():
    assert z_scores().max() < MAX_Z


def _without_skew(self, height, whole=spread.Evidence.log_likelihood):
    return whole(self._replace(cross=0 * self.cross), height)


BREAKS = {
    "the spread ignores the skew": (spread.Evidence, "log_likelihood", _without_skew),
    "no proposal density": (spread, "log_prior_over_proposal", lambda height, *_: -(height**2)),
    "ramps have no prior": (ramps, "log_prior_over_proposal", lambda rise, *_: -(rise**2)),
    "wild values cost nothing": (likelihood, "wild_density", lambda y: 1 + 0 * y),
}


@pytest.mark.slow
@pytest.mark.parametrize("fault", BREAKS)
def test_recovery_fails_when_an_update_is_broken(fault, monkeypatch):
    monkeypatch.setattr(*BREAKS[fault])
    monkeypatch.setattr(traces, "_file_for", lambda *_: None)
    jax.clear_caches()
    try:
        assert not z_scores().max() < MAX_Z
    finally:
        jax.clear_caches()
