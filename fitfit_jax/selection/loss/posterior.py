"""Step 3: the posterior of what each subset loses."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fitfit_jax.data.display import Displayed
from fitfit_jax.likelihoods.outcomes import outcome_of_loss
from fitfit_jax.losses import Loss, LossLike, as_loss, loss_label
from fitfit_jax.models.adapters.external import checked_values
from fitfit_jax.models.stage import as_posterior
from fitfit_jax.plots.losses import plot_loss_intervals
from fitfit_jax.selection.loss.chance import Chance, chance_on_path
from fitfit_jax.selection.loss.distances import distances
from fitfit_jax.selection.loss.rule import SHARE, SizeRule
from fitfit_jax.selection.search.candidates import Names
from fitfit_jax.selection.search.path import SearchPath
from fitfit_jax.selection.search.sample import is_array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_QUANTILES = {"_low": 0.025, "": 0.5, "_high": 0.975}


@dataclass(frozen=True, eq=False, repr=False)
class LossPosterior(Displayed):
    """`values` is draws x subsets: the distance from each draw of f to each subset's surrogate.

    `full` and `empty` are each draw's distances to the posterior mean and to a constant.
    `chance` is None where the model does not say how much luck could gain.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, _, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> posterior = ff.fit_bart(X, y, num_trees=20)
        >>> path = ff.search(X, posterior, surrogate=ff.Linear(), max_size=2)
        >>> ff.posterior_loss(posterior, path).values.shape
        (2000, 3)
    """

    path: SearchPath
    name: str
    values: np.ndarray
    full: np.ndarray
    empty: np.ndarray
    chance: Chance | None = None

    @property
    def subsets(self) -> tuple[Names, ...]:
        return self.path.subsets

    @property
    def excess(self) -> np.ndarray:
        """Draws x subsets: what each surrogate loses beyond the posterior mean."""
        return self.values - self.full[:, None]

    @property
    def best(self) -> int:
        """The position of the subset of least mean loss."""
        return int(self.values.mean(axis=0).argmin())

    def choose(
        self,
        tolerance: float | None = None,
        *,
        share: float = SHARE,
        probability: float | None = None,
    ) -> Names:
        """The smallest or cheapest subset that, with this `probability`, is close to the best.

        Close is within `tolerance`, in the loss's units, or else giving up at most this `share`
        of what the best subset gains over a constant. Given no `probability`, it is 0.9; given no
        `tolerance` either, variables that gain no more than chance would are then left out.
        """
        return self.subsets[self.chosen(SizeRule(tolerance, share, probability))]

    def chosen(self, rule: SizeRule) -> int:
        """The position of the first subset that qualifies, as the best one always does.

        Where the signal is weak, only noise variables make up the last of the probability. A rule
        that allows for chance steps back over variables that gain only what luck could, but not to
        a subset that is very probably far from the best. With clusters, luck is so large that the
        best one's lead may be all of that kind, so the subset found then takes its place.
        """
        if not (rule.allows_for_chance and self.chance):
            return int(np.argmax(self.chances(rule, self.values) >= rule.level))
        power = 2 if self.name == "rmse" else 1
        fair = replace(self, values=(self.values**power + self.chance.flukes) ** (1 / power))
        first = int(np.argmax(fair.chances(rule, fair.values) >= rule.level))
        charged = np.mean(fair.values**power, axis=0) + self.chance.gains

        def step_back(start: int, rival: int) -> int:
            may_be_close = fair.chances(rule, fair.values[:, :start], rival) >= 1 - rule.level
            return int(np.where([*may_be_close, True], charged[: start + 1], np.inf).argmin())

        found = step_back(first, fair.best)
        return step_back(found, found) if self.chance.is_clustered else found

    def chances(self, rule: SizeRule, values: np.ndarray, rival: int | None = None) -> np.ndarray:
        """For each column of loss draws, the probability that it is close enough to the best, or
        to the subset in the position `rival`."""
        regret = values - self.values[:, [self.best if rival is None else rival]]
        return np.mean(regret <= self.allowance(rule)[:, None], axis=0)

    def allowance(self, rule: SizeRule) -> np.ndarray:
        return rule.allowance(self.name, self.values[:, self.best], self.empty)

    def by_chain(self, num_chains: int) -> list["LossPosterior"]:
        """The draws, which come chain after chain, as one posterior for each chain."""
        parts = np.array_split(np.arange(len(self.values)), num_chains)
        return [
            replace(self, values=self.values[part], full=self.full[part], empty=self.empty[part])
            for part in parts
        ]

    def table(self, rule: SizeRule | None = None) -> pd.DataFrame:
        """One row a subset: the median and 95 % interval of its loss and excess loss, and the
        probability that it is close enough to the best."""
        table = self.path.subset_table()
        for name, draws in (("loss", self.values), ("excess", self.excess)):
            for suffix, level in _QUANTILES.items():
                table[name + suffix] = np.quantile(draws, level, axis=0)
        return table.assign(probability=self.chances(rule or SizeRule(), self.values))

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        excess: bool = True,
        tolerance: float | None = None,
        share: float = SHARE,
        probability: float | None = None,
    ) -> "Axes":
        """Medians and 95 % intervals along the path, with the tolerance and the choice it gives."""
        rule = SizeRule(tolerance, share, probability)
        column = "excess" if excess else "loss"
        table = self.table(rule)
        label = loss_label(self.name)
        return plot_loss_intervals(
            table,
            column,
            f"excess {label}" if excess else label,
            limit=table[column].iloc[self.best] + np.median(self.allowance(rule)),
            chosen=self.chosen(rule),
            ax=ax,
        )

    def paragraphs(self) -> list[str]:
        return [
            f"The {loss_label(self.name)} of each subset over {len(self.values):,} draws: medians "
            "and 95 % intervals. The excess is beyond the loss of the posterior mean."
        ]


def posterior_loss(
    draws: Any, path: SearchPath, loss: LossLike = None, *, fits: Any = None
) -> LossPosterior:
    """Measure each surrogate on a path against each posterior draw of f.

    Args:
        draws: A `Posterior`, which is read in blocks, or an array of draws x points.
        path: The result of `search`.
        loss: "rmse", "mae", "kl" or a JAX function of (draw, surrogate). By default the search's.
        fits: Subsets x points, to measure in place of the path's own surrogates.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, _, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> posterior = ff.fit_bart(X, y, num_trees=20)
        >>> path = ff.search(X, posterior, surrogate=ff.Linear())
        >>> ff.posterior_loss(posterior, path).choose()
        ('x1', 'x2')
    """
    if not isinstance(path, SearchPath):
        raise TypeError(f"path must be the result of search, not a {type(path).__name__}.")
    outcome = outcome_of_loss(loss, path.outcome)
    if outcome != path.outcome:
        checked_values(path.target, outcome, f"With loss={loss!r}, the fitted values")
    measure = as_loss(path.loss if loss is None else loss, outcome)
    if fits is None:
        fits = path.fits
    else:
        fits, columns = _at_points(fits, path, "fits")
        fits = checked_values(fits if columns is None else fits[:, columns], path.outcome, "fits")
        if len(fits) != len(path.fits):
            raise ValueError(
                f"fits needs a row for each of {len(path.fits)} subsets, not {len(fits)}."
            )
    constant = path.constant if measure == path.loss else path.sample.best_constant(measure)
    every = np.stack([path.target, np.full(path.target.shape, constant), *fits])
    values = distances_on(path, draws, every, measure)
    chance = chance_on_path(draws, path, measure, fits)
    return LossPosterior(path, measure.name, values[:, 2:], values[:, 0], values[:, 1], chance)


def distances_on(path: SearchPath, draws: Any, fits: np.ndarray, loss: Loss) -> np.ndarray:
    """Draws x fits, at the points of a path."""
    if not is_array(draws):
        return distances(as_posterior(draws, path.points), None, path.sample, fits, loss)
    values, columns = _at_points(draws, path, "draws")
    if loss.name == "kl":
        checked_values([values.min(), values.max()], loss.outcome, "draws")
    return distances(values, columns, path.sample, fits, loss)


def _at_points(array: Any, path: SearchPath, name: str) -> tuple[np.ndarray, Any]:
    """A matrix, and which of its columns are the path's points. It may hold all the caller's."""
    values = np.asarray(array)
    num_used, num_offered = len(path.rows), path.plan.num_offered
    if path.target.ndim == 2 and values.shape[1:] == path.target.shape:
        return values, None
    if values.dtype.kind not in "fiub":
        raise TypeError(f"{name} must be numbers, not {values.dtype}.")
    if values.shape[-1:] not in ((num_used,), (num_offered,)) or not values.size:
        raise ValueError(
            f"{name} has shape {values.shape}, but needs a column for each of the search's "
            f"{num_offered:,} points. Transpose it if its rows are the points."
        )
    values = values.reshape(-1, values.shape[-1])
    return values, None if values.shape[1] == num_used else path.rows
