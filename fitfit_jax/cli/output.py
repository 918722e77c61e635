"""Delivering a result: checked before the work starts, written when it is done."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

import fitfit_jax as ff
from fitfit_jax.cli.dataset import Dataset
from fitfit_jax.cli.options import Outputs
from fitfit_jax.cli.terminal import say, say_json
from fitfit_jax.io.atomic import check_writable, replacing
from fitfit_jax.reports.figures import render

_PLOT_FORMATS = (".png", ".svg", ".pdf")
_TOLD_OF_EVERY_RESULT = ("selected", "answer", "warnings", "notes", "outliers", "seed")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def check_outputs(outputs: Outputs, *inputs: Path | None) -> None:
    """Refuse outputs that cannot be written, or that would replace an input or each other."""
    if outputs.plot and outputs.plot.suffix.lower() not in _PLOT_FORMATS:
        raise ValueError(f"--plot {outputs.plot} must end in one of {', '.join(_PLOT_FORMATS)}.")
    check_paths([outputs.plot, outputs.table, outputs.report, outputs.save], inputs)


def check_paths(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """The checks of `check_outputs`, for any paths."""
    written = list(filter(None, outputs))
    for path in written:
        check_writable(path)
        if path.exists() and any(map(path.samefile, filter(None, inputs))):
            raise ValueError(f"{path} is an input, and is never overwritten. Choose another name.")
    for one, other in itertools.combinations(written, 2):
        if one.resolve() == other.resolve():
            raise ValueError(f"{one} is named for two outputs. Give each its own file.")


def announce(dataset: Dataset, outputs: Outputs) -> None:
    """Say how the data was read before the long work, so that a misreading can be stopped."""
    if not outputs.as_json:
        say(f"{dataset}\n")


def deliver(result: Any, dataset: Dataset, outputs: Outputs, **fields: Any) -> None:
    """Print a result, and write the files asked for. `fields` are added to the JSON object."""
    try:
        if outputs.as_json:
            told = {name: getattr(result, name) for name in _TOLD_OF_EVERY_RESULT}
            rows = _tidy_table(result).to_dict("records")
            say_json({**told, **fields, "table": rows, "data": dataset.summary()})
        else:
            say(result)
    finally:
        # A closed pipe must not cost the files.
        _write_files(result, dataset, outputs)


def _write_files(result: Any, dataset: Dataset, outputs: Outputs) -> None:
    if outputs.save:
        ff.save(result, outputs.save)
    if outputs.table:
        write_csv(_tidy_table(result), outputs.table)
    if outputs.plot or outputs.report:
        import matplotlib

        matplotlib.use("agg")
    if outputs.plot:
        with replacing(outputs.plot) as file:
            file.write(render(result.plot, outputs.plot.suffix[1:].lower()))
    if outputs.report:
        title = f"Which variables predict {dataset.response.name}?"
        ff.report(result, outputs.report, title=title, notes=dataset.notes)


def write_csv(table: pd.DataFrame, path: Path | None) -> None:
    """Write to a file, or to standard output. A spreadsheet will not run any cell as a formula."""
    table = table.rename(columns=_as_cell)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].map(_as_cell, na_action="ignore")
    if path is None:
        say(table.to_csv(index=False, lineterminator="\n").removesuffix("\n"))
        return
    with replacing(path) as file:
        table.to_csv(file, index=False)


def _tidy_table(result: Any) -> pd.DataFrame:
    table = result.table()
    return table.reset_index(drop=table.index.name is None)


def _as_cell(value: Any) -> str:
    text = ", ".join(value) if isinstance(value, tuple) else str(value)
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text
