"""Data whose true variables are known. Each simulator takes n rows, p columns and a seed.

Example:
    >>> import fitfit_jax as ff
    >>> X, y, f, truth = ff.simulate.friedman(200, 10, seed=1)
    >>> X.shape, y.shape, truth
    ((200, 10), (200,), ('x1', 'x2', 'x3', 'x4', 'x5'))
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fitfit_jax.data.censored import Censored


class Simulation(NamedTuple):
    """Predictors x1, x2, ..., the outcome, its true f, and the true variables."""

    X: pd.DataFrame
    y: Any
    f: np.ndarray
    truth: tuple[str, ...]


def friedman(n: int, p: int = 10, *, seed: int = 0, noise: float = 1.0) -> Simulation:
    """Friedman (1991): 10 sin(pi x1 x2) + 20 (x3 - 1/2)^2 + 10 x4 + 5 x5, on uniform columns.

    Example:
        >>> import fitfit_jax as ff
        >>> data = ff.simulate.friedman(200)
        >>> data.X.shape, data.truth
        ((200, 10), ('x1', 'x2', 'x3', 'x4', 'x5'))
    """
    rng = _generator(p, 5, seed)
    x = rng.random((n, p))
    return _observe(rng, x, friedman_function(x), noise, range(5))


def friedman_function(x: np.ndarray) -> np.ndarray:
    """The mean of `friedman` at each row.

    Example:
        >>> import fitfit_jax as ff
        >>> import numpy as np
        >>> ff.simulate.friedman_function(np.zeros((2, 5))).tolist()
        [5.0, 5.0]
    """
    x1, x2, x3, x4, x5 = x.T[:5]
    return 10 * np.sin(np.pi * x1 * x2) + 20 * (x3 - 0.5) ** 2 + 10 * x4 + 5 * x5


def binary_signals(n: int, p: int = 8, *, seed: int = 0, noise: float = 0.5) -> Simulation:
    """x1 + 0.9 x2 + 0.8 x3 on 0/1 columns, among continuous ones that offer trees more cuts.

    Example:
        >>> import fitfit_jax as ff
        >>> data = ff.simulate.binary_signals(200)
        >>> data.X.nunique().tolist()
        [2, 2, 2, 200, 200, 200, 200, 200]
    """
    rng = _generator(p, 3, seed)
    x = rng.random((n, p))
    x[:, :3] = x[:, :3] < 0.5
    return _observe(rng, x, x[:, :3] @ [1.0, 0.9, 0.8], noise, range(3))


def interactions(
    n: int, p: int = 30, *, seed: int = 0, noise: float = 1.0, correlation: float = 0.3
) -> Simulation:
    """2 x1 x4 + 2 x7 x10, with no main effects, on normal columns of `correlation`^|j - k|.

    Example:
        >>> import fitfit_jax as ff
        >>> data = ff.simulate.interactions(200)
        >>> data.X.shape, data.truth
        ((200, 30), ('x1', 'x4', 'x7', 'x10'))
    """
    rng = _generator(p, 10, seed)
    x = _correlated_normals(rng, n, p, correlation)
    return _observe(rng, x, 2 * x[:, 0] * x[:, 3] + 2 * x[:, 6] * x[:, 9], noise, (0, 3, 6, 9))


def linear(
    n: int,
    p: int = 10,
    *,
    seed: int = 0,
    noise: float = 1.0,
    correlation: float = 0.0,
    coefficients: tuple[float, ...] = (2.0, -1.5, 1.5, -1.0, 1.0),
) -> Simulation:
    """A linear function of the first few normal columns.

    Example:
        >>> import fitfit_jax as ff
        >>> data = ff.simulate.linear(200, 4, coefficients=(2.0, 0.0, -1.0))
        >>> data.X.shape, data.truth
        ((200, 4), ('x1', 'x3'))
    """
    rng = _generator(p, len(coefficients), seed)
    x = _correlated_normals(rng, n, p, correlation)
    f = x[:, : len(coefficients)] @ np.array(coefficients)
    return _observe(rng, x, f, noise, np.flatnonzero(coefficients))


def tree_shaped(n: int, p: int = 10, *, seed: int = 0, noise: float = 1.0) -> Simulation:
    """One regression tree with five leaves on x1 to x4, on uniform columns.

    Example:
        >>> import fitfit_jax as ff
        >>> data = ff.simulate.tree_shaped(200)
        >>> sorted(set(data.f.tolist()))
        [-4.0, -1.0, 0.0, 3.0, 5.0]
    """
    rng = _generator(p, 4, seed)
    x = rng.random((n, p))
    x1, x2, x3, x4 = x.T[:4]
    left = np.where(x2 < 0.4, -4.0, 0.0)
    right = np.where(x3 < 0.6, np.where(x4 < 0.5, -1.0, 3.0), 5.0)
    return _observe(rng, x, np.where(x1 < 0.5, left, right), noise, range(4))


def pure_noise(n: int, p: int = 10, *, seed: int = 0, noise: float = 1.0) -> Simulation:
    """An outcome that no column predicts.

    Example:
        >>> import fitfit_jax as ff
        >>> data = ff.simulate.pure_noise(200)
        >>> data.X.shape, data.truth
        ((200, 10), ())
    """
    rng = _generator(p, 1, seed)
    return _observe(rng, rng.random((n, p)), np.zeros(n), noise, ())


def weak_linear(n: int, p: int = 10, *, seed: int = 0, r2: float = 0.1) -> Simulation:
    """One linear signal, x1, that explains the share `r2` of the outcome's variance.

    Example:
        >>> import fitfit_jax as ff
        >>> data = ff.simulate.weak_linear(200, r2=0.05)
        >>> data.X.shape, data.truth
        ((200, 10), ('x1',))
    """
    return linear(n, p, seed=seed, coefficients=(float(np.sqrt(r2 / (1 - r2))),))


def weak_binary(n: int = 47_883, p: int = 26, *, seed: int = 0, effect: float = 0.1) -> Simulation:
    """A binary outcome, about 60 % positive, with eight weak effects of one size.

    Of every three columns one is 0/1, one a count and one continuous, as in the hockey penalty
    data. Each of x1 to x8 moves the probit by `effect` for each of its standard deviations.

    Example:
        >>> import fitfit_jax as ff
        >>> data = ff.simulate.weak_binary(200)
        >>> data.X.shape, len(data.truth)
        ((200, 26), 8)
    """
    rng = _generator(p, 8, seed)
    x = rng.random((n, p))
    x[:, 0::3] = x[:, 0::3] < 0.5
    x[:, 1::3] = np.floor(5 * x[:, 1::3])
    terms = x[:, :8].copy()
    terms[:, 2] = np.abs(terms[:, 2] - 0.5)
    terms[:, 5] = terms[:, 5] > 0.7
    latent = 0.26 + effect * _standardised(terms) @ np.resize([1.0, -1.0], 8)
    return Simulation(_frame(x), *_coin_flips(rng, latent), _names(range(8)))


def probit(simulation: Simulation, seed: int = 0, *, strength: float = 1.5) -> Simulation:
    """The binary version of a simulation: its mean, centred and scaled to the standard deviation
    `strength`, becomes the probit of the outcome.

    Example:
        >>> import fitfit_jax as ff
        >>> data = ff.simulate.probit(ff.simulate.friedman(200))
        >>> set(data.y.tolist())
        {0, 1}
    """
    # A stream of its own: the same seed must not replay the numbers that made the predictors.
    rng = np.random.default_rng([seed, 1])
    y, probability = _coin_flips(rng, strength * _standardised(simulation.f))
    return simulation._replace(y=y, f=probability)


def categorical(simulation: Simulation, seed: int = 0, *, strength: float = 2.0) -> Simulation:
    """Three classes whose log odds are the mean, scaled as in `probit`, times -1, 0 and 1. The
    middle one is named first, so that neither the names' order nor their codes show it.

    Example:
        >>> import fitfit_jax as ff
        >>> data = ff.simulate.categorical(ff.simulate.friedman(200))
        >>> list(data.y.categories), data.f.shape
        (['a', 'b', 'c'], (200, 3))
    """
    odds = np.exp(np.outer(strength * _standardised(simulation.f), [0, -1, 1]))
    return _one_class_each(simulation, odds / odds.sum(axis=1, keepdims=True), seed, ordered=False)


def ordinal(simulation: Simulation, seed: int = 0, *, strength: float = 1.5) -> Simulation:
    """Four ordered classes, cut from the latent values of `probit` at -1.5, 0 and 1.

    Example:
        >>> import fitfit_jax as ff
        >>> data = ff.simulate.ordinal(ff.simulate.friedman(200))
        >>> list(data.y.categories), data.y.ordered
        (['a', 'b', 'c', 'd'], True)
    """
    from scipy.special import ndtr

    below = ndtr(np.array([-1.5, 0, 1]) - strength * _standardised(simulation.f)[:, None])
    return _one_class_each(simulation, np.diff(below, prepend=0, append=1), seed, ordered=True)


def counts(simulation: Simulation, seed: int = 0, *, strength: float = 0.8) -> Simulation:
    """Negative binomial counts of size 4, whose log rate is 0.5 plus the scaled mean. Fit them
    with `outcome="count"`.

    Example:
        >>> import fitfit_jax as ff
        >>> data = ff.simulate.counts(ff.simulate.friedman(200))
        >>> print(data.y.var() > data.y.mean())
        True
    """
    rng, rate = (
        np.random.default_rng([seed, 1]),
        np.exp(0.5 + strength * _standardised(simulation.f)),
    )
    return simulation._replace(y=rng.poisson(rate * rng.gamma(4, 1 / 4, len(rate))), f=rate)


def survival(simulation: Simulation, seed: int = 0, *, strength: float = 1.0) -> Simulation:
    """Weibull times of shape 1.5, whose log median is the scaled mean. A third are censored.

    Example:
        >>> import fitfit_jax as ff
        >>> data = ff.simulate.survival(ff.simulate.friedman(200))
        >>> data.y.time.shape, set(data.y.event.tolist())
        ((200,), {False, True})
    """
    rng, median = np.random.default_rng([seed, 1]), np.exp(strength * _standardised(simulation.f))
    time = median * (rng.exponential(size=len(median)) / np.log(2)) ** (1 / 1.5)
    end = rng.exponential(3.5, len(median))
    return simulation._replace(y=Censored(np.minimum(time, end), time <= end), f=median)


def _one_class_each(simulation: Simulation, f: np.ndarray, seed: int, ordered: bool) -> Simulation:
    codes = (np.random.default_rng([seed, 1]).random((len(f), 1)) > f.cumsum(axis=1)[:, :-1]).sum(1)
    y = pd.Categorical.from_codes(codes, pd.Index([*"abcd"[: f.shape[1]]]), ordered)
    return simulation._replace(y=y, f=f)


def _generator(p: int, least_columns: int, seed: int) -> np.random.Generator:
    if p < least_columns:
        raise ValueError(f"This simulation needs p of at least {least_columns}, not {p}.")
    return np.random.default_rng(seed)


def _correlated_normals(rng: np.random.Generator, n: int, p: int, correlation: float) -> np.ndarray:
    x = rng.standard_normal((p, n))
    for j in range(1, p):
        x[j] = correlation * x[j - 1] + np.sqrt(1 - correlation**2) * x[j]
    return x.T


def _observe(
    rng: np.random.Generator, x: np.ndarray, f: np.ndarray, noise: float, truth: Iterable[int]
) -> Simulation:
    return Simulation(_frame(x), f + noise * rng.standard_normal(len(f)), f, _names(truth))


def _coin_flips(rng: np.random.Generator, latent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    from scipy.special import ndtr

    probability = ndtr(latent)
    return (rng.random(len(latent)) < probability).astype(np.int64), probability


def _standardised(values: np.ndarray) -> np.ndarray:
    spread = values.std(axis=0)
    return (values - values.mean(axis=0)) / np.where(spread > 0, spread, 1)


def _frame(x: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(x, columns=list(_names(range(x.shape[1]))), copy=False)


def _names(positions: Iterable[int]) -> tuple[str, ...]:
    return tuple(f"x{position + 1}" for position in positions)
