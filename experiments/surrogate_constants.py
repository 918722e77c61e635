"""Tune the constants of `SoftTrees`: halve and double each, and keep what clearly helps."""

import itertools
from collections.abc import Iterator
from types import ModuleType
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd

import fitfit_jax as ff
from experiments.outputs import Outputs, command
from experiments.surrogate_accuracy import SHAPES, deep_tree
from fitfit_jax.surrogates.soft import growth, linear, menu, training

NUM_NEW, NUM_USELESS = 2000, 3
SIZES, ROUGHNESS = (300, 2000), (0.0, 0.3)  # a fit also varies with what a subset leaves out
_CLOSE_ENOUGH = 1e-3  # of a function's variance: below this, errors decide no selection
_LEAST_GAIN = 0.03


class Constant(NamedTuple):
    """A number in a module, or a field of one of its tuples."""

    module: ModuleType
    name: str
    field: str | None = None

    def __str__(self) -> str:
        return ".".join(filter(None, (self.module.__name__.rpartition(".")[2], *self[1:])))

    def get(self) -> float:
        held = getattr(self.module, self.name)
        return getattr(held, self.field) if self.field else held

    def set(self, value: float) -> None:
        held = getattr(self.module, self.name)
        setattr(
            self.module, self.name, held._replace(**{self.field: value}) if self.field else value
        )
        jax.clear_caches()


def constants() -> Iterator[Constant]:
    """The private floats of the modules that grow and train, and their schedules' fields."""
    for module in (growth, menu, linear, training):
        for name, value in vars(module).items():
            if isinstance(value, training._Schedule):
                yield from (Constant(module, name, f) for f, v in value._asdict().items() if v)
            elif isinstance(value, float) and name.startswith("_") and name != "_FAR":
                yield Constant(module, name)


def log_errors(seed: int) -> np.ndarray:
    """For each problem, the log of the share of f's variance that is missed at new points."""
    found = []
    problems = itertools.product([*SHAPES.values(), deep_tree], SIZES, ROUGHNESS)
    for index, (shape, size, roughness) in enumerate(problems):
        rng = np.random.default_rng([seed, index])
        X = rng.random((size + NUM_NEW, 5 + NUM_USELESS))
        f = shape(*X.T[:5])
        fit = f[:size] + roughness * f.std() * rng.normal(size=size)
        path = ff.search(X[:size], fit, keep=ff.encode(X[:size]).names, scoring="in_sample")
        found.append(np.mean((path.surrogates[-1].predict(X[size:]) - f[size:]) ** 2) / f.var())
    return np.log(np.add(found, _CLOSE_ENOUGH))


def run(out: Outputs, seed: int, only: list[str] | None) -> None:
    errors, rows = log_errors(seed), []
    for constant in (c for c in constants() if not only or str(c) in only):
        start = best = constant.get()
        row, before = {"constant": str(constant), "value": start}, errors
        for label, factor in (("halved", 0.5), ("doubled", 2)):
            constant.set(factor * start)
            tried = log_errors(seed)
            change = pd.Series(tried - before)
            row[label] = np.expm1(change.mean())
            if change.mean() < -max(2 * change.sem(), _LEAST_GAIN) and tried.sum() < errors.sum():
                best, errors = factor * start, tried
        constant.set(best)
        rows.append(row | {"kept": best})
    out.table("constants", pd.DataFrame(rows))


if __name__ == "__main__":
    jax.config.update("jax_enable_compilation_cache", False)  # it cannot see a changed constant
    parser = command("surrogate_constants", __doc__)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="such as growth._STEP")
    run(**vars(parser.parse_args()))
