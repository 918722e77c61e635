"""The training data as the sampler reads it."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int32

from fitfit_jax.runtime.bitsets import Rows, RowValues, masked_sum, size
from fitfit_jax.terms.forest.rules import Predictors
from fitfit_jax.terms.forest.sums import Sums


class Data(NamedTuple):
    """Only `rows` enter the likelihood, but the forest's fit is kept up to date on all rows."""

    predictors: Predictors
    rows: Rows
    weights: RowValues | None = None  # each row's precision, relative to the noise's

    def root_members(self, num_slots: int) -> Int32[Array, "slots words"]:
        """The rows of each slot before any split: all are in the first."""
        return jnp.zeros((num_slots, len(self.rows)), jnp.int32).at[0].set(-1)

    def sums(self, values: RowValues, among: Rows) -> Sums:
        return Sums(self.total(values, among), self.weight(among), self.size(among))

    def total(self, values: RowValues, among: Rows) -> Float[Array, ""]:
        """The weighted sum of `values` over the training rows in a set."""
        weighted = values if self.weights is None else values * self.weights
        return masked_sum(weighted, among & self.rows)

    def weight(self, among: Rows) -> Float[Array, ""]:
        if self.weights is None:
            return self.size(among)
        return masked_sum(self.weights, among & self.rows)

    def size(self, among: Rows) -> Float[Array, ""]:
        return size(among & self.rows)
