"""Compile options, and shapes that let different inputs share compiled code."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import jax
from jax.experimental.xla_metadata import set_xla_metadata

from fitfit_jax.runtime import lockstep
from fitfit_jax.runtime.devices import on_cpu
from fitfit_jax.runtime.settings import lenient
from fitfit_jax.runtime.traces import remembering

P = ParamSpec("P")
R = TypeVar("R")

_CPU_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    # LLVM's highest level compiles these kernels more slowly, and runs none of them faster.
    "xla_backend_optimization_level": 2,
    # `spread` already gives each core a task. XLA's own splitting of one loop over threads would
    # break up a `single_kernel` and tie rounding to the number of cores.
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}


def compiled(function: Callable[P, R], num_static: int = 0) -> Callable[P, R]:
    """`jax.jit` with this library's options. For outermost calls only: JAX cannot nest it.

    The first `num_static` arguments are part of the code. In a `Lockstep`, the others are batched.
    """

    @functools.cache
    def jitted(for_cpu: bool) -> Callable[..., R]:
        code: Any = remembering(function) if for_cpu else function
        options = _CPU_OPTIONS if for_cpu else None
        return jax.jit(code, static_argnums=range(num_static), compiler_options=options)

    @functools.lru_cache(maxsize=32)
    def batched(*static: Any) -> Callable[..., R]:
        return compiled(jax.vmap(functools.partial(function, *static)))

    @functools.wraps(function)
    def call(*args: Any) -> R:
        if group := lockstep.current.get():
            return group.call(batched(*args[:num_static]), args[num_static:])
        # Accelerators would otherwise multiply float32 matrices to three digits.
        with (
            lenient(),
            contextlib.nullcontext() if on_cpu() else jax.default_matmul_precision("highest"),
        ):
            return jitted(on_cpu())(*args)

    return cast(Callable[P, R], call)


def single_kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Have XLA's CPU backend emit `function`, loops and all, as one native routine.

    By default every fused operation is a task for a scheduler, which costs more than the
    arithmetic in a loop over small arrays. Arguments and results must be arrays or pytrees of
    them, and the body must not sort, scatter or call LAPACK. Other backends run it unchanged.
    """

    @jax.jit
    def staged(*args: Any, **kwargs: Any) -> tuple[R, list[jax.Array]]:
        # JAX 0.10 aborts on a kernel that ignores an argument, so touch each one.
        touched = [leaf.ravel()[:1] for leaf in jax.tree.leaves((args, kwargs))]
        return function(*args, **kwargs), touched

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        if not on_cpu():
            return function(*args, **kwargs)
        # Constants would be folded into the kernel, and leave arguments ignored after all.
        args, kwargs = jax.lax.optimization_barrier((args, kwargs))
        return jax.lax.optimization_barrier(_as_kernel(staged(*args, **kwargs)))[0]

    return call


def kernel_loop(start: Any, end: Any, body: Callable[[jax.Array, R], R], carry: R) -> R:
    """`fori_loop` for use inside a `single_kernel`.

    From JAX 0.12, XLA breaks up a kernel whose loop holds two independent operations on large
    arrays, to run them on two threads. A body that is a kernel itself counts as one operation.
    """
    start, end = jax.numpy.int32(start), jax.numpy.int32(end)
    if not on_cpu() or jax.__version_info__ < (0, 12):
        return jax.lax.fori_loop(start, end, body, carry)
    staged = jax.jit(body)
    return jax.lax.fori_loop(start, end, lambda *state: _as_kernel(staged(*state)), carry)


def _as_kernel(results: R) -> R:
    """Mark the call of a jitted function, given its results."""
    return cast(R, set_xla_metadata(results, xla_cpu_small_call="true", inlineable="false"))


def static_field() -> Any:
    """A field of a registered dataclass that is part of the compiled code, and no array."""
    return dataclasses.field(metadata={"static": True})


def padded_size(size: int, *, least: int = 1, steps_per_doubling: int = 1) -> int:
    """Round `size` up to a multiple of `least` on a geometric grid, so few shapes ever compile."""
    step = max(least, (1 << max(size - 1, 1).bit_length() - 1) // steps_per_doubling)
    return max(least, -(-size // step) * step)
