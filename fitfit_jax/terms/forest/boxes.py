"""Many forests kept compactly, as weighted sums of the distinct boxes that they use.

A tree is its first leaf's value plus a step on the box that each split sends right. Successive
draws share most of their splits, so each box is stored, and later evaluated, once.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int32

from fitfit_jax.terms.forest.rules import Rule
from fitfit_jax.terms.forest.trees import Forest, num_leaves


class Snapshot(NamedTuple):
    """What prediction needs of a forest, or of a batch of them."""

    num_leaves: Int32[Array, "*batch trees"]
    source: Int32[Array, "*batch slots trees"]
    rule: Int32[Array, "*batch slots trees"]
    value: Float[Array, "*batch slots trees"]

    @classmethod
    def of(cls, forest: Forest) -> "Snapshot":
        return cls(num_leaves(forest), forest.split.source, forest.split.rule.code(), forest.value)


class Leaves(NamedTuple):
    """Snapshots without their free slots: leaf after leaf, tree after tree, draw after draw."""

    num_leaves: np.ndarray  # draws x trees
    source: np.ndarray
    rule: np.ndarray
    value: np.ndarray

    @classmethod
    def of(cls, snapshots: Snapshot, chosen: np.ndarray) -> "Leaves":
        """The chosen ones of a batch of snapshots."""
        counts, *fields = map(np.asarray, snapshots)
        _, num_slots, num_trees = fields[0].shape
        sizes = counts[chosen].ravel()
        first_slots = (chosen[:, None] * num_slots * num_trees + np.arange(num_trees)).ravel()
        starts = np.repeat(first_slots - (sizes.cumsum() - sizes) * num_trees, sizes)
        positions = starts + np.arange(len(starts)) * num_trees
        return cls(counts[chosen], *(field.take(positions) for field in fields))


@dataclass(frozen=True, eq=False)
class BoxSums:
    """Draw d of the forest is `constant[d]` plus `step[d, i]` on each box `box[d, i]`.

    Split k divides the region `parent[k]` by `rule[k]` into regions 2k + 1 and 2k + 2, the second
    of which is box k; region 0 is everything. Splits come in `generations`, each dividing regions
    of earlier ones. Short draws are padded with a box past the last, and a step of zero.
    """

    parent: np.ndarray
    rule: np.ndarray
    generations: np.ndarray  # where each ends
    constant: np.ndarray
    box: np.ndarray
    step: np.ndarray

    @classmethod
    def of(cls, leaves: Leaves) -> "BoxSums":
        splits = leaves.num_leaves - 1
        num_draws, num_terms = len(splits), splits.sum(axis=1).max()
        # For each tree: its leaves, where they start, and where its terms start.
        sizes = leaves.num_leaves.ravel()
        first = roots = sizes.cumsum() - sizes
        term = (splits.cumsum(axis=1) - splits + num_terms * np.arange(num_draws)[:, None]).ravel()

        region = np.zeros(len(leaves.value), np.int32)
        boxes = np.full(num_draws * num_terms, -1, np.int32)
        steps = np.zeros(num_draws * num_terms, np.float32)
        distinct = _DistinctSplits()
        for slot in range(1, sizes.max()):
            trees = np.flatnonzero(sizes > slot)
            sizes, first, term = sizes[trees], first[trees], term[trees]
            here = first + slot
            source = first + leaves.source[here]
            split = distinct.add_generation(region[source], leaves.rule[here])
            region[source], region[here] = 2 * split + 1, 2 * split + 2
            boxes[term], steps[term] = split, leaves.value[here] - leaves.value[source]
            term += 1

        boxes[boxes < 0] = len(distinct.keys)
        terms = (values.reshape(num_draws, num_terms) for values in (boxes, steps))
        constant = leaves.value[roots].reshape(leaves.num_leaves.shape).sum(axis=1, dtype=float)
        return cls(*distinct.fields(), constant, *terms)

    @classmethod
    def flat(cls, num_draws: int) -> "BoxSums":
        """Forests of no trees."""
        none, terms = np.zeros(0, np.int32), np.zeros((num_draws, 0), np.int32)
        return cls(none, none, none, np.zeros(num_draws), terms, terms.astype(np.float32))

    @classmethod
    def join(cls, parts: Sequence["BoxSums"]) -> "BoxSums":
        """The draws of all the parts, with each box that they share stored once."""
        starts = np.cumsum([0, *(len(part.rule) for part in parts)])
        parent, rule, generation = np.concatenate(
            [part._splits_from(start) for part, start in zip(parts, starts, strict=False)], axis=1
        )
        distinct, region = _DistinctSplits(), np.zeros(2 * len(rule) + 1, np.int32)
        for number in range(generation.max(initial=-1) + 1):
            old = np.flatnonzero(generation == number)
            split = distinct.add_generation(region[parent[old]], rule[old])
            region[2 * old + 1], region[2 * old + 2] = 2 * split + 1, 2 * split + 2

        constant, padding = np.concatenate([part.constant for part in parts]), len(distinct.keys)
        shape = len(constant), max(part.box.shape[1] for part in parts)
        box, step, done = np.full(shape, padding, np.int32), np.zeros(shape, np.float32), 0
        new_numbers = np.split(region[1::2] // 2, starts[1:-1])
        for part, renamed in zip(parts, new_numbers, strict=True):
            place = np.s_[done : done + len(part.box), : part.box.shape[1]]
            box[place] = np.append(renamed, np.int32(padding)).take(part.box)
            step[place] = part.step
            done += len(part.box)
        return cls(*distinct.fields(), constant, box, step)

    def take(self, draws: slice | np.ndarray) -> "BoxSums":
        return replace(
            self, constant=self.constant[draws], box=self.box[draws], step=self.step[draws]
        )

    def pruned(self) -> "BoxSums":
        """Without the splits that none of these draws needs, as `take` leaves behind."""
        is_needed = np.zeros(len(self.rule) + 1, bool)
        is_needed[self.box] = True
        owner = (self.parent - 1) // 2  # the split that made each parent; the padding, for a root
        for end, start in itertools.pairwise([*self.generations[::-1], 0]):
            is_needed[owner[start:end][is_needed[start:end]]] = True
        kept = np.flatnonzero(is_needed[:-1])
        numbers = np.searchsorted(kept, np.arange(len(is_needed))).astype(np.int32)
        parent = np.where(owner < 0, 0, self.parent + 2 * (numbers[owner] - owner))[kept]
        fields = parent, self.rule[kept], numbers[self.generations]
        return BoxSums(*fields, self.constant, numbers[self.box], self.step)

    def merged(self, num_parts: int) -> "BoxSums":
        """The mean of the draws, which has each box once, as parts that add up to it."""
        length = -(-len(self.rule) // num_parts)
        totals = np.bincount(self.box.ravel(), self.step.ravel(), num_parts * length + 1)
        box = np.arange(num_parts * length, dtype=np.int32).clip(max=len(self.rule))
        box = box.reshape(num_parts, length)
        step = (totals[box] / len(self.constant)).astype(np.float32)
        constant = np.full(num_parts, self.constant.mean() / num_parts)
        return replace(self, constant=constant, box=box, step=step)

    def split_variables(self, padding: int) -> np.ndarray:
        """The variable of each entry of `box`."""
        return np.pad(Rule.from_code(self.rule).variable, (0, 1), constant_values=padding)[self.box]

    def _splits_from(self, start: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each split's parent, rule and generation, were the splits numbered from `start`."""
        generation = np.searchsorted(self.generations, np.arange(len(self.rule)), "right")
        return self.parent + 2 * start * (self.parent > 0), self.rule, generation


class _DistinctSplits:
    """Numbers the pairs of a region and a rule, a generation at a time."""

    def __init__(self) -> None:
        self.keys = np.zeros(0, np.int64)
        self.ends: list[int] = []

    def add_generation(self, parent: np.ndarray, rule: np.ndarray) -> np.ndarray:
        numbers, new = pd.factorize(parent.astype(np.int64) << 32 | rule)
        numbers += len(self.keys)
        self.keys = np.concatenate([self.keys, new])
        self.ends.append(len(self.keys))
        return numbers

    def fields(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        parent, rule = (self.keys >> 32).astype(np.int32), self.keys.astype(np.int32)
        return parent, rule, np.array(self.ends, int)
