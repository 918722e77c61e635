"""Threads that wait for each other at every compiled call, so that one call serves them all.

Each thread runs ordinary code for one data set, with whatever branches that takes.
"""

import contextvars
import itertools
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable
from concurrent.futures import CancelledError, Future
from typing import Any

import jax
import numpy as np

# A thread may be held by a lock of one that waits here. After such a silence, the others go on.
_PATIENCE_SECONDS = 2.0
_MOST_BYTES = 1 << 27  # of the arguments of one call

Kernel = Callable[..., Any]

current: contextvars.ContextVar["Lockstep | None"] = contextvars.ContextVar("group", default=None)


def num_sharing() -> int:
    """How many tasks share this thread's time."""
    group = current.get()
    return group.size if group else 1


class Lockstep:
    """A group of `size` threads. Calls are padded to `width`, so that each compiles once."""

    def __init__(self, size: int, width: int) -> None:
        self.size, self._width = size, width
        self._num_left = self._num_active = size
        self._waiting: dict[Hashable, list[tuple[list[Any], Future]]] = defaultdict(list)
        self._changed, self._is_closed = threading.Condition(), False

    def call(self, batched: Kernel, arguments: Any) -> Any:
        """This thread's part of `batched`, called on the stacked arguments of all like it."""
        leaves, structure = jax.tree.flatten(arguments)
        leaves, answer = [leaf if _is_key(leaf) else np.asarray(leaf) for leaf in leaves], Future()  # type: ignore[var-annotated]
        kind = batched, structure, tuple((leaf.shape, leaf.dtype) for leaf in leaves)
        with self._changed:
            if self._is_closed:
                raise CancelledError
            self._waiting[kind].append((leaves, answer))
            self._num_active -= 1
            self._changed.notify()
        return answer.result()

    def leave(self) -> None:
        with self._changed:
            self._num_left -= 1
            self._num_active -= 1
            self._changed.notify()

    def close(self) -> None:
        """Cancel every call, now and later."""
        with self._changed:
            self._is_closed = True
            for _, answer in itertools.chain(*self._waiting.values()):
                answer.cancel()

    def serve(self) -> bool:
        """Answer one round of calls. False once every thread has left."""
        with self._changed:
            while self._num_active and self._changed.wait(_PATIENCE_SECONDS):
                pass
            groups, self._waiting = self._waiting, defaultdict(list)
            self._num_active, goes_on = self._num_left, self._num_left > 0
        try:
            for kind, calls in groups.items():
                size = sum(leaf.nbytes for leaf in calls[0][0])
                width = int(np.clip(_MOST_BYTES // (size + 1), 1, self._width))
                for start in range(0, len(calls), width):
                    self._answer(kind, calls[start : start + width], width)
        finally:
            for _, answer in itertools.chain(*groups.values()):
                answer.cancel()  # those that an error has left waiting
        return goes_on

    def _answer(self, kind: Any, calls: list[tuple[list[Any], Future]], width: int) -> None:
        batched, structure, _ = kind
        rows = [leaves for leaves, _ in calls] + [calls[0][0]] * (width - len(calls))
        stacked = structure.unflatten(map(_stacked, zip(*rows, strict=True)))
        results, structure = jax.tree.flatten(jax.device_get(batched(*stacked)))
        for index, (_, answer) in enumerate(calls):
            own = [each[index].copy() for each in results]
            answer.set_result(jax.tree.unflatten(structure, own))


def _stacked(leaves: tuple[Any, ...]) -> Any:
    return jax.numpy.stack(leaves) if _is_key(leaves[0]) else np.stack(leaves)


def _is_key(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)
