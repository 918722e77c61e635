"""Draws from BART's posterior, and f at new points."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array

from fitfit_jax.data.clusters import Clusters
from fitfit_jax.data.declared_clusters import cluster_labels
from fitfit_jax.data.design import Design
from fitfit_jax.data.encoder import Encoder
from fitfit_jax.data.response import Outcome, described
from fitfit_jax.data.table import as_frame, column_names
from fitfit_jax.likelihoods.normal import even_normals
from fitfit_jax.likelihoods.protocol import Errors
from fitfit_jax.models.bart.effects import RandomEffects
from fitfit_jax.models.predictions import as_prediction, as_survival, check_survival, log_times
from fitfit_jax.models.summaries import Summaries
from fitfit_jax.runtime.batching import in_pieces
from fitfit_jax.terms.forest.boxes import BoxSums
from fitfit_jax.terms.forest.prediction import draws_at, mean_at
from fitfit_jax.terms.forest.soft.prediction import SoftForests

_STAND_INS = 32


@dataclass(frozen=True, eq=False, repr=False)
class BartPosterior(Summaries):
    """What `fit_bart` returns. Arrays are chains x draws; those of sigma are None if it has none.

    f is the mean of y, the probability of `classes[1]` or of each class, a rate, or a median time.
    f includes the intercepts of
    `pooled` factors. It includes those of `clusters` only at rows whose cluster is named, in the
    column that named it in training or as `clusters=`, and is otherwise the mean over clusters.
    `outliers` are the labels of the training rows that flexible errors judge wild.
    `design_effects` says, of each variable that is constant within clusters, how many times less
    the rows tell of it than independent ones would.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, _, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> posterior = ff.fit_bart(X, y, num_trees=20)
        >>> posterior.sigma.shape, posterior.draws(X[:3]).shape
        ((4, 500), (2000, 3))
        >>> interval = posterior.interval(X[:3], 0.9)
        >>> print((interval.lower < interval.upper).all())
        True
    """

    forests: BoxSums
    centre: float
    scale: float
    errors: Errors
    warmup_sigma: np.ndarray | None
    least_squares_sigma: float | None
    acceptance: np.ndarray
    encoder: Encoder
    outcome: Outcome
    classes: tuple[Any, ...] | None
    settings: Any
    seed: int
    is_approximate: bool = False
    total_weight: float | None = None  # of the training rows: their number, if unweighted
    clusters: RandomEffects | None = None
    pooled: tuple[RandomEffects, ...] = ()
    outliers: tuple[Any, ...] = ()
    design_effects: dict[str, float] = field(default_factory=dict)
    soft_forests: SoftForests | None = None

    @property
    def num_chains(self) -> int:
        return self.acceptance.shape[0]

    @property
    def num_draws(self) -> int:
        """The draws of each chain."""
        return self.acceptance.shape[1]

    @property
    def sigma(self) -> np.ndarray | None:
        return self.errors.sigma

    @property
    def spread_inclusion(self) -> pd.Series:
        """The probability that the spread of the errors depends on each variable."""
        names = self.encoder.names
        return pd.Series(self.errors.spread_inclusion(len(names)), names, name="inclusion")

    def predict(self, points: Any, *, clusters: Any = None, exposure: Any = None) -> Any:
        """The posterior mean of f at each row of a table: a data frame for three or more classes.

        For counts it is the rate, unless `exposure` names a column or gives numbers.
        """
        return as_prediction(self._mean(self.encode(points, clusters)), self, points, exposure)

    def survival(self, points: Any, times: Any, *, clusters: Any = None) -> pd.DataFrame:
        """Rows x `times`: the probability of lasting beyond each, where y is a survival time."""
        check_survival(self.outcome)

        def of_block(block: Design) -> np.ndarray:
            medians = self.interval_draws(block, predictive=True)[1]
            logs = np.log(medians) + self.errors.noise(block)
            return np.column_stack([(logs > end).mean(axis=0) for end in log_times(times)])

        return as_survival(self._in_blocks(of_block, self.encode(points, clusters)), points, times)

    def _mean(self, design: Design) -> np.ndarray:
        link = self.errors.link
        if (
            self.soft_forests
            or not self.errors.is_direct
            or (link and (self.clusters or self.pooled))
        ):
            return self._in_blocks(lambda block: self.errors.summary(self.draws_at(block)), design)
        forests, shift = self._shifted()
        mean = shift + self.scale * mean_at(forests, design, link)
        for effects, positions in self._intercepts(design):
            mean += np.append(effects.values.mean(axis=0, dtype=float), 0)[positions]
        return mean

    def draws(self, points: Any, *, clusters: Any = None) -> np.ndarray:
        """Draws of f as (chains * draws) x rows, chain after chain. Classes are a third axis."""
        return self.draws_at(self.encode(points, clusters))

    def mean_function(self) -> Callable[[Array], Array]:
        """`predict` at one point as a JAX function, for `jax.grad`, `jax.vmap` and optimisers.

        A point has a number for each of `encoder.names`; a factor's is the position of its level,
        as in `encode(points).values`. It needs soft trees, as hard ones have no slope.
        """
        link = self.errors.link
        if not self.errors.is_direct:
            raise ValueError(f"mean_function takes no {self.outcome} y.")
        if self.soft_forests is None or self.forests.box.size or (link and self.clusters):
            raise ValueError(
                "mean_function needs a posterior of soft trees, as from fit_soft_bart. With "
                "clusters, y must be continuous and no variable may be constant within them."
            )
        trees = self.soft_forests.function()

        def mean(point: Array) -> Array:
            if (point := jnp.asarray(point, float)).shape != (len(self.encoder.names),):
                raise ValueError(
                    f"A point has {len(self.encoder.names)} numbers, not shape {point.shape}. "
                    "For many points, use jax.vmap."
                )
            predictor = self.centre + self.scale * (self.forests.constant + trees(point))
            for effects in self.pooled:
                level = point[self.encoder.names.index(str(effects.name)), None]
                predictor += effects.values @ (level == np.arange(len(effects.labels)))
            return jnp.mean(link(predictor) if link else predictor)

        return mean

    def encode(self, points: Any, clusters: Any = None) -> Design:
        """The points, with their clusters numbered as in training where they are named."""
        if self.clusters is None:
            return super().encode(points, clusters)
        design = replace(self.encoder.encode(points), clusters=None)
        if clusters is None and not isinstance(points, Design):
            frame, has_names = as_frame(points)
            is_whole = has_names or frame.shape[1] == len(self.encoder.columns)
            clusters = (
                self.clusters.name
                if is_whole and self.clusters.name in column_names(frame)
                else None
            )
        if clusters is None or clusters is False:
            return design
        positions = self.clusters.positions(cluster_labels(points, clusters)[0])
        return replace(design, clusters=Clusters(positions))

    def draws_at(self, design: Design) -> np.ndarray:
        if self.errors.is_direct and not (self.clusters or self.pooled or self.soft_forests):
            forests, shift = self._shifted()
            return draws_at(forests, design, self.errors.link, shift, self.scale)
        return self.errors.mean(*self._predictor(design))

    def interval_draws(self, design: Design, predictive: bool) -> tuple[np.ndarray, np.ndarray]:
        """An unseen level varies as the seen ones do, and an unseen cluster as a new one would."""
        draws = self.draws_at(design)
        is_new = _lacks_a_level(design)
        if design.clusters is not None:
            is_new |= design.clusters.codes < 0
        elif self.clusters is not None:
            is_new |= predictive
        if not is_new.any():
            return draws, draws
        wider, width = draws.copy(), self.errors.num_predictors
        normals = even_normals(len(draws) * width, seed=2).reshape(-1, width)
        parts = in_pieces(range(len(draws)), -(-len(draws) // _STAND_INS))
        parts = parts if _lacks_a_level(design).any() else [range(len(draws))]
        for turn, part in enumerate(parts):
            own = slice(part.start, part.stop)
            few = self._take(own)
            predictor, variance = few._predictor(_with_stand_ins(design.take(is_new), turn))
            is_drawn = predictive or design.clusters is not None
            drawn = predictor + is_drawn * np.sqrt(variance) * normals[own].reshape(-1, 1)
            wider[own, is_new] = few.errors.mean(drawn, variance * (not is_drawn))
        return draws, wider

    @property
    def split_counts(self) -> np.ndarray:
        """The splits on each variable, as chains x draws x variables."""
        width = len(self.encoder.names)
        draws = self._split_variables()
        counts = np.array([np.bincount(draw, minlength=width + 1)[:width] for draw in draws])
        return counts.reshape(*self.acceptance.shape, width)

    def mean_split_counts(self) -> pd.Series:
        """The posterior mean number of splits on each variable, by name."""
        width = len(self.encoder.names)
        counts = np.bincount(self._split_variables().ravel(), minlength=width)
        return pd.Series(counts[:width] / self.acceptance.size, self.encoder.names, name="splits")

    @property
    def split_inclusion(self) -> pd.Series:
        """The share of the draws that use each variable. All use a pooled factor."""
        width = len(self.encoder.names)
        is_used = np.zeros((self.acceptance.size, width + 1), bool)
        np.put_along_axis(is_used, self._split_variables(), True, axis=1)
        shares = pd.Series(is_used[:, :-1].mean(axis=0), self.encoder.names, name="inclusion")
        return shares.mask(shares.index.isin([effects.name for effects in self.pooled]), 1.0)

    @property
    def mean_leaves(self) -> np.ndarray:
        """The mean number of leaves in a tree."""
        splits = (self._split_variables() < len(self.encoder.names)).sum(axis=1)
        num_trees = self.settings.num_trees * self.errors.num_predictors
        return 1 + splits.reshape(self.acceptance.shape) / num_trees

    def chain(self, index: int) -> "BartPosterior":
        """The posterior as one chain alone has it."""
        first = range(self.num_chains)[index] * self.num_draws
        arrays = {name: getattr(self, name) for name in ("warmup_sigma", "acceptance")}
        return replace(
            self._take(slice(first, first + self.num_draws)),
            errors=self.errors.chain(index),
            **{name: values[[index]] for name, values in arrays.items() if values is not None},
        )

    def thinned(self, most: int) -> "BartPosterior":
        """For a quicker `predict`: at most so many of the draws of f, evenly spaced."""
        few = self._take(slice(None, None, -(-self.acceptance.size // most)))
        return replace(few, forests=few.forests.pruned())

    def __repr__(self) -> str:
        kind = "Approximate " * self.is_approximate + "Soft " * bool(self.soft_forests) + "BART"
        if self.sigma is not None:
            detail = f"sigma {self.sigma.mean():.4g}"
        elif self.outcome == "binary":
            detail = f"probability of {(self.classes or (0, 1))[1]!r}"
        else:
            detail = f"y is {described(self.outcome, self.classes)}"
        return (
            f"{kind} posterior: {self.num_chains} x {self.num_draws:,} draws of "
            f"{self.settings.num_trees} trees on {len(self.encoder.names):,} variables; {detail}"
        )

    def _split_variables(self) -> np.ndarray:
        """Draws x splits, padded with the number of variables."""
        forests: Any = [self.forests, *([self.soft_forests.sums] if self.soft_forests else [])]
        found = np.hstack([sums.split_variables(len(self.encoder.names)) for sums in forests])
        width = self.errors.num_predictors
        return found.reshape(len(found) // width, found.shape[1] * width)

    def _take(self, draws: slice) -> "BartPosterior":
        """With only these draws of f."""
        own = np.arange(len(self.forests.constant)).reshape(-1, self.errors.num_predictors)
        sums = own[draws].ravel()
        return replace(
            self,
            errors=self.errors.take(draws),
            forests=self.forests.take(sums),
            soft_forests=self.soft_forests and self.soft_forests.take(sums),
            clusters=self.clusters and self.clusters.take(sums),
            pooled=tuple(effects.take(sums) for effects in self.pooled),
        )

    def _predictor(self, design: Design) -> tuple[np.ndarray, Any]:
        """Draws x rows of the sum of the terms, and the variance of its unknown intercepts."""
        predictor, variance = draws_at(self.forests, design, None, self.centre, self.scale), 0.0
        if self.soft_forests:
            predictor += self.scale * self.soft_forests.draws_at(design)
        for effects, positions in self._intercepts(design):
            known, unknown = effects.at(positions)
            predictor, variance = predictor + known, variance + unknown
        return predictor, variance

    def _intercepts(self, design: Design) -> Iterator[tuple[RandomEffects, np.ndarray]]:
        for effects in self.pooled:
            levels = design.values[:, design.names.index(str(effects.name))]
            yield effects, np.nan_to_num(levels, nan=-1).astype(int)
        if self.clusters is not None:
            yield (
                self.clusters,
                design.clusters.codes if design.clusters else np.full(len(design), -1),
            )

    def _shifted(self) -> tuple[BoxSums, float]:
        """The centre goes inside a link. With none, it is added last, in float64."""
        if self.errors.link is None:
            return self.forests, self.centre
        return replace(self.forests, constant=self.forests.constant + self.centre), 0.0


def _lacks_a_level(design: Design) -> np.ndarray:
    is_factor = [variable.is_factor for variable in design.encoder.variables]
    return np.isnan(design.values[:, is_factor]).any(axis=1)


def _with_stand_ins(design: Design, turn: int) -> Design:
    """Unseen levels replaced by seen ones. Over the turns, a row meets them as evenly as it can."""
    values = design.values.copy(order="F")
    for index, (variable, column) in enumerate(
        zip(design.encoder.variables, values.T, strict=True)
    ):
        if variable.is_factor and (rows := np.flatnonzero(np.isnan(column))).size:
            order = np.random.default_rng(index).permutation(max(len(variable.levels), _STAND_INS))
            column[rows] = order[(turn + _STAND_INS * rows) % len(order)] % len(variable.levels)
    return replace(design, values=values)
