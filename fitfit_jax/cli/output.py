"""Delivering a result: checked before the work starts, written when it is done."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

import fitfit_jax as ff
from fitfit_jax.cli.dataset import Dataset
from fitfit_jax.cli.options import Outputs, SelectionOutputs
from fitfit_jax.cli.terminal import say, say_json
from fitfit_jax.data.display import as_text
from fitfit_jax.io.atomic import check_writable, replacing
from fitfit_jax.reports.figures import render

_PLOT_FORMATS = (".png", ".svg", ".pdf")
_TOLD_OF_EVERY_RESULT = ("selected", "answer", "warnings", "notes", "outliers", "seed")
_TABLES = ("effects", "importance", "interactions", "accuracy")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def check_outputs(outputs: Outputs, *inputs: Path | None) -> None:
    """Refuse outputs that cannot be written, or that would replace an input or each other."""
    if outputs.plot and outputs.plot.suffix.lower() not in _PLOT_FORMATS:
        raise ValueError(f"--plot {outputs.plot} must end in one of {', '.join(_PLOT_FORMATS)}.")
    paths = [outputs.plot, outputs.table, outputs.report, outputs.save]
    if isinstance(outputs, SelectionOutputs) and (folder := outputs.tables):
        paths += [folder / f"{name}.csv" for name in _TABLES] if folder.exists() else [folder]
    check_paths(paths, inputs)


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
    """Print a result, and write the files asked for. `fields` are added to the JSON object.

    One that cannot be written does not cost the others.
    """
    failures = []
    for step in _steps(result, dataset, outputs, fields):
        try:
            step()
        except OSError as error:
            failures.append(str(error))
    if failures:
        raise OSError(" ".join(dict.fromkeys(failures)))


def _steps(result: Any, dataset: Dataset, outputs: Outputs, fields: dict) -> Iterator[Callable]:
    accuracy = isinstance(outputs, SelectionOutputs) and outputs.has_accuracy
    if outputs.save:
        # Stopping the slow scores must not cost the fit.
        yield partial(ff.save, result, outputs.save, accuracy=False)
    if outputs.as_json:
        told = {name: getattr(result, name) for name in _TOLD_OF_EVERY_RESULT}
        tables = {"table": _tidy_table(result), **_more_tables(result, outputs)}
        records = {name: table.to_dict("records") for name, table in tables.items()}
        yield partial(say_json, {**told, **fields, **records, "data": dataset.summary()})
    else:
        yield partial(say, result)
        if accuracy and (scores := result.accuracy) is not None:
            cells = as_text(scores.reset_index()).to_string(index=False)
            yield partial(say, f"\n{scores.attrs['note']}\n{cells}")
    if outputs.save and accuracy:
        yield partial(ff.save, result, outputs.save)
    if isinstance(outputs, SelectionOutputs) and outputs.tables:
        yield partial(outputs.tables.mkdir, exist_ok=True)
        for name, table in _more_tables(result, outputs).items():
            yield partial(write_csv, table, outputs.tables / f"{name}.csv")
    if outputs.table:
        yield partial(write_csv, _tidy_table(result), outputs.table)
    if outputs.plot or outputs.report:
        import matplotlib

        matplotlib.use("agg")
    if outputs.plot:
        yield partial(_write_plot, result, outputs.plot)
    if outputs.report:
        title = f"Which variables predict {dataset.response.name}?"
        yield partial(
            ff.report, result, outputs.report, title=title, notes=dataset.notes, accuracy=accuracy
        )


def _more_tables(result: Any, outputs: Outputs) -> dict[str, pd.DataFrame]:
    if not isinstance(outputs, SelectionOutputs):
        return {}
    scores = result.accuracy if outputs.has_accuracy else None
    return result.effect_tables() | ({} if scores is None else {"accuracy": scores.reset_index()})


def _write_plot(result: Any, path: Path) -> None:
    with replacing(path) as file:
        file.write(render(result.plot, path.suffix[1:].lower()))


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


def _as_cell(value: Any) -> Any:
    if isinstance(value, float):
        return value
    text = ", ".join(value) if isinstance(value, tuple) else str(value)
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text
