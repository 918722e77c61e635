"""Rows that are not independent, though the caller has named no clusters."""

import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from fitfit_jax.data.clusters import Clusters, constant_within, renumbered, row_groups
from fitfit_jax.data.design import Design

_FEW_VALUES = 10
_BY_CHANCE = 0.02
_LEAST_UNITS = 8
_LEAST_COLUMNS = 3  # constant within a unit. One or two are as likely a lookup, as city is of zip.
_UNIT = "many columns are constant within its levels, so it is taken to label clusters"


def copies(design: Design) -> np.ndarray:
    """Number the rows so that identical ones share a number."""
    return row_groups(*design.values.T)


def is_table_of_cells(design: Design, groups: np.ndarray) -> bool:
    """Whether identical rows are the cells of a cross-classification, such as sex by department.

    New rows then fall in the same cells, no variable merely labels the rows, and a cell that was
    held out could not be predicted.
    """
    count = int(groups.max()) + 1
    if 2 * len(groups) < 3 * count:
        return False
    sizes = [len(v.levels) or len(v.cuts) + 1 + v.has_missing for v in design.encoder.variables]
    pairs = zip(design.encoder.variables, sizes, strict=True)
    is_discrete = all(variable.is_factor or size <= _FEW_VALUES for variable, size in pairs)
    is_dense, is_crossed = len(groups) >= _FEW_VALUES * count, 2 * count > math.prod(sizes)
    are_sites = count >= _LEAST_UNITS and sizes.count(count) >= _LEAST_COLUMNS
    return not are_sites and (count <= _FEW_VALUES or is_discrete + is_dense + is_crossed >= 2)


def are_duplicates(
    groups: np.ndarray, twins: np.ndarray, y: np.ndarray, counts: np.ndarray
) -> bool:
    """Whether `twins`, which agree in y too, are all the copies, or far more than chance gives.

    They are then one observation written several times, as after a careless join.
    """

    def num_pairs(sizes: np.ndarray) -> float:
        return float(sizes @ (sizes - 1) / 2)

    agreeing, pairs, tied = (
        num_pairs(np.bincount(each, counts)) for each in (twins, groups, renumbered(y))
    )
    # Rows that differ in x show how often y ties by chance.
    chance = (tied - agreeing) / max(num_pairs(counts.sum(keepdims=True)) - pairs, 1)
    return agreeing > 0 and (agreeing == pairs or chance * pairs < _BY_CHANCE * agreeing)


def with_units(design: Design, wanted: Collection[str] = ()) -> Design:
    """Take a factor that carries many constant columns for the clusters, unless it is `wanted`.

    With no such factor, several numbers that each tell the same sets of rows apart show them too.
    """
    most = design.num_rows // 2
    varying = [i for i, v in enumerate(design.encoder.variables) if not v.is_constant]
    factors = [
        i for i in varying if _LEAST_UNITS <= len(design.encoder.variables[i].levels) <= most
    ]
    for index in sorted(factors, key=lambda i: len(design.encoder.variables[i].levels)):
        name, values = design.names[index], design.values[:, index]
        carried = constant_within(values, design.values)[varying].sum() - 1
        if carried >= _LEAST_COLUMNS and name not in wanted:
            units = Clusters.of(design.subset([name]).to_frame().iloc[:, 0], name, "unit")
            return replace(design.without([name], _UNIT), clusters=units)

    orders = defaultdict(set)
    for index in varying:
        values = design.values[:, index]
        if len(design.encoder.variables[index].cuts) < _LEAST_UNITS - 1:
            continue
        if (groups := renumbered(values)).max() < most:
            # A number and its logarithm count as one.
            order = np.argsort(values[np.unique(groups, return_index=True)[1]])
            orders[groups.tobytes()].add(min(order.tobytes(), order[::-1].tobytes()))
    for key, found in orders.items():
        groups = np.frombuffer(key, np.intp)
        if len(found) >= _LEAST_COLUMNS and not constant_within(groups, design.values).all():
            return replace(design, clusters=Clusters(groups, origin="unit"))
    return design
