"""Run one chain in blocks of sweeps, giving its trees more slots whenever they need them."""

import operator
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from fitfit_jax.runtime.batching import stop_if_abandoned
from fitfit_jax.runtime.compilation import compiled
from fitfit_jax.runtime.devices import placed
from fitfit_jax.runtime.indexing import set_at
from fitfit_jax.runtime.randomness import key_at
from fitfit_jax.terms.forest import trees

_BLOCK = 64
_BLOCK_WORK = 1 << 31  # rows x trees x sweeps: under a second, so that Ctrl-C is heard


class Kernel(Protocol):
    """A pytree with pure functions of a chain's state, such as a `Model`."""

    def step(self, key: Array, state: Any, progress: Any) -> Any: ...

    def record(self, state: Any) -> Any: ...


class Block(NamedTuple):
    """The records of some sweeps in a row, the first of which is `start`, and the last state."""

    start: int
    records: Any
    state: Any

    def by_predictor(self, count: int) -> "Block":
        """With the records of each of so many predictors as if they were sweeps of their own."""
        if count == 1:
            return self
        records = jax.tree.map(lambda part: part.reshape(-1, *part.shape[2:]), self.records)
        return Block(self.start * count, records, self.state)


def run_chain(
    key: Array, kernel: Kernel, state: Any, num_sweeps: int, num_warmup: int = 0
) -> Iterator[Block]:
    """A sweep's random numbers depend on its index and not on the number of slots, and no sweep
    starts with a full tree. The chain is therefore the one that unlimited slots would give."""
    kernel, state = placed((kernel, state))
    words = np.asarray(jax.random.key_data(key))
    num_rows = max(values.size for values in jax.tree.leaves(state))
    num_trees = sum(forest.leaf.shape[-1] for forest in trees.forests_in(state))
    block = int(np.clip(_BLOCK_WORK // (num_rows * num_trees), 1, _BLOCK))

    def start_block(state: Any, start: int) -> tuple:
        return _run_block(words, kernel, state, start, min(start + block, num_sweeps), num_warmup)

    done, running = 0, start_block(state, 0)
    try:
        while done < num_sweeps:
            stop_if_abandoned()
            reached, state, records = running
            start, done = done, int(reached)
            if done < min(start + block, num_sweeps):
                state = placed(trees.with_more_slots(state))
            if done < num_sweeps:
                running = start_block(state, done)  # it runs while the last block is stored
            filled = operator.itemgetter(slice(done - start))
            yield Block(start, jax.tree.map(filled, jax.device_get(records)), state)
    finally:
        # After Ctrl-C the process ends, and XLA must not be at work while it is taken down.
        jax.block_until_ready(running)


def advance(
    key: Array, kernel: Kernel, state: Any, start: Any, end: Any, num_warmup: Any, records: Any
) -> tuple[Array, Any, Any]:
    """Sweep from `start` until `end` or a full tree, and fill in `records` unless it is None."""

    def goes_on(carry: tuple) -> Array:
        return (carry[0] < end) & ~trees.is_full(carry[1])

    def run_sweep(carry: tuple) -> tuple:
        index, state, records = carry
        progress = jnp.where(index < num_warmup, index / jnp.float32(num_warmup), 1)
        state = kernel.step(key_at(key, index), state, progress)
        if records is not None:
            records = set_at(records, kernel.record(state), index - start)
        return index + 1, state, records

    return lax.while_loop(goes_on, run_sweep, (jnp.int32(start), state, records))


@compiled
def _run_block(words: Any, kernel: Kernel, state: Any, *limits: int) -> tuple[Array, Any, Any]:
    key = jax.random.wrap_key_data(words, impl="threefry2x32")
    shapes = jax.eval_shape(kernel.record, state)
    empty = jax.tree.map(lambda like: jnp.zeros((_BLOCK, *like.shape), like.dtype), shapes)
    return advance(key, kernel, state, *limits, records=empty)  # type: ignore[misc]
