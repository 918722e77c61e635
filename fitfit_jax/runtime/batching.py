"""The one way that independent tasks are spread over cores, devices or a cluster."""

import contextvars
import functools
import queue
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor, as_completed
from typing import Any, NamedTuple, TypeVar

import jax

from fitfit_jax.runtime import lockstep
from fitfit_jax.runtime.cores import num_cores, requested_jobs
from fitfit_jax.runtime.devices import chosen_device, devices_for
from fitfit_jax.runtime.settings import Settings

Task = TypeVar("Task")
Result = TypeVar("Result")


class _Seat(NamedTuple):
    """Where a task runs. The tasks that it spreads in turn stay in its seat."""

    number: int = 0
    abandoned: threading.Event | None = None  # None outside a pool of threads
    chosen: Any = None  # the caller's `jax.default_device`
    device: Any = None  # ours


_seat: contextvars.ContextVar[_Seat] = contextvars.ContextVar("seat", default=_Seat())  # noqa: B039


def spread(
    work: Callable[[Task], Result],
    tasks: Iterable[Task],
    *,
    wide: bool = False,
    executor: Executor | None = None,
    on_result: Callable[[Result], Any] = lambda result: None,
) -> list[Result]:
    """Return `[work(task) for task in tasks]`, computed on all cores or, if `wide`, accelerators.

    Threads that call one compiled function beat `vmap` on the CPU. Each thread has a default
    device, so `work` should close over NumPy or uncommitted arrays. A `spread` inside another runs
    in turn, as the cores are taken. `on_result` sees each result as it arrives, in this thread.
    An `executor` replaces the threads; `work` must then pickle.
    """
    tasks = list(tasks)
    caller = _current_seat()
    if executor is not None:
        # A worker has devices of its own, so only the kind that the caller chose carries over.
        seat = _Seat(chosen=getattr(caller.chosen, "platform", caller.chosen))
        run = carrying_settings(_run)
        return _gather([executor.submit(run, work, task, wide, seat) for task in tasks], on_result)
    if caller.abandoned is not None or len(tasks) <= 1:
        results = []
        for task in tasks:
            stop_if_abandoned()
            results.append(_run(work, task, wide, caller))
            on_result(results[-1])
        return results

    abandoned = threading.Event()
    seats: queue.SimpleQueue[_Seat] = queue.SimpleQueue()
    for number in range(num_workers(wide=wide)):
        seats.put(_Seat(number, abandoned, caller.chosen))

    @carrying_settings
    def run_in_a_seat(task: Task) -> Result:
        seat = seats.get()
        try:
            return _run(work, task, wide, seat)
        finally:
            seats.put(seat)

    with ThreadPoolExecutor(seats.qsize()) as threads:
        try:
            return _gather([threads.submit(run_in_a_seat, task) for task in tasks], on_result)
        finally:
            abandoned.set()


def in_lockstep(work: Callable[[Task], Result], tasks: list[Task], width: int) -> list[Result]:
    """`[work(task) for task in tasks]` on this thread's device, with the compiled calls batched."""
    group, abandoned = lockstep.Lockstep(len(tasks), width), threading.Event()
    seat = _Seat(0, abandoned, devices_for(wide=True, chosen=chosen_device())[0])

    @carrying_settings
    def run_in_step(task: Task) -> Result:
        lockstep.current.set(group)
        try:
            return _run(work, task, True, seat)
        except BaseException:
            abandoned.set()
            raise
        finally:
            group.leave()

    with ThreadPoolExecutor(len(tasks)) as threads:
        try:
            futures = [threads.submit(run_in_step, task) for task in tasks]
            while not abandoned.is_set() and group.serve():
                stop_if_abandoned()
        finally:
            abandoned.set()
            group.close()
    for future in futures:
        if not isinstance(future.exception(), CancelledError):
            future.result()  # the first real error, before any that it caused
    return [future.result() for future in futures]


def carrying_settings(work: Callable[..., Result]) -> Callable[..., Result]:
    """`work` for another thread or process, under the settings of this one."""
    return functools.partial(_under, Settings.current(), requested_jobs.get(), work)


def _under(settings: Settings, jobs: int | None, work: Callable[..., Result], *args: Any) -> Result:
    outer = requested_jobs.set(jobs)
    try:
        with settings.applied():
            return work(*args)
    finally:
        requested_jobs.reset(outer)


def in_pieces(whole: Any, size: int) -> list[Any]:
    """Consecutive slices of a sequence."""
    return [whole[start : start + size] for start in range(0, len(whole), size)]


def stop_if_abandoned() -> None:
    """End this task if its `spread` was interrupted or has failed. Long tasks call it often."""
    abandoned = _seat.get().abandoned
    if abandoned is not None and abandoned.is_set():
        raise CancelledError


def has_spare_core() -> bool:
    """False inside a pool, whose other threads have them all."""
    return num_cores() > 1 and _seat.get().abandoned is None


def accelerates(*, wide: bool) -> bool:
    """Whether `spread` would give such work to accelerators."""
    return devices_for(wide=wide, chosen=_current_seat().chosen)[0].platform != "cpu"


def num_workers(*, wide: bool = False) -> int:
    """How many tasks run at once: one for each usable core, or for each accelerator."""
    num_devices = len(devices_for(wide=wide, chosen=_current_seat().chosen))
    if accelerates(wide=wide):
        return num_devices
    return num_cores() if requested_jobs.get() else max(num_cores(), num_devices)


def _current_seat() -> _Seat:
    """A default device other than the one that we set is the caller's choice."""
    seat = _seat.get()
    return seat if chosen_device() == seat.device else seat._replace(chosen=chosen_device())


def _run(work: Callable[[Task], Result], task: Task, wide: bool, seat: _Seat) -> Result:
    devices = devices_for(wide=wide, chosen=seat.chosen or _current_seat().chosen)
    device = devices[seat.number % len(devices)]
    if device == jax.local_devices()[0]:
        device = None  # JAX would compile anew for its own default, were it named
    outer = _seat.set(seat._replace(device=device))
    try:
        with jax.default_device(device):
            return jax.block_until_ready(work(task))
    finally:
        _seat.reset(outer)


def _gather(futures: list[Future[Result]], on_result: Callable[[Result], Any]) -> list[Result]:
    try:
        for future in as_completed(futures):
            on_result(future.result())
        return [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()
