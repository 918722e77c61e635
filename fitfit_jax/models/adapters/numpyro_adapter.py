"""A fitted NumPyro model as a first stage."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fitfit_jax.data.design import Design
from fitfit_jax.data.encoder import Encoder, encode
from fitfit_jax.data.response import Outcome
from fitfit_jax.models.adapters.external import checked_values
from fitfit_jax.models.summaries import SigmaSummaries
from fitfit_jax.runtime.compilation import compiled

# NumPyro keeps its handlers on one global stack, so only one thread may run a model at a time.
numpyro_lock = threading.RLock()


@dataclass(frozen=True, eq=False, repr=False)
class NumPyroPosterior(SigmaSummaries):
    """A NumPyro model with draws of its parameters, each stored as chains x draws x its shape."""

    model: Callable[..., Any]
    samples: dict[str, np.ndarray]
    site: str
    inputs: Callable[[Any], Any] | None
    encoder: Encoder
    outcome: Outcome
    sigma: np.ndarray | None
    num_chains: int | None
    total_weight: float | None

    def __repr__(self) -> str:
        return f"NumPyroPosterior({self.outcome}, f at site {self.site!r})"

    def predict(self, points: Any) -> np.ndarray:
        """The posterior mean of f at each row."""
        return self._in_blocks(
            lambda block: self.draws(block).mean(axis=0), self.encoder.encode(points)
        )

    def draws(self, points: Any) -> np.ndarray:
        """Draws x rows, chain after chain."""
        design = self.encoder.encode(points)
        means = _site_means(self.model, self.site, self.samples, _model_input(design, self.inputs))
        if means.shape[1] != design.num_rows:
            raise ValueError(
                f"Site {self.site!r} has {means.shape[1]} values for {design.num_rows} points. It "
                "must have one for each row of the model's argument, however many rows that has."
            )
        return checked_values(means, self.outcome, f"The mean of site {self.site!r}")


def from_numpyro(
    model: Callable[..., Any],
    samples: Any,
    X: Any,
    *,
    site: str | None = None,
    inputs: Callable[[Any], Any] | None = None,
) -> NumPyroPosterior:
    """Turn a NumPyro model that was fitted to the table `X` into a first stage.

    `samples` is an `MCMC` that has run, or a dict of draws such as a guide's `sample_posterior`.
    The model is called as `model(array)` with no y, or as `model(inputs(table))`. f is the mean of
    the observed site's distribution, or the deterministic `site` that you name.

    Example:
        >>> import fitfit_jax as ff
        >>> import numpy as np, numpyro, numpyro.distributions as dist
        >>> def line(x, y=None):
        ...     slope = numpyro.sample("slope", dist.Normal(0, 5))
        ...     numpyro.sample("y", dist.Normal(slope * x[:, 0], 1), obs=y)
        >>> X = np.array([[1.0], [2.0], [3.0]])
        >>> ff.from_numpyro(line, {"slope": np.array([1.5, 2.5])}, X).predict(X).tolist()
        [2.0, 4.0, 6.0]
    """
    from numpyro import distributions

    design = encode(X)
    if hasattr(samples, "get_samples"):
        by_chain, num_chains = samples.get_samples(group_by_chain=True), samples.num_chains
    elif isinstance(samples, Mapping) and samples:
        by_chain, num_chains = {name: np.asarray(v)[None] for name, v in samples.items()}, None
    else:
        raise TypeError("samples must be a numpyro.infer.MCMC that has run, or a dict of draws.")

    argument = _model_input(design, inputs)
    sites = _trace(model, jax.tree.map(lambda draws: draws[0, 0], by_chain), argument)
    parameters = {name: np.asarray(by_chain[name]) for name in by_chain if _is_set(sites.get(name))}
    unset = [name for name in sites if _is_random(sites[name]) and name not in parameters]
    if len(unset) > 1 or (site is None and not unset):
        raise ValueError(
            f"samples must hold draws of every random site but y's; the sites without are {unset}."
        )
    site = site or unset[0]
    if site not in sites:
        raise ValueError(f"The model has no site {site!r}; its sites are {list(sites)}.")

    likelihood = _likelihood(sites[unset[0]]) if unset else None
    sigma = None
    if isinstance(likelihood, distributions.Normal) and np.size(likelihood.scale) == 1:
        scales = _map_draws(
            lambda draw: _likelihood(_trace(model, draw, argument)[unset[0]]).scale, parameters
        )
        sigma = np.asarray(scales, np.float64).reshape(num_chains or 1, -1)
    is_binary = likelihood is not None and likelihood.support is distributions.constraints.boolean
    outcome: Outcome = "binary" if is_binary else "continuous"
    # The allowance for chance is known only for normal and Bernoulli likelihoods.
    size = design.num_rows if is_binary or sigma is not None else None
    return NumPyroPosterior(
        model, parameters, site, inputs, design.encoder, outcome, sigma, num_chains, size
    )


def _model_input(design: Design, inputs: Callable[[Any], Any] | None) -> Any:
    if inputs is not None:
        return inputs(design.to_table())
    if design.encoder.left_out or any(v.is_factor for v in design.encoder.variables):
        raise ValueError(
            "X is not all numeric variables: pass inputs=, the function that turns such a table "
            "into the model's argument."
        )
    return jnp.asarray(design.values)


def _is_set(site: Any) -> bool:
    """Whether a draw sets this site. Deterministic sites are stored too, but must be recomputed."""
    return site is not None and site["type"] in ("sample", "param")


def _is_random(site: Any) -> bool:
    return site["type"] == "sample" and not site["infer"].get("is_auxiliary")


def _likelihood(site: Any) -> Any:
    from numpyro.distributions import ExpandedDistribution, Independent

    distribution = site["fn"]
    while isinstance(distribution, ExpandedDistribution | Independent):
        distribution = distribution.base_dist
    return distribution


def _trace(model: Callable[..., Any], draw: dict[str, Any], argument: Any) -> dict[str, Any]:
    from numpyro import handlers

    fixed = handlers.substitute(
        handlers.seed(model, 0),
        substitute_fn=lambda site: draw.get(site["name"]) if _is_set(site) else None,
    )
    with numpyro_lock:
        return handlers.trace(fixed).get_trace(argument)


def _map_draws(function: Callable[[Any], Any], samples: dict[str, Any]) -> jax.Array:
    flat = jax.tree.map(lambda draws: draws.reshape(-1, *draws.shape[2:]), samples)
    return jax.lax.map(function, flat)


def _means_at(
    model: Callable[..., Any], name: str, samples: dict[str, Any], argument: Any
) -> jax.Array:
    def mean(draw: dict[str, Any]) -> jax.Array:
        site = _trace(model, draw, argument)[name]
        return jnp.ravel(site["fn"].mean if site["type"] == "sample" else site["value"])

    return _map_draws(mean, samples)


_site_means = compiled(_means_at, num_static=2)
