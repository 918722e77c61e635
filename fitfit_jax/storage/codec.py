"""Results as JSON and arrays. Reading them back can build only the library's own records."""

import dataclasses
from typing import Any

import jax
import numpy as np
import pandas as pd

from fitfit_jax.data.design import Design
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.runtime.unsaved import Unsaved
from fitfit_jax.storage.migrations import Record, migrated
from fitfit_jax.storage.schema import attributes, class_of, kind_of

# The first outcomes' losses go by their names alone.
_FUNCTIONS = {"table": Design.to_table, **OUTCOMES["binary"].losses} | {
    f"{outcome} {name}": function
    for outcome, kind in OUTCOMES.items()
    for name, function in kind.losses.items()
}
_SEQUENCES: dict[str, type] = {"tuple": tuple, "list": list, "frozenset": frozenset}


class Packer:
    """Flattens a value into `nodes` of JSON and `arrays`. What is shared is stored once.

    A plain scalar stands for itself; anything else is `[position]` in `nodes`.
    """

    def __init__(self) -> None:
        self.nodes: list[dict[str, Any]] = []
        self.arrays: list[np.ndarray] = []
        self.unsaved: set[str] = set()
        # Holding each value keeps its id from being reused.
        self._seen: dict[int, tuple[Any, int]] = {}

    def pack(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if id(value) not in self._seen:
            node = self._node(value)
            self._seen[id(value)] = value, len(self.nodes)
            self.nodes.append(node)
        return [self._seen[id(value)][1]]

    def _node(self, value: Any) -> dict[str, Any]:
        kind = type(value)
        if isinstance(value, np.ndarray | np.generic | jax.Array):
            array = np.asarray(value)
            if array.dtype == object:
                return {"objects": self.pack(array.ravel().tolist()), "shape": array.shape}
            self.arrays.append(array)
            return {"scalar" if isinstance(value, np.generic) else "array": len(self.arrays) - 1}
        if record := kind_of(value):
            names = attributes(record).items()
            fields = {field: self.pack(getattr(value, name)) for field, name in names}
            return {"record": record, "fields": fields}
        if kind in _SEQUENCES.values():
            return {kind.__name__: [self.pack(item) for item in value]}
        if isinstance(value, dict):
            return {"dict": [[self.pack(key), self.pack(item)] for key, item in value.items()]}
        if isinstance(value, pd.Series):
            return {"series": self.pack(value.to_dict())}
        if isinstance(value, pd.Timestamp):
            return {"time": value.isoformat()}
        for name, function in _FUNCTIONS.items():
            if value is function:
                return {"function": name}
        if kind.__module__.startswith("fitfit_jax."):
            raise TypeError(
                f"{kind.__name__} cannot be saved: storage/schema.toml does not list it."
            )
        description = getattr(value, "__name__", kind.__name__)
        self.unsaved.add(description)
        return self._node(Unsaved(description))


def unpack(root: Any, nodes: list[dict[str, Any]], arrays: list[np.ndarray], version: int) -> Any:
    """Rebuild what a `Packer` flattened. Each node refers only to those before it."""
    built: list[Any] = []

    def value(item: Any) -> Any:
        return built[item[0]] if isinstance(item, list) else item

    def build(node: dict[str, Any]) -> Any:
        match node:
            case {"array": position}:
                return arrays[position]
            case {"scalar": position}:
                return arrays[position][()]
            case {"objects": items, "shape": shape}:
                return np.fromiter(value(items), dtype=object).reshape(shape)
            case {"record": name, "fields": fields}:
                parts = {field: value(item) for field, item in fields.items()}
                return _build(migrated(Record(name, parts), version))
            case {"dict": pairs}:
                return {value(key): value(item) for key, item in pairs}
            case {"series": items}:
                return pd.Series(value(items))
            case {"time": text}:
                return pd.Timestamp(text)
            case {"function": name}:
                return _FUNCTIONS[name]
        ((kind, items),) = node.items()
        return _SEQUENCES[kind](map(value, items))

    for node in nodes:
        built.append(build(node))
    return value(root)


def _build(stored: Record) -> Any:
    kind = class_of(stored.kind)
    parts = {name: stored.fields[field] for field, name in attributes(stored.kind).items()}
    fields = {name: _build(v) if isinstance(v, Record) else v for name, v in parts.items()}
    if dataclasses.is_dataclass(kind) and any(isinstance(v, Unsaved) for v in fields.values()):
        # The class's own checks would refuse the stand-in for code that once passed them.
        record: Any = object.__new__(kind)  # type: ignore[arg-type]
        vars(record).update(fields)
        return record
    return kind(**fields)  # type: ignore[operator]
