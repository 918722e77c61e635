"""How often `select` finds exactly the true variables, for classes, counts and survival times."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

import fitfit_jax as ff
from experiments.outputs import Outputs, command

NUM_ROWS, NUM_COLUMNS = 1000, 20


class Problem(NamedTuple):
    X: pd.DataFrame
    y: Any
    f: np.ndarray
    truth: set[str]
    options: dict[str, Any]


def curved(seed: int, num_rows: int) -> tuple[np.random.Generator, Any]:
    """Friedman's function."""
    return np.random.default_rng([seed, 9]), ff.simulate.friedman(num_rows, NUM_COLUMNS, seed=seed)


def classes(seed: int, num_rows: int = NUM_ROWS) -> Problem:
    """x1, x2 and x3 part the first class from the others, and x4 parts only those two."""
    rng, (X, *_) = curved(seed, num_rows)
    first = 5 * np.sin(np.pi * X.x1 * X.x2) + 10 * (X.x3 - 0.5) ** 2 - 3.4
    f = softmax(np.column_stack([first, 3 * X.x4 - 1.5, 1.5 - 3 * X.x4]), axis=1)
    codes = (rng.random((num_rows, 1)) > f.cumsum(axis=1)[:, :-1]).sum(axis=1)
    return Problem(X, np.array([*"abc"])[codes], f, {"x1", "x2", "x3", "x4"}, {})


def ordered(seed: int, num_rows: int = NUM_ROWS) -> Problem:
    X, y, f, truth = ff.simulate.ordinal(curved(seed, num_rows)[1], seed)
    return Problem(X, y, f, set(truth), {})


def counts(seed: int, num_rows: int = NUM_ROWS) -> Problem:
    """x6 drives only the exposure."""
    rng, plain = curved(seed, num_rows)
    X, _, f, truth = ff.simulate.counts(plain, seed)
    exposure = np.exp(3 * X.x6 - 1 + 0.3 * rng.normal(size=num_rows)).to_numpy()
    y = rng.poisson(exposure * f * rng.gamma(4, 1 / 4, num_rows))
    return Problem(X, y, f, set(truth), {"exposure": exposure})


def times(seed: int, num_rows: int = NUM_ROWS) -> Problem:
    """Weibull times. x6 drives only the censoring, which ends about four in ten."""
    rng, plain = curved(seed, num_rows)
    X, _, f, truth = ff.simulate.survival(plain, seed)
    time = f * (rng.exponential(size=num_rows) / np.log(2)) ** (1 / 1.5)
    end = rng.exponential(np.exp(3 * X.x6 - 0.7))
    return Problem(X, ff.Censored(np.minimum(time, end), time <= end), f, set(truth), {})


PROBLEMS: dict[str, Callable[..., Problem]] = {
    "categorical": classes,
    "ordinal": ordered,
    "count": counts,
    "survival": times,
}


def as_noise(problem: Problem) -> Problem:
    """Only x6 keeps its rows, so that it still drives any exposure or censoring."""
    X = problem.X.sample(frac=1, random_state=0, ignore_index=True).assign(x6=problem.X.x6)
    return problem._replace(X=X, truth=set())


def run(out: Outputs, only: list[str] | None, samples: int, seed: int) -> None:
    warnings.simplefilter("ignore", ff.SelectionWarning)
    rows = []
    for name in only or PROBLEMS:
        for sample in range(seed, seed + samples):
            problem = PROBLEMS[name](sample)
            for kind, (X, y, _, truth, options) in (
                ("signal", problem),
                ("noise", as_noise(problem)),
            ):
                selected = set(ff.select(X, y, **options).selected)
                wrong = [*map("+{}".format, selected - truth), *map("-{}".format, truth - selected)]
                rows.append({"outcome": name, "data": kind, "exact": not wrong, "wrong": wrong})
                print(name, kind, sample, wrong, flush=True)
    totals = pd.DataFrame(rows).groupby(["outcome", "data"], sort=False, as_index=False).sum()
    out.table("recovery", totals.assign(samples=samples, wrong=totals["wrong"].map(" ".join)))


if __name__ == "__main__":
    parser = command("outcomes", __doc__)
    parser.add_argument("--only", nargs="+", choices=PROBLEMS)
    parser.add_argument("--samples", type=int, default=20)
    parser.add_argument("--seed", type=int, default=7000)
    run(**vars(parser.parse_args()))
