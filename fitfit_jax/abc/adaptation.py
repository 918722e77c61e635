"""Adaptive ABC: each round's subsets descend from the best forests of the rounds before.

A subset holds what a parent used, and some newcomers. That is also how the chain of
`spike_and_forest` moves, but here every forest starts afresh on other rows, and competes on the
rest. `python -m experiments.abc_recovery --set NAME=VALUE` varies the constants.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fitfit_jax.abc.forests import Draws
from fitfit_jax.abc.near_copies import one_of_each
from fitfit_jax.abc.settings import Recipe
from fitfit_jax.abc.simulation import Simulations, Simulator
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.runtime.batching import in_pieces

ROUND = 50  # simulations
MEMORY = 100  # simulations from which parents come: a lucky one must not rule for good
FEWEST_PARENTS, MOST_PARENTS = 4, 10
VARIABLES_PER_PARENT = 200  # in a wide table a find is rare, and must not be crowded out
FREE_VARIABLES = 20  # among this many, the prior on trees is enough to hold chance in check
# Costs in held-out log-likelihood.
SEARCH_COST = 0.5  # of each variable used, for each e-fold of further candidates
SIGNAL_COST = 1.5  # of using any: in pure noise, some variable is always the luckiest
SWEEPS_PER_NEWCOMER = 2  # with fewer, the trees have no time to try them all
SURE_RATE = 0.35  # of use when offered, from which a variable is always offered again
FAINT_R2, FAINT_WARMUP = 0.5, 600  # a tree finds a weak interaction only by chance

_NUM_REPLICAS = 32  # their mean adds 3 % to the variance of the noise
_ROWS_AT_ONCE = 1 << 16


@dataclass(frozen=True, eq=False)
class AdaptiveSimulator(Simulator):
    """`Simulator`, with another proposal and a discrepancy that is less a matter of luck."""

    constant_errors: np.ndarray | None = None  # at each row, of a model with no variables
    parents: np.ndarray | tuple[()] = ()  # parents x variables of flags
    second_chances: np.ndarray | float = 0.0  # a weak variable is often missing from a parent
    is_faint: bool = False

    def rounds(self, indices: range) -> list[range]:
        """Cut at multiples of `ROUND`, so that a run may stop anywhere and go on unchanged."""
        whole = in_pieces(range(indices.start - indices.start % ROUND, indices.stop), ROUND)
        return [range(max(part.start, indices.start), part.stop) for part in whole]

    def after(self, earlier: Simulations) -> Self:
        """The parents are the best of the last few whole rounds."""
        end = len(earlier.used) - len(earlier.used) % ROUND
        recent = slice(max(end - MEMORY, 0), end)
        count = np.clip(self.candidates.sum() // VARIABLES_PER_PARENT, FEWEST_PARENTS, MOST_PARENTS)
        best = np.argsort(earlier.discrepancy[recent], kind="stable")[:count]
        errors = self._fit_constant() if self.constant_errors is None else self.constant_errors
        limit = (1 - FAINT_R2) ** 0.5 * self._distance_on_all_rows(errors)
        is_faint = end > 0 and earlier.discrepancy[recent].min() > limit
        used, offered = (flags[recent].sum(axis=0) for flags in (earlier.used, earlier.subset))
        rates = used / (offered + 2)  # so that one use is not enough
        return replace(
            self,
            parents=earlier.used[recent][best],
            second_chances=(rates / SURE_RATE) ** 2,
            constant_errors=errors,
            is_faint=is_faint,
        )

    def for_this_round(self) -> Recipe:
        """With longer chains for a faint signal, unless the caller has set their length."""
        recipe, length = self.recipe, self.recipe.forest.num_warmup
        if not self.is_faint or length != recipe.usual_warmup(len(self.candidates)):
            return recipe
        return replace(recipe, forest=replace(recipe.forest, num_warmup=max(length, FAINT_WARMUP)))

    def pick_subset(self, rng: np.random.Generator) -> np.ndarray:
        """Few newcomers let the trees find an interaction, and many search a wide table."""
        most = max(1, self.recipe.forest.num_warmup / SWEEPS_PER_NEWCOMER)
        chance = most / max(self.candidates.sum(), most) * rng.random() ** 2
        chances = np.maximum(chance, self.second_chances)
        subset = self.admitted(rng, rng.random(len(self.candidates)) < chances)
        if len(self.parents):
            parent = self.parents[rng.integers(len(self.parents))]
            subset |= parent if self.groups is None else one_of_each(rng, parent, self.groups)
        return subset

    def score(self, rng: np.random.Generator, draw: Draws, held_out: np.ndarray) -> float:
        """The distance as a share of a constant's on the same rows, which cancels their luck.

        It is scaled to all rows. A log-likelihood is about -rows x log(distance), so the cost
        of the variables enters as a factor.
        """
        assert self.constant_errors is not None
        distance = self.rows.distance
        constant = distance(self.constant_errors[held_out], held_out)
        share = distance(self._errors(draw)[held_out], held_out) / constant if constant else 1.0
        charge = np.exp(self._cost(draw.used.sum()) / len(held_out))
        return float(share * charge * self._distance_on_all_rows(self.constant_errors))

    def _distance_on_all_rows(self, errors: np.ndarray) -> float:
        rows = np.flatnonzero(self.rows.used)
        return self.rows.distance(errors[rows], rows)

    def _cost(self, num_used: int) -> float:
        """The best of p useless variables gains about log p by chance, on held-out rows too."""
        each = SEARCH_COST * np.log(max(self.candidates.sum() / FREE_VARIABLES, 1))
        return SIGNAL_COST * (num_used > 0) + each * num_used

    def _errors(self, draw: Draws) -> np.ndarray:
        """Each row's mean gap over replicas of the pseudo-data, whose noise all forests share."""
        rng, response = np.random.default_rng([self.recipe.seed, 0xADA]), self.rows.response
        total, rows = np.zeros(len(self.rows.used)), np.arange(len(self.rows.used))
        for replicas in in_pieces(range(_NUM_REPLICAS), max(1, _ROWS_AT_ONCE // len(rows))):
            tiled = np.tile(rows, len(replicas))
            pseudo = self.pseudo_data(rng, draw, tiled)
            gaps = OUTCOMES[response.outcome].gaps(pseudo, response.take(tiled))
            total += gaps.reshape(len(replicas), -1).sum(axis=0)
        return total / _NUM_REPLICAS

    def _fit_constant(self) -> np.ndarray:
        rng, rows = np.random.default_rng([self.recipe.seed, 0xC0]), self.rows.used
        (draw,) = self.draw([rng], rows[None], np.zeros((1, len(self.candidates)), bool))
        # Its intercepts have seen every cluster, which those of the others have not.
        level = draw.fit[..., np.flatnonzero(rows)].mean(axis=-1, keepdims=True)
        return self._errors(draw._replace(fit=np.broadcast_to(level, draw.fit.shape)))
