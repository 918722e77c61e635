"""The tutorial's surrogate: one deep regression tree."""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from fitfit_jax.data.checks import check_count
from fitfit_jax.data.columns import ColumnMap, Scale
from fitfit_jax.surrogates.cart import growth as cart
from fitfit_jax.surrogates.protocol import PointwiseLoss
from fitfit_jax.surrogates.rows import Rows


@dataclass(frozen=True)
class BigTree:
    """Exact CART with no pruning. Whatever the loss, a leaf holds its rows' weighted mean.

    Args:
        min_leaf_size: The fewest rows of positive weight in a leaf.
        max_depth: The most splits above a leaf. None sets no limit.

    Example:
        >>> import fitfit_jax as ff
        >>> X, _, fit, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> ff.search(X, fit, surrogate=ff.BigTree(), max_size=2).subsets[2]
        ('x1', 'x2')
    """

    min_leaf_size: int = 2
    max_depth: int | None = None
    scale: ClassVar[Scale] = "order"

    def __post_init__(self) -> None:
        check_count("min_leaf_size", self.min_leaf_size, most=1_000_000)
        if self.max_depth is not None:
            check_count("max_depth", self.max_depth, least=0, most=1_000_000)

    def fit(
        self,
        key: PRNGKeyArray,
        columns: Float[Array, "rows width"],
        mask: Bool[Array, " width"],
        target: Float[Array, " rows"],
        weights: Float[Array, " rows"],
        loss: PointwiseLoss,
    ) -> cart.Tree:
        """Grow the tree. Of splits with equal gain, the first column's lowest is taken."""
        rows = Rows.of(columns, mask, target, weights)
        # A power of two brings the squares into float32's range, and changes no digit.
        _, exponent = jnp.frexp(jnp.abs(rows.target).max())
        task = cart.Task(
            rows.columns.T,
            jnp.max(mask * jnp.arange(len(mask), dtype=jnp.int32)) + 1,
            jnp.ldexp(rows.target, -exponent),
            rows.shares / rows.shares.max(),
            jnp.int32(self.min_leaf_size),
            jnp.int32(len(target) if self.max_depth is None else self.max_depth),
        )
        tree = cart.grow(task)
        return tree._replace(value=jnp.ldexp(tree.value, exponent))

    def predict(
        self, parameters: cart.Tree, columns: Float[Array, "rows width"]
    ) -> Float[Array, " rows"]:
        """The value of each row's leaf."""
        return cart.evaluate(parameters, jnp.asarray(columns))

    def table(self, parameters: cart.Tree, columns: ColumnMap, offset: float = 0.0) -> pd.DataFrame:
        """One row a node, the root first. Rows that meet a node's `rule` go `right`.

        Leaves have no rule and children of -1. `offset` is added to the values.
        """
        num_nodes = max(int(np.count_nonzero(parameters.num_rows)), 1)
        tree = jax.tree.map(lambda field: np.asarray(field)[:num_nodes], parameters)
        depth = np.zeros(num_nodes, int)
        variables, rules = np.full((2, num_nodes), None)
        for node in np.flatnonzero(tree.left):
            variables[node] = columns.columns[tree.column[node]].variable
            rules[node] = columns.rule(tree.column[node], tree.threshold[node])
            depth[tree.left[node] : tree.left[node] + 2] = depth[node] + 1
        nodes = {
            "depth": depth,
            "variable": variables,
            "rule": rules,
            "left": np.where(tree.left > 0, tree.left, -1),
            "right": np.where(tree.left > 0, tree.left + 1, -1),
            "num_rows": tree.num_rows,
            "value": tree.value.astype(np.float64) + offset,
        }
        return pd.DataFrame(nodes).rename_axis("node")
