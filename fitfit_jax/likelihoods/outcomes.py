"""The kinds of y, and all that the rest of the library needs to know of each."""

from dataclasses import replace
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from fitfit_jax.data.checks import check_choice
from fitfit_jax.data.design import Design
from fitfit_jax.data.response import Response, repeat_rows
from fitfit_jax.likelihoods.flexible.likelihood import Flexible
from fitfit_jax.likelihoods.normal import Normal, NormalErrors
from fitfit_jax.likelihoods.probit import PROBABILITY_MARGIN, Bernoulli, Probit
from fitfit_jax.likelihoods.protocol import Errors

Rows = tuple[Design, Response, np.ndarray]


class Continuous:
    """Numbers. f is their mean, and a weight is a precision."""

    likelihoods: ClassVar[dict[str | None, Any]] = {
        None: Normal,
        "normal": Normal,
        "flexible": Flexible,
        "auto": Flexible,
    }
    losses: tuple[str, ...] = ("rmse", "mae")  # the first is the default
    has_scale = True  # whether y has units, and its errors a sigma
    on_log_odds = False  # the scale on which surrogates fit f
    estimator, predict_method = "regressor", "predict"  # in scikit-learn's terms

    def check(self, values: np.ndarray, name: str) -> None:
        """Refuse what cannot be values of f."""

    def bound(self, values: Any) -> Any:
        """Hold a surrogate's values where the loss is finite."""
        return values

    def strata(self, y: np.ndarray) -> np.ndarray:
        """A label for each row, by which splits share the rows out evenly."""
        return np.zeros(len(y))

    def as_observations(self, *rows: Any, strict: bool = False) -> Rows:
        """A row for each observation. `strict` refuses weights that cannot be read so."""
        return rows

    def merged(self, response: Response, total: np.ndarray) -> tuple[Response, np.ndarray]:
        """y and the weights of rows that stand for duplicates, given the sums of theirs."""
        return response, total

    def errors(self, sigma: np.ndarray | None) -> Errors:
        """Those of an outside model."""
        return Errors() if sigma is None else NormalErrors(sigma)

    def log_likelihood(self, y: Any, predictor: Any, weights: Any, sigma: Any) -> Any:
        """Less a constant, as a JAX function for samplers that follow gradients."""
        squares = weights @ (y - predictor) ** 2
        return -jnp.sum(weights > 0) * jnp.log(sigma) - squares / (2 * sigma**2)

    def mean(self, predictor: Any) -> Any:
        """f, given the predictor of `log_likelihood`."""
        return predictor


class Binary(Continuous):
    """Two classes. f is the probability of the second, and a weight is a count."""

    likelihoods: ClassVar[dict[str | None, Any]] = {None: Probit, "probit": Probit, "auto": Probit}
    losses = ("kl", "rmse", "mae")
    has_scale = False
    on_log_odds = True
    estimator, predict_method = "classifier", "predict_proba"

    def check(self, values: np.ndarray, name: str) -> None:
        if ((values < 0) | (values > 1)).any():
            raise ValueError(
                f"{name} must be probabilities for a binary y, but range from {values.min():.3g} "
                f'to {values.max():.3g}; apply the inverse link, or pass outcome="continuous"'
            )

    def bound(self, values: Any) -> Any:
        return values.clip(PROBABILITY_MARGIN, 1 - PROBABILITY_MARGIN)

    def strata(self, y: np.ndarray) -> np.ndarray:
        return y

    def as_observations(self, *rows: Any, strict: bool = False) -> Rows:
        if not (rows[2] % 1).any():
            return repeat_rows(*rows)
        if strict:
            raise ValueError(
                "BART takes the weight of a binary row as the number of times that it was "
                "observed, so weights must be whole numbers. Round them; or, to say which rows "
                "matter most to the selection, pass them to select as at_weights."
            )
        return rows

    def merged(self, response: Response, total: np.ndarray) -> tuple[Response, np.ndarray]:
        """Each row counts once. A class that was repeated more keeps its share through the tilt."""
        repeats = [total[(total > 0) & (response.values == label)] for label in (0, 1)]
        tilt = repeats[1].mean() / repeats[0].mean() if all(map(len, repeats)) else 1
        return replace(response, tilt=float(tilt)), 1.0 * (total > 0)

    def errors(self, sigma: np.ndarray | None) -> Errors:
        return Bernoulli()

    def log_likelihood(self, y: Any, predictor: Any, weights: Any, sigma: Any) -> Any:
        return -weights @ jax.nn.softplus((1 - 2 * y) * predictor)

    def mean(self, predictor: Any) -> Any:
        return jax.nn.sigmoid(predictor)


OUTCOMES = {"continuous": Continuous(), "binary": Binary()}
LIKELIHOOD_NAMES = tuple(dict.fromkeys(n for kind in OUTCOMES.values() for n in kind.likelihoods))


def likelihood_for(outcome: str, name: str | None) -> Any:
    """The class of `Likelihood` that a user's name means for this outcome."""
    known = OUTCOMES[outcome].likelihoods
    check_choice(f"For a {outcome} y, likelihood", name, known)
    return known[name]


def outcome_of_loss(loss: Any, outcome: Any = None) -> Any:
    """`outcome` if it takes this loss, or else the first that does."""
    takers = [name for name, kind in OUTCOMES.items() if loss in kind.losses] or list(OUTCOMES)
    return outcome if outcome in takers else takers[0]
