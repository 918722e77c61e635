"""Everything that `model=` accepts, turned into a first stage to fit or a fitted posterior."""

from typing import Any

import numpy as np

from fitfit_jax.data.design import Design
from fitfit_jax.data.response import Outcome, Response
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.models.adapters.estimator import EstimatorStage
from fitfit_jax.models.adapters.external import DrawArray, ForeignPosterior, Predictor
from fitfit_jax.models.bart.soft import SoftBart
from fitfit_jax.models.protocol import FirstStage, Posterior


def as_first_stage(model: Any) -> FirstStage | None:
    """The model to fit: soft BART for None. Gives None if `model` is already fitted."""
    if model is None:
        return SoftBart.for_selection()
    if isinstance(model, type):
        raise TypeError(f"model is a class; pass an instance, such as {model.__name__}()")
    if isinstance(model, FirstStage):
        return model
    if hasattr(model, "fit") and hasattr(model, "get_params") and not _is_fitted(model):
        return EstimatorStage(model)
    return None


def required_first_stage(model: Any, argument: str = "model") -> FirstStage:
    """`as_first_stage` for work that has to fit the model itself."""
    stage = as_first_stage(model)
    if stage is None:
        raise TypeError(
            f"{argument} must be unfitted, such as ff.Bart() or a new scikit-learn estimator, as "
            f"it is fitted anew here; this {type(model).__name__} cannot be."
        )
    return stage


def as_posterior(
    fitted: Any,
    points: Design,
    response: Response | None = None,
    *,
    outcome: Outcome | None = None,
) -> Posterior:
    """A Posterior, an object that predicts, a function of a table, or draws at `points`.

    The outcome type is `response`'s, else `outcome`, else the model's own.
    """
    outcome = outcome if response is None else response.outcome
    if isinstance(fitted, Posterior):
        if outcome not in (None, fitted.outcome):
            raise ValueError(
                f"model was fitted to a {fitted.outcome} outcome, but this one is {outcome}; "
                f'pass outcome="{fitted.outcome}" if both are the same y'
            )
        return fitted if hasattr(fitted, "encoder") else ForeignPosterior(fitted, points.encoder)
    if hasattr(fitted, "predict") or hasattr(fitted, "predict_proba") or callable(fitted):
        outcome = _predicted_outcome(fitted, outcome)
        labels = tuple(np.asarray(getattr(fitted, "classes_", ())).tolist()) or None
        return Predictor(fitted, points.encoder, outcome, response.classes if response else labels)
    if hasattr(fitted, "__array__") or isinstance(fitted, list | tuple):
        return DrawArray.at(points, fitted, outcome or "continuous")
    raise TypeError(
        f"model cannot be a {type(fitted).__name__}; pass a first stage such as ff.Bart(), a "
        "scikit-learn estimator, ff.from_numpyro(...), an object with predict or predict_proba, "
        "or a draws x points array"
    )


def has_draws(posterior: Posterior) -> bool:
    """False for a plain fit, whose one "draw" is the fit itself."""
    return getattr(posterior, "has_draws", True)


def _predicted_outcome(model: Any, outcome: Outcome | None) -> Outcome:
    name = type(model).__name__
    if not hasattr(model, "classes_"):
        return outcome or ("binary" if hasattr(model, "predict_proba") else "continuous")
    found: Outcome = "binary" if len(model.classes_) == 2 else "categorical"
    kind = OUTCOMES[outcome or found]
    if kind.estimator != "classifier" or (found != "binary" and not kind.has_outputs):
        raise ValueError(
            f"model is a classifier ({name}) of {len(model.classes_)} classes, but y is {outcome}"
        )
    if not hasattr(model, "predict_proba"):
        raise ValueError(f"model must have predict_proba for a y of classes; {name} has none")
    return outcome or found


def _is_fitted(estimator: Any) -> bool:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True
