"""Any scikit-learn regressor as a family of surrogates."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np

from fitfit_jax.data.columns import Scale
from fitfit_jax.runtime.scikit import fit_clone
from fitfit_jax.surrogates.protocol import PointwiseLoss


class RegressorFit(NamedTuple):
    regressor: Any  # None where there is no column to fit
    mask: np.ndarray
    centre: float
    spread: float


@dataclass(frozen=True)
class ScikitLearn:
    """Fits a clone of `regressor` to each subset, with columns and target standardised.

    Any `random_state` left at None is set from the search's seed. The regressor trains on its own
    loss; the search's loss only ranks the results.

    Args:
        regressor: An unfitted regressor or pipeline.
        scale: "value" standardises numeric variables, and "rank" also evens out their skew.

    Example:
        >>> import fitfit_jax as ff
        >>> from sklearn.neighbors import KNeighborsRegressor
        >>> X, _, fit, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> family = ff.ScikitLearn(KNeighborsRegressor(), scale="rank")
        >>> ff.search(X, fit, surrogate=family, max_size=2).subsets[2]
        ('x1', 'x2')
    """

    regressor: Any
    scale: Scale = "value"
    traceable: ClassVar[bool] = False

    def __post_init__(self) -> None:
        from sklearn.base import is_regressor

        is_instance = not isinstance(self.regressor, type) and hasattr(self.regressor, "get_params")
        if not (is_instance and is_regressor(self.regressor)):
            raise TypeError(
                f"regressor must be a scikit-learn regressor such as Ridge(), not "
                f"{self.regressor!r}. Probabilities too are fitted by a regressor."
            )

    def fit(
        self, key: Any, columns: Any, mask: Any, target: Any, weights: Any, loss: PointwiseLoss
    ) -> RegressorFit:
        """Fit on the real columns and the rows of positive weight."""
        mask, live = np.asarray(mask), np.asarray(weights) > 0
        columns, target, weights = (
            np.asarray(array, np.float64)[live] for array in (columns, target, weights)
        )
        centre = float(np.average(target, weights=weights))
        spread = float(np.average((target - centre) ** 2, weights=weights)) ** 0.5
        if not mask.any() or spread == 0:
            return RegressorFit(None, mask, centre, spread)

        regressor = fit_clone(
            self.regressor,
            columns[:, mask],
            (target - centre) / spread,
            weights / weights.mean() if np.ptp(weights) else None,
            seed=int(np.bitwise_xor.reduce(np.asarray(jax.random.key_data(key)))),
        )
        return RegressorFit(regressor, mask, centre, spread)

    def predict(self, parameters: RegressorFit, columns: Any) -> np.ndarray:
        """The regressor's predictions, in the target's units."""
        regressor, mask, centre, spread = parameters
        if regressor is None:
            return np.full(len(columns), centre)
        return centre + spread * regressor.predict(np.asarray(columns, np.float64)[:, mask]).ravel()
