"""From a file and the user's options to encoded data, with an account of how it was read."""

import textwrap
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from fitfit_jax.cli.options import Columns, FileFormat
from fitfit_jax.cli.target import Target, read_target
from fitfit_jax.data.cells import (
    StrayTextError,
    declared_kind,
    decode,
    interpret_text,
    read_levels,
    without_codes,
)
from fitfit_jax.data.classes import ManyClassesError
from fitfit_jax.data.declared_clusters import with_clusters
from fitfit_jax.data.design import Design
from fitfit_jax.data.encoder import Encoder
from fitfit_jax.data.response import Response, encode_data
from fitfit_jax.data.table import listed, quoted
from fitfit_jax.data.text import AmbiguousTextError, Notation
from fitfit_jax.io.files import FileTable, read_file
from fitfit_jax.likelihoods.outcomes import OUTCOMES

_NAMES_SHOWN = 50
_SETTLED_BY = {
    "decimal": "--decimal . or --decimal ,",
    "date_order": "--date-order dmy or --date-order mdy",
}


@dataclass(frozen=True, eq=False)
class Dataset:
    """Training data. `notes` say where it came from and which rows were left out."""

    design: Design
    response: Response
    notes: tuple[str, ...]
    target: Target

    def __str__(self) -> str:
        lines = list(self.notes)
        for reading, names in self.design.encoder.readings().items():
            line = f"  {reading}: {listed(names, _NAMES_SHOWN)}"
            lines.append(textwrap.fill(line, 100, subsequent_indent="    ", break_on_hyphens=False))
        return "\n".join(lines)

    def summary(self) -> dict[str, Any]:
        """The same account, for JSON."""
        return {
            "target": self.response.name,
            "outcome": self.response.outcome,
            "classes": self.response.classes,
            "rows": self.design.num_rows,
            "columns": dict(self.design.encoder.table().to_numpy().tolist()),
            "notes": self.notes,
        }

    def contents(self) -> dict[str, str]:
        """The levels or the range of the outcome and each variable, in which a misreading shows."""
        contents = {self.response.name: _extent(pd.Series(self.response.values))}
        for variable, (_, column) in zip(
            self.design.encoder.variables, self.design.to_frame().items(), strict=True
        ):
            contents[variable.name] = (
                quoted(variable.levels) if variable.is_factor else _extent(column)
            )
        return contents


def read_dataset(path: Path, form: FileFormat, columns: Columns) -> Dataset:
    """Read and encode a training table. Rows without an outcome are left out."""
    target, dropped = columns.target, columns.drop or []
    factors, numeric = columns.factor or [], columns.numeric or []
    if target in dropped:
        raise ValueError(f"{target!r} is the --target, so it cannot be given to --drop.")
    if both := set(factors) & set(numeric):
        raise ValueError(f"{min(both)!r} cannot be both a --factor and --numeric.")
    cluster = [] if columns.cluster is None else [columns.cluster]
    if cluster and (columns.independent or columns.cluster in (target, *dropped)):
        raise ValueError(
            f"--cluster {columns.cluster!r} cannot go with --independent, or name the --target or "
            "a column given to --drop."
        )
    factors = [*factors, *cluster]
    beside = [name for name in (columns.exposure, columns.event) if name is not None]
    if clash := set(beside) & {target, *dropped, *factors}:
        raise ValueError(f"{min(clash)!r} is the --exposure or --event, and can be nothing else.")
    needed = [target, *dropped, *factors, *numeric, *beside]
    factors += [target] * bool(columns.levels) + [columns.event] * bool(columns.event)  # type: ignore[list-item]
    table = read_file(path, form, needed=needed, as_text=factors)
    names = [name for name in table.frame.columns if name not in dropped]
    if set(names) == {target, *beside}:
        raise ValueError(f"{path} has no column to predict {target!r} from.")
    frame = _typed(table, names, form, factors, numeric, may_retype=True)

    notes = list(table.notes)
    for name in (target, *beside):
        known = frame[name].notna()
        if not known.any():
            raise ValueError(
                f"{'The --target ' * (name == target)}{name!r} is missing in every row."
            )
        if not known.all():
            notes.append(
                f"Left out {(~known).sum():,} of {len(known):,} rows, where {name} is missing."
            )
            frame = frame[known]
    X = frame.drop(columns=[target, *beside])
    X = with_clusters(X, False if columns.independent else columns.cluster)
    given = read_target(frame, columns)
    try:
        design, response = encode_data(X, given.y, **given.options)
    except ManyClassesError as error:
        raise ValueError(f"{error} If one means missing, name it with --missing.") from None
    encoder = replace(
        design.encoder,
        columns=tuple(table.frame.columns.drop(target)),
        left_out=design.encoder.left_out
        | dict.fromkeys(dropped, "given to --drop")
        | dict.fromkeys(beside, "it is part of the outcome"),
        missing_codes=tuple(form.missing or ()),
    )
    told = describe_data(path.name, response), *notes, *response.notes
    return Dataset(replace(design, encoder=encoder), response, told, given)


def describe_data(source: str, response: Response) -> str:
    """One sentence on the rows used and the outcome."""
    kind = OUTCOMES[response.outcome].describe(response.classes)
    return f"Used {len(response.values):,} rows of {source}. The outcome {response.name} is {kind}."


def read_points(
    path: Path,
    form: FileFormat,
    encoder: Encoder,
    labels: Collection[str] = (),
    numbers: Collection[str] = (),
) -> pd.DataFrame:
    """Read the columns that an encoder needs, typed as in training; any `labels` as text; and
    any other `numbers`."""
    factors = [variable.name for variable in encoder.variables if variable.is_factor]
    typed = list(dict.fromkeys([*encoder.names, *numbers]))
    labels = [name for name in dict.fromkeys(labels) if name not in typed]
    form = replace(form, missing=[*encoder.missing_codes, *(form.missing or ())])
    table = read_file(path, form, needed=[*typed, *labels], as_text=[*factors, *labels])
    frame = _typed(table, typed, form, factors, (), may_retype=False)
    return frame.join(table.frame[labels])


def _extent(column: pd.Series) -> str:
    if column.isna().all():
        return "all missing"
    form = ".6g" if column.dtype.kind in "fb" else ""
    return f"{column.min():{form}} to {column.max():{form}}, mean {column.mean():{form}}"


def _typed(
    table: FileTable,
    names: Collection[str],
    form: FileFormat,
    factors: Collection[str],
    numeric: Collection[str],
    *,
    may_retype: bool,
) -> pd.DataFrame:
    """Read the text among the named columns, where errors can name a row and an option."""
    typed, codes = {}, form.missing or ()
    for name in names:
        column = without_codes(table.frame[name], codes)
        kind = declared_kind(column, f"Column {name!r}")
        if name in factors:
            typed[name] = column.astype("category")
            continue
        if not (kind == "text" or (kind == "category" and name in numeric)):
            typed[name] = column
            continue
        try:
            cells = interpret_text(
                read_levels(column, f"Column {name!r}"),
                Notation(table.decimal, form.date_order),
                may_be_factor=may_retype,
                strays_are_missing=name in numeric,
            )
        except AmbiguousTextError as error:
            fix = _SETTLED_BY[error.setting]
            raise ValueError(f"Column {name!r} is ambiguous: {error}. Give {fix}") from None
        except StrayTextError as error:
            fix = "Correct such cells, or name the text with --missing"
            if may_retype:
                fix += f"; or give --numeric, --factor or --drop {name!r}"
            row = column.index[error.position]
            raise ValueError(f"Column {name!r} {error}, first in row {row}. {fix}.") from None
        typed[name] = without_codes(pd.Series(decode(cells), column.index), codes)
    return pd.DataFrame(typed, index=table.frame.index, copy=False)
