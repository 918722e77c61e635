"""How often `abc_forest` selects exactly the true variables."""

import time
from ast import literal_eval
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

import fitfit_jax as ff
from experiments.outputs import Outputs, command
from fitfit_jax.abc import adaptation
from fitfit_jax.data import simulate
from fitfit_jax.data.simulate import Simulation
from fitfit_jax.studies.cell import recovery


def one_signal(n: int, p: int, *, seed: int) -> Simulation:
    """5 x1 + noise, on uniform columns."""
    X, noise, *_ = simulate.pure_noise(n, p, seed=seed)
    f = 5 * X["x1"].to_numpy()
    return Simulation(X, f + noise, f, ("x1",))


SCENARIOS = [
    ff.Scenario("friedman", simulate.friedman, 500, 100),
    ff.Scenario("probit", simulate.friedman, 2000, 50, "probit"),
    ff.Scenario("binary-signals", simulate.binary_signals, 500, 8),
    *(ff.Scenario(f"noise-{p}", simulate.pure_noise, 500, p) for p in (5, 10, 100, 2000)),
    *(ff.Scenario(f"one-signal-{p}", one_signal, 500, p) for p in (3, 5)),
    ff.Scenario("correlated", partial(simulate.linear, correlation=0.8), 500, 10),
    ff.Scenario("wide", simulate.friedman, 1000, 1000),
    ff.Scenario("friedman-2000", simulate.friedman, 500, 2000),
    *(
        replace(ff.SCENARIOS[f"interactions-{version}"], num_rows=300, num_columns=20)
        for version in ("probit", "low-signal")
    ),
]
METHODS = {
    "adaptive": ff.abc_forest,
    "plain": partial(ff.abc_forest, adaptive=False),
    "paper": partial(ff.abc_forest, adaptive=False, max_split_share=1),
    "select": ff.select,
}


def score(method: Callable, scenario: ff.Scenario, seed: int) -> dict:
    X, y, _, truth = scenario.simulate(seed)
    start = time.process_time()
    result = method(X, y, seed=seed)
    is_abc = isinstance(result, ff.AbcResult)
    return {
        "scenario": scenario.name,
        **recovery(result.selected, truth),
        "noise": result.inclusion.drop(list(truth)).max() if is_abc else np.nan,
        "cpu_seconds": time.process_time() - start,
    }


def recoveries(method: Callable, scenarios: list[ff.Scenario], seeds: range) -> pd.DataFrame:
    table = pd.DataFrame(score(method, s, seed) for s in scenarios for seed in seeds)
    table["exact"] = table["f1"] == 1
    return table.groupby("scenario", sort=False, as_index=False).agg(
        seeds=("exact", "size"),
        exact=("exact", "sum"),
        precision=("precision", "mean"),
        recall=("recall", "mean"),
        f1=("f1", "mean"),
        highest_noise=("noise", "max"),
        cpu_seconds=("cpu_seconds", "median"),
    )


def errors(method: Callable, scenario: ff.Scenario, seeds: range) -> dict:
    """How inclusion varies between runs on one data set, beside the error that they report."""
    X, y, *_ = scenario.simulate(seeds[0])
    results = [method(X, y, seed=seed) for seed in seeds]
    return {
        "scenario": scenario.name,
        "between_runs": np.var([r.inclusion for r in results], axis=0, ddof=1).mean() ** 0.5,
        "reported": np.mean([r.mc_error**2 for r in results]) ** 0.5,
    }


def with_settings(method: Callable, settings: list[str]) -> Callable:
    """Each NAME=VALUE is a constant of `abc.adaptation`, or else an argument of the method."""
    for name, value in (setting.split("=") for setting in settings):
        if hasattr(adaptation, name):
            setattr(adaptation, name, literal_eval(value))
        else:
            method = partial(method, **{name: literal_eval(value)})
    return method


def run(
    out: Outputs,
    only: list[str] | None,
    seeds: int,
    first_seed: int,
    method: str,
    settings: list[str],
    mc_error: bool,
) -> None:
    function, numbers = (
        with_settings(METHODS[method], settings),
        range(first_seed, first_seed + seeds),
    )
    scenarios = [s for s in SCENARIOS if not only or s.name in only]
    if mc_error:
        out.table(f"{method}-errors", pd.DataFrame(errors(function, s, numbers) for s in scenarios))
    else:
        out.table(method, recoveries(function, scenarios, numbers))


if __name__ == "__main__":
    parser = command("abc_recovery", __doc__)
    parser.add_argument("--only", nargs="+", choices=[s.name for s in SCENARIOS], metavar="NAME")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0, help="tuning starts at 100")
    parser.add_argument("--method", choices=METHODS, default="adaptive")
    parser.add_argument("--set", dest="settings", nargs="+", default=[], metavar="NAME=VALUE")
    parser.add_argument("--mc-error", action="store_true", help="check mc_error instead")
    run(**vars(parser.parse_args()))
