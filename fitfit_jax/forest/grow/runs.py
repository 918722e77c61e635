"""The two uses of grow-from-root: a chain of its own, and a start for the exact sampler."""

from collections.abc import Iterator

import jax
import numpy as np

from fitfit_jax.forest.boxes import Leaves, Snapshot
from fitfit_jax.forest.chain import Block
from fitfit_jax.forest.data import Data
from fitfit_jax.forest.grow.sweeps import sweeps
from fitfit_jax.forest.prior import Prior
from fitfit_jax.forest.sweep import State
from fitfit_jax.runtime.compilation import compiled

_START_LEAVES = 4


def grown_start(
    rng: np.random.Generator, state: State, data: Data, prior: Prior, *, binary: bool
) -> State:
    """One sweep of small trees. The exact sampler is quick to grow them, and slow to prune."""
    return next(sweeps(rng, state, data, prior, binary=binary, max_leaves=_START_LEAVES))


def record(states: Iterator[State], kept: np.ndarray) -> Iterator[Block]:
    """Take a state for each flag in `kept`. Every tree is replaced in every sweep."""
    for is_kept, state in zip(kept, states, strict=False):
        snapshots, noise_variance = jax.tree.map(
            lambda field: np.asarray(field)[None], (_snapshot(state.forest), state.noise_variance)
        )
        yield Block(Leaves.of(snapshots, np.flatnonzero(is_kept)), noise_variance, np.ones(1))


_snapshot = compiled(Snapshot.of)
