"""How many cores we may use, and whether this process can use JAX at all."""

import contextlib
import contextvars
import functools
import os
from collections.abc import Callable, Iterator
from numbers import Integral
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

requested_jobs: contextvars.ContextVar[int | None] = contextvars.ContextVar("jobs", default=None)
_first_user: list[int] = []


def num_cores() -> int:
    """`n_jobs` if it was given. Otherwise all that the machine, container and environment allow."""
    if (jobs := requested_jobs.get()) is not None:
        return jobs if jobs > 0 else max(_usable() + 1 + jobs, 1)
    limits = (
        os.environ.get(name, "").split(",")[0] for name in ("OMP_NUM_THREADS", "PYTHON_CPU_COUNT")
    )
    return min([_usable(), *(int(limit) for limit in limits if limit.isdigit() and int(limit))])


@contextlib.contextmanager
def limited_to(n_jobs: int | None) -> Iterator[None]:
    """As in scikit-learn, -1 is every core and -2 all but one. None changes nothing."""
    if n_jobs is None:
        yield
        return
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a whole number other than 0, or None, not {n_jobs!r}.")
    from threadpoolctl import threadpool_limits

    outer = requested_jobs.set(int(n_jobs))
    try:
        with threadpool_limits(num_cores()):
            yield
    finally:
        requested_jobs.reset(outer)


def obeys_n_jobs(function: Callable[P, R]) -> Callable[P, R]:
    """For a function with the keyword `n_jobs`."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        with limited_to(kwargs.get("n_jobs")):  # type: ignore[arg-type]
            return function(*args, **kwargs)

    return call


def check_not_forked() -> None:
    """JAX's threads do not survive a fork, so its work there would never end."""
    if not _first_user:
        _first_user.append(os.getpid())
    if _first_user[0] != os.getpid():
        raise RuntimeError(
            "This process was forked after JAX had started, so it would hang. Start workers with "
            'multiprocessing.get_context("spawn"), or use joblib or Dask.'
        )


def _usable() -> int:
    import joblib

    return joblib.cpu_count()


def _before_fork() -> None:
    """The caller's own use of JAX counts too. It has no public way to ask."""
    from jax._src import xla_bridge

    if not _first_user and xla_bridge.backends_are_initialized():
        _first_user.append(os.getpid())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork)
