"""The same search with several families of surrogates, side by side."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fitfit_jax.data.display import Displayed
from fitfit_jax.plots.paths import plot_paths
from fitfit_jax.selection.loss.posterior import LossPosterior, posterior_loss
from fitfit_jax.selection.loss.rule import SizeRule
from fitfit_jax.selection.search.plan import as_family
from fitfit_jax.selection.search.run import search
from fitfit_jax.surrogates.cart.family import BigTree
from fitfit_jax.surrogates.linear.additive import Additive
from fitfit_jax.surrogates.linear.family import Linear
from fitfit_jax.surrogates.soft.family import SoftTrees

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class SurrogateComparison(Displayed):
    """By family: the loss posterior, which holds its `path`, and the seconds of its search."""

    losses: dict[str, LossPosterior]
    seconds: dict[str, float]
    rule: SizeRule

    def table(self) -> pd.DataFrame:
        """One row a family: the subset it selects, with its R² and median loss, and the best R²."""
        rows = []
        for family, loss in self.losses.items():
            chosen, path = loss.chosen(self.rule), loss.path
            rows.append(
                {
                    "family": family,
                    "size": path.sizes[chosen],
                    "variables": ", ".join(path.subsets[chosen]),
                    "r2": path.r2[chosen],
                    "best_r2": path.r2.max(),
                    "loss": np.median(loss.values[:, chosen]),
                    "seconds": self.seconds[family],
                }
            )
        return pd.DataFrame(rows)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each family's R² by size."""
        return plot_paths({family: loss.path.table() for family, loss in self.losses.items()}, ax)

    def paragraphs(self) -> list[str]:
        label = next(iter(self.losses.values())).path.loss.label
        return [f"What each family selects, with its median {label}. Times include compilation."]


def compare_surrogates(
    points: Any,
    fit: Any,
    surrogates: Mapping[str, Any] | Sequence[Any] | None = None,
    *,
    tolerance: float | None = None,
    **search_options: Any,
) -> SurrogateComparison:
    """Run `search` and `posterior_loss` with each family, on the same points and folds.

    `surrogates` lists or names the families: by default linear, additive, a big tree and soft
    trees. Where a simple family falls short of a flexible one, the fit has curves or interactions.

    Example:
        >>> import fitfit_jax as ff
        >>> X, _, fit, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> comparison = ff.compare_surrogates(X, fit, [ff.Linear(), ff.Additive()])
        >>> list(comparison.table()["variables"])
        ['x1, x2', 'x1, x2']
    """
    rule = SizeRule(tolerance)
    if surrogates is None:
        surrogates = [Linear(), Additive(), BigTree(), SoftTrees()]
    if not isinstance(surrogates, Mapping | Sequence) or not surrogates:
        raise ValueError("surrogates must be a list or a dict of at least one family.")
    if not isinstance(surrogates, Mapping):
        kinds = [type(family).__name__ for family in surrogates]
        surrogates = {
            kind if kinds.count(kind) == 1 else f"{kind} {number}": family
            for number, (kind, family) in enumerate(zip(kinds, surrogates, strict=True), start=1)
        }
    families = {str(name): as_family(family) for name, family in surrogates.items()}
    losses, seconds = {}, {}
    for name, family in families.items():
        start = time.perf_counter()
        path = search(points, fit, surrogate=family, **search_options)
        seconds[name] = time.perf_counter() - start
        losses[name] = posterior_loss(fit, path)
    return SurrogateComparison(losses, seconds, rule)
