"""The whole method repeated inside each fold, so that no held-out row helps to choose."""

from collections import Counter
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fitfit_jax.data.display import Displayed
from fitfit_jax.data.response import Outcome, check_aligned, check_weights, encode_data
from fitfit_jax.data.table import listed
from fitfit_jax.evaluation.cross_fit import as_observations
from fitfit_jax.evaluation.scores import Scores, outcome_label, outcome_loss
from fitfit_jax.evaluation.splits import as_splits
from fitfit_jax.losses import LossLike
from fitfit_jax.models.stage import required_first_stage
from fitfit_jax.plots.held_out import plot_frequencies, plot_held_out_losses
from fitfit_jax.runtime.batching import spread
from fitfit_jax.runtime.progress import progress
from fitfit_jax.selection.candidates import Names
from fitfit_jax.selection.held_out import score_table
from fitfit_jax.selection.rule import SizeRule
from fitfit_jax.selection.validate_fold import FoldOutcome, FoldPlan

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


def validate(
    X: Any,
    y: Any,
    *,
    folds: Any = 5,
    model: Any = None,
    refit: bool = False,
    outcome: Outcome | None = None,
    weights: Any = None,
    loss: LossLike = None,
    check_signal: bool = True,
    tolerance: float | None = None,
    executor: Executor | None = None,
    seed: int = 0,
    **search_options: Any,
) -> Validation:
    """Cross-validate `select`: each fold fits, searches and chooses without its held-out rows.

    Args:
        X: Rows x columns.
        y: The outcome.
        folds: Their number, a label for each row (such as a patient or a year), a scikit-learn
            splitter, or pairs of (training, held-out) row positions.
        model: An unfitted first stage. By default, that of `select`.
        refit: Whether to score the first stage refitted on each subset, beside the surrogates.
        executor: Runs the folds in place of this machine's cores.

    The other arguments are those of `select` and `search`. The signal check decides only what a
    fold selects: its path is scored either way.
    """
    stage, rule = required_first_stage(model), SizeRule(tolerance)
    design, response = encode_data(X, y, outcome=outcome)
    check_aligned(X, weights, "weights")
    check_aligned(X, folds, "folds")
    weights = check_weights(weights, design.num_rows)
    if isinstance(folds, int | np.integer):
        design, response, weights = as_observations(design, response, weights)
    measure = outcome_loss(loss, response.outcome)
    splits = as_splits(folds, response, weights, seed)
    plan = FoldPlan(
        stage, design, response, weights, measure, rule, check_signal, refit, search_options, seed
    )
    with progress("Validating", len(splits)) as advance:
        outcomes = spread(plan.run, splits, executor=executor, on_result=lambda _: advance(1))

    sizes = np.arange(outcomes[0].sizes[0], max(fold.sizes.max() for fold in outcomes) + 1)
    constant = _by_row(outcomes, [fold.constant[None] for fold in outcomes])[0]
    scored = np.unique(np.concatenate([fold.rows for fold in outcomes]))

    def score(losses: list[Any]) -> Scores:
        return Scores.of(measure, _by_row(outcomes, losses), constant, weights[scored])

    return Validation(
        names=design.names,
        label=outcome_label(measure),
        sizes=sizes,
        surrogates=score([fold.surrogates[fold.positions(sizes)] for fold in outcomes]),
        refits=score([fold.refits[fold.positions(sizes)] for fold in outcomes]) if refit else None,
        selected=score([fold.surrogates[[fold.chosen]] for fold in outcomes]),
        full=score([fold.full[None] for fold in outcomes]),
        selections=tuple(fold.selected for fold in outcomes),
    )


def _by_row(outcomes: list[FoldOutcome], losses: list[np.ndarray]) -> np.ndarray:
    """Models x held-out rows. A row that is held out several times counts once, by its mean."""
    rows = np.concatenate([fold.rows for fold in outcomes])
    return pd.DataFrame(np.hstack(losses).T).groupby(rows).mean().to_numpy().T
