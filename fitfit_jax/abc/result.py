"""What `abc_forest` returns."""

import functools
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fitfit_jax.abc.adaptation import ROUND
from fitfit_jax.abc.copies import candidates
from fitfit_jax.abc.inclusion import InclusionResult, Tally, shares
from fitfit_jax.abc.rounds import simulate
from fitfit_jax.abc.rows import Splitter
from fitfit_jax.abc.settings import Acceptance, Recipe
from fitfit_jax.abc.simulation import Simulations
from fitfit_jax.abc.subset_posterior import LEAST_DRAWS, chain_errors
from fitfit_jax.data.checks import check_count, check_share
from fitfit_jax.data.design import Design
from fitfit_jax.data.display import wild_rows
from fitfit_jax.data.encoder import Encoder
from fitfit_jax.data.response import Response
from fitfit_jax.data.table import listed
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.plots.inclusion import plot_discrepancies, plot_inclusion_paths

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FEW_ACCEPTED = 20
_PATH_STEPS = 60
_PATH_END = 10  # accepted simulations


@dataclass(frozen=True, eq=False, repr=False)
class AbcResult(InclusionResult):
    """Every simulation, and the rule that accepts some. It keeps the data, to simulate more.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, _, _ = ff.simulate.linear(300, 8, coefficients=(2, -2))
        >>> result = ff.abc_forest(X, y, num_simulations=100).extend(100).accept(0.1)
        >>> result.num_simulations, len(result.accepted), result.selected
        (200, 20, ('x1', 'x2'))
    """

    simulations: Simulations
    acceptance: Acceptance
    threshold: float
    recipe: Recipe
    design: Design
    response: Response
    copies: dict[str, str]
    set_aside: np.ndarray | None = None  # flags the wild rows and the duplicates
    outliers: tuple[Any, ...] = ()
    group_codes: np.ndarray | None = None  # variables with the same one are near-copies

    @property
    def encoder(self) -> Encoder:
        return self.design.encoder

    @property
    def classes(self) -> tuple | None:
        return self.response.classes

    @property
    def seed(self) -> int:
        return self.recipe.seed

    @property
    def discrepancies(self) -> np.ndarray:
        """One for each simulation, accepted or not, in the order of their indices."""
        return self.simulations.discrepancy

    @property
    def num_simulations(self) -> int:
        return len(self.discrepancies)

    @property
    def accepted(self) -> np.ndarray:
        """The indices of the accepted simulations, best first. Ties go to the earlier one."""
        return self._ranking[: self.acceptance.count(self.discrepancies)]

    @property
    def epsilon(self) -> float:
        """The tolerance that was given, or else the largest accepted discrepancy."""
        if self.acceptance.epsilon is not None:
            return self.acceptance.epsilon
        return float(self.discrepancies[self.accepted[-1]])

    @functools.cached_property
    def tally(self) -> Tally:
        used, subset = self.simulations.used[self.accepted], self.simulations.subset[self.accepted]
        inclusion = shares(used)
        error = np.sqrt(inclusion * (1 - inclusion) / len(used))
        if self.recipe.adaptive and len(used) >= LEAST_DRAWS:
            # Forests take after their parents, so in the order of their making they are a chain.
            error = np.maximum(error, chain_errors(used[None, self.accepted.argsort()]))
        return Tally.of_draws(used, subset, error)

    @functools.cached_property
    def groups(self) -> pd.DataFrame:
        """One row for each group of near-copies, indexed by the member that is used most.

        `inclusion` is the share of accepted forests that split on any of its `variables`.
        """
        used, names, rows = self.simulations.used[self.accepted], self.encoder.names, {}
        codes = np.zeros(0, int) if self.group_codes is None else self.group_codes
        for code in np.flatnonzero(np.bincount(codes) > 1):
            members = np.flatnonzero(codes == code)
            best = members[used[:, members].sum(axis=0).argmax()]
            inclusion = shares(used[:, members].any(axis=1, keepdims=True))[0]
            rows[names[best]] = tuple(names[member] for member in members), inclusion
        return pd.DataFrame.from_dict(rows, orient="index", columns=["variables", "inclusion"])

    def _is_selected(self) -> np.ndarray:
        groups = self.groups
        leaders = groups.index[groups["inclusion"] >= self.threshold]
        return super()._is_selected() | np.isin(self.encoder.names, leaders)

    def accept(
        self,
        share: float | None = None,
        *,
        epsilon: float | None = None,
        threshold: float | None = None,
    ) -> "AbcResult":
        """The same simulations under another rule. What is not given stays as it is."""
        is_new = share is not None or epsilon is not None
        return replace(
            self,
            acceptance=Acceptance.of(share, epsilon) if is_new else self.acceptance,
            threshold=self.threshold if threshold is None else check_share("threshold", threshold),
        )

    def extend(self, num_simulations: int, *, executor: Executor | None = None) -> "AbcResult":
        """This result with more simulations: the same as if they had been asked for at once."""
        count = check_count("num_simulations", num_simulations)
        used = np.ones(len(self.design), bool) if self.set_aside is None else ~self.set_aside
        simulations = simulate(
            self.recipe,
            Splitter(self.design, self.response, used),
            candidates(self.design, self.copies),
            self.group_codes,
            count,
            executor,
            self.simulations,
        )
        return replace(self, simulations=simulations)

    def paths(self) -> pd.DataFrame:
        """Inclusion as epsilon shrinks: a column a variable, indexed by epsilon and the count."""
        fewest = max(1, min(_PATH_END, len(self.accepted), self.num_simulations // 2))
        counts = np.geomspace(fewest, self.num_simulations, _PATH_STEPS).round().astype(int)
        counts = np.union1d(counts, [max(len(self.accepted), 1)])
        parts = np.split(self._ranking, counts[:-1])
        totals = np.cumsum([self.simulations.used[part].sum(axis=0) for part in parts], axis=0)
        epsilon = self.discrepancies[self._ranking[counts - 1]]
        index = pd.MultiIndex.from_arrays([epsilon, counts], names=["epsilon", "accepted"])
        return pd.DataFrame(totals / counts[:, None], index, list(self.encoder.names))[::-1]

    def plot_paths(self, ax: "Axes | None" = None) -> "Axes":
        """Each variable's inclusion as epsilon shrinks."""
        selected = list(self.table().query("selected")["variable"])
        return plot_inclusion_paths(self.paths(), selected, len(self.accepted), self.threshold, ax)

    def plot_discrepancies(self, ax: "Axes | None" = None) -> "Axes":
        """A histogram of all discrepancies, with epsilon."""
        return plot_discrepancies(self.discrepancies, self.accepted, self.epsilon, ax)

    @functools.cached_property
    def _ranking(self) -> np.ndarray:
        return np.argsort(self.discrepancies, kind="stable")

    def _notes(self) -> Iterator[str]:
        yield (
            f"Accepted {len(self.accepted):,} of {self.num_simulations:,} simulations, with "
            f"discrepancies up to {self.epsilon:.4g}. Inclusion is the share of their forests that "
            "split on a variable; membership is the share that were allowed to."
        )
        if self.recipe.adaptive and self.num_simulations > ROUND:
            yield (
                "The subsets were adapted to these data, so inclusion says how steadily a variable "
                "earns its place, and is not a posterior probability."
            )
        for name, variables, inclusion in self.groups.itertuples():
            if inclusion >= self.threshold:
                yield (
                    f"{name} stands for a group of {len(variables):,} near-copies, whose inclusion "
                    f"is {inclusion:.2f}: {listed(variables)}."
                )
        if self.outliers:
            yield wild_rows(self.outliers)
        if self.set_aside is not None and (count := self.set_aside.sum() - len(self.outliers)):
            yield f"{count:,} rows repeat another in every column and in y, and were left out."
        if clusters := self.design.shared_effects:
            yield f"Splits kept each of {clusters.count():,} clusters whole, with an intercept."
        yield from OUTCOMES[self.response.outcome].notes(self.response)
        yield from super()._notes()

    def _warnings(self) -> Iterator[str]:
        num_training = round(self.recipe.train_share * self.design.num_rows)
        if num_training < 2 * (least := self.recipe.forest.min_leaf_size):
            yield (
                f"No tree can split {num_training} training rows into leaves of {least}. "
                "Lower min_leaf_size, or use more rows."
            )
        if len(self.accepted) == 0:
            yield (
                f"No simulation is accepted: epsilon is {self.epsilon:.4g}, and the smallest "
                f"discrepancy is {self.discrepancies.min():.4g}. Raise epsilon, or accept a share."
            )
        elif len(self.accepted) < _FEW_ACCEPTED:
            yield (
                f"Too few simulations are accepted: {len(self.accepted)}, where the shares "
                f"need at least {_FEW_ACCEPTED}. Run more, or accept more."
            )
        else:
            yield from self._undecided("Run more simulations to decide.")
