"""The blocks of several chains, gathered as posterior draws."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from fitfit_jax.mcmc.chain import Block
from fitfit_jax.terms.forest.boxes import BoxSums, Leaves, Snapshot


class Kept(NamedTuple):
    """Some sweeps' draws. Forests are `BoxSums`, and `variance` covers the warm-up too."""

    variance: np.ndarray
    forests: Any
    likelihood: Any
    terms: Any

    @classmethod
    def of(cls, block: Block, kept: np.ndarray) -> "Kept":
        """The sweeps of a model's block that have a flag in `kept`."""
        variance, likelihood, terms = block.records
        chosen = np.flatnonzero(kept[block.start :][: len(variance)])
        if not len(chosen):
            return cls(variance, None, None, None)

        def keep(part: Any) -> Any:
            return BoxSums.of(Leaves.of(part, chosen)) if _is_snapshot(part) else part[chosen]

        forests = [term.trees for term in terms if term.trees is not None]
        forest = (
            forests[0]
            if len(forests) == 1
            else jax.tree.map(lambda *x: np.concatenate(x, -1), *forests)
        )
        parts = forest, likelihood, [term.values for term in terms]
        return cls(variance, *jax.tree.map(keep, parts, is_leaf=_is_snapshot))

    @classmethod
    def join(cls, blocks: Sequence["Kept"]) -> "Kept":
        """Draws come block after block."""

        def join(*parts: Any) -> Any:
            return BoxSums.join(parts) if isinstance(parts[0], BoxSums) else np.concatenate(parts)

        draws = jax.tree.map(join, *(block[1:] for block in blocks if block.forests is not None))
        return cls(join(*(block.variance for block in blocks)), *draws)


def _is_snapshot(part: Any) -> bool:
    return isinstance(part, Snapshot)
