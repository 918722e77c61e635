"""A posterior as ArviZ data, under ArviZ 0.23 and 1.x."""

from typing import Any

import numpy as np

from fitfit_jax.data.response import check_aligned, check_weights, encode_data, encode_outcome
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.models.diagnostics import draws_by_chain
from fitfit_jax.models.predictions import check_exposure_given


def export_to_arviz(
    posterior: Any,
    points: Any,
    observed: tuple[Any, Any] | None,
    weights: Any,
    clusters: Any,
    exposure: Any,
) -> Any:
    """Gather whichever of sigma, tree sizes, acceptance and split counts the posterior has."""

    def present(*names: str) -> dict[str, np.ndarray]:
        values = {name: getattr(posterior, name, None) for name in names}
        return {name: value for name, value in values.items() if value is not None}

    # Split counts stay out of the posterior group, where each variable would get its own panel.
    groups = {
        "posterior": present("sigma", "mean_leaves"),
        "sample_stats": present("acceptance", "split_counts"),
    }
    if effects := getattr(posterior, "clusters", None):
        groups["posterior"]["cluster_sd"] = effects.sd
    if points is not None:
        groups["posterior"]["f"] = draws_by_chain(posterior, points)
    if not groups["posterior"]:
        raise ValueError("This model has only f to export: pass the points at which you want it.")
    if observed is not None:
        groups["observed_data"], groups["log_likelihood"] = _pointwise(
            posterior, observed, weights, clusters, exposure
        )
    classes = {"class": list(posterior.classes)} if OUTCOMES[posterior.outcome].has_outputs else {}
    return _from_groups(
        {name: group for name, group in groups.items() if group},
        coords={"variable": list(posterior.encoder.names)} | classes,
        dims={"f": ["point", *classes], "y": ["row"], "split_counts": ["variable"]},
    )


def _pointwise(
    posterior: Any, observed: tuple[Any, Any], weights: Any, clusters: Any, exposure: Any
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The observed y and its log likelihood, for the rows of positive weight."""
    if not isinstance(observed, tuple) or len(observed) != 2:
        raise TypeError("observed must be the pair (X, y) that the model was fitted to.")
    X, labels = observed
    check_exposure_given(posterior, exposure)
    check_aligned(X, labels, "y")
    classes = getattr(posterior, "classes", None)
    response = encode_outcome(
        X, labels, outcome=posterior.outcome, classes=classes, exposure=exposure
    )
    design, response = encode_data(posterior.encode(X, clusters), response)
    effects = getattr(posterior, "clusters", None)
    if effects and effects.labels and design.clusters is None:
        raise ValueError("observed needs each row's cluster: pass its labels as clusters=.")
    weights = check_weights(weights, design.num_rows)
    rows = np.flatnonzero(weights)
    y, weights = response.take(rows), weights[rows]
    points = design.take(rows)
    f = posterior.draws_at(points)
    f = f.reshape(posterior.num_chains or 1, -1, *f.shape[1:])
    return {"y": y.values}, {"y": posterior.errors.log_prob(y, f, points, weights)}


def _from_groups(groups: dict[str, dict[str, np.ndarray]], **labels: Any) -> Any:
    import arviz

    from_dict: Any = arviz.from_dict
    if arviz.__version__.startswith("0."):
        return from_dict(**groups, **labels)
    return from_dict(groups, **labels)
