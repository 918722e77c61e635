"""Scenarios x methods x replicates in, one tidy table out."""

import json
import os
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

import pandas as pd

from fitfit_jax.data.table import check_known
from fitfit_jax.io.atomic import replacing
from fitfit_jax.models.stage import required_first_stage
from fitfit_jax.runtime.batching import spread
from fitfit_jax.runtime.cores import obeys_n_jobs
from fitfit_jax.runtime.progress import progress
from fitfit_jax.studies.cell import Cell, Method
from fitfit_jax.studies.replicates import spread_replicates
from fitfit_jax.studies.scenarios import SCENARIOS, Scenario

MEASURES = ["precision", "recall", "f1", "size", "held_out_loss", "excess_loss", "seconds"]


@obeys_n_jobs
def run_study(
    scenarios: Iterable[Scenario | str],
    methods: Mapping[str, Method],
    num_replicates: int,
    *,
    folder: str | os.PathLike[str] | None = None,
    refit: Any = None,
    num_held_out: int = 2000,
    executor: Executor | None = None,
    n_jobs: int | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Run every method on every replicate of every scenario, and return one row for each.

    Args:
        scenarios: `Scenario`s, or names from `SCENARIOS`.
        methods: Functions `(X, y, *, seed)` by name, such as `ff.select`. Each returns variable
            names, or an object with `selected` and perhaps `predict`.
        num_replicates: How many data sets each scenario has.
        folder: Where each finished cell is stored. The same call then resumes a killed study.
        refit: A first stage to fit to each selection, so that the losses compare selections alone.
            Without it they are those of the method's own `predict`, or NaN.
        num_held_out: How many fresh rows the losses are measured on.
        executor: Runs the cells, such as Dask's `client.get_executor()`. By default, threads do.
        n_jobs: The most cores to use. By default, all that the environment allows.
        seed: With the scenario's name and the replicate, it fixes a cell's random numbers.

    Example:
        >>> import fitfit_jax as ff
        >>> def strongest(X, y, *, seed):
        ...     return (X.T @ (y - y.mean())).abs().nlargest(5).index
        >>> table = ff.run_study(["linear"], {"strongest": strongest}, num_replicates=3)
        >>> table["size"].tolist()
        [5, 5, 5]
    """
    problems = _as_scenarios(scenarios)
    if not isinstance(methods, Mapping) or not all(map(callable, methods.values())):
        raise TypeError('methods must map names to functions, such as {"default": ff.select}.')
    if min(len(problems), len(methods), num_replicates, num_held_out) < 1:
        raise ValueError("A study needs at least one scenario, method, replicate and held-out row.")
    stage = None if refit is None else required_first_stage(refit, "refit")
    # Replicates vary slowest, so that a study cut short is still balanced.
    cells = [
        Cell(scenario, name, method, replicate, seed, num_held_out, stage)
        for replicate in range(num_replicates)
        for scenario in problems
        for name, method in methods.items()
    ]
    keys = [cell.key for cell in cells]
    store = None if folder is None else Path(folder)
    rows = {} if store is None else _stored_rows(store, keys)
    waiting = [(key, cell) for key, cell in zip(keys, cells, strict=True) if key not in rows]

    with progress("Running the study", len(waiting)) as advance:

        def finish(result: tuple[str, dict[str, Any]]) -> None:
            key, rows[key] = result
            if store is not None:
                _store_row(store, key, rows[key])
            advance(1)

        if executor is None:
            spread_replicates(_run_cell, waiting, finish, kind=lambda task: task[1].kind)
        else:
            spread(_run_cell, waiting, executor=executor, on_result=finish)
    return pd.DataFrame([rows[key] | {"selected": tuple(rows[key]["selected"])} for key in keys])


def summarise_study(table: pd.DataFrame) -> pd.DataFrame:
    """Each measure's mean and standard error (`_se`), by scenario and method.

    Example:
        >>> import fitfit_jax as ff
        >>> table = ff.run_study(["friedman"], {"first": lambda X, y, seed: ["x1"]}, 3)
        >>> ff.summarise_study(table)[["precision", "recall"]].round(2).to_numpy().tolist()
        [[1.0, 0.2]]
    """
    groups = table.groupby(["scenario", "method"], sort=False)[MEASURES]
    both = groups.mean().join(groups.sem().add_suffix("_se"))
    return both[[name + suffix for name in MEASURES for suffix in ("", "_se")]]


def _as_scenarios(scenarios: Iterable[Scenario | str]) -> list[Scenario]:
    given = [scenarios] if isinstance(scenarios, Scenario | str) else list(scenarios)
    check_known([s for s in given if isinstance(s, str)], list(SCENARIOS), "There is no scenario")
    problems = [SCENARIOS[s] if isinstance(s, str) else s for s in given]
    if len({scenario.name for scenario in problems}) < len(problems):
        raise ValueError("Two scenarios share a name: give each its own.")
    return problems


def _run_cell(task: tuple[str, Cell]) -> tuple[str, dict[str, Any]]:
    key, cell = task
    try:
        return key, cell.run()
    except Exception as error:
        error.add_note(
            f"In scenario {cell.scenario.name!r}, method {cell.method_name!r}, "
            f"replicate {cell.replicate}."
        )
        raise


def _stored_rows(folder: Path, keys: list[str]) -> dict[str, dict[str, Any]]:
    folder.mkdir(parents=True, exist_ok=True)
    files = {key: folder / f"{key}.json" for key in keys}
    return {key: json.loads(file.read_bytes()) for key, file in files.items() if file.exists()}


def _store_row(folder: Path, key: str, row: dict[str, Any]) -> None:
    """The driver writes, as workers may share no disk."""
    with replacing(folder / f"{key}.json") as file:
        file.write(json.dumps(row).encode())
