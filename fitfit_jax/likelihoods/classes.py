"""What unordered and ordered classes share: f is a probability for each."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fitfit_jax.data.design import Design
from fitfit_jax.data.response import Response, described
from fitfit_jax.data.table import quoted
from fitfit_jax.likelihoods.divergences import inside_unit, twice_categorical_kl
from fitfit_jax.likelihoods.kind import Kind
from fitfit_jax.likelihoods.protocol import Errors


@dataclass(frozen=True, eq=False)
class ClassErrors(Errors):
    is_direct: ClassVar[bool] = False

    def log_prob(self, y: Response, f: np.ndarray, points: Design, weights: np.ndarray) -> Any:
        return weights * np.log(inside_unit(f[..., np.arange(len(points)), y.values.astype(int)]))


class Classes(Kind):
    """Surrogates fit probabilities, which are then scaled to sum to one."""

    losses: ClassVar = {"kl": twice_categorical_kl}
    has_outputs = True
    quantity = "probability"
    fitted_as = "binary"
    estimator, predict_method = "classifier", "predict_proba"

    def notes(self, response: Response) -> Iterator[str]:
        yield from response.notes
        yield f"{response.name} is {described(response.outcome, response.classes)}."
        sizes = self.observed(response).sum(axis=0)
        for size, rows in enumerate(("no rows", "one row")):
            if rare := [c for c, n in zip(response.classes or (), sizes, strict=True) if n == size]:
                yield f"With {rows}, the probability of {quoted(rare)} comes mostly from the prior."

    def check(self, values: np.ndarray, name: str) -> None:
        if values.ndim < 2 or (values < 0).any() or (abs(values.sum(axis=-1) - 1) > 1e-3).any():
            raise ValueError(f"{name} must be probabilities that sum to 1, a column for each class")

    def bound(self, values: Any) -> Any:
        return self.from_surrogate(values)

    def from_surrogate(self, values: Any) -> Any:
        return inside_unit(values) / inside_unit(values).sum(axis=-1, keepdims=True)

    def observed(self, response: Response) -> np.ndarray:
        return np.eye(len(response.classes or ()))[response.values.astype(int)]

    def scores(self, response: Response, f: np.ndarray, shares: np.ndarray) -> dict[str, float]:
        y = response.values.astype(int)
        return {
            "log_loss": float(shares @ -np.log(inside_unit(f[np.arange(len(y)), y]))),
            "accuracy": float(shares @ (y == f.argmax(axis=1))),
        }

    def strata(self, response: Response) -> np.ndarray:
        return response.values


def smoothed_shares(response: Response, weights: np.ndarray) -> np.ndarray:
    """Of each class, with half a row more, so that an empty one has a share."""
    sizes = np.bincount(response.values.astype(int), weights, len(response.classes or ())) + 0.5
    return sizes / sizes.sum()
