"""How well each subset of a path predicts rows that no step has seen."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fitfit_jax.data.declared_clusters import clusters_of_new_rows
from fitfit_jax.data.display import Displayed
from fitfit_jax.data.response import check_aligned, check_weights, encode_data, encode_outcome
from fitfit_jax.losses import LossLike
from fitfit_jax.models.adapters.external import DrawArray
from fitfit_jax.models.predictions import check_exposure_given
from fitfit_jax.plots.held_out import plot_held_out_losses
from fitfit_jax.selection.result import Selection
from fitfit_jax.selection.search.path import SearchPath
from fitfit_jax.selection.validation.refit import Refits, as_path
from fitfit_jax.selection.validation.scores import Scores, outcome_label, outcome_loss

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class HeldOutLoss(Displayed):
    """The scores of each subset's surrogate and refit, and the loss of the `full` first stage.

    `refits` and `full` are None where those models were not given.
    """

    path: SearchPath
    label: str
    num_rows: int
    surrogates: Scores
    refits: Scores | None
    full: float | None

    def table(self) -> pd.DataFrame:
        """One row a subset: its loss and its gain over a constant, with standard errors."""
        return self.path.subset_table().join(score_table(self.surrogates, self.refits))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The losses along the path."""
        return plot_held_out_losses(self.table(), self.label, self.full, ax)

    def readable_table(self) -> pd.DataFrame:
        table = super().readable_table()
        return table.drop(columns=table.filter(like="refit_gain").columns)

    def paragraphs(self) -> list[str]:
        full = "" if self.full is None else f" With all variables it is {self.full:.4g}."
        return [
            f"The {self.label} of each subset on {self.num_rows:,} held-out rows, and its gain "
            f"over a constant, with standard errors.{full}"
        ]


def held_out_loss(
    X: Any,
    y: Any,
    path: SearchPath | Selection,
    refits: Refits | None = None,
    *,
    loss: LossLike = None,
    weights: Any = None,
    clusters: Any = None,
    exposure: Any = None,
) -> HeldOutLoss:
    """Measure each subset of a path against outcomes that were not used to find it.

    Args:
        X: Rows whose outcomes the first stage has not seen.
        y: Those outcomes.
        path: The result of `search`, or of `select`, whose first stage is then measured too.
        refits: The result of `refit` for this path.
        loss: By default the search's: RMSE for a continuous y, and otherwise the deviance.
        weights: How much each row matters.
        clusters: A column of `X`, or a label for each row, for the standard errors. By default,
            the column that labelled the clusters of the search, if `X` has it.
        exposure: For counts, a column of `X` or a number for each row.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, fit, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> path = ff.search(X[:150], fit[:150], surrogate=ff.Linear(), max_size=2)
        >>> scores = ff.held_out_loss(X[150:], y[150:], path).surrogates
        >>> print(scores.loss[2] < scores.loss[0])
        True
    """
    result, path = path, as_path(path)
    check_exposure_given(getattr(result, "posterior", None), exposure)
    if refits is not None and as_path(refits).subsets != path.subsets:
        raise ValueError("refits belongs to another path: call refit with this one.")
    measure = outcome_loss(path.loss if loss is None else loss, path.outcome)
    check_aligned(X, y, "y")
    check_aligned(X, weights, "weights")
    classes = getattr(refits or result, "classes", None)
    response = encode_outcome(X, y, outcome=path.outcome, classes=classes, exposure=exposure)
    design, _ = encode_data(path.points.encoder.encode(X), response)
    weights = response.in_population(check_weights(weights, design.num_rows))
    constant = measure.held_out(response, path.constant)

    units = clusters_of_new_rows(X, clusters, path.points)

    def score(predictions: Any) -> Scores:
        pointwise = [measure.held_out(response, values) for values in predictions]
        return Scores.of(measure, np.array(pointwise, np.float64), constant, weights, units)

    full = None
    if isinstance(result, Selection) and not isinstance(result.posterior, DrawArray):
        full = float(score([result.posterior.predict(design)]).loss[0])
    return HeldOutLoss(
        path=path,
        label=outcome_label(measure),
        num_rows=int(np.count_nonzero(weights)),
        surrogates=score(path.predict(design)),
        refits=None if refits is None else score(refits.predict(X)),
        full=full,
    )


def score_table(surrogates: Scores, refits: Scores | None) -> pd.DataFrame:
    table = surrogates.table()
    return table if refits is None else table.join(refits.table().add_prefix("refit_"))
