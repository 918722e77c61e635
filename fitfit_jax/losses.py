"""Losses: how far a surrogate's predictions are from a function's values."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fitfit_jax.data.response import Outcome, Response
from fitfit_jax.likelihoods.outcomes import OUTCOMES

BUILT_IN = "rmse", "mae", "kl"


@dataclasses.dataclass(frozen=True)
class Loss:
    """A hashable loss. Calling it gives the loss at each point; `distance` gives their summary.

    The built-in losses work on NumPy arrays too, at their own precision.
    """

    name: str
    function: Callable[[Any, Any], Any]
    outcome: Outcome = "continuous"
    is_pointwise: bool = True

    def __call__(self, target: Any, prediction: Any) -> Any:
        if self.is_pointwise:
            return self.function(target, prediction)
        return jnp.vectorize(lambda t, p: self.function(t[None], p[None]))(target, prediction)

    @property
    def is_built_in(self) -> bool:
        return self.name in BUILT_IN

    @property
    def label(self) -> str:
        return loss_label(self.name)

    def distance(self, target: Any, prediction: Any, shares: Any) -> Any:
        """D(target, prediction) over the last axis, whose points have `shares` that sum to one."""
        if not self.is_pointwise:
            return jnp.vectorize(self.function, signature="(n),(n)->()")(target, prediction)
        return self.from_mean((self(target, prediction) * shares).sum(axis=-1))

    def from_mean(self, mean: Any) -> Any:
        """The distance, given the mean of the loss over the points."""
        return mean**0.5 if self.name == "rmse" else mean

    def held_out(self, response: Response, prediction: Any) -> np.ndarray:
        """The loss of each row's prediction against its y. A constant may stand for them all."""
        kind = OUTCOMES[self.outcome]
        shape = kind.observed(response).shape
        return kind.held_out(self, response, np.broadcast_to(prediction, shape))

    @property
    def against_y(self) -> "Loss":
        """This loss by the name that `held_out` gives it. KL from y is the deviance."""
        return dataclasses.replace(self, name=OUTCOMES[self.outcome].held_out_name(self.name))

    def about(self, offset: Any) -> "Loss":
        """This loss for values from which `offset` was taken, to keep their digits in float32."""
        if self.is_built_in:
            return self
        return dataclasses.replace(
            self, function=lambda t, p: self.function(t + offset, p + offset)
        )


def loss_label(name: str) -> str:
    """What a loss is called in a sentence or on an axis."""
    return name.upper() if name in BUILT_IN else "loss" if name == "lambda" else name


def on_linear_scale(name: str, distances: Any) -> np.ndarray:
    """Distances on the scale of the error itself. KL is quadratic in it, so it gets a root."""
    return np.sqrt(np.maximum(distances, 0)) if name == "kl" else np.asarray(distances)


LossLike = str | Callable[[Any, Any], Any] | None


def as_loss(loss: LossLike, outcome: Outcome = "continuous") -> Loss:
    """Read "rmse", "mae", "kl" or a JAX function. None is the outcome's default.

    A function takes `(target, prediction)`, two vectors over the points. It returns either the
    loss at each point, which is then averaged, or one number for them all.
    """
    kind = OUTCOMES[outcome]
    if loss is None:
        loss = next(iter(kind.losses))
    if isinstance(loss, Loss):
        if not loss.is_built_in:
            return dataclasses.replace(loss, outcome=outcome)
        loss = loss.name
    if isinstance(loss, str):
        if loss not in BUILT_IN:
            raise ValueError(f"loss must be 'rmse', 'mae', 'kl' or a function, not {loss!r}.")
        if loss not in kind.losses:
            allowed = " or ".join(map(repr, kind.losses))
            raise ValueError(
                f"y is {outcome}, so loss must be {allowed}, not {loss!r}."
                + " KL compares probabilities: pass outcome='binary'." * kind.has_scale
            )
        return Loss(loss, kind.losses[loss], outcome)
    if not callable(loss):
        raise TypeError(f"loss must be 'rmse', 'mae', 'kl' or a function, not {loss!r}.")
    if kind.has_outputs:
        raise ValueError(f"y is {outcome}, so loss must be 'kl', not a function.")
    name = getattr(loss, "__name__", type(loss).__name__).strip("<>")
    # Families take shortcuts by name, so a function must not pass for a built-in loss.
    return Loss(f"{name}()" if name in BUILT_IN else name, loss, outcome, _is_pointwise(loss))


def _is_pointwise(function: Callable[[Any, Any], Any]) -> bool:
    vector = jax.ShapeDtypeStruct((3,), jnp.float32)
    try:
        shape = getattr(jax.eval_shape(function, vector, vector), "shape", None)
    except TypeError as error:
        raise TypeError(
            "loss must be a function of (target, prediction) that JAX can trace: "
            "write it with jax.numpy, and with jnp.where in place of `if`."
        ) from error
    if shape not in ((), vector.shape):
        raise ValueError("loss must return one value for each point, or one number for them all.")
    return shape == vector.shape
