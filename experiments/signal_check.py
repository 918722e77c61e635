"""How often the signal check passes noise, and how often it finds a weak signal."""

from collections.abc import Callable

import numpy as np
import pandas as pd

import fitfit_jax as ff
from experiments.outputs import Outputs, command
from fitfit_jax.data.response import encode_data
from fitfit_jax.runtime.batching import spread
from fitfit_jax.selection.signal.check import check_signal
from fitfit_jax.selection.signal.cross_fit import balanced_folds, predict_folds

Sampler = Callable[[int], tuple[pd.DataFrame, np.ndarray]]


def noise(n: int, p: int, shape: Callable[[np.ndarray], np.ndarray] = np.asarray) -> Sampler:
    def sample(seed: int) -> tuple[pd.DataFrame, np.ndarray]:
        X, y, *_ = ff.simulate.pure_noise(n, p, seed=seed)
        return X, shape(y)

    return sample


def signal(n: int, r2: float) -> Sampler:
    return lambda seed: ff.simulate.weak_linear(n, 10, seed=seed, r2=r2)[:2]


def interactions(seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    return ff.simulate.interactions(300, 20, seed=seed, noise=3)[:2]


PROBLEMS = {
    "noise, 500 x 10": noise(500, 10),
    "noise, 100 x 200": noise(100, 200),
    "log-normal noise, 500 x 10": noise(500, 10, lambda y: np.exp(1.5 * y)),
    "noise with 5 % positives, 500 x 10": noise(500, 10, lambda y: y > 1.645),
    "R2 = 0.1, 500 x 10": signal(500, 0.1),
    "R2 = 0.05, 500 x 10": signal(500, 0.05),
    "interactions, R2 = 0.47, 300 x 20": interactions,
}


def passes(task: tuple[str, int]) -> dict[str, bool]:
    """The verdicts of the check, and of a plain z > 3 on BART's cross-validated covariance."""
    name, seed = task
    design, response = encode_data(*PROBLEMS[name](seed))
    ones, y = np.ones(design.num_rows), response.values
    folds = balanced_folds(response, ones, 5, seed)
    fit = predict_folds(ff.Bart().brief(), design, response, folds, weights=ones, seed=seed)
    products = (fit - fit.mean()) * (y - y.mean())
    return {
        "check": check_signal(ff.Bart(), design, response, seed=seed).has_signal,
        "plain": products.mean() / products.std() * np.sqrt(len(y)) > 3,
    }


def run(samples: int, out: Outputs) -> None:
    tasks = pd.MultiIndex.from_product([PROBLEMS, range(samples)], names=["problem", "seed"])
    verdicts = pd.DataFrame(spread(passes, tasks), index=tasks)
    out.table("passed", verdicts.groupby("problem", sort=False).sum().reset_index())


if __name__ == "__main__":
    parser = command("signal_check", __doc__)
    parser.add_argument("--samples", type=int, default=50)
    run(**vars(parser.parse_args()))
