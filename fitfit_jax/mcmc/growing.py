"""Gibbs steps whose trees are grown from the root: a chain of their own, or a start for BART."""

import itertools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from fitfit_jax.mcmc.chain import Block
from fitfit_jax.mcmc.gibbs import Model, State
from fitfit_jax.runtime.batching import stop_if_abandoned
from fitfit_jax.runtime.compilation import compiled
from fitfit_jax.runtime.devices import placed
from fitfit_jax.terms.forest.grow.histograms import unpack_bins
from fitfit_jax.terms.forest.grow.sweeps import Regrowth, draw_variables

FIRST_SHARE = 0.1
_LEAST_VARIABLES = 16
_TREES_A_STEP = 5
_START_LEAVES = 4


def sweeps(
    rng: np.random.Generator,
    model: Model,
    state: State,
    max_leaves: int,
    variables_per_tree: int | None = None,
    num_warmup: float = np.inf,
) -> Iterator[State]:
    """The state after each sweep, without end. `state` needs `max_leaves` slots.

    The first sweep shrinks each tree, as boosting does. Otherwise the first few trees would take
    the whole signal, and stay large and slow to grow ever after.
    """
    if not isinstance(model, Model):
        raise ValueError(
            "Trees grown from the root take no unordered classes: use the usual start."
        )
    term: Any = model.terms[-1]
    num_trees, split_weights = term.num_trees, np.asarray(term.prior.split_weights, float)
    if variables_per_tree is None:
        # Enough that a sweep tries each variable about twice.
        num_variables = int(np.count_nonzero(split_weights))
        variables_per_tree = max(_LEAST_VARIABLES, 2 * num_variables // num_trees)
    state, bins, model = placed((state, unpack_bins(term.predictors), model))
    *others, term = model.terms
    for index in itertools.count():
        forest = jax.device_get(state.terms[-1].forest)
        variables = draw_variables(rng, forest, split_weights, variables_per_tree)
        plan = term, bins, variables, max_leaves, 1.0 if index else FIRST_SHARE
        for start in range(0, num_trees, _TREES_A_STEP):
            stop_if_abandoned()
            regrowth: Any = Regrowth(*plan, start, min(start + _TREES_A_STEP, num_trees))
            seed = rng.integers(1 << 32, size=2, dtype=np.uint32)
            progress = np.float32((index + start / num_trees) / num_warmup)
            state = _step(seed, model._replace(terms=(*others, regrowth)), state, progress)
            jax.block_until_ready(state)
        yield state


def grown_start(rng: np.random.Generator, model: Model, state: State) -> State:
    """One sweep of small trees. The exact sampler is quick to grow them, and slow to prune."""
    return next(sweeps(rng, model, state, _START_LEAVES))


def as_blocks(model: Model, states: Iterator[State], num_sweeps: int) -> Iterator[Block]:
    for index, state in zip(range(num_sweeps), states, strict=False):
        yield Block(
            index, jax.tree.map(lambda x: np.asarray(x)[None], _record(model, state)), state
        )


@compiled
def _step(seed: Any, model: Model, state: State, progress: Any) -> State:
    return model.step(jax.random.wrap_key_data(seed, impl="threefry2x32"), state, progress)


_record = compiled(Model.record)
