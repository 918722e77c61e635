"""The whole method repeated inside each fold, so that no held-out row helps to choose."""

import functools
from collections import Counter
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from fitfit_jax.data.design import Design
from fitfit_jax.data.display import Displayed
from fitfit_jax.data.response import Outcome, Response, check_aligned, check_weights, encode_data
from fitfit_jax.data.table import listed
from fitfit_jax.losses import Loss, LossLike
from fitfit_jax.models.protocol import FirstStage
from fitfit_jax.models.stage import required_first_stage
from fitfit_jax.models.training import Training, read_table
from fitfit_jax.plots.held_out import plot_frequencies, plot_held_out_losses
from fitfit_jax.runtime.batching import spread
from fitfit_jax.runtime.cores import obeys_n_jobs
from fitfit_jax.runtime.progress import progress
from fitfit_jax.selection.loss.rule import SizeRule
from fitfit_jax.selection.pipeline import select_in_fold
from fitfit_jax.selection.search.candidates import Names, named_variables
from fitfit_jax.selection.search.plan import SearchPlan
from fitfit_jax.selection.signal.check import sized
from fitfit_jax.selection.signal.cross_fit import as_observations
from fitfit_jax.selection.validation.held_out import score_table
from fitfit_jax.selection.validation.refit import refit as refit_path
from fitfit_jax.selection.validation.scores import Scores, outcome_label, outcome_loss
from fitfit_jax.selection.validation.splits import Split, as_splits

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED = 12


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Displayed):
    """Held-out scores by subset size, and the subset that each fold selected.

    `surrogates` and `refits` (None unless asked for) have a score for each of the `sizes`.
    `selected` scores each fold's own selection, and `full` its first stage.
    """

    names: Names
    label: str
    sizes: np.ndarray
    surrogates: Scores
    refits: Scores | None
    selected: Scores
    full: Scores
    selections: tuple[Names, ...]

    @property
    def frequency(self) -> pd.Series:
        """For each variable, the share of folds that selected it. The commonest come first."""
        counts = Counter(name for selection in self.selections for name in selection)
        shares = {name: counts[name] / len(self.selections) for name in self.names}
        return pd.Series(shares, name="frequency").sort_values(ascending=False, kind="stable")

    def table(self) -> pd.DataFrame:
        """One row a size: its loss and its gain over a constant, with standard errors."""
        return pd.DataFrame({"size": self.sizes}).join(score_table(self.surrogates, self.refits))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The loss by size."""
        return plot_held_out_losses(self.table(), self.label, self.full.loss[0], ax)

    def plot_frequency(self, ax: "Axes | None" = None) -> "Axes":
        """How often each variable was selected."""
        return plot_frequencies(self.frequency, ax)

    def paragraphs(self) -> list[str]:
        return [
            f"Held-out {self.label} over {len(self.selections)} folds, each with its own first "
            f"stage and search: {self.selected.loss[0]:.4g} with the variables it selected, "
            f"{self.full.loss[0]:.4g} with all, and "
            f"{self.full.loss[0] + self.full.gain[0]:.4g} with a constant."
        ]

    def footnotes(self) -> list[str]:
        shares = self.frequency[self.frequency > 0]
        if shares.empty:
            return ["No fold selected a variable."]
        named = [f"{name} {share:.0%}" for name, share in shares.items()]
        return [f"Share of folds that selected each variable: {listed(named, _MOST_NAMED)}."]


@obeys_n_jobs
def validate(
    X: Any,
    y: Any,
    *,
    folds: Any = 5,
    model: Any = None,
    refit: bool = False,
    outcome: Outcome | None = None,
    exposure: Any = None,
    weights: Any = None,
    clusters: Any = None,
    loss: LossLike = None,
    check_signal: bool = True,
    tolerance: float | None = None,
    executor: Executor | None = None,
    n_jobs: int | None = None,
    seed: int = 0,
    **search_options: Any,
) -> Validation:
    """Cross-validate `select`: each fold fits, searches and chooses without its held-out rows.

    Args:
        X: Rows x columns.
        y: The outcome.
        folds: Their number, a label for each row (such as a year), a scikit-learn splitter, or
            pairs of (training, held-out) row positions. With a number, clusters stay whole.
        model: An unfitted first stage. By default, that of `select`.
        refit: Whether to score the first stage refitted on each subset, beside the surrogates.
        executor: Runs the folds in place of this machine's cores.

    The other arguments are those of `select` and `search`. The signal check decides only what a
    fold selects: its path is scored either way.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, _, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> model = ff.Bart(num_trees=20, num_chains=1)
        >>> validation = ff.validate(X, y, folds=2, model=model, surrogate=ff.Linear())
        >>> print(validation.frequency["x1"])
        1.0
    """
    stage, rule = required_first_stage(model), SizeRule(tolerance)
    check_aligned(X, y, "y")
    named = named_variables(*(search_options.get(name, ()) for name in ("keep", "groups", "costs")))
    check_aligned(X, exposure, "exposure")
    table = read_table(X, clusters, stage, named)
    design, response = encode_data(table, y, outcome=outcome, exposure=exposure)
    check_aligned(X, weights, "weights")
    check_aligned(X, folds, "folds")
    weights = check_weights(weights, design.num_rows)
    if isinstance(folds, int | np.integer):
        rows = Training.of(design, response, weights, stage)
        design, response, weights = as_observations(rows.design, rows.response, rows.weights)
    stage = sized(stage, design, response, weights)  # as `select` would have it on all the rows
    measure = outcome_loss(loss, response.outcome)
    splits = as_splits(folds, design, response, weights, seed)
    settings = stage, measure, rule, check_signal, refit, search_options | {"seed": seed}
    run = functools.partial(_run_fold, design, response, weights, *settings)
    with progress("Validating", len(splits)) as advance:
        outcomes = spread(run, splits, executor=executor, on_result=lambda _: advance(1))

    sizes = np.arange(outcomes[0].sizes[0], max(fold.sizes.max() for fold in outcomes) + 1)
    tested = np.concatenate([test for _, test in splits])
    scored, shares = np.unique(tested), response.in_population(weights)
    units = design.clusters and design.clusters.take(scored)

    def by_row(losses: list[Any]) -> np.ndarray:
        """Models x held-out rows. A row that is held out several times counts once, by its mean."""
        return pd.DataFrame(np.hstack(losses).T).groupby(tested).mean().to_numpy().T

    def score(losses: list[Any]) -> Scores:
        constant = by_row([fold.baselines[:1] for fold in outcomes])[0]
        return Scores.of(measure, by_row(losses), constant, shares[scored], units)

    return Validation(
        names=design.names,
        label=outcome_label(measure),
        sizes=sizes,
        surrogates=score([fold.surrogates[fold.positions(sizes)] for fold in outcomes]),
        refits=score([fold.refits[fold.positions(sizes)] for fold in outcomes]) if refit else None,
        selected=score([fold.surrogates[[fold.chosen]] for fold in outcomes]),
        full=score([fold.baselines[1:] for fold in outcomes]),
        selections=tuple(fold.selected for fold in outcomes),
    )


class _Fold(NamedTuple):
    """What a fold chose, and losses as models x held-out rows."""

    sizes: np.ndarray
    chosen: int
    selected: Names
    baselines: np.ndarray  # a constant, and the first stage
    surrogates: np.ndarray
    refits: np.ndarray

    def positions(self, sizes: np.ndarray) -> list[int]:
        """For each size, the path's last subset that is no larger."""
        return [int(np.flatnonzero(self.sizes <= size)[-1]) for size in sizes]


def _run_fold(
    design: Design,
    response: Response,
    weights: np.ndarray,
    stage: FirstStage,
    loss: Loss,
    rule: SizeRule,
    checks_signal: bool,
    refits: bool,
    search_options: dict[str, Any],
    split: Split,
) -> _Fold:
    train, test = split
    points, y = design.take(test), response.take(test)
    design, response, weights = design.take(train), response.take(train), weights[train]
    plan = SearchPlan.of(design, response.in_population(weights), **search_options)
    own = design, response, weights
    result, chosen = select_in_fold(
        stage, *own, plan, loss, rule, checks_signal, always_searches=True
    )
    path = result.path

    refitted: Any = ()
    if refits:
        refitted = refit_path(
            design, response, path, model=stage, weights=weights, seed=plan.seed
        ).predict(points)
    baselines = path.constant, result.posterior.predict(points)
    losses = (
        np.array([loss.held_out(y, fit) for fit in fits], float)
        for fits in (baselines, path.predict(points), refitted)
    )
    return _Fold(path.sizes, chosen, path.subsets[chosen], *losses)
