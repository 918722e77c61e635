"""Printing text that came from users' files."""

import json
import os
import sys
from typing import Any, TextIO

from fitfit_jax.data.visible import visible


def say(text: object, stream: TextIO | None = None) -> None:
    """Print with control characters spelled out, so that no name can drive the terminal."""
    stream = stream or sys.stdout
    try:
        print(visible(str(text)), file=stream, flush=True)
    except BrokenPipeError:
        # Nobody reads on, but the files that were asked for are still wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def say_json(fields: dict[str, Any]) -> None:
    """Print one object of strict JSON, in which a number that is not finite is null."""
    lenient = json.dumps(fields, default=_as_plain)
    say(json.dumps(json.loads(lenient, parse_constant=lambda _: None), indent=2))


def _as_plain(value: Any) -> Any:
    """NumPy's values as Python's, and dates as text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
