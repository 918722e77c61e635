"""Printing text that came from users' files."""

import json
from typing import Any, TextIO

from fitfit_jax.data.visible import visible


def say(text: object, stream: TextIO | None = None) -> None:
    """Print with control characters spelled out, so that no name can drive the terminal."""
    print(visible(str(text)), file=stream, flush=True)


def say_json(fields: dict[str, Any]) -> None:
    """Print one object of strict JSON, in which a number that is not finite is null."""
    lenient = json.dumps(fields, default=_as_plain)
    print(json.dumps(json.loads(lenient, parse_constant=lambda _: None), indent=2), flush=True)


def _as_plain(value: Any) -> Any:
    """NumPy's values as Python's, and dates as text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
