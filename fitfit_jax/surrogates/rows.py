"""The rows that a family is fitted to, and even samples of them."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int


class Rows(NamedTuple):
    """The arguments of `fit` in float32, with zeros wherever a row or column does not count."""

    columns: Float[Array, "rows width"]
    target: Float[Array, " rows"]
    shares: Float[Array, " rows"]

    @classmethod
    def of(
        cls,
        columns: Float[Array, "rows width"],
        mask: Bool[Array, " width"],
        target: Float[Array, " rows"],
        weights: Float[Array, " rows"],
    ) -> "Rows":
        live = weights > 0
        return cls(
            jnp.where(live[:, None] & mask, columns, 0).astype(jnp.float32),
            jnp.where(live, target, 0).astype(jnp.float32),
            (weights / jnp.where(live.any(), weights.sum(), 1)).astype(jnp.float32),
        )

    @property
    def effective_size(self) -> Float[Array, ""]:
        """The number of equally weighted rows that would be as informative (Kish)."""
        return 1 / jnp.maximum(self.shares @ self.shares, 1 / len(self.shares))

    @property
    def ranges(self) -> tuple[Float[Array, " width"], Float[Array, " width"]]:
        """Each column's least and greatest value on the rows that count."""
        live = (self.shares > 0)[:, None]
        return (
            self.columns.min(axis=0, where=live, initial=jnp.inf),
            self.columns.max(axis=0, where=live, initial=-jnp.inf),
        )

    @property
    def varies(self) -> Bool[Array, " width"]:
        """Which columns are not constant."""
        lowest, highest = self.ranges
        return lowest < highest

    def sample(self, num_blocks: int, block_size: int) -> Int[Array, "blocks size"]:
        """Positions of rows, each repeated in proportion to its share as nearly as can be.

        Each block is a shuffled, stratified sample by itself. The shuffle is a constant: that
        costs nothing to compile, and two subsets are then compared on the same rows.
        """
        size = num_blocks * block_size
        shuffle = np.random.default_rng(0).permuted
        strata = shuffle(np.arange(size).reshape(block_size, num_blocks), axis=1)
        fractions = ((shuffle(strata.T, axis=1) + 0.5) / size).astype(np.float32)
        # Whole numbers add exactly, so no rounding can give a draw to a row of weight zero.
        mass = jnp.cumsum((self.shares * 2**30).astype(jnp.int32))
        return jnp.searchsorted(mass, (fractions * mass[-1]).astype(jnp.int32), side="right")
