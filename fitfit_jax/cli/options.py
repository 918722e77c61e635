"""The options that commands share. Nothing here imports the library, so help comes at once."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from fitfit_jax.io import file_format

Command = Callable[..., None]

DataFile = Annotated[
    Path,
    typer.Argument(exists=True, dir_okay=False, help="A CSV, TSV, Parquet or Excel file."),
]
Seed = Annotated[
    int, typer.Option(min=0, max=2**31 - 1, help="The same seed gives the same result.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def option_group(panel: str, **shared: Any) -> Callable[..., Any]:
    """A maker of options that the help lists under one heading."""

    def option(help: str, metavar: str | None = None, flag: str = "", **settings: Any) -> Any:
        settings |= {"help": help, "metavar": metavar, "rich_help_panel": panel, **shared}
        return typer.Option(*flag.split(), **settings)

    return option


_file = option_group("Reading the file")
_column = option_group("Columns (repeat an option to name several)")
_output = option_group("Output", dir_okay=False)
_any_output = option_group("Output")
_forest = option_group("The BART model (by default, as ff.SoftBart.for_selection)")
method_option = option_group("Method")


@dataclass(frozen=True)
class FileFormat(file_format.FileFormat):
    """How a file is laid out, where its contents leave doubt."""

    separator: Annotated[str | None, _file("Between cells; 'tab' for a tab.", "CHAR")] = None
    decimal: Annotated[Literal[".", ","] | None, _file("The mark that settles 1,234.")] = None
    date_order: Annotated[Literal["dmy", "mdy"] | None, _file("Settles 01/02/2024.")] = None
    first_year: Annotated[int | None, _file("Settles two-digit years.", "YEAR", min=1)] = None
    quotes: Annotated[Literal["trust", "ignore"] | None, _file("Settles a doubtful quote.")] = None
    missing: Annotated[list[str] | None, _file("A code for missing, such as -99.", "TEXT")] = None
    header_row: Annotated[int | None, _file("The row with the names.", "ROW", min=1)] = None
    sheet: Annotated[str | None, _file("The Excel sheet.", "NAME")] = None
    encoding: Annotated[str, _file("Such as cp1252 or utf-16.", "NAME")] = "utf-8"


@dataclass(frozen=True)
class Columns:
    """The part that each column plays."""

    target: Annotated[str, _column("The outcome to predict.", "COLUMN")]
    drop: Annotated[list[str] | None, _column("Leave this column out.", "COLUMN")] = None
    factor: Annotated[list[str] | None, _column("Read this column as levels.", "COLUMN")] = None
    numeric: Annotated[
        list[str] | None, _column("Read this column as numbers, and its text as missing.", "COLUMN")
    ] = None
    cluster: Annotated[
        str | None, _column("Rows with the same label here belong together.", "COLUMN")
    ] = None
    independent: Annotated[
        bool, _column("Take even identical rows as independent.", flag="--independent")
    ] = False
    outcome: Annotated[
        Literal["continuous", "binary", "categorical", "ordinal", "count"] | None,
        _column("By default, two values are binary, and more words are classes.", "KIND"),
    ] = None
    levels: Annotated[
        list[str] | None, _column("The target's classes from lowest to highest, as a,b,c.", "LIST")
    ] = None
    exposure: Annotated[
        str | None, _column("The target is a count, and this multiplies its mean.", "COLUMN")
    ] = None
    event: Annotated[
        str | None, _column("The target is a time, and this says if the event ended it.", "COLUMN")
    ] = None
    event_value: Annotated[
        str | None, _column("The value of --event that means the event, if unclear.", "VALUE")
    ] = None


@dataclass(frozen=True)
class Forest:
    """Settings of the first stage."""

    num_trees: Annotated[int | None, _forest("Trees in the forest.", "COUNT", min=1)] = None
    num_warmup: Annotated[int | None, _forest("Sweeps before the draws.", "COUNT", min=0)] = None
    num_draws: Annotated[int | None, _forest("Draws in each chain.", "COUNT", min=1)] = None
    num_chains: Annotated[int | None, _forest("Independent chains.", "COUNT", min=1)] = None
    sparse: Annotated[
        bool | None, _forest("A prior that favours few variables.", flag="--sparse/--no-sparse")
    ] = None
    hard_trees: Annotated[
        bool, _forest("Hard splits, as over 5,000 rows: quicker, and rougher.", flag="--hard-trees")
    ] = False
    xbart: Annotated[
        bool, _forest("Grow from the root: approximate, and quicker on many rows.", flag="--xbart")
    ] = False


@dataclass(frozen=True)
class Outputs:
    """Where a result goes."""

    as_json: Json = False
    plot: Annotated[Path | None, _output("Draw the result: .png, .svg or .pdf.", "FILE")] = None
    table: Annotated[Path | None, _output("Write the result's table as CSV.", "FILE")] = None
    report: Annotated[Path | None, _output("Write a self-contained HTML page.", "FILE")] = None
    save: Annotated[Path | None, _output("Save the result, to predict or load.", "FILE")] = None


@dataclass(frozen=True)
class SelectionOutputs(Outputs):
    """Where a selection goes, and what is said of its variables."""

    tables: Annotated[
        Path | None,
        _any_output(
            "Write effects, importance, interactions and accuracy here, as CSV.",
            "FOLDER",
            file_okay=False,
        ),
    ] = None
    accuracy: Annotated[
        bool | None,
        _any_output(
            "Score held-out rows; by default for --tables, --report and --save.",
            flag="--accuracy/--no-accuracy",
        ),
    ] = None

    @property
    def has_accuracy(self) -> bool:
        return (
            any([self.tables, self.report, self.save]) if self.accuracy is None else self.accuracy
        )


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user set. The others keep the library's defaults."""
    return {name: value for name, value in options.items() if value is not None}


def with_option_groups(command: Command) -> Command:
    """Show Typer each dataclass parameter as its fields, and pass the command the dataclass."""
    groups = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = inspect.signature(parameter.annotation).parameters  # type: ignore[arg-type]
            flat.extend(groups[name].values())
        else:
            flat.append(parameter)

    @functools.wraps(command)
    def run(**values: Any) -> None:
        for name, fields in groups.items():
            values[name] = command.__annotations__[name](**{f: values.pop(f) for f in fields})
        command(**values)

    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
