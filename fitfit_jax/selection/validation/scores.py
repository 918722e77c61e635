"""Losses against held-out outcomes, with standard errors."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fitfit_jax.data.clusters import Clusters, renumbered
from fitfit_jax.data.response import Outcome
from fitfit_jax.losses import Loss, LossLike, as_loss


@dataclass(frozen=True, eq=False)
class Scores:
    """For each of some models, its loss and its gain over a constant.

    The standard errors treat rows, or clusters, as independent. That of the gain is paired, so it
    is much the smaller when a model is close to the constant.
    """

    loss: np.ndarray
    loss_se: np.ndarray
    gain: np.ndarray
    gain_se: np.ndarray

    @classmethod
    def of(
        cls,
        loss: Loss,
        pointwise: np.ndarray,
        constant: np.ndarray,
        weights: np.ndarray,
        clusters: Clusters | None = None,
    ) -> "Scores":
        """Summarise models x rows of losses, given the constant's loss at each row."""
        shares = weights / weights.sum()
        losses, influence = _linearised(loss.against_y, np.vstack([constant, pointwise]), shares)

        units = np.arange(len(shares)) if clusters is None else renumbered(clusters.codes)
        freedom = max(1 - np.sum(np.bincount(units, shares) ** 2), 1e-12)

        def error(influence: np.ndarray) -> np.ndarray:
            totals = np.array([np.bincount(units, shares * pulls) for pulls in influence])
            return np.sqrt(np.sum(totals**2, axis=1) / freedom)

        gain, gain_influence = losses[0] - losses[1:], influence[0] - influence[1:]
        return cls(losses[1:], error(influence[1:]), gain, error(gain_influence))

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(vars(self))


def outcome_loss(loss: LossLike | Loss, outcome: Outcome) -> Loss:
    """A loss between y and a prediction. KL from a y of 0 or 1 is the deviance."""
    measure = as_loss(loss, outcome)
    if not measure.is_pointwise:
        raise ValueError("A held-out loss must return a value for each row, not one for them all.")
    return measure


def outcome_label(loss: Loss) -> str:
    """What the loss is called when it is measured against y."""
    return loss.against_y.label


def _linearised(
    loss: Loss, pointwise: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each model's loss, and each row's pull on it by the delta method."""
    means = pointwise @ shares
    losses, influence = loss.from_mean(means), pointwise - means[:, None]
    if loss.name == "rmse":
        influence /= 2 * np.where(losses > 0, losses, 1)[:, None]
    return losses, influence
