"""Which devices a piece of work runs on."""

from typing import Any

import jax

from fitfit_jax.runtime import lockstep
from fitfit_jax.runtime.cores import check_not_forked


def chosen_device() -> Any:
    """The device or platform that `jax.default_device` names in this thread, or None."""
    check_not_forked()
    return jax.config.jax_default_device  # type: ignore[attr-defined]


def on_cpu() -> bool:
    """Whether JAX computes on the CPU, in this thread."""
    return platform() == "cpu"


def platform() -> str:
    chosen = chosen_device()
    return getattr(chosen, "platform", chosen) or jax.default_backend()


def placed(arrays: Any) -> Any:
    """Committed to this thread's device, as results may be: JAX compiles anew for each kind."""
    if lockstep.current.get():
        return arrays  # they travel with those of the other threads
    return jax.device_put(arrays, devices_for(wide=True, chosen=chosen_device())[0])


def devices_for(*, wide: bool, chosen: Any) -> list[Any]:
    """The caller's choice if there is one; else the accelerators for `wide` work, else the CPU.

    An accelerator takes microseconds to start each operation, so it is far slower than a core on
    long loops over small arrays.
    """
    if isinstance(chosen, str):
        return jax.local_devices(backend=chosen)
    if chosen is not None:
        return [chosen]
    has_cpu = "cpu" in (jax.config.jax_platforms or "cpu")  # type: ignore[attr-defined]
    return jax.local_devices(backend="cpu" if has_cpu and not wide else None)
