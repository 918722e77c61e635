"""What a simulation does and which simulations are accepted, with their checks."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from fitfit_jax.abc.subsets import MAX_SPLIT_SHARE, SubsetPrior
from fitfit_jax.data.checks import check_count, check_share
from fitfit_jax.models.bart.settings import Bart

Discrepancy = Callable[[np.ndarray, np.ndarray], Any]

SHARE = 0.05
_LEAST_WARMUP = 200
_PRIOR_SETTINGS = ("k", "base", "power", "min_leaf_size", "sigma_df", "sigma_quantile")


@dataclass(frozen=True)
class Recipe:
    """All that fixes a simulation, but for the data and its index. See `abc_forest`."""

    forest: Bart
    train_share: float
    subset_prior: SubsetPrior
    max_split_share: float
    sigma: float | None
    discrepancy: Discrepancy | None
    seed: int

    adaptive: ClassVar[bool] = False
    num_looks: ClassVar[int] = 1  # the draws of each chain that count
    usual_train_share: ClassVar[float] = 0.5
    usual_max_split_share: ClassVar[float] = MAX_SPLIT_SHARE
    variables_per_sweep: ClassVar[float] = 1

    @classmethod
    def usual_warmup(cls, num_variables: int) -> int:
        return max(_LEAST_WARMUP, int(num_variables / cls.variables_per_sweep))

    def __post_init__(self) -> None:
        check_count("seed", self.seed, least=0)
        check_share("max_split_share", self.max_split_share)
        if not isinstance(self.train_share, Real) or not 0 <= self.train_share < 1:
            raise ValueError(
                f"train_share must be at least 0 and below 1, not {self.train_share!r}."
            )
        _check_distance("sigma", self.sigma)
        if self.discrepancy is not None and not callable(self.discrepancy):
            raise TypeError(
                f"discrepancy must be a function of (pseudo, observed), not {self.discrepancy!r}."
            )


@dataclass(frozen=True)
class AdaptiveRecipe(Recipe):
    """Noise comes and goes between the looks at a chain, so the cap on splits can be looser."""

    adaptive = True
    num_looks = 10
    usual_train_share = 0.75
    usual_max_split_share = 0.2
    variables_per_sweep = 2.5


def recipe_kind(adaptive: bool | None, plain_only: dict[str, bool]) -> type[Recipe]:
    """Adaptive, unless declined or one of the settings that only plain ABC has is given."""
    if adaptive not in (None, True, False):
        raise ValueError(f"adaptive must be True, False or None, not {adaptive!r}.")
    given = [name for name, is_given in plain_only.items() if is_given]
    if adaptive and given:
        raise ValueError(f"Only plain ABC takes {given[0]}. Leave it out, or pass adaptive=False.")
    return AdaptiveRecipe if adaptive or (adaptive is None and not given) else Recipe


@dataclass(frozen=True)
class Acceptance:
    """Accept the best `share` of the simulations, or those within `epsilon`. One is None."""

    share: float | None
    epsilon: float | None

    @classmethod
    def of(cls, share: float | None, epsilon: float | None) -> "Acceptance":
        if epsilon is None:
            return cls(check_share("share", SHARE if share is None else share), None)
        if share is not None:
            raise ValueError("Pass share or epsilon, not both.")
        _check_distance("epsilon", epsilon)
        return cls(None, float(epsilon))

    def count(self, discrepancies: np.ndarray) -> int:
        if self.share is None:
            return int(np.count_nonzero(discrepancies <= self.epsilon))
        # Rounding keeps 0.07 of 100 from being 7.000000000000001, and so 8.
        return max(1, math.ceil(round(self.share * len(discrepancies), 6)))


def small_forest(prior: dict[str, Any], **run: Any) -> Bart:
    """BART's settings, of which callers may pass only those of the prior."""
    if unknown := sorted(set(prior) - set(_PRIOR_SETTINGS)):
        raise TypeError(
            f"There is no setting {unknown[0]!r}. Besides the named arguments, the forest's prior "
            f"takes {', '.join(_PRIOR_SETTINGS)}."
        )
    return Bart(**run, **prior)


def _check_distance(name: str, value: Any) -> None:
    if value is not None and not (isinstance(value, Real) and 0 <= float(value) < np.inf):
        raise ValueError(f"{name} must be a finite number, 0 or more, not {value!r}.")
