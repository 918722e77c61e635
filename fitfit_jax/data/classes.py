"""Which class each row of an outcome belongs to, and the order of the classes."""

from typing import Any

import numpy as np
import pandas as pd

from fitfit_jax.data.cells import Cells, level_name
from fitfit_jax.data.limits import MAX_CLASSES
from fitfit_jax.data.table import quoted
from fitfit_jax.data.text import gist, is_placeholder

_MAY_BE_A_CLASS = {"none", "nil"}


class ManyClassesError(ValueError):
    """An outcome with more classes than it may have."""


def labels_found(column: pd.Series, cells: Cells, subject: str) -> tuple[np.ndarray, tuple]:
    """Each row's position among the labels that occur, and those labels: sorted, as the caller has
    them."""
    _, first, codes = np.unique(cells.values, return_index=True, return_inverse=True)
    _check_few(len(first), column.iloc[first[:4]].tolist(), subject)
    return codes, tuple(map(_plain, column.iloc[first].tolist()))


def declared_classes(column: pd.Series, subject: str) -> tuple | None:
    """A categorical column's classes in its own order, with any that no row has."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return None
    classes = {level_name(label): _plain(label) for label in column.dtype.categories.tolist()}
    _check_few(len(classes), list(classes.values())[:4], subject)
    return tuple(classes.values())


def check_no_slips(found: tuple, subject: str) -> None:
    """Among labels that nobody declared, a second spelling or a mark for missing is no class."""
    spellings: dict[str, Any] = {}
    for label in found:
        if (first := spellings.setdefault(gist(str(label)), label)) != label:
            doubt = f"{first!r} and {label!r} may be one. Spell them alike"
        elif is_placeholder(str(label)) and gist(str(label)) not in _MAY_BE_A_CLASS:
            doubt = f"{label!r} may mean missing. Leave those rows out"
        else:
            continue
        raise ManyClassesError(
            f"{subject} has {len(found)} classes, but {doubt}, or declare the outcome categorical."
        )


def is_ordered(column: Any) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype) and bool(column.dtype.ordered)


def positions_among(found: tuple, classes: tuple, subject: str) -> np.ndarray:
    """Where each label stands among the classes. 2, 2.0 and "2" are one."""
    code = {key: i for i, label in enumerate(classes) for key in (label, level_name(label))}
    matched = np.array([code.get(label, code.get(level_name(label), np.nan)) for label in found])
    if np.isnan(matched).any():
        raise ValueError(f"{subject} holds {quoted(found)}, but the classes are {quoted(classes)}.")
    return matched.astype(np.float64)


def _check_few(count: int, first: list, subject: str) -> None:
    if count > MAX_CLASSES:
        raise ManyClassesError(
            f"{subject} has {count:,} classes ({quoted(first)}, ...), and the limit is "
            f"{MAX_CLASSES}. Merge the rare ones or, if they stand for numbers, convert them."
        )


def _plain(label: Any) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    return label if isinstance(label, str | int | float) else str(label)
