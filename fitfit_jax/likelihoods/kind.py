"""All that the rest of the library needs to know of a kind of y."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np

from fitfit_jax.data.design import Design
from fitfit_jax.data.response import Response, repeat_rows
from fitfit_jax.likelihoods.divergences import LEAST_POSITIVE, namespace
from fitfit_jax.likelihoods.protocol import Errors

_FARTHEST_LOG = 69.0  # that float32 holds with room to spare

Rows = tuple[Design, Response, np.ndarray]


class Kind:
    """f is what a model predicts of y. The defaults are for one number at each point, and for
    weights that count how often a row was observed."""

    likelihoods: ClassVar[dict[str | None, Any]]
    losses: ClassVar[dict[str, Callable[[Any, Any], Any]]]  # the first is the default
    has_scale = False  # whether f is a sum of terms in the units of y, and its errors have a sigma
    has_outputs = False  # whether f has a last axis, as it does for classes
    on_log_odds = False  # whether smooth surrogates fit f on that scale
    fitted_as: str | None = None  # the outcome as which surrogates fit `to_surrogate` of f
    estimator: str | None = "regressor"  # in scikit-learn's terms
    predict_method = "predict"
    quantity = "mean"  # what f is of y, in a sentence
    additive_quantity = "mean"

    def notes(self, response: Response) -> Iterator[str]:
        """What a result says of how y was read."""
        yield from response.notes

    def check(self, values: np.ndarray, name: str) -> None:
        """Refuse what cannot be values of f."""

    def bound(self, values: Any) -> Any:
        """Hold a surrogate's values where the loss is finite."""
        return values

    def even_scale(self, f: Any) -> Any:
        """f on the scale on which it is averaged and its variation is measured."""
        return f

    def average(self, f: np.ndarray, shares: np.ndarray) -> Any:
        """The constant that is nearest to f under the default loss."""
        # Taking off one value first makes the mean of a constant exact.
        return f[0] + shares @ (f - f[0])

    def to_additive(self, f: np.ndarray) -> np.ndarray:
        """f on the scale on which a model adds effects up."""
        return f

    def shifted(self, f: np.ndarray, change: np.ndarray) -> np.ndarray:
        """f after a change on that scale."""
        return f + change

    def to_surrogate(self, f: Any, weights: Any) -> tuple[Any, Any]:
        """The target and the weights of a surrogate."""
        return f, weights

    def from_surrogate(self, values: Any) -> Any:
        return values

    def observed(self, response: Response) -> np.ndarray:
        """y on the scale of f."""
        return response.values

    def held_out(self, loss: Any, response: Response, f: np.ndarray) -> np.ndarray:
        """The loss of each row's prediction against its y."""
        return np.asarray(loss(self.observed(response), f), float)

    def scores(self, response: Response, f: np.ndarray, shares: np.ndarray) -> dict[str, float]:
        """How well f predicts these rows, by the usual measures. The first is a loss."""
        raise NotImplementedError

    def held_out_name(self, loss_name: str) -> str:
        return "deviance" if loss_name == "kl" else loss_name

    def trends(self, response: Response) -> np.ndarray:
        """Outputs x rows of numbers that rise with f, for tests that need no model."""
        return self.trends_of(self.observed(response))

    def emphasis(self, response: Response) -> Any:
        """How far each row's `trends` move with f, which is its best weight in a test."""
        return 1.0

    def trends_of(self, f: np.ndarray) -> np.ndarray:
        """What `trends` should follow, given predictions."""
        return np.atleast_2d(f.T)

    def strata(self, response: Response) -> np.ndarray:
        """A label for each row, by which splits share the rows out evenly."""
        return np.zeros(len(response.values))

    def gaps(self, simulated: np.ndarray, response: Response) -> np.ndarray:
        """How far each simulated y is from the real one."""
        return simulated - response.values

    def as_observations(self, *rows: Any, strict: bool = False) -> Rows:
        """A row for each observation. `strict` refuses weights that cannot be read so."""
        if not (rows[2] % 1).any():
            return repeat_rows(*rows)
        if strict:
            raise ValueError(
                f"BART takes the weight of a {rows[1].outcome} row as the number of times that it "
                "was observed, so weights must be whole numbers. Round them; or, to say which rows "
                "matter most to the selection, pass them to select as at_weights."
            )
        return rows

    def merged(self, response: Response, total: np.ndarray) -> tuple[Response, np.ndarray]:
        """y and the weights of rows that stand for duplicates, given the sums of theirs."""
        return response, 1.0 * (total > 0)

    def errors(self, sigma: np.ndarray | None) -> Errors:
        """Those of an outside model."""
        return Errors()

    def log_likelihood(self, y: Any, predictor: Any, weights: Any, sigma: Any) -> Any:
        """Less a constant, as a JAX function for samplers that follow gradients."""
        raise ValueError("This model takes a continuous or binary y. Use a forest for others.")

    def mean(self, predictor: Any) -> Any:
        """f, given the predictor of `log_likelihood`."""
        return predictor


class Positive(Kind):
    """f is above zero, and surrogates fit its logarithm."""

    fitted_as = "continuous"

    def check(self, values: np.ndarray, name: str) -> None:
        if (values <= 0).any():
            raise ValueError(f"{name} must be positive, but go down to {values.min():.3g}")

    def to_additive(self, f: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(f, LEAST_POSITIVE))

    def shifted(self, f: np.ndarray, change: np.ndarray) -> np.ndarray:
        return f * np.exp(change)

    def to_surrogate(self, f: Any, weights: Any) -> tuple[Any, Any]:
        xp = namespace(f)
        return xp.log(xp.maximum(f, LEAST_POSITIVE)), weights

    def from_surrogate(self, values: Any) -> Any:
        return namespace(values).exp(values.clip(-_FARTHEST_LOG, _FARTHEST_LOG))
