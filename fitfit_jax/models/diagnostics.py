"""Whether chains agree: rank-normalised split R-hat and bulk effective size (Vehtari et al. 2021).

`select` always reports these, and importing ArviZ for them would add over a second to each
process. The tests hold them to its values.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fitfit_jax.data.design import Design
from fitfit_jax.data.ranks import normal_scores
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.models.protocol import Posterior

MAX_POINTS = 64
_LEAST_DRAWS = 8


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """R-hat and effective size of sigma (None without one) and of f at a sample of points.

    `mean_error` is the Monte Carlo error of the posterior mean as a share of that mean's spread
    over the points. A selection depends on it more than on R-hat, which for a forest is often well
    above 1.01 at single points while the mean has long been settled.
    """

    num_chains: int
    num_draws: int
    sigma_rhat: float | None
    sigma_ess: float | None
    f_rhat: np.ndarray
    f_ess: np.ndarray
    mean_error: float

    def table(self) -> pd.DataFrame:
        """One row each for sigma, f at the median point and f at the worst point."""
        rows = {
            "sigma": (self.sigma_rhat, self.sigma_ess),
            "f, median point": (np.median(self.f_rhat), np.median(self.f_ess)),
            "f, worst point": (self.f_rhat.max(), self.f_ess.min()),
        }
        known = {name: row for name, row in rows.items() if row[0] is not None}
        return pd.DataFrame.from_dict(known, orient="index", columns=["rhat", "ess"])

    def __str__(self) -> str:
        return "; ".join(
            f"{name}: R-hat {row.rhat:.2f}, effective size {row.ess:.0f}"
            for name, row in self.table().iterrows()
        )


def diagnose(posterior: Posterior, points: Design) -> Diagnostics | None:
    """Diagnose a posterior at up to 64 of the points. None if its draws are not Markov chains."""
    num_chains = getattr(posterior, "num_chains", None)
    if num_chains is None or getattr(posterior, "is_approximate", False):
        return None
    kind = OUTCOMES[posterior.outcome]
    f = kind.even_scale(draws_by_chain(posterior, sample_points(points, MAX_POINTS)))
    if f.shape[1] < _LEAST_DRAWS:
        return None
    spread = np.sqrt(f.mean(axis=(0, 1)).var(axis=0).mean())
    f = f.reshape(*f.shape[:2], -1)
    sigma = None if kind.on_log_odds else getattr(posterior, "sigma", None)
    f_ess = np.array([effective_size(series) for series in np.moveaxis(f, -1, 0)])
    error = np.sqrt(np.mean(f.var(axis=(0, 1)) / f_ess))
    return Diagnostics(
        num_chains=num_chains,
        num_draws=f.shape[1],
        sigma_rhat=None if sigma is None else rhat(sigma),
        sigma_ess=None if sigma is None else effective_size(sigma),
        f_rhat=np.array([rhat(series) for series in np.moveaxis(f, -1, 0)]),
        f_ess=f_ess,
        mean_error=float(error / spread) if spread > 0 else 0.0,
    )


def sample_points(points: Design, limit: int) -> Design:
    """At most `limit` of the points, the same ones every time."""
    return points.take(np.sort(np.random.default_rng(0).permutation(points.num_rows)[:limit]))


def draws_by_chain(posterior: Posterior, points: Any) -> np.ndarray:
    """Draws of f as chains x draws x points."""
    draws = np.asarray(posterior.draws(points), dtype=np.float64)
    return draws.reshape(getattr(posterior, "num_chains", None) or 1, -1, *draws.shape[1:])


def rhat(draws: np.ndarray) -> float:
    """The larger of the bulk and tail R-hat of a chains x draws array. One chain is split too."""
    halves = _split(draws)
    folded = np.abs(halves - np.median(halves))
    return max(_scale_reduction(normal_scores(halves)), _scale_reduction(normal_scores(folded)))


def effective_size(draws: np.ndarray) -> float:
    """The bulk effective sample size of a chains x draws array."""
    scores = normal_scores(_split(draws))
    length = scores.shape[1]
    if np.ptp(scores) == 0:
        return float(scores.size)
    within, total = _variances(scores)
    spectrum = np.abs(np.fft.rfft(scores - scores.mean(axis=1, keepdims=True), 2 * length)) ** 2
    autocovariance = np.fft.irfft(spectrum.mean(axis=0))[:length] / length
    correlation = 1 - (within - autocovariance) / total
    correlation[0] = 1

    # Geyer (1992): sums of neighbouring lags are positive and falling until noise takes over.
    pairs = correlation[: (length - 1) // 2 * 2].reshape(-1, 2).sum(axis=1)
    kept = int(np.argmax(np.append(pairs[:-1] <= 0, True)))
    time = 2 * np.minimum.accumulate(pairs[:kept]).sum() - 1 + max(correlation[2 * kept], 0)
    return float(scores.size / max(time, 1 / np.log10(scores.size)))


def _split(draws: np.ndarray) -> np.ndarray:
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, -half:]])


def _variances(chains: np.ndarray) -> tuple[float, float]:
    """The variance within chains, and the estimate of the whole that adds the part between them."""
    within = chains.var(axis=1, ddof=1).mean()
    return within, within * (1 - 1 / chains.shape[1]) + chains.mean(axis=1).var(ddof=1)


def _scale_reduction(chains: np.ndarray) -> float:
    if np.ptp(chains) == 0:
        return 1.0
    within, total = _variances(chains)
    return float(np.sqrt(total / within)) if within > 0 else np.inf
