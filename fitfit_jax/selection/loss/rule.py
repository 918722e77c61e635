"""The size rule: the smallest subset that is very probably almost as good as the best."""

import math
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from fitfit_jax.data.checks import check_share
from fitfit_jax.losses import on_linear_scale

SHARE = 0.05
_PROBABILITY = 0.9


@dataclass(frozen=True)
class SizeRule:
    """With L_k the loss of subset k, b the subset of least mean loss and 0 the empty one, subset k
    qualifies if P(L_k - L_b <= t) >= `probability`.

    t is `tolerance`, in the loss's own units. Without one it is `share` of E[L_0 - L_b], and KL
    enters by its square root.

    With no `probability` it is 0.9. With no `tolerance` either, the rule allows for chance: see
    `LossPosterior.chosen`.
    """

    tolerance: float | None = None
    share: float = SHARE
    probability: float | None = None

    def __post_init__(self) -> None:
        if self.tolerance is not None and not _is_within(self.tolerance, np.inf):
            raise ValueError(f"tolerance must be a number of at least 0, not {self.tolerance!r}.")
        if not _is_within(self.share, 1):
            raise ValueError(f"share must be between 0 and 1, not {self.share!r}.")
        check_share("probability", self.level)

    @property
    def level(self) -> float:
        return _PROBABILITY if self.probability is None else self.probability

    @property
    def allows_for_chance(self) -> bool:
        return self.tolerance is None and self.probability is None

    def widened(self, factor: float) -> "SizeRule":
        """The same rule with its tolerance multiplied."""
        tolerance = self.tolerance and factor * self.tolerance
        return replace(self, tolerance=tolerance, share=min(factor * self.share, 1))

    def allowance(self, name: str, best: np.ndarray, empty: np.ndarray) -> np.ndarray:
        """For each draw, how far a loss may exceed the best one, in the loss's own units."""
        if self.tolerance is not None:
            return np.full(len(best), float(self.tolerance))
        best, empty = on_linear_scale(name, best), on_linear_scale(name, empty)
        slack = self.share * max(np.mean(empty - best), 0)
        return slack * (2 * best + slack) if name == "kl" else np.full(len(best), slack)


def chance_gain(posterior: object, name: str, num_variables: int) -> float:
    """How far the luckiest of so many useless variables might lower the mean squared error or KL.

    Each lowers the deviance by about a chi-squared variable with one degree of freedom, and the
    largest of p such seldom passes 2 log 2p. Zero if the model's noise or data size is unknown.
    """
    size, sigma = getattr(posterior, "total_weight", None), getattr(posterior, "sigma", None)
    if size is None or name != ("kl" if sigma is None else "rmse"):
        return 0.0
    variance = 1.0 if sigma is None else float(np.mean(np.square(sigma)))
    return 2 * math.log(2 * max(num_variables, 1)) * variance / size


def _is_within(value: object, most: float) -> bool:
    return isinstance(value, Real) and 0 <= float(value) <= most
