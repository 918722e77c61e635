"""A ridge regression on curves and pairs of a few variables, for many targets at once.

It carries each posterior draw over to a subset (Woody, Carvalho and Murray 2021).
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from fitfit_jax.data.design import Design

_CURVE_KNOTS, _MOST_LEVELS = 12, 512
_PAIR_COLUMNS, _MOST_PAIR_KNOTS = 600, 5
_RIDGES = np.geomspace(1e-7, 1, 22)


@dataclass(frozen=True, eq=False)
class Basis:
    """For each variable, the knots of its curve and those of its part in pairs."""

    knots: list[tuple[np.ndarray, np.ndarray]]

    @classmethod
    def of(cls, points: Design) -> "Basis":
        num_pairs = max(math.comb(len(points.names), 2), 1)
        few = min(math.isqrt(_PAIR_COLUMNS // num_pairs), _MOST_PAIR_KNOTS)
        knots = []
        for variable, values in zip(points.encoder.variables, points.values.T, strict=True):
            known = values[~np.isnan(values)]
            if variable.is_factor or not len(known):
                levels, counts = np.unique(known, return_counts=True)
                levels = levels[np.argsort(-counts, kind="stable")]
                knots.append((levels[:_MOST_LEVELS], levels[: few * (few > 1)]))
            else:
                fine, coarse = (np.linspace(0, 1, n * (n > 1)) for n in (_CURVE_KNOTS, few))
                knots.append(
                    (np.unique(np.quantile(known, fine)), np.unique(np.quantile(known, coarse)))
                )
        return cls(knots)

    def __call__(self, points: Design) -> np.ndarray:
        """Rows x columns."""
        curves, parts = [np.ones((len(points), 1), np.float32)], []
        triples = zip(points.encoder.variables, points.values.T, self.knots, strict=True)
        for variable, values, (fine, coarse) in triples:
            columns = _levels if variable.is_factor else _hats
            curves += [columns(values, fine), np.isnan(values)[:, None]]
            parts.append(columns(values, coarse))
        pairs = (a[:, :, None] * b[:, None] for a, b in itertools.combinations(parts, 2))
        flat = [pair.reshape(len(points), pair.shape[1] * pair.shape[2]) for pair in pairs]
        return np.hstack([*curves, *flat], dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Smoother:
    basis: Basis
    coefficients: np.ndarray  # columns x targets

    @classmethod
    def fit(cls, points: Design, shares: np.ndarray, targets: np.ndarray) -> "Smoother":
        """`targets` are points x any number. Generalised cross-validation sets one ridge."""
        basis, root = Basis.of(points), np.sqrt(shares)[:, None]
        columns, centre = root * basis(points), shares @ targets
        targets = root * (targets - centre)
        sizes, axes = np.linalg.eigh(columns.T @ columns)
        axes, sizes = axes[:, sizes > 1e-12], sizes[sizes > 1e-12]
        products = axes.T @ (columns.T @ targets)

        kept = sizes / (sizes + _RIDGES[:, None])
        left = np.sum(targets**2) - kept * (2 - kept) @ (np.sum(products**2, axis=1) / sizes)
        freedom = 1 - kept.sum(axis=1) / len(shares)
        ridge = _RIDGES[np.argmin(np.where(freedom > 0.2, left / freedom.clip(0.2) ** 2, np.inf))]
        coefficients = axes @ (products / (sizes + ridge)[:, None])
        coefficients[0] += centre
        return cls(basis, coefficients.astype(np.float32))

    def __call__(self, points: Design) -> np.ndarray:
        """Rows x targets."""
        return self.basis(points) @ self.coefficients


def _levels(codes: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return (codes[:, None] == levels).astype(np.float32)


def _hats(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Lines between knots, level beyond their ends, and zero for a missing value."""
    position = np.interp(values, knots, np.arange(len(knots))) if len(knots) else values
    return (
        np.nan_to_num(1 - abs(position[:, None] - np.arange(len(knots)))).clip(0).astype(np.float32)
    )
