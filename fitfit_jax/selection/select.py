"""The whole method in one call: fit, fit the fit, and choose."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fitfit_jax.data.censored import labelled
from fitfit_jax.data.declared_clusters import clusters_of_new_rows
from fitfit_jax.data.design import Design
from fitfit_jax.data.response import (
    Outcome,
    check_aligned,
    check_weights,
    encode_data,
    encode_outcome,
    encode_response,
)
from fitfit_jax.data.table import row_labels
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.losses import LossLike, as_loss
from fitfit_jax.models.bart.posterior import BartPosterior
from fitfit_jax.models.bart.soft import SoftBart
from fitfit_jax.models.predictions import check_exposure_given
from fitfit_jax.models.stage import as_first_stage, as_posterior
from fitfit_jax.models.training import Training, read_table
from fitfit_jax.runtime.cores import obeys_n_jobs
from fitfit_jax.selection.loss.rule import SizeRule
from fitfit_jax.selection.pipeline import (
    analyse,
    as_classes_with_a_signal,
    fit_the_fit,
)
from fitfit_jax.selection.result import Selection
from fitfit_jax.selection.search.candidates import Costs, Groups, named_variables
from fitfit_jax.selection.search.cross_fitting import Scoring
from fitfit_jax.selection.search.plan import Method, SearchPlan
from fitfit_jax.selection.search.sample import MAX_POINTS, encode_for
from fitfit_jax.selection.validation.accuracy import Folds, Unseen
from fitfit_jax.surrogates.protocol import Surrogate

_AS_CLASSES = (
    "As numbers, the few whole values of y show no signal. As classes they do, so they were read "
    'as classes: outcome="continuous" prevents that.'
)


class SelectionWarning(UserWarning):
    """The selection may mislead, and the message says what to do about it.

    Example:
        >>> import fitfit_jax as ff
        >>> import warnings
        >>> X, _, fit, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> with warnings.catch_warnings(action="error", category=ff.SelectionWarning):
        ...     ff.select(X, model=fit, surrogate=ff.Linear(), max_size=1)
        Traceback (most recent call last):
        SelectionWarning: ...
    """


@obeys_n_jobs
def select(
    X: Any,
    y: Any = None,
    *,
    model: Any = None,
    outcome: Outcome | None = None,
    exposure: Any = None,
    weights: Any = None,
    clusters: Any = None,
    at: Any = None,
    at_weights: Any = None,
    held_out: tuple[Any, Any] | None = None,
    check_signal: bool = True,
    tolerance: float | None = None,
    method: Method = "auto",
    surrogate: Surrogate | None = None,
    scoring: Scoring = "held_out",
    max_size: int | None = None,
    keep: str | Iterable[str] = (),
    loss: LossLike = None,
    groups: Groups = None,
    costs: Costs = None,
    max_points: int | None = MAX_POINTS,
    n_jobs: int | None = None,
    seed: int = 0,
) -> Selection:
    """Find the few variables that predict `y` almost as well as all of `X`.

    Args:
        X: Rows x columns: a data frame, an array or lists.
        y: The outcome: numbers, classes, or `Censored` times. Two values are binary, and an
            ordered categorical is ordinal. A fitted `model` does not need it.
        model: The first stage: `SoftBart.for_selection()` unless given. It may be another
            first stage, a scikit-learn estimator, anything fitted that predicts, or draws x points.
        outcome: "continuous", "binary", "categorical", "ordinal" or "count", to overrule `y`.
        exposure: For counts, a column of `X` or a number for each row. It multiplies the mean.
        weights: The weight of each row of `X`.
        clusters: A column of `X`, or a label for each row, for rows that belong together. By
            default, identical rows do, and those of a factor that carries many constant columns.
            False takes every row as independent.
        at: The points at which predictions matter, if not the rows of `X` with their weights.
        at_weights: How much each of those points matters.
        held_out: `(X, y)` that a fitted `model` has not seen, to check that it has a signal
            and to measure `accuracy`.
        check_signal: Whether to select nothing when the first stage cannot predict new rows.
        tolerance: How much more than the best subset the selected one may lose, in the loss's
            units. By default, 5 % of what the best subset gains over a constant.
        n_jobs: The most cores to use. By default, all that the environment allows.
        seed: Fixes every random choice.

    The other arguments are those of `search`.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, _, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> sorted(ff.select(X, y).selected)
        ['x1', 'x2']
    """
    rule = SizeRule(tolerance)
    stage = as_first_stage(model)
    if y is None and stage is not None:
        raise TypeError("select needs y, the outcome, unless model is already fitted.")
    check_aligned(X, y, "y")
    if stage is None:
        design = encode_for(model, X, clusters)
    else:
        design = read_table(X, clusters, stage, named_variables(keep, groups, costs))
    check_aligned(X, exposure, "exposure")
    response = None
    if y is not None and stage is None:
        check_exposure_given(model, exposure)
        response = encode_outcome(X, y, outcome=outcome or _outcome_of(model), exposure=exposure)
        response = encode_data(design, response)[1]
    elif y is not None:
        design, response = encode_data(design, y, outcome=outcome, exposure=exposure)
    check_aligned(X, weights, "weights")
    check_aligned(X if at is None else at, at_weights, "at_weights")
    row_weights = check_weights(weights, design.num_rows)
    points = design if at is None else design.encoder.encode(at)
    point_weights = check_weights(at_weights, points.num_rows, "at_weights")
    if at is None and at_weights is None:
        point_weights = response.in_population(row_weights) if response else row_weights
    plan = SearchPlan.of(
        points,
        point_weights,
        method=method,
        surrogate=surrogate,
        scoring=scoring,
        max_size=max_size,
        keep=keep,
        groups=groups,
        costs=costs,
        max_points=max_points,
        seed=seed,
    )

    if stage is None or response is None:
        posterior = as_posterior(model, points, response, outcome=outcome)
        measure = as_loss(loss, posterior.outcome)
        classes = response.classes if response else getattr(posterior, "classes", None)
        unseen = _encode_held_out(held_out, design, posterior.outcome, classes, exposure)
        signal = unseen.signal(posterior) if unseen and check_signal else None
        result = replace(fit_the_fit(posterior, signal, plan, measure, rule, classes), trial=unseen)
    else:
        measure = as_loss(loss, response.outcome)
        unseen = _encode_held_out(held_out, design, response.outcome, response.classes, exposure)
        check: Any = unseen.signal if unseen and check_signal else bool(check_signal)
        if isinstance(stage, SoftBart) and not (at is None and at_weights is None):
            # The rows that would judge a sample may be few where predictions matter.
            stage = replace(stage, sample_above=None)
        training = Training.of(design, response, row_weights, stage)
        result, spare = analyse(stage, training, plan, measure, rule, check)
        is_open = outcome is None and loss is None and tolerance is None and unseen is None
        if is_open and (codes := as_classes_with_a_signal(stage, training, result.signal, seed)):
            training, measure = codes, as_loss(None, "categorical")
            response = replace(
                encode_response(response, outcome="categorical"), notes=(_AS_CLASSES,)
            )
            result, spare = analyse(stage, training, plan, measure, rule, check)
        trial = unseen or Unseen.among(training, spare, result) or Folds(training, stage, n_jobs)
        labels = row_labels(len(design), X, labelled(y))
        result = _for_caller(replace(result, trial=trial), training, labels)
    if response is not None:
        result = replace(result, reading=tuple(OUTCOMES[response.outcome].notes(response)))
    result = result.with_substitutes()
    for message in result.warnings:
        warnings.warn(message, SelectionWarning, stacklevel=3)
    return result


def _outcome_of(model: Any) -> Outcome | None:
    """That of a fitted forest, where y itself may not show it."""
    return (
        model.outcome
        if isinstance(model, BartPosterior) and OUTCOMES[model.outcome].fitted_as
        else None
    )


def _for_caller(result: Selection, training: Training, labels: pd.Index) -> Selection:
    """Say which of the caller's own rows were wild, and how many were merged."""
    posterior = result.posterior
    if isinstance(posterior, BartPosterior):
        posterior = replace(posterior, outliers=training.labels_of(posterior.errors.wild(), labels))
    return replace(result, posterior=posterior, num_merged=training.num_merged)


def _encode_held_out(
    held_out: Any, design: Design, outcome: Outcome, classes: tuple | None, exposure: Any
) -> Unseen | None:
    if held_out is None:
        return None
    if not isinstance(held_out, tuple | list) or len(held_out) != 2:
        raise TypeError("held_out must be a pair (X, y) of rows that the model has not seen.")
    X, y = held_out
    check_aligned(X, y, "y")
    points = replace(design.encoder.encode(X), clusters=clusters_of_new_rows(X, None, design))
    if exposure is not None and not isinstance(exposure, str):
        raise ValueError("With held_out, exposure must name a column that both tables have.")
    response = encode_outcome(X, y, outcome=outcome, classes=classes, exposure=exposure)
    points, response = encode_data(points, response)
    weights = np.ones(len(points))
    return Unseen(Training.of(points, response, weights, None).design, response, weights)
