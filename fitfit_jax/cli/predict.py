"""`fitfit predict`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

import fitfit_jax as ff
from fitfit_jax.cli.cache import use_compilation_cache
from fitfit_jax.cli.options import DataFile, FileFormat


def predict(
    model: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="A saved selection or posterior.")
    ],
    file: DataFile,
    form: FileFormat,
    label: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Copy this column to the output.")
    ] = None,
    exposure: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Give counts at this exposure, not rates.")
    ] = None,
    time: Annotated[
        list[float] | None,
        typer.Option(metavar="NUMBER", min=0, help="Add the chance of lasting beyond this time."),
    ] = None,
    interval: Annotated[
        float | None,
        typer.Option(
            metavar="LEVEL",
            help="Add limits that hold a new outcome with this probability, such as 0.9.",
        ),
    ] = None,
    of_mean: Annotated[
        bool,
        typer.Option(
            "--of-mean", help="Make them limits of the prediction itself, as they are for classes."
        ),
    ] = False,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write here, not to standard output.")
    ] = None,
) -> None:
    """Predict each row of a file, as CSV. A selection needs only its selected columns."""
    from fitfit_jax.cli.cell_types import read_points
    from fitfit_jax.cli.output import check_paths, write_csv

    check_paths([output], [model, file])
    if of_mean and interval is None:
        raise ValueError("--of-mean needs a level: add --interval 0.95.")
    use_compilation_cache()
    result = ff.load(model)
    if not hasattr(result, "predict"):
        raise ValueError(f"{model} cannot predict. Save one with `fitfit select --save`.")
    encoder = result.encoder.subset(getattr(result, "selected", result.encoder.names))
    frame = read_points(file, form, encoder, label or (), [exposure] if exposure else [])

    table = frame[list(dict.fromkeys(label))] if label else frame.index.to_frame(name="row")
    given = {} if exposure is None else {"exposure": exposure}
    columns = list(_headed(result, result.predict(frame, **given)))
    if interval is not None:
        limits = result.interval(
            frame, interval, predictive=not (of_mean or result.classes), **given
        )
        columns += _limits(limits)
    if time:
        columns += [(f"survival at {t:g}", p) for t, p in result.survival(frame, time).items()]
    for heading, values in columns:
        table.insert(table.shape[1], heading, values, allow_duplicates=True)
    write_csv(table, output)


def _headed(result: Any, predictions: Any) -> Iterator[tuple[str, Any]]:
    if predictions.ndim == 2:
        yield from ((f"probability of {name}", column) for name, column in predictions.items())
    elif classes := getattr(result, "classes", None):
        yield f"probability of {classes[1]}", predictions
    else:
        yield "prediction", predictions


def _limits(table: Any) -> Iterator[tuple[str, Any]]:
    parts = table.groupby("class", sort=False) if "class" in table else [(None, table)]
    for name, rows in parts:
        for end in ("lower", "upper"):
            yield end if name is None else f"{end} for {name}", rows[end].to_numpy()
