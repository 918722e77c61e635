"""The simulations of Liu, Ročková and Wang's ABC Bayesian forests."""

from concurrent.futures import Executor
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

import jax
import numpy as np

from fitfit_jax.abc.forests import Draws, Tasks, batch_width, draw_forests, is_wide
from fitfit_jax.abc.near_copies import diluted
from fitfit_jax.abc.rows import Splitter
from fitfit_jax.abc.settings import Recipe
from fitfit_jax.abc.subsets import draw_subset
from fitfit_jax.data.limits import MAX_CELLS
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.likelihoods.protocol import Given
from fitfit_jax.models.bart.problem import Problem
from fitfit_jax.runtime.batching import in_pieces, spread
from fitfit_jax.runtime.bitsets import pack
from fitfit_jax.runtime.progress import progress


class Simulations(NamedTuple):
    """One row a simulation: its discrepancy, its subset, and what its forest splits on."""

    discrepancy: np.ndarray
    subset: np.ndarray
    used: np.ndarray

    @classmethod
    def join(cls, *parts: "Simulations") -> "Simulations":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def simulate(
    recipe: Recipe,
    rows: Splitter,
    candidates: np.ndarray,
    groups: np.ndarray | None,
    indices: range,
    executor: Executor | None,
) -> Simulations:
    """Run the simulations with these indices, in batches on all cores."""
    if (cells := indices.stop * len(candidates)) > MAX_CELLS:
        raise ValueError(
            f"{indices.stop:,} simulations of {len(candidates):,} variables would keep "
            f"{2 * cells / 1e9:,.1f} GB. Ask for at most {MAX_CELLS // len(candidates):,}."
        )
    problem = Problem.of(recipe.forest, rows.design, rows.response, 1.0 * rows.used)
    wide = is_wide(problem, recipe.forest.num_warmup)
    simulator = Simulator(recipe, problem, rows, candidates, groups, batch_width(problem, wide))
    with progress("Simulating", len(indices)) as advance:
        parts = spread(
            simulator,
            in_pieces(indices, simulator.width),
            wide=wide,
            executor=executor,
            on_result=lambda part: advance(len(part.used)),
        )
    return Simulations.join(*parts)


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
        recipe, model = self.recipe, self.problem.model
        rngs = [np.random.default_rng([recipe.seed, index, 0xABC]) for index in indices]

        training = np.array([self.rows.training(rng, recipe.train_share) for rng in rngs])
        subsets = np.array([self.pick_subset(rng) for rng in rngs])
        keys = np.array([rng.integers(1 << 32, size=2, dtype=np.uint32) for rng in rngs])
        padding = [(0, 0), (0, self.problem.num_variables - len(self.candidates))]
        tasks = Tasks(keys, pack(training, len(model.observed.rows)), np.pad(subsets, padding))
        draws = draw_forests(self.problem, tasks, self.width, recipe)

        discrepancies = []
        for index, (rng, rows) in enumerate(zip(rngs, training, strict=True)):
            held_out = np.flatnonzero(~rows & self.rows.used)
            pseudo = self.pseudo_data(rng, jax.tree.map(itemgetter(index), draws), held_out)
            discrepancies.append(self.discrepancy(pseudo, held_out))
        return Simulations(np.array(discrepancies), subsets, draws.used[:, : len(self.candidates)])

    def pick_subset(self, rng: np.random.Generator) -> np.ndarray:
        subset = draw_subset(rng, self.recipe.subset_prior, len(self.candidates)) & self.candidates
        return subset if self.groups is None else diluted(rng, subset, self.groups)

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
