"""Threads that wait for each other at every compiled call, so that one call serves them all.

Each thread runs ordinary code for one data set, with whatever branches that takes.
"""

import contextvars
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any

import jax
import numpy as np

# A thread may be held by a lock of one that waits here. After such a silence, the others go on.
_PATIENCE_SECONDS = 2.0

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
        self._changed = threading.Condition()

    def call(self, batched: Kernel, arguments: Any) -> Any:
        """This thread's part of `batched`, called on the stacked arguments of all like it."""
        leaves, structure = jax.tree.flatten(arguments)
        leaves, answer = [np.asarray(leaf) for leaf in leaves], Future()  # type: ignore[var-annotated]
        kind = batched, structure, tuple((leaf.shape, leaf.dtype) for leaf in leaves)
        with self._changed:
            self._waiting[kind].append((leaves, answer))
            self._num_active -= 1
            self._changed.notify()
        return answer.result()

    def leave(self) -> None:
        with self._changed:
            self._num_left -= 1
            self._num_active -= 1
            self._changed.notify()

    def serve(self) -> bool:
        """Answer one round of calls. False once every thread has left."""
        with self._changed:
            while self._num_active and self._changed.wait(_PATIENCE_SECONDS):
                pass
            groups, self._waiting = self._waiting, defaultdict(list)
            self._num_active, goes_on = self._num_left, self._num_left > 0
        for kind, calls in groups.items():
            try:
                self._answer(kind, calls)
            except BaseException as error:
                for _, answer in calls:
                    answer.set_exception(error)
        return goes_on

    def _answer(self, kind: Any, calls: list[tuple[list[Any], Future]]) -> None:
        batched, structure, _ = kind
        rows = [leaves for leaves, _ in calls] + [calls[0][0]] * (self._width - len(calls))
        stacked = structure.unflatten(map(np.stack, zip(*rows, strict=True)))
        results, structure = jax.tree.flatten(jax.device_get(batched(*stacked)))
        for index, (_, answer) in enumerate(calls):
            answer.set_result(
                jax.tree.unflatten(structure, [each[index].copy() for each in results])
            )
