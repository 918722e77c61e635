"""Checks on the settings that callers pass."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any


def check_count(name: str, value: Any, *, least: int = 1, most: float = math.inf) -> int:
    """Refuse anything but a whole number in range."""
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (is_whole and least <= value <= most):
        span = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise ValueError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)


def check_share(name: str, value: Any) -> float:
    """Refuse anything but a number above 0 and at most 1."""
    if not isinstance(value, Real) or not 0 < float(value) <= 1:
        raise ValueError(f"{name} must be above 0 and at most 1, not {value!r}.")
    return float(value)


def check_choice(name: str, value: Any, choices: Collection[str | None]) -> None:
    """Refuse anything but one of the choices."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
