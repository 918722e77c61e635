"""What a search may add or drop: variables or groups of them, and what each costs."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fitfit_jax.data.design import Design
from fitfit_jax.data.table import check_known, quoted

Names = tuple[str, ...]
Groups = Mapping[str, Sequence[str]] | Sequence[Sequence[str]] | None
Costs = Mapping[str, float] | pd.Series | Sequence[float] | None


class Candidate(NamedTuple):
    """A variable, or a named group whose variables enter and leave together."""

    name: str
    variables: Names
    cost: float


Subset = frozenset[Candidate]


@dataclass(frozen=True, eq=False)
class Candidates:
    """Those that every subset holds, and, in table order, those that are open to the search."""

    kept: tuple[Candidate, ...]
    open: tuple[Candidate, ...]

    @classmethod
    def of(
        cls, points: Design, keep: str | Iterable[str], groups: Groups, costs: Costs
    ) -> "Candidates":
        """Check the caller's options. What is constant at the points is never open."""
        members = _members(points, groups)
        known = [*members, *points.names]
        prices = _prices(points, costs, known)
        keep = _names(keep)
        points.encoder.positions(name for name in keep if name in points.encoder.left_out)
        check_known(keep, known, "keep names no variable or group")

        varies = dict(zip(points.names, map(_varies, points.values.T), strict=True))
        kept, open_ = [], []
        for name, variables in members.items():
            parts = sum(prices.get(variable, 1.0) for variable in variables) if prices else 1.0
            candidate = Candidate(name, variables, prices.get(name, parts))
            if {name, *variables}.intersection(keep):
                kept.append(candidate)
            elif any(varies[variable] for variable in variables):
                open_.append(candidate)
        kept.sort(key=lambda c: min(keep.index(n) for n in (c.name, *c.variables) if n in keep))
        return cls(tuple(kept), tuple(open_))

    @property
    def costs_differ(self) -> bool:
        return len({candidate.cost for candidate in self.open}) > 1


def named_variables(keep: Any = (), groups: Any = None, costs: Any = None) -> set[str]:
    """The names that the caller's options mention."""
    members = (
        groups.values()
        if isinstance(groups, Mapping)
        else groups
        if isinstance(groups, list | tuple)
        else ()
    )
    priced = costs.keys() if isinstance(costs, Mapping | pd.Series) else ()
    return {
        name for names in (keep, priced, *members) if np.iterable(names) for name in _names(names)
    }


def variables_of(candidates: Iterable[Candidate]) -> Names:
    return tuple(variable for candidate in candidates for variable in candidate.variables)


def cost_of(candidates: Iterable[Candidate]) -> float:
    # Sorted, so that the order of a set cannot change the last bits.
    return float(sum(sorted(candidate.cost for candidate in candidates)))


def _names(names: Any) -> Names:
    return (names,) if isinstance(names, str) else tuple(str(name) for name in names)


def _varies(values: np.ndarray) -> bool:
    missing = np.isnan(values)
    return not missing.all() and bool(missing.any() or values.min() < values.max())


def _members(points: Design, groups: Groups) -> dict[str, Names]:
    """Each group's variables, where a variable outside all groups is a group of its own."""
    _refuse_row_labels(points, groups)
    if isinstance(groups, Mapping):
        named = [(str(name), _names(group)) for name, group in groups.items()]
    else:
        named = [
            (" & ".join(group), group) for group in map(_names, () if groups is None else groups)
        ]
    grouped = [variable for _, group in named for variable in group]
    check_known(grouped, points.names, "groups names no variable")
    if repeated := [name for name, count in Counter(grouped).items() if count > 1]:
        raise ValueError(f"groups must not overlap, but {quoted(repeated)} is listed twice.")
    for name, group in named:
        if not group:
            raise ValueError(f"The group {name!r} is empty: list its variables, or remove it.")
        if name in points.names and name not in group:
            raise ValueError(f"The group {name!r} has the name of another variable: rename it.")
    owner = {variable: (name, group) for name, group in named for variable in group}
    return dict(owner.get(variable, (variable, (variable,))) for variable in points.names)


def _refuse_row_labels(points: Design, groups: Any) -> None:
    """In scikit-learn and statsmodels, `groups` means what `clusters` does here."""
    if groups is None or isinstance(groups, Mapping):
        return
    items = (
        []
        if np.isscalar(groups)
        else np.asarray(groups, object).tolist()
        if hasattr(groups, "shape")
        else list(groups)
    )
    flat = [str(item) for item in items if np.ndim(item) == 0]
    is_labels = len(flat) == len(items) > 0 and (
        len(items) == 1 or not set(flat) <= set(points.names)
    )
    if np.isscalar(groups) or is_labels:
        raise ValueError(
            "groups lists variables that enter together, such as [['height', 'weight']]. For rows "
            "that belong together, pass a column's name or the rows' labels as clusters=."
        )


def _prices(points: Design, costs: Costs, known: Sequence[str]) -> dict[str, float]:
    if costs is None:
        return {}
    columns = points.encoder.columns
    if isinstance(costs, Mapping | pd.Series):
        pairs = [(str(name), cost) for name, cost in costs.items()]
        check_known([name for name, _ in pairs], [*known, *columns], "costs names no variable")
    elif np.shape(costs) == (len(columns),):
        pairs = list(zip(columns, costs, strict=True))
    else:
        raise ValueError(f"costs must map names to costs, or list all {len(columns)} columns'.")
    for name, cost in pairs:
        if not isinstance(cost, int | float | np.number) or not 0 <= cost < np.inf:
            raise ValueError(f"costs must be finite and not negative, but {name!r} costs {cost!r}.")
    return {name: float(cost) for name, cost in pairs}
