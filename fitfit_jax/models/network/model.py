"""A Bayesian neural network as a first stage."""

from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np

from fitfit_jax.data.checks import check_count
from fitfit_jax.data.columns import ColumnMap
from fitfit_jax.data.design import Design
from fitfit_jax.data.encoder import Encoder
from fitfit_jax.data.limits import check_draws_size
from fitfit_jax.data.response import Outcome, Response, check_weights
from fitfit_jax.likelihoods.outcomes import OUTCOMES, check_plain
from fitfit_jax.models.network.sampler import evaluate_draws, run_chain
from fitfit_jax.models.summaries import SigmaSummaries
from fitfit_jax.runtime.batching import spread
from fitfit_jax.runtime.compilation import padded_size
from fitfit_jax.runtime.progress import progress


@dataclass(frozen=True)
class NeuralNet:
    """The settings of the network. Each draw costs `num_leapfrog` passes over the data.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, _, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> model = ff.NeuralNet(num_hidden=8, num_chains=1)
        >>> ff.select(X, y, model=model, surrogate=ff.Linear(), check_signal=False).selected
        ('x1', 'x2')
    """

    num_hidden: int = 24
    num_warmup: int = 300
    num_draws: int = 200
    num_chains: int = 4
    num_leapfrog: int = 32

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_count(name, value, least=20 if name == "num_warmup" else 1)

    def sample(
        self, design: Design, response: Response, *, weights: np.ndarray | None, seed: int
    ) -> "NetworkPosterior":
        """Fit the network. A weight scales the precision of y, or a binary y's log likelihood."""
        check_plain(response.outcome, "NeuralNet")
        weights = check_weights(weights, design.num_rows)
        centre, scale, typical_weight = 0.0, 1.0, 1.0
        if OUTCOMES[response.outcome].has_scale:
            centre = float(np.average(response.values, weights=weights))
            scale = float(np.average((response.values - centre) ** 2, weights=weights) ** 0.5) or 1
            typical_weight = weights[weights > 0].mean()
        column_map = ColumnMap.learn(design)
        data: tuple[Any, ...] = (
            column_map.transform(design),
            column_map.owners,
            np.where(weights > 0, (response.values - centre) / scale, 0).astype(np.float32),
            (weights / typical_weight).astype(np.float32),
        )
        # The number of chains is left out, so that it does not cause a compilation.
        settings = replace(self, num_chains=1)

        def run(chain: int) -> Any:
            key = jax.random.fold_in(jax.random.key(seed), chain)
            return run_chain(settings, response.outcome, len(design.names), key, *data)

        with progress("Sampling the network", self.num_chains) as advance:
            chains = spread(run, range(self.num_chains), on_result=lambda _: advance(1))
        layers, acceptance = jax.tree.map(lambda *draws: np.stack(draws), *chains)
        sigma = layers.pop("sigma", None)
        sigma_unit = scale * np.sqrt(typical_weight)
        return NetworkPosterior(
            layers=layers,
            sigma=None if sigma is None else sigma_unit * sigma.astype(np.float64),
            acceptance=acceptance,
            total_weight=float(weights.sum()),
            centre=centre,
            scale=scale,
            column_map=column_map,
            encoder=design.encoder,
            outcome=response.outcome,
            classes=response.classes,
        )

    def brief(self) -> "NeuralNet":
        """One short chain."""
        return replace(self, num_warmup=min(self.num_warmup, 100), num_draws=40, num_chains=1)


@dataclass(frozen=True, eq=False, repr=False)
class NetworkPosterior(SigmaSummaries):
    """Draws of a network's weights, each stored as chains x draws x its shape."""

    layers: dict[str, np.ndarray]
    sigma: np.ndarray | None
    acceptance: np.ndarray
    total_weight: float
    centre: float
    scale: float
    column_map: ColumnMap
    encoder: Encoder
    outcome: Outcome
    classes: tuple[Any, ...] | None

    @property
    def num_chains(self) -> int:
        return len(self.acceptance)

    def __repr__(self) -> str:
        return f"NetworkPosterior({self.outcome}, {self.acceptance.size:,} draws)"

    def predict(self, points: Any) -> np.ndarray:
        """The posterior mean of f at each row."""
        return self._in_blocks(
            lambda block: self.draws(block).mean(axis=0), self.encoder.encode(points)
        )

    def draws(self, points: Any) -> np.ndarray:
        """Draws x rows, chain after chain."""
        columns = self.column_map.transform(self.encoder.encode(points))
        check_draws_size(self.acceptance.size, len(columns))
        padded = np.pad(columns, [(0, padded_size(len(columns), least=64) - len(columns)), (0, 0)])
        values = np.asarray(evaluate_draws(self.outcome, self.layers, padded), dtype=np.float64)
        return self.centre + self.scale * values[:, : len(columns)]
