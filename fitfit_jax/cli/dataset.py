"""From a file and the user's options to encoded data, with an account of how it was read."""

import textwrap
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fitfit_jax.cli.cell_types import as_training
from fitfit_jax.cli.options import Columns, FileFormat
from fitfit_jax.cli.target import Target, read_target
from fitfit_jax.data.classes import ManyClassesError
from fitfit_jax.data.declared_clusters import with_clusters
from fitfit_jax.data.design import Design
from fitfit_jax.data.response import Response, described, encode_data
from fitfit_jax.data.table import listed, quoted
from fitfit_jax.io.files import read_file
from fitfit_jax.io.totals import without_totals

_NAMES_SHOWN, _FEW_ROWS = 50, 10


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
    table = without_totals(read_file(path, form, needed))
    names = [name for name in table.frame.columns if name not in dropped]
    if set(names) == {target, *beside}:
        raise ValueError(f"{path} has no column to predict {target!r} from.")
    frame, notations, notes = as_training(table, names, form, factors, numeric)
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
        variables=tuple(replace(v, notation=notations[v.name]) for v in design.encoder.variables),
        separator=table.separator,
        columns=tuple(table.frame.columns.drop(target)),
        left_out=design.encoder.left_out
        | dict.fromkeys(dropped, "given to --drop")
        | dict.fromkeys(beside, "it is part of the outcome"),
        missing_codes=tuple(form.missing or ()),
    )
    first = design.encoder.variables[0]
    if (
        first.kind == "number"
        and len(design) > _FEW_ROWS
        and (np.diff(design.values[:, 0]) == 1).all()
    ):
        notes.append(f"{first.name} rises by one in each row. If it only counts them, give --drop.")
    told = describe_data(path.name, response), *notes, *response.notes
    return Dataset(replace(design, encoder=encoder), response, told, given)


def describe_data(source: str, response: Response) -> str:
    """One sentence on the rows used and the outcome."""
    kind = described(response.outcome, response.classes)
    return f"Used {len(response.values):,} rows of {source}. The outcome {response.name} is {kind}."


def _extent(column: pd.Series) -> str:
    if column.isna().all():
        return "all missing"
    form = ".6g" if column.dtype.kind in "fb" else ""
    return f"{column.min():{form}} to {column.max():{form}}, mean {column.mean():{form}}"
