"""The blocks of several chains, gathered as posterior draws."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from fitfit_jax.mcmc.chain import Block
from fitfit_jax.terms.forest.boxes import BoxSums, Leaves, Snapshot
from fitfit_jax.terms.forest.soft.draws import SoftSnapshot, SoftSums


class Kept(NamedTuple):
    """Some sweeps' draws. `variance` covers the warm-up too."""

    variance: np.ndarray
    forests: Any  # `BoxSums` of all the hard trees
    soft: Any  # `SoftSums`, if there is a soft forest
    likelihood: Any
    terms: Any

    @classmethod
    def of(cls, block: Block, kept: np.ndarray) -> "Kept":
        """The sweeps of a model's block that have a flag in `kept`."""
        variance, likelihood, terms = block.records
        chosen = np.flatnonzero(kept[block.start :][: len(variance)])
        if not len(chosen):
            return cls(variance, None, None, None, None)

        def keep(part: Any) -> Any:
            return BoxSums.of(Leaves.of(part, chosen)) if _is_snapshot(part) else part[chosen]

        hard = [term.trees for term in terms if _is_snapshot(term.trees)]
        soft = [term.trees for term in terms if isinstance(term.trees, SoftSnapshot)]
        if hard[1:]:
            hard = [jax.tree.map(lambda *fields: np.concatenate(fields, -1), *hard)]
        others = likelihood, [term.values for term in terms]
        return cls(
            variance,
            keep(hard[0]) if hard else BoxSums.flat(len(chosen)),
            SoftSums.of(soft[0], chosen) if soft else None,
            *jax.tree.map(keep, others, is_leaf=_is_snapshot),
        )

    @classmethod
    def join(cls, blocks: Sequence["Kept"]) -> "Kept":
        """Draws come block after block."""

        def join(*parts: Any) -> Any:
            is_array = isinstance(parts[0], np.ndarray)
            return np.concatenate(parts) if is_array else type(parts[0]).join(parts)

        draws = jax.tree.map(join, *(block[1:] for block in blocks if block.forests is not None))
        return cls(join(*(block.variance for block in blocks)), *draws)


def _is_snapshot(part: Any) -> bool:
    return isinstance(part, Snapshot)
