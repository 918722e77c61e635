"""The bias, error and predictive coverage of `select`'s first stage, beside normal errors.

`--set NAME=VALUE` changes a constant of the flexible likelihood, to show why it has its value.
"""

import ast
import warnings

import jax
import numpy as np
import pandas as pd

import fitfit_jax as ff
from experiments.outputs import Outputs, command
from experiments.real_noise import curved, growing, stepped, uniform
from fitfit_jax.likelihoods.flexible import errors, likelihood, shape

N, NEW = 500, 2000


def law(mean, outcome):
    def draw(x, rng):
        f = mean(x)
        return f, outcome(f, x, rng, len(f)), None

    return draw


def clustered(x, rng):
    cluster = np.append(np.arange(N) // 10, N + np.arange(NEW))
    f = 5 + stepped(x)
    return f, f + 2 * rng.normal(size=N + NEW)[cluster] + rng.normal(size=len(f)), cluster[:N]


def bump(x):
    return 5 + stepped(x) + 30 * np.exp(-((x.x4 - 0.5) ** 2 + (x.x5 - 0.5) ** 2) / 0.015).to_numpy()


LAWS = {
    "normal": law(curved, lambda f, x, rng, n: f + rng.normal(size=n)),
    "t, 2 df": law(curved, lambda f, x, rng, n: f + rng.standard_t(2, n)),
    "log-normal": law(growing, lambda f, x, rng, n: f * rng.lognormal(-0.32, 0.8, n)),
    "exponential": law(growing, lambda f, x, rng, n: f * rng.exponential(size=n)),
    "added skew": law(curved, lambda f, x, rng, n: f + rng.lognormal(-0.5, 1, n) - 1),
    "counts": law(growing, lambda f, x, rng, n: rng.negative_binomial(1, 1 / (1 + f))),
    "half zeros": law(
        growing, lambda f, x, rng, n: f * rng.integers(2, size=n) * rng.gamma(4, 0.5, n)
    ),
    "one noisy region": law(
        curved, lambda f, x, rng, n: f + np.where(x.x3 > 0.7, 5, 0.5) * rng.normal(size=n)
    ),
    "a narrow peak": law(bump, lambda f, x, rng, n: f + rng.normal(size=n)),
    "unseen clusters": clustered,
}


def measure(name: str, errors: str, seed: int) -> dict:
    rng = np.random.default_rng(seed)
    x = uniform(rng, N + NEW, 12)
    f, y, clusters = LAWS[name](x, rng)
    settings = vars(ff.SoftBart.for_selection(likelihood=errors))
    posterior = ff.fit_soft_bart(x[:N], y[:N], clusters=clusters, **settings)
    band = posterior.interval(x[N:], 0.9, predictive=True)
    covered, gaps = (band.lower <= y[N:]) & (y[N:] <= band.upper), band["mean"] - f[N:]
    return {
        "law": name,
        "errors": errors,
        "bias %": 100 * gaps.mean() / f.mean(),
        "rmse": np.sqrt(np.mean(gaps**2)),
        "covers x3 <= 0.7": covered[x.x3[N:] <= 0.7].mean(),
        "covers x3 > 0.7": covered[x.x3[N:] > 0.7].mean(),
        "wild rows": len(posterior.outliers),
    }


def run(samples: int, seed: int, changes: list[str], out: Outputs) -> None:
    warnings.simplefilter("ignore")
    for name, value in (change.split("=") for change in changes):
        module = next(module for module in (likelihood, shape, errors) if hasattr(module, name))
        setattr(module, name, np.float32(ast.literal_eval(value)))
    seeds = range(seed, seed + samples)
    rows = [
        measure(name, kind, s) for name in LAWS for kind in ("normal", "flexible") for s in seeds
    ]
    groups = pd.DataFrame(rows).groupby(["law", "errors"], sort=False)
    out.table("laws", groups.mean().assign(bias_se=groups["bias %"].sem()).round(3).reset_index())


if __name__ == "__main__":
    jax.config.update("jax_enable_compilation_cache", False)  # it cannot see a changed constant
    parser = command("error_laws", __doc__)
    parser.add_argument("--samples", type=int, default=20)
    parser.add_argument("--seed", type=int, default=7000)
    parser.add_argument("--set", dest="changes", action="append", default=[], metavar="NAME=VALUE")
    run(**vars(parser.parse_args()))
