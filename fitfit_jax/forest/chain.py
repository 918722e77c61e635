"""Run one chain in blocks of sweeps, giving its trees more slots whenever they need them."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from fitfit_jax.forest import sweep, trees
from fitfit_jax.forest.boxes import Leaves, Snapshot
from fitfit_jax.forest.data import Data
from fitfit_jax.forest.prior import Prior
from fitfit_jax.forest.randomness import key_at
from fitfit_jax.forest.sweep import State
from fitfit_jax.runtime.batching import stop_if_abandoned
from fitfit_jax.runtime.compilation import compiled

_BLOCK = 64
_BLOCK_WORK = 1 << 31  # rows x trees x sweeps: under a second, so that Ctrl-C is heard


class Block(NamedTuple):
    """Some sweeps in a row: the forests of those that are kept, and two values for every one."""

    leaves: Leaves
    noise_variance: np.ndarray
    acceptance: np.ndarray


def run_chain(
    key: Array,
    state: State,
    data: Data,
    prior: Prior,
    *,
    binary: bool,
    kept: np.ndarray,
    num_warmup: int = 0,
) -> Iterator[Block]:
    """Run a sweep for each flag in `kept`.

    A sweep's random numbers depend on its index and not on the number of slots, and no sweep
    starts with a full tree. The chain is therefore the one that unlimited slots would give.
    """
    state, data, prior = jax.device_put((state, data, prior))
    block = int(np.clip(_BLOCK_WORK // (data.y.size * state.forest.leaf.shape[1]), 1, _BLOCK))

    def start_block(state: State, start: int) -> tuple[State, tuple]:
        end = min(start + block, len(kept))
        return _run_block(key, state, data, prior, start, end, num_warmup, binary=binary)

    done = 0
    state, records = start_block(state, 0)
    while done < len(kept):
        stop_if_abandoned()
        reached, trace, snapshots = jax.device_get(records)
        start, done = done, int(reached)
        if done < min(start + block, len(kept)):
            state = state._replace(forest=trees.with_more_slots(state.forest))
        if done < len(kept):
            state, records = start_block(state, done)  # it runs while the last block is stored
        leaves = Leaves.of(snapshots, np.flatnonzero(kept[start:done]))
        yield Block(leaves, *(values[: done - start] for values in trace))


@functools.partial(compiled, static_argnames="binary")
def _run_block(
    key: Array,
    state: State,
    data: Data,
    prior: Prior,
    start: int,
    end: int,
    num_warmup: int,
    *,
    binary: bool,
) -> tuple[State, tuple]:
    def goes_on(carry: tuple) -> Array:
        index, state, _ = carry
        return (index < end) & ~trees.is_full(state.forest)

    def run_sweep(carry: tuple) -> tuple:
        index, old, records = carry
        state, info = sweep.step(key_at(key, index), old, data, prior, binary=binary)
        state = _hold_hyperparameters(old, state, index, num_warmup)
        records = jax.tree.map(
            lambda all_sweeps, new: lax.dynamic_update_index_in_dim(
                all_sweeps, new, index - start, 0
            ),
            records,
            record(state, info.acceptance),
        )
        return index + 1, state, records

    def record(state: State, acceptance: Array) -> tuple:
        return (state.noise_variance, acceptance), Snapshot.of(state.forest)

    shapes = jax.eval_shape(record, state, state.noise_variance)
    empty = jax.tree.map(lambda like: jnp.zeros((_BLOCK, *like.shape), like.dtype), shapes)
    reached, state, records = lax.while_loop(goes_on, run_sweep, (start, state, empty))
    return state, (reached, *records)


def _hold_hyperparameters(old: State, new: State, index: Array, num_warmup: int) -> State:
    """Learned from the first, poor trees, they would shut out weak effects for good."""
    tickets, sparsity = jax.tree.map(
        functools.partial(jnp.where, 2 * index < num_warmup),
        (old.tickets, old.sparsity),
        (new.tickets, new.sparsity),
    )
    leaf_variance = jnp.where(4 * index < 3 * num_warmup, old.leaf_variance, new.leaf_variance)
    return new._replace(tickets=tickets, sparsity=sparsity, leaf_variance=leaf_variance)
