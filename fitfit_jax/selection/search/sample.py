"""The points that matter, with the first stage's fit at each."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fitfit_jax.data.clusters import Clusters
from fitfit_jax.data.declared_clusters import cluster_labels, with_clusters
from fitfit_jax.data.design import Design
from fitfit_jax.data.encoder import Encoder, encode
from fitfit_jax.data.response import Outcome
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.losses import Loss
from fitfit_jax.models.bart.posterior import BartPosterior
from fitfit_jax.models.diagnostics import sample_points

MAX_POINTS = 5_000
_REFERENCE_POINTS = 8


@dataclass(frozen=True, eq=False)
class Sample:
    """Points, the fit at each, and their `shares`, which sum to one.

    `level_scores` gives the surrogates a number for each level of a pooled factor.
    """

    design: Design
    target: np.ndarray
    shares: np.ndarray
    outcome: Outcome
    level_scores: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def mean(self) -> Any:
        return OUTCOMES[self.outcome].average(self.target, self.shares)

    def distance(self, loss: Loss, prediction: Any) -> float:
        """D(fit, prediction) over these points."""
        prediction = np.broadcast_to(prediction, self.target.shape)
        return float(loss.distance(self.target, prediction, self.shares))

    def gaps(self, values: np.ndarray, others: Any) -> np.ndarray:
        """Outputs x points: the differences, on a scale on which their squares can be added."""
        scale = OUTCOMES[self.outcome].even_scale
        return np.atleast_2d((scale(values) - scale(others)).T)

    def r2(self, fits: np.ndarray) -> np.ndarray:
        """The share of the fit's variance that each row of `fits` reproduces: 1 - SSE/SST."""
        total = np.sum(self.gaps(self.target, self.mean) ** 2 @ self.shares)
        errors = np.array([np.sum(self.gaps(self.target, fit) ** 2 @ self.shares) for fit in fits])
        return 1 - errors / total if total > 0 else np.ones(len(errors))

    def best_constant(self, loss: Loss) -> Any:
        """The surrogate with no variables: the mean, or the quantile that `loss` prefers."""
        if loss.name in ("rmse", "kl"):
            return self.mean
        options = [self.mean, *np.quantile(self.target, np.linspace(0, 1, 201))]
        return float(min(options, key=lambda option: self.distance(loss, option)))

    def check_loss(self, loss: Loss) -> None:
        if not loss.is_pointwise and np.ptp(self.shares) > 0:
            raise ValueError(
                "A loss that returns one number cannot take weights: return a value for each point."
            )


def level_scores(fit: Any, points: Design) -> dict[str, np.ndarray]:
    """For each factor that `fit` has pooled, its mean at each level, over a few of the points."""
    some, scores = sample_points(points, _REFERENCE_POINTS), {}
    for effects in getattr(fit, "pooled", ()):
        if effects.classes:
            continue  # one number cannot stand for a level's effects on all the classes
        grid = some.take(np.tile(np.arange(len(some)), len(effects.labels)))
        grid.values[:, points.names.index(effects.name)] = np.arange(len(grid)) // len(some)
        (f,) = OUTCOMES[fit.outcome].trends_of(np.asarray(fit.predict(grid)))
        scores[effects.name] = f.reshape(-1, len(some)).mean(axis=1)
    return scores


def is_array(fit: Any) -> bool:
    """Whether a first stage was given by its values, rather than as a model."""
    return isinstance(fit, list | tuple) or hasattr(fit, "__array__")


def encode_for(model: Any, table: Any, clusters: Any = None) -> Design:
    """A table as a fitted model reads it, so that no other column, such as y, can be selected."""
    encoder = getattr(model, "encoder", None)
    if not isinstance(encoder, Encoder):
        design = encode(with_clusters(table, clusters))
        if isinstance(table, Design) or hasattr(model, "__array__"):
            return design
        kept = replace(design.encoder, keeps_tables=True).encode(table)
        return replace(kept, clusters=design.clusters)
    design = encoder.encode(table)
    if clusters is None and isinstance(model, BartPosterior):
        return model.encode(table) if model.clusters and not design.clusters else design
    if clusters is None or clusters is False:
        return design
    labels, name = cluster_labels(table, clusters)
    if name in design.names:
        raise ValueError(
            f"model was fitted with {name!r} as a predictor. Fit it with clusters={name!r}."
        )
    return replace(design, clusters=Clusters.of(labels, name))
