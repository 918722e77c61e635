"""Which variables of the clusters change the effects of the variables that vary within them.

Slopes often differ between clusters for no measured reason. Counting rows, a forest would credit
that to any variable that tells the clusters apart, so each must first pass a test on the clusters.
"""

from statistics import NormalDist

import numpy as np

from fitfit_jax.data.clusters import group_means, renumbered
from fitfit_jax.data.columns import ColumnMap
from fitfit_jax.data.design import Design
from fitfit_jax.data.ranks import normal_scores

_LEVEL = 0.05  # the chance that any variable passes by luck
_MOST_SLOPES = 100


def modifiers(
    design: Design, y: np.ndarray, codes: np.ndarray, of_clusters: np.ndarray
) -> np.ndarray:
    """Flag those `of_clusters` that go with some slope or curvature of y within the clusters."""
    codes, ones = renumbered(codes), np.ones(len(codes))
    passed, count = np.zeros(len(of_clusters), bool), int(codes.max()) + 1
    if of_clusters.all() or count < 4:
        return passed
    names = np.array(design.names)

    def within(values: np.ndarray) -> np.ndarray:
        return values - group_means(codes, values, ones)[codes]

    columns, outcome = (
        within(_features(design.subset(names[~of_clusters]))[0]),
        within(normal_scores(y)),
    )
    strongest = np.argsort(-abs(outcome @ _unit(columns)))[: min(_MOST_SLOPES, max(len(y) // 5, 1))]
    columns = columns[:, strongest]
    residual = outcome - columns @ np.linalg.lstsq(columns, outcome)[0]
    sizes = np.sqrt(group_means(codes, columns**2, ones)) + 1e-9
    slopes = np.apply_along_axis(
        normal_scores, 0, group_means(codes, columns * residual[:, None], ones) / sizes
    )

    traits, owners = _features(
        design.subset(names[of_clusters]).take(np.unique(codes, return_index=True)[1])
    )
    squared = (_unit(traits - traits.mean(axis=0)).T @ _unit(slopes - slopes.mean(axis=0))) ** 2
    z = np.sqrt((2.5 - count) * np.log1p(-squared.clip(max=1 - 1e-12)))  # Wallace (1959)
    needed = -NormalDist().inv_cdf(_LEVEL / 2 / z.size)
    passed[np.flatnonzero(of_clusters)[owners[z.max(axis=1) > needed]]] = True
    return passed


def _features(design: Design) -> tuple[np.ndarray, np.ndarray]:
    """Each column, and the squares of those with over two values; and the variable of each."""
    column_map = ColumnMap.learn(design)
    columns, owners = column_map.transform(design).astype(float), column_map.owners
    curves = ((columns > columns.min(axis=0)) & (columns < columns.max(axis=0))).any(axis=0)
    return np.hstack([columns, columns[:, curves] ** 2]), np.append(owners, owners[curves])


def _unit(columns: np.ndarray) -> np.ndarray:
    return columns / (np.linalg.norm(columns, axis=0) + 1e-9)
