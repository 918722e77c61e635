"""Numbers as an outcome."""

from collections.abc import Iterator
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np

from fitfit_jax.data.response import Response
from fitfit_jax.likelihoods.divergences import absolute_error, squared_error
from fitfit_jax.likelihoods.flexible.likelihood import Flexible
from fitfit_jax.likelihoods.kind import Kind, Rows
from fitfit_jax.likelihoods.normal import Normal, NormalErrors
from fitfit_jax.likelihoods.protocol import Errors

_FEW_CODES = 10


class Continuous(Kind):
    """f is their mean, and a weight is a precision."""

    likelihoods: ClassVar = {None: Normal, "normal": Normal, "flexible": Flexible, "auto": Flexible}
    losses: ClassVar = {"rmse": squared_error, "mae": absolute_error}
    has_scale = True

    def notes(self, response: Response) -> Iterator[str]:
        if count := num_codes(response):
            yield (
                f"{response.name} has only {count} whole values, and was read as a number. If they "
                'are classes, ranks or counts, pass outcome="categorical", "ordinal" or "count".'
            )

    def scores(self, response: Response, f: np.ndarray, shares: np.ndarray) -> dict[str, float]:
        errors = response.values - f
        return {"rmse": float(np.sqrt(shares @ errors**2)), "mae": float(shares @ abs(errors))}

    def as_observations(self, *rows: Any, strict: bool = False) -> Rows:
        return rows

    def merged(self, response: Response, total: np.ndarray) -> tuple[Response, np.ndarray]:
        return response, total

    def errors(self, sigma: np.ndarray | None) -> Errors:
        return Errors() if sigma is None else NormalErrors(sigma)

    def log_likelihood(self, y: Any, predictor: Any, weights: Any, sigma: Any) -> Any:
        squares = weights @ (y - predictor) ** 2
        return -jnp.sum(weights > 0) * jnp.log(sigma) - squares / (2 * sigma**2)


def num_codes(response: Response) -> int:
    """How many values a continuous y has, if they are few and whole and so may be codes; or 0."""
    if response.outcome != "continuous" or (response.values % 1).any():
        return 0
    count = len(np.unique(response.values))
    return count * (2 < count <= min(_FEW_CODES, len(response.values) / 2))
