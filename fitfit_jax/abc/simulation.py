"""The simulations of Liu, Ročková and Wang's ABC Bayesian forests."""

from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple, Self

import jax
import numpy as np

from fitfit_jax.abc.forests import Draws, Tasks, draw_forests
from fitfit_jax.abc.near_copies import diluted
from fitfit_jax.abc.rows import Splitter
from fitfit_jax.abc.settings import Recipe
from fitfit_jax.abc.subsets import draw_subset
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.likelihoods.protocol import Given
from fitfit_jax.models.bart.problem import Problem
from fitfit_jax.runtime.bitsets import pack


class Simulations(NamedTuple):
    """One row a simulation: its discrepancy, its subset, and what its forest splits on."""

    discrepancy: np.ndarray
    subset: np.ndarray
    used: np.ndarray

    @classmethod
    def join(cls, *parts: "Simulations") -> "Simulations":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Simulator:
    """A function from indices to their simulations, which an executor can pickle."""

    recipe: Recipe
    problem: Problem
    rows: Splitter
    candidates: np.ndarray
    groups: np.ndarray | None  # of near-copies
    width: int  # of every batch, so that all share their code and their rounding

    def __call__(self, indices: range) -> Simulations:
        """Each simulation has a generator of its own, so batches and cores do not affect it."""
        rngs = [np.random.default_rng([self.recipe.seed, index, 0xABC]) for index in indices]
        training = np.array([self.rows.training(rng, self.recipe.train_share) for rng in rngs])
        subsets = np.array([self.pick_subset(rng) for rng in rngs])
        draws = self.draw(rngs, training, subsets)
        discrepancies = [
            self.score(rng, draw, np.flatnonzero(~rows & self.rows.used))
            for rng, draw, rows in zip(rngs, draws, training, strict=True)
        ]
        used = np.array([draw.used[: len(self.candidates)] for draw in draws])
        return Simulations(np.array(discrepancies), subsets, used)

    def rounds(self, indices: range) -> list[range]:
        """The parts of `indices` whose simulations do not depend on each other."""
        return [indices]

    def after(self, earlier: Simulations) -> Self:
        """The simulator of the round that follows these simulations."""
        return self

    def for_this_round(self) -> Recipe:
        return self.recipe

    def pick_subset(self, rng: np.random.Generator) -> np.ndarray:
        return self.admitted(rng, draw_subset(rng, self.recipe.subset_prior, len(self.candidates)))

    def admitted(self, rng: np.random.Generator, subset: np.ndarray) -> np.ndarray:
        """Without constants and copies, and with few of each group of near-copies."""
        subset = subset & self.candidates
        return subset if self.groups is None else diluted(rng, subset, self.groups)

    def draw(
        self, rngs: list[np.random.Generator], training: np.ndarray, subsets: np.ndarray
    ) -> list[Draws]:
        """A forest for each generator, given its training rows and its subset."""
        keys = np.array([rng.integers(1 << 32, size=2, dtype=np.uint32) for rng in rngs])
        rows = pack(training, len(self.problem.model.observed.rows))
        padding = [(0, 0), (0, self.problem.num_variables - len(self.candidates))]
        tasks = Tasks(keys, rows, np.pad(subsets, padding))
        draws = draw_forests(self.problem, tasks, self.width, self.for_this_round())
        return [jax.tree.map(itemgetter(index), draws) for index in range(len(rngs))]

    def score(self, rng: np.random.Generator, draw: Draws, held_out: np.ndarray) -> float:
        return self.discrepancy(self.pseudo_data(rng, draw, held_out), held_out)

    def pseudo_data(self, rng: np.random.Generator, draw: Draws, rows: np.ndarray) -> np.ndarray:
        """New outcomes from one forest, in the units of y."""
        units, sigma = self.problem.units, self.recipe.sigma
        predictor = units.centre + units.scale * draw.fit[..., rows].astype(np.float64)
        sigma = units.sigma_unit * float(draw.noise_variance) ** 0.5 if sigma is None else sigma
        given = Given(predictor, sigma, draw.record, rows)
        return self.problem.model.likelihood.simulate(rng, given)

    def discrepancy(self, pseudo: np.ndarray, held_out: np.ndarray) -> float:
        response = self.rows.response.take(held_out)
        if self.recipe.discrepancy is None:
            return self.rows.distance(OUTCOMES[response.outcome].gaps(pseudo, response), held_out)
        value = np.asarray(self.recipe.discrepancy(pseudo, response.values))
        if value.shape != () or value.dtype.kind not in "iuf" or not 0 <= value < np.inf:
            found = repr(value.item()) if value.shape == () else f"an array of shape {value.shape}"
            raise ValueError(
                "discrepancy(pseudo, observed) must return one finite number, 0 or more, "
                f"but it returned {found}."
            )
        return float(value)
