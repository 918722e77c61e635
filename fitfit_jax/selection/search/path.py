"""What a search finds: a sequence of growing subsets, each with its surrogate."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fitfit_jax.data.design import Design
from fitfit_jax.data.display import Displayed
from fitfit_jax.data.response import Outcome
from fitfit_jax.losses import Loss
from fitfit_jax.plots.paths import plot_fit_pairs, plot_paths
from fitfit_jax.selection.search.candidates import Names
from fitfit_jax.selection.search.fitted import FittedSurrogate
from fitfit_jax.selection.search.plan import SearchPlan
from fitfit_jax.selection.search.sample import Sample

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class SearchPath(Displayed):
    """The best subset found at each size, or at each cost.

    `fits` is subsets x points, cross-fitted unless the scoring was in-sample, and `losses` holds
    their distances from the first stage's fit. `surrogates` are those kept for new rows, and
    `constant` is the surrogate with no variables. `is_cut_off` says that a limit on size ended the
    search while it was still improving.

    Example:
        >>> import fitfit_jax as ff
        >>> X, _, fit, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> path = ff.search(X, fit, surrogate=ff.Linear(), max_size=2)
        >>> print(path.r2[1] < 0.99 < path.r2[2])
        True
        >>> path.surrogate(2).predict(X[:3]).shape
        (3,)
    """

    surrogates: tuple[FittedSurrogate, ...]
    sizes: np.ndarray
    costs: np.ndarray
    fits: np.ndarray
    losses: np.ndarray
    constant: Any
    is_cut_off: bool
    sample: Sample
    plan: SearchPlan
    loss: Loss

    @property
    def subsets(self) -> tuple[Names, ...]:
        """Tuples of names, in the order in which they entered. The first is `keep`."""
        return tuple(surrogate.variables for surrogate in self.surrogates)

    @property
    def r2(self) -> np.ndarray:
        """The share of the fit's variance that each surrogate reproduces: 1 - SSE/SST."""
        return self.sample.r2(self.fits)

    @property
    def rows(self) -> np.ndarray:
        """The positions of the points in use, among those that the caller gave."""
        return self.plan.rows

    @property
    def points(self) -> Design:
        return self.sample.design

    @property
    def target(self) -> np.ndarray:
        """The first stage's fit at the points."""
        return self.sample.target

    @property
    def outcome(self) -> Outcome:
        return self.sample.outcome

    def surrogate(self, subset: int | Names) -> FittedSurrogate:
        """The surrogate of a subset on the path, given by its size or its names."""
        return self.surrogates[self.position(subset)]

    def position(self, subset: int | Names) -> int:
        """Where a subset stands on the path. A size means the best subset of that size."""
        if isinstance(subset, int | np.integer):
            found = np.flatnonzero(self.sizes == subset).tolist()
        else:
            found = [i for i, names in enumerate(self.subsets) if set(names) == set(subset)]
        if not found:
            raise ValueError(f"The path has no subset {subset!r}: see its `subsets` and `sizes`.")
        return found[-1]

    def predict(self, points: Any) -> np.ndarray:
        """Subsets x rows: every subset's surrogate at new points."""
        needed = dict.fromkeys(name for subset in self.subsets for name in subset)
        design = self.points.encoder.subset(needed).encode(points)
        return np.stack([surrogate.predict(design) for surrogate in self.surrogates])

    def subset_table(self) -> pd.DataFrame:
        """One row a subset: its size, its cost if costs differ, and its change from the last."""
        subsets = self.subsets
        table = pd.DataFrame({"size": self.sizes, "cost": self.costs})
        table["change"] = list(map(_change, ((), *subsets[:-1]), subsets))
        table["variables"] = [", ".join(subset) for subset in subsets]
        return table if self.plan.candidates.costs_differ else table.drop(columns="cost")

    def table(self) -> pd.DataFrame:
        """One row a subset, with its surrogate's R² and loss against the first stage's fit."""
        return self.subset_table().assign(r2=self.r2, loss=self.losses)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """R² along the path, labelled by the variables as they enter."""
        return plot_paths({self.plan.method: self.table()}, ax)

    def plot_fits(self, *subsets: int | Names, axes: Any = None) -> np.ndarray:
        """The first stage's fit and some subsets' surrogates, each against each other."""
        positions = [self.position(subset) for subset in subsets] or [int(self.losses.argmin())]
        fits = {f"size {self.sizes[index]}": self.fits[index] for index in positions}
        pairs = {"first stage": self.target, **fits}
        return plot_fit_pairs(pd.DataFrame({name: f.ravel() for name, f in pairs.items()}), axes)

    def paragraphs(self) -> list[str]:
        plan = self.plan
        of_all = f" of {plan.num_offered:,}" if len(plan.rows) < plan.num_offered else ""
        return [
            f"{plan.method.capitalize()} search with {type(plan.family).__name__}, scored "
            f"{plan.scoring.replace('_', ' ')} by {self.loss.label} at "
            f"{len(plan.rows):,}{of_all} points."
        ]


def plot_searches(*paths: SearchPath, ax: "Axes | None" = None, **named: SearchPath) -> "Axes":
    """Overlay the R² of several searches, labelled by their methods or by keyword.

    Example:
        >>> import fitfit_jax as ff
        >>> X, _, fit, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> forward = ff.search(X, fit, surrogate=ff.Linear(), method="forward")
        >>> backward = ff.search(X, fit, surrogate=ff.Linear(), method="backward")
        >>> ff.plot_searches(forward, backward).figure.savefig("searches.png")
    """
    tables = {name: path.table() for name, path in named.items()}
    for number, path in enumerate(paths, start=1):
        label = path.plan.method
        tables[f"{label} ({number})" if label in tables else label] = path.table()
    if not tables:
        raise ValueError("plot_searches needs at least one search path.")
    return plot_paths(tables, ax)


def _change(old: Names, new: Names) -> str:
    added = [f"+ {name}" for name in new if name not in old]
    dropped = [f"- {name}" for name in old if name not in new]
    return " ".join(added + dropped) or "(none)"
