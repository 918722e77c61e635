"""One posterior draw of a small forest for each of a batch of training sets and subsets."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int32, UInt32

from fitfit_jax.abc.settings import Recipe
from fitfit_jax.abc.subsets import given_subset
from fitfit_jax.mcmc.chain import advance
from fitfit_jax.mcmc.gibbs import Model, State
from fitfit_jax.models.bart.problem import Problem
from fitfit_jax.runtime.batching import accelerates
from fitfit_jax.runtime.bitsets import from_row_values
from fitfit_jax.runtime.compilation import compiled, single_kernel
from fitfit_jax.runtime.devices import on_cpu
from fitfit_jax.terms.forest import trees

# The most forests in a batch, and their most rows, which bound memory and the wait for Ctrl-C.
_CPU_BATCH = 25, 1 << 19
_ACCELERATOR_BATCH = 1000, 1 << 24
_WIDE_WORK = 1 << 20  # rows x sweeps of one forest


class Tasks(NamedTuple):
    """What each forest is given."""

    key: UInt32[np.ndarray, "batch 2"]
    rows: Int32[np.ndarray, "batch words"]
    subset: Bool[np.ndarray, "batch variables"]


class Draws(NamedTuple):
    """The end of each chain, in the sampler's units.

    `fit` is the mean over the looks at the chain, and `used` flags what every look splits on.
    """

    fit: Float[np.ndarray, "batch *predictors rows"]
    record: Any  # of the likelihood
    noise_variance: Float[np.ndarray, " batch"]
    used: Bool[np.ndarray, "batch variables"]
    is_full: Bool[np.ndarray, " batch"]  # the chain stopped early, for want of slots


def is_wide(problem: Problem, num_warmup: int) -> bool:
    """Whether a thousand such forests repay the longer compilation for an accelerator."""
    return problem.size * num_warmup >= _WIDE_WORK


def batch_width(problem: Problem, wide: bool) -> int:
    forests, rows = _ACCELERATOR_BATCH if accelerates(wide=wide) else _CPU_BATCH
    return int(np.clip(rows // problem.size, 1, forests))


def draw_forests(
    problem: Problem, tasks: Tasks, width: int, recipe: Recipe, num_slots: int | None = None
) -> Draws:
    """Run up to `width` chains. One whose trees fill up runs again with more slots."""
    count, start = len(tasks.key), problem.initial_state(num_slots)
    padding = [(0, width - count), (0, 0)]
    draws = _run_chains(
        Tasks(*(np.pad(field, padding) for field in tasks)),
        count,
        start,
        problem.model,
        # A variable counts as used if any class's forest splits on it, so they share the cap.
        np.float32(recipe.max_split_share / problem.num_predictors),
        recipe.forest.num_warmup + 1,
        recipe.num_looks,
    )
    draws = jax.tree.map(lambda field: np.array(field)[:count], draws)
    if (again := draws.is_full.copy()).any():
        tasks = Tasks(*(field[again] for field in tasks))
        redone = draw_forests(
            problem, tasks, width, recipe, 2 * start.terms[-1].forest.leaf.shape[-2]
        )
        for field, values in zip(*map(jax.tree.leaves, (draws, redone)), strict=True):
            field[again] = values
    return draws


def split_variables(state: State, num_variables: int) -> Bool[Array, " variables"]:
    """Which variables the trees split on."""
    used = jnp.zeros(num_variables, bool)
    for split, *_ in trees.forests_in(state):
        variable = jnp.where(split.node > 0, split.rule.variable, num_variables)
        used = used.at[variable].set(True, mode="drop")
    return used


@compiled
def _run_chains(
    tasks: Tasks,
    count: int,
    start: State,
    model: Model,
    max_split_share: Any,
    num_sweeps: int,
    num_looks: int,
) -> Draws:
    """On the CPU the chains run in turn: their loops differ in length, which `vmap` would pad."""

    def run_chain(key: Array, model: Model, state: State, begin: Array, end: Array) -> tuple:
        return advance(key, model, state, begin, end, 0, None)[:2]

    # Intercepts scatter, which a single kernel may not do: JAX 0.10 fails to compile it.
    run = single_kernel(run_chain) if len(model.terms) == 1 else run_chain

    def draw(task: Any, end: Array) -> Any:
        own = model._replace(observed=model.observed._replace(rows=task.rows))
        key = jax.random.wrap_key_data(task.key, impl="threefry2x32")
        own, state = given_subset(own, start, task.subset, max_split_share)

        def look(index: Array, carry: tuple) -> tuple:
            """The looks are spread over the second half of the chain, and the last is its end."""
            sweep, state, fits, used = carry
            stop = end - (num_looks - 1 - index) * end // (2 * num_looks)
            sweep, state = run(key, own, state, sweep, stop)
            return sweep, state, fits + state.fit, used & split_variables(state, len(used))

        first = jnp.int32(0), state, jnp.zeros_like(state.fit), jnp.ones(len(task.subset), bool)
        _, state, fits, used = lax.fori_loop(0, jnp.where(end > 0, num_looks, 0), look, first)
        variance, record, _ = model.record(state)
        fit = from_row_values(fits / num_looks).reshape(*variance.shape, -1)
        return fit, record, variance.mean(), used, trees.is_full(state)

    ends = jnp.where(jnp.arange(len(tasks.key)) < count, num_sweeps, 0)
    if not on_cpu():
        return Draws(*jax.vmap(draw)(tasks, ends))
    return Draws(*lax.map(lambda arguments: draw(*arguments), (tasks, ends)))
