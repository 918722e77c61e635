"""One posterior draw of a small forest for each of a batch of training sets and subsets."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int32, UInt32

from fitfit_jax.abc.subsets import given_subset
from fitfit_jax.forest import sweep, trees
from fitfit_jax.forest.bitsets import from_row_values
from fitfit_jax.forest.data import Data
from fitfit_jax.forest.prior import Prior, as_tickets
from fitfit_jax.forest.randomness import key_at
from fitfit_jax.forest.sweep import State
from fitfit_jax.forest.trees import Forest
from fitfit_jax.models.bart_problem import Problem
from fitfit_jax.runtime.batching import accelerates
from fitfit_jax.runtime.compilation import compiled, single_kernel
from fitfit_jax.runtime.devices import on_cpu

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
    """The last state of each chain, in the sampler's units."""

    fit: Float[np.ndarray, "batch rows"]
    noise_variance: Float[np.ndarray, " batch"]
    used: Bool[np.ndarray, "batch variables"]
    is_full: Bool[np.ndarray, " batch"]  # the chain stopped early, for want of slots


def is_wide(problem: Problem) -> bool:
    """Whether a thousand such forests repay the longer compilation for an accelerator."""
    return problem.data.y.size * problem.settings.num_warmup >= _WIDE_WORK


def batch_width(problem: Problem) -> int:
    forests, rows = _ACCELERATOR_BATCH if accelerates(wide=is_wide(problem)) else _CPU_BATCH
    return int(np.clip(rows // problem.data.y.size, 1, forests))


def draw_forests(
    problem: Problem, tasks: Tasks, width: int, max_split_share: float, num_slots: int | None = None
) -> Draws:
    """Run up to `width` chains. One whose trees fill up runs again with more slots."""
    count, start = len(tasks.key), problem.initial_state(num_slots)
    padding = [(0, width - count), (0, 0)]
    draws = _run_chains(
        Tasks(*(np.pad(field, padding) for field in tasks)),
        count,
        start,
        problem.data,
        problem.prior,
        np.float32(max_split_share),
        problem.settings.num_warmup + 1,
        binary=problem.binary,
    )
    draws = Draws(*(np.array(field)[:count] for field in draws))
    if (again := draws.is_full.copy()).any():
        tasks = Tasks(*(field[again] for field in tasks))
        redone = draw_forests(problem, tasks, width, max_split_share, 2 * len(start.forest.leaf))
        for field, values in zip(draws, redone, strict=True):
            field[again] = values
    return draws


def split_variables(forest: Forest, num_variables: int) -> Bool[Array, " variables"]:
    """Which variables the forest splits on."""
    variable = jnp.where(forest.split.node > 0, forest.split.rule.variable, num_variables)
    return jnp.zeros(num_variables, bool).at[variable].set(True, mode="drop")


@functools.partial(compiled, static_argnames="binary")
def _run_chains(
    tasks: Tasks,
    count: int,
    start: State,
    data: Data,
    prior: Prior,
    max_split_share: Any,
    num_sweeps: int,
    *,
    binary: bool,
) -> Draws:
    """On the CPU the chains run in turn: their loops differ in length, which `vmap` would pad."""

    def run_chain(key: Array, state: State, data: Data, prior: Prior, end: Array) -> State:
        def goes_on(carry: tuple[Array, State]) -> Array:
            return (carry[0] < end) & ~trees.is_full(carry[1].forest)

        def run_sweep(carry: tuple[Array, State]) -> tuple[Array, State]:
            index, state = carry
            sweep_key = key_at(key, index)
            return index + 1, sweep.step(sweep_key, state, data, prior, binary=binary)[0]

        return lax.while_loop(goes_on, run_sweep, (jnp.int32(0), state))[1]

    def draw(task: Any, end: Array) -> Any:
        own_data = data._replace(rows=task.rows)
        own_prior = given_subset(prior, task.subset, max_split_share)
        state = start._replace(tickets=as_tickets(own_prior.split_weights))
        key = jax.random.wrap_key_data(task.key, impl="threefry2x32")
        state = single_kernel(run_chain)(key, state, own_data, own_prior, end)
        used = split_variables(state.forest, len(task.subset))
        return from_row_values(state.fit), state.noise_variance, used, trees.is_full(state.forest)

    ends = jnp.where(jnp.arange(len(tasks.key)) < count, num_sweeps, 0)
    if not on_cpu():
        return Draws(*jax.vmap(draw)(tasks, ends))
    return Draws(*lax.map(lambda arguments: draw(*arguments), (tasks, ends)))
