"""The neural network as a NumPyro model, and one chain of BlackJAX's HMC on it.

One tanh layer, with a scale for each input variable (Neal's 1996 relevance determination).
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from fitfit_jax.data.response import Outcome
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.models.adapters.numpyro_adapter import numpyro_lock
from fitfit_jax.runtime.compilation import compiled

Layers = dict[str, Any]

_CLIMB_STEPS = 1000


def network(layers: Layers, columns: Float[Array, "rows columns"]) -> Float[Array, " rows"]:
    """The network's output: the standardised mean, or the log odds."""
    hidden = jnp.tanh(columns @ layers["input_weights"] + layers["hidden_biases"])
    return hidden @ layers["output_weights"] + layers["bias"]


def network_model(
    num_hidden: int,
    outcome: Outcome,
    num_variables: int,
    columns: Float[Array, "rows columns"],
    owners: Int[Array, " columns"],
    y: Float[Array, " rows"],
    weights: Float[Array, " rows"],
) -> Layers:
    """The NumPyro model. It returns the network's weights; `owners` maps columns to variables."""
    import numpyro
    from numpyro import distributions as dist

    def normal(name: str, *shape: int) -> Array:
        return numpyro.sample(name, dist.Normal().expand(shape).to_event())

    relevance = jnp.exp(1.5 * normal("relevance", num_variables) - 1) / np.sqrt(num_variables)
    size = jnp.exp(normal("size")) / np.sqrt(num_hidden)
    layers = {
        "input_weights": relevance[owners, None] * normal("input", len(owners), num_hidden),
        "hidden_biases": normal("hidden", num_hidden),
        "output_weights": size * normal("output", num_hidden),
        "bias": 2 * normal("bias"),
    }
    kind = OUTCOMES[outcome]
    sigma = jnp.exp(normal("noise") - 1) if kind.has_scale else None
    numpyro.factor("y", kind.log_likelihood(y, network(layers, columns), weights, sigma))
    return layers | {"sigma": sigma}


def _sample_chain(
    settings: Any, outcome: Outcome, num_variables: int, key: PRNGKeyArray, *data: Array
) -> tuple[Layers, Float[Array, " draws"]]:
    import blackjax
    from numpyro import handlers
    from numpyro.infer.util import log_density

    arguments = (settings.num_hidden, outcome, num_variables, *data)
    start_key, warmup_key, draw_key = jax.random.split(key, 3)
    with numpyro_lock:
        sites = handlers.trace(handlers.seed(network_model, start_key)).get_trace(*arguments)
    prior_draw = {name: site["value"] for name, site in sites.items() if not site["is_observed"]}

    def log_posterior(parameters: Layers) -> Array:
        with numpyro_lock:
            return log_density(network_model, arguments, {}, parameters)[0]

    start = _climb(log_posterior, prior_draw)
    warmup = blackjax.window_adaptation(
        blackjax.hmc,
        log_posterior,
        initial_step_size=0.01,
        num_integration_steps=settings.num_leapfrog,
    )
    (state, tuned), _ = warmup.run(warmup_key, start, settings.num_warmup)
    sampler = blackjax.hmc(log_posterior, **tuned)

    def step(state: Any, key: PRNGKeyArray) -> tuple[Any, tuple[Layers, Array]]:
        state, info = sampler.step(key, state)
        with numpyro_lock:
            layers = handlers.substitute(network_model, state.position)(*arguments)
        return state, (layers, info.acceptance_rate)

    return jax.lax.scan(step, state, jax.random.split(draw_key, settings.num_draws))[1]


def _climb(log_posterior: Callable[[Layers], Array], prior_draw: Layers) -> Layers:
    """A start near a good fit, found by Adam: from the prior, HMC can miss a whole variable.

    The noise and the output weights' scale stay put, or the climb would end by fitting the noise.
    """
    import optax

    fixed = {name: jnp.zeros(()) for name in ("size", "noise") if name in prior_draw}
    start = {name: value for name, value in prior_draw.items() if name not in fixed} | {
        "relevance": jnp.full_like(prior_draw["relevance"], 2 / 3),
        "output": 0.3 * prior_draw["output"],
        "bias": jnp.zeros(()),
    }
    optimiser = optax.adam(optax.cosine_decay_schedule(0.1, _CLIMB_STEPS))

    def step(_: Array, carry: tuple[Layers, Any]) -> tuple[Layers, Any]:
        position, state = carry
        gradient = jax.grad(lambda free: -log_posterior(free | fixed))(position)
        update, state = optimiser.update(gradient, state)
        return optax.apply_updates(position, update), state

    return jax.lax.fori_loop(0, _CLIMB_STEPS, step, (start, optimiser.init(start)))[0] | fixed


def _evaluate_draws(outcome: Outcome, layers: Layers, columns: Any) -> Array:
    flat = jax.tree.map(lambda draws: draws.reshape(-1, *draws.shape[2:]), layers)
    values = jax.lax.map(lambda draw: network(draw, columns), flat)
    return OUTCOMES[outcome].mean(values)


run_chain = compiled(_sample_chain, num_static=3)
evaluate_draws = compiled(_evaluate_draws, num_static=1)
