"""The caller's settings of JAX and scikit-learn, which each of those keeps for one thread alone."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax

_JAX_SETTINGS: dict[str, Any] = {
    name: setting
    for name, setting in vars(jax).items()
    if isinstance(setting, type(jax.debug_nans)) and name != "default_device"
}
# Our own code broadcasts, mixes types, marks missing values by NaN and passes NumPy arrays.
_LENIENT = {
    "numpy_rank_promotion": "allow",
    "numpy_dtype_promotion": "standard",
    "debug_nans": False,
    "debug_infs": False,
    "debug_key_reuse": False,
    "transfer_guard_host_to_device": None,
    "transfer_guard_device_to_device": None,
    "transfer_guard_device_to_host": None,
}


class Settings(NamedTuple):
    of_jax: dict[str, Any]
    of_sklearn: dict[str, Any] | None = None

    @classmethod
    def current(cls) -> "Settings":
        get_config = getattr(sys.modules.get("sklearn"), "get_config", None)
        of_jax = {name: setting.value for name, setting in _JAX_SETTINGS.items()}
        return cls(of_jax, get_config and get_config())

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for name, value in self.of_jax.items():
                if _JAX_SETTINGS[name].value != value:
                    stack.enter_context(_JAX_SETTINGS[name](value))
            if self.of_sklearn is not None:
                import sklearn

                stack.enter_context(sklearn.config_context(**self.of_sklearn))
            yield


lenient = Settings(_LENIENT).applied
