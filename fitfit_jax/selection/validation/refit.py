"""The first stage fitted again, to the data, on each subset of a path (the tutorial's bartSubs)."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fitfit_jax.data.declared_clusters import clusters_of_new_rows
from fitfit_jax.data.design import Design
from fitfit_jax.data.display import Displayed
from fitfit_jax.data.encoder import Encoder
from fitfit_jax.data.response import Response, check_aligned, check_weights, encode_data
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.models.bart.tree_sum import TreeSum
from fitfit_jax.models.predictions import check_exposure_given
from fitfit_jax.models.protocol import FirstStage, Posterior
from fitfit_jax.models.stage import required_first_stage
from fitfit_jax.models.training import Training, read_table
from fitfit_jax.plots.paths import plot_paths
from fitfit_jax.runtime.batching import spread
from fitfit_jax.runtime.cores import obeys_n_jobs
from fitfit_jax.runtime.progress import progress
from fitfit_jax.selection.result import Selection
from fitfit_jax.selection.search.path import SearchPath
from fitfit_jax.selection.signal.check import sized

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class SubsetFit:
    """A first stage that sees a few variables. With none, it is the `mean` of y."""

    posterior: Posterior | None
    encoder: Encoder
    mean: Any

    def predict(self, points: Any) -> np.ndarray:
        """Means at the rows of a table, which needs only this subset's variables."""
        design = self.encoder.encode(points)
        if self.posterior is None:
            return np.full((design.num_rows, *np.shape(self.mean)), self.mean)
        return np.asarray(self.posterior.predict(design))


@dataclass(frozen=True, eq=False, repr=False)
class Refits(Displayed):
    """One of the `models` for each subset of the `path`."""

    path: SearchPath
    models: tuple[SubsetFit, ...]
    classes: tuple | None

    @cached_property
    def fits(self) -> np.ndarray:
        """Subsets x the path's points: the `fits` of `posterior_loss`."""
        return self.predict(self.path.points)

    def predict(self, points: Any) -> np.ndarray:
        """Subsets x rows: every subset's model at new points."""
        return np.stack(spread(lambda model: model.predict(points), self.models))

    def table(self) -> pd.DataFrame:
        """One row a subset, with the R² of its surrogate and of its refit against the full fit."""
        refit_r2 = self.path.sample.r2(self.fits)
        return self.path.subset_table().assign(r2=self.path.r2, refit_r2=refit_r2)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The R² of surrogates and refits by size."""
        table = self.table()
        refit = table.assign(r2=table["refit_r2"])
        return plot_paths({"surrogate": table, "refit on the subset": refit}, ax)

    def paragraphs(self) -> list[str]:
        return ["How well each subset copies the full fit: by its surrogate, and refitted to y."]


@obeys_n_jobs
def refit(
    X: Any,
    y: Any,
    path: SearchPath | Selection,
    *,
    model: Any = None,
    weights: Any = None,
    clusters: Any = None,
    exposure: Any = None,
    executor: Executor | None = None,
    n_jobs: int | None = None,
    seed: int = 0,
) -> Refits:
    """Fit a first stage to `y` on each subset of a path, as other surrogates for step 3.

    Args:
        X: The training rows.
        y: Their outcome.
        path: The result of `search` or of `select`.
        model: An unfitted first stage. By default, that of `select`.
        weights: The weight of each row.
        clusters: As in `select`.
        exposure: As in `select`.
        executor: Runs the fits in place of this machine's cores.
        n_jobs: The most cores to use. By default, all that the environment allows.
        seed: Every subset gets this seed, so a subset's fit is the same on any path.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, fit, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> path = ff.search(X, fit, surrogate=ff.Linear(), max_size=2)
        >>> ff.refit(X, y, path, model=ff.Bart(num_trees=20)).predict(X[:5]).shape
        (3, 5)
    """
    check_exposure_given(getattr(path, "posterior", None), exposure)
    path = as_path(path)
    stage = required_first_stage(model)
    check_aligned(X, y, "y")
    table = read_table(X, clusters, stage, path.points.names)
    if clusters is None and table.clusters is None:
        table = replace(table, clusters=clusters_of_new_rows(X, None, path.points))
    check_aligned(X, exposure, "exposure")
    design, response = encode_data(table, y, outcome=path.outcome, exposure=exposure)
    check_aligned(X, weights, "weights")
    rows = Training.of(design, response, check_weights(weights, design.num_rows), stage)
    weights = rows.weights_for(sized(stage, rows.design, rows.response, rows.weights), seed)
    fit = partial(fit_subset, stage, rows.design, rows.response, weights=weights, seed=seed)
    with progress("Refitting subsets", len(path.subsets)) as advance:
        models = spread(fit, path.subsets, executor=executor, on_result=lambda _: advance(1))
    return Refits(path, tuple(models), response.classes)


def fit_subset(
    stage: FirstStage,
    design: Design,
    response: Response,
    names: Sequence[str],
    *,
    weights: np.ndarray | None,
    seed: int,
) -> SubsetFit:
    """Fit `stage` to the named variables alone."""
    subset = design.subset(design.names[i] for i in sorted(design.encoder.positions(names)))
    if isinstance(stage, TreeSum) and (given := stage.split_weights) is not None:
        pairs = given.items() if hasattr(given, "items") else zip(design.names, given, strict=True)
        by_name = {str(name): weight for name, weight in pairs}
        stage = replace(stage, split_weights=[by_name.get(name, 1) for name in subset.names])
    posterior = None
    if names:
        stage = sized(stage, subset, response, weights)
        posterior = stage.sample(subset, response, weights=weights, seed=seed)
    kind, shares = OUTCOMES[response.outcome], response.in_population(weights)
    return SubsetFit(
        posterior, subset.encoder, kind.average(kind.observed(response), shares / shares.sum())
    )


def as_path(result: Any) -> SearchPath:
    path = result.path if isinstance(result, Selection | Refits) else result
    if not isinstance(path, SearchPath):
        raise TypeError(f"Pass the result of search or select, not a {type(result).__name__}.")
    return path
