"""The kinds of record in `schema.toml`, and the classes that stand for them today."""

import pkgutil
import tomllib
from importlib import resources
from typing import Any

SCHEMA = tomllib.loads(
    resources.files("fitfit_jax.storage").joinpath("schema.toml").read_text("utf-8")
)
_KINDS = {f"fitfit_jax.{entry['class']}": kind for kind, entry in SCHEMA.items()}


def kind_of(value: Any) -> str | None:
    """What files call a value, or None if it is no record."""
    return _KINDS.get(f"{type(value).__module__}:{type(value).__qualname__}")


def class_of(kind: str) -> Any:
    """The class that a file means. Only its own module is imported."""
    if kind not in SCHEMA:
        raise ValueError(f"it holds a {kind!r}, which is not one of this release's results")
    return pkgutil.resolve_name(f"fitfit_jax.{SCHEMA[kind]['class']}")


def attributes(kind: str) -> dict[str, str]:
    """The attribute that holds each stored field."""
    renamed = SCHEMA[kind].get("attributes", {})
    return {field: renamed.get(field, field) for field in SCHEMA[kind]["fields"]}
