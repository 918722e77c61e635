"""Draws from BART's posterior, and f at new points."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fitfit_jax.data.encoder import Encoder
from fitfit_jax.data.response import Outcome
from fitfit_jax.likelihoods.protocol import Errors
from fitfit_jax.models.summaries import Summaries
from fitfit_jax.terms.forest.boxes import BoxSums
from fitfit_jax.terms.forest.prediction import draws_at, mean_at


@dataclass(frozen=True, eq=False, repr=False)
class BartPosterior(Summaries):
    """What `fit_bart` returns. Arrays are chains x draws; those of sigma are None for a binary y.

    For a binary outcome, f is the probability of `classes[1]`.
    """

    forests: BoxSums
    centre: float
    scale: float
    errors: Errors
    warmup_sigma: np.ndarray | None
    least_squares_sigma: float | None
    acceptance: np.ndarray
    encoder: Encoder
    outcome: Outcome
    classes: tuple[Any, ...] | None
    settings: Any
    seed: int
    is_approximate: bool = False
    total_weight: float | None = None  # of the training rows: their number, if unweighted

    @property
    def num_chains(self) -> int:
        return self.acceptance.shape[0]

    @property
    def num_draws(self) -> int:
        """The draws of each chain."""
        return self.acceptance.shape[1]

    @property
    def sigma(self) -> np.ndarray | None:
        return self.errors.sigma

    def predict(self, points: Any) -> np.ndarray:
        """The posterior mean of f at each row of a table."""
        forests, shift = self._shifted()
        return shift + self.scale * mean_at(forests, self.encoder.encode(points), self.errors.link)

    def draws(self, points: Any) -> np.ndarray:
        """Draws of f as (chains * draws) x rows, chain after chain."""
        forests, shift = self._shifted()
        return draws_at(forests, self.encoder.encode(points), self.errors.link, shift, self.scale)

    @property
    def split_counts(self) -> np.ndarray:
        """The splits on each variable, as chains x draws x variables."""
        width = len(self.encoder.names)
        draws = self.forests.split_variables(padding=width)
        counts = np.array([np.bincount(draw, minlength=width + 1)[:width] for draw in draws])
        return counts.reshape(*self.acceptance.shape, width)

    def mean_split_counts(self) -> pd.Series:
        """The posterior mean number of splits on each variable, by name."""
        width = len(self.encoder.names)
        counts = np.bincount(self.forests.split_variables(padding=width).ravel(), minlength=width)
        return pd.Series(counts[:width] / self.acceptance.size, self.encoder.names, name="splits")

    @property
    def mean_leaves(self) -> np.ndarray:
        """The mean number of leaves in a tree."""
        splits = (self.forests.box < len(self.forests.rule)).sum(axis=1)
        return 1 + splits.reshape(self.acceptance.shape) / self.settings.num_trees

    def chain(self, index: int) -> "BartPosterior":
        """The posterior as one chain alone has it."""
        first = range(self.num_chains)[index] * self.num_draws
        arrays = {name: getattr(self, name) for name in ("warmup_sigma", "acceptance")}
        return replace(
            self,
            errors=self.errors.chain(index),
            forests=self.forests.take(slice(first, first + self.num_draws)),
            **{name: values[[index]] for name, values in arrays.items() if values is not None},
        )

    def __repr__(self) -> str:
        kind = "Approximate BART" if self.is_approximate else "BART"
        if self.sigma is not None:
            detail = f"sigma {self.sigma.mean():.4g}"
        else:
            detail = f"probability of {(self.classes or (0, 1))[1]!r}"
        return (
            f"{kind} posterior: {self.num_chains} x {self.num_draws:,} draws of "
            f"{self.settings.num_trees} trees on {len(self.encoder.names):,} variables; {detail}"
        )

    def _shifted(self) -> tuple[BoxSums, float]:
        """The centre goes inside a link. With none, it is added last, in float64."""
        if self.errors.link is None:
            return self.forests, self.centre
        return replace(self.forests, constant=self.forests.constant + self.centre), 0.0
