"""What a caller passes as `clusters=`: a column of X, a label for each row, or False."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fitfit_jax.data.clusters import Clusters, renumbered
from fitfit_jax.data.design import Design
from fitfit_jax.data.encoder import encode
from fitfit_jax.data.response import check_aligned
from fitfit_jax.data.table import as_frame, check_known, column_names

LABELS_CLUSTERS = "it labels the clusters, so it is no candidate"


def with_clusters(X: Any, clusters: Any) -> Any:
    """X encoded, with its clusters and less any column that labels them. With None, X as it is."""
    if clusters is None:
        return X
    if clusters is False:
        design = encode(X)
        return replace(design, clusters=Clusters(np.arange(len(design)), have_effects=False))
    labels, name = cluster_labels(X, clusters)
    found = Clusters.of(labels, name)
    if found.count() < 2:
        raise ValueError(
            "clusters puts every row in one cluster, whose effect cannot be told from the mean of "
            "y. Pass labels for at least two, or leave clusters out."
        )
    design = encode(X, leave_out={name: LABELS_CLUSTERS} if name else None)
    numbers = pd.to_numeric(labels, errors="coerce").to_numpy(float, na_value=np.nan)
    copies = [
        variable.name
        for variable, values in zip(design.encoder.variables, design.values.T, strict=True)
        if (np.array_equal(values, numbers, equal_nan=True) and not variable.is_constant)
        or (
            variable.is_factor
            and found.have_effects
            and np.array_equal(renumbered(values), found.codes)
        )
    ]
    design = design.without(copies, LABELS_CLUSTERS)
    if not design.names:
        raise ValueError("X has no predictor beside the labels of the clusters.")
    return replace(design, clusters=replace(found, name=name or next(iter(copies), None)))


def clusters_of_new_rows(X: Any, clusters: Any, training: Design) -> Clusters | None:
    """Those given, or else those in the column that labelled the training rows' clusters."""
    name = training.clusters.name if training.clusters else None
    if (
        clusters is None
        and name
        and not isinstance(X, Design)
        and name in column_names(as_frame(X)[0])
    ):
        clusters = name
    return (
        None if clusters is None or clusters is False else Clusters.of(*cluster_labels(X, clusters))
    )


def cluster_labels(X: Any, clusters: Any) -> tuple[pd.Series, str | None]:
    """The label of each row, and the name of the column of X that holds them, if one does."""
    frame = X.to_frame() if isinstance(X, Design) else as_frame(X)[0]
    names = column_names(frame)
    if np.isscalar(clusters):
        check_known([str(clusters)], names, "clusters names no column of X:")
        return frame.iloc[:, names.index(str(clusters))], str(clusters)
    check_aligned(X, clusters, "clusters")
    given, has_name = as_frame(clusters)
    if given.shape != (len(frame), 1):
        raise ValueError(
            f"clusters must name one column of X, or give a label to each of its {len(frame):,} "
            f"rows, but its shape is {np.shape(clusters)}. For nested clusters, pass the largest."
        )
    name = column_names(given)[0]
    return given.iloc[:, 0], name if has_name and name in names else None
