"""Variables that repeat others. Left in, each would look as needed as its original."""

import hashlib

import numpy as np

from fitfit_jax.data.design import Design


def tree_copies(design: Design) -> dict[str, str]:
    """Each variable that divides the rows just as an earlier one does, with that one's name."""
    first: dict[bytes, str] = {}
    copies = {}
    for variable, values in zip(design.encoder.variables, design.values.T, strict=True):
        signature = _signature(values, is_ordered=len(variable.levels) <= 2 or variable.is_ordered)
        if not variable.is_constant and first.setdefault(signature, variable.name) != variable.name:
            copies[variable.name] = first[signature]
    return copies


def candidates(design: Design, copies: dict[str, str]) -> np.ndarray:
    """Which variables a subset may hold: neither constants nor copies."""
    variables = design.encoder.variables
    return np.array([not v.is_constant and v.name not in copies for v in variables], bool)


def _signature(values: np.ndarray, *, is_ordered: bool) -> bytes:
    """A digest that no monotone map of a number changes, nor any renaming of a factor's levels."""
    _, first_rows, ranks = np.unique(values, return_index=True, return_inverse=True)
    if not is_ordered:
        return b"levels" + hashlib.sha256(first_rows[ranks].tobytes()).digest()
    observed = ~np.isnan(values)
    both_ways = (ranks, ranks.max(where=observed, initial=0) - ranks)
    return min(hashlib.sha256(np.where(observed, way, -1).tobytes()).digest() for way in both_ways)
