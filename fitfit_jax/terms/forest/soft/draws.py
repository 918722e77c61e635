"""Many soft forests, kept as lists of splits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Float

from fitfit_jax.terms.forest.boxes import Leaves, Snapshot
from fitfit_jax.terms.forest.rules import Rule


class SoftSnapshot(NamedTuple):
    """What prediction needs of a soft forest, or of a batch of them."""

    trees: Snapshot
    bandwidth: Float[Array, "*batch trees"]


@dataclass(frozen=True, eq=False)
class SoftSums:
    """Draw d is `constant[d]` plus, for each of its splits, `step` times the share it sends right.

    Splits are draws x splits, tree after tree. Each moves rows from the leaf `source` of its tree
    to the new leaf `slot`, so slot 1 starts a tree. Short draws are padded with slot 0.
    """

    constant: np.ndarray
    slot: np.ndarray
    source: np.ndarray
    rule: np.ndarray
    bandwidth: np.ndarray
    step: np.ndarray

    @classmethod
    def of(cls, snapshots: SoftSnapshot, chosen: np.ndarray) -> "SoftSums":
        """The chosen ones of a batch of snapshots."""
        leaves = Leaves.of(snapshots.trees, chosen)
        sizes = leaves.num_leaves.ravel()
        roots = sizes.cumsum() - sizes
        root = np.repeat(roots, sizes)
        slot, step = np.arange(len(root)) - root, leaves.value - leaves.value[root + leaves.source]
        bandwidth = np.repeat(np.asarray(snapshots.bandwidth)[chosen], sizes)
        num_splits = (leaves.num_leaves - 1).sum(axis=1)
        is_filled = np.arange(num_splits.max()) < num_splits[:, None]

        def by_draw(values: np.ndarray) -> np.ndarray:
            padded = np.zeros(is_filled.shape, values.dtype)
            padded[is_filled] = values[slot > 0]
            return padded

        constant = leaves.value[roots].reshape(leaves.num_leaves.shape).sum(axis=1, dtype=float)
        fields = slot.astype(np.int32), leaves.source, leaves.rule, bandwidth, step
        return cls(constant, *map(by_draw, fields))

    @classmethod
    def join(cls, parts: Sequence["SoftSums"]) -> "SoftSums":
        width = max(part.slot.shape[1] for part in parts)
        padded = [part.padded(len(part.constant), width) for part in parts]
        return cls(*map(np.concatenate, zip(*padded, strict=True)))

    def take(self, draws: slice | np.ndarray) -> "SoftSums":
        return SoftSums(*(field[draws] for field in vars(self).values()))

    def padded(self, num_draws: int, num_splits: int) -> list[np.ndarray]:
        """The fields, with room for so many."""
        more = [(0, num_draws - len(self.slot)), (0, num_splits - self.slot.shape[1])]
        return [np.pad(field, more[: field.ndim]) for field in vars(self).values()]

    def split_variables(self, padding: int) -> np.ndarray:
        """The variable of each split."""
        return np.where(self.slot > 0, Rule.from_code(self.rule).variable, padding)
