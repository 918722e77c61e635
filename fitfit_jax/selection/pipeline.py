"""The steps from training rows to a selection: all of `select`, and each fold of `validate`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fitfit_jax.data.design import Design
from fitfit_jax.data.response import Response, encode_response
from fitfit_jax.likelihoods.continuous import num_codes
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.losses import Loss
from fitfit_jax.models.bart.settings import Bart
from fitfit_jax.models.bart.soft import SoftBart
from fitfit_jax.models.diagnostics import diagnose
from fitfit_jax.models.protocol import FirstStage, Posterior
from fitfit_jax.models.stage import has_draws
from fitfit_jax.models.training import Training
from fitfit_jax.selection import many_rows
from fitfit_jax.selection.loss.posterior import posterior_loss
from fitfit_jax.selection.loss.rule import SizeRule
from fitfit_jax.selection.result import Selection
from fitfit_jax.selection.search.plan import SearchPlan
from fitfit_jax.selection.search.run import compiling_ahead, run_search
from fitfit_jax.selection.settling import why_unsettled
from fitfit_jax.selection.signal.check import SignalCheck, check_signal, sized


def fit_first_stage(
    stage: FirstStage,
    training: Training,
    plan: SearchPlan,
    loss: Loss,
    checks_signal: bool,
) -> tuple[Posterior, SignalCheck | None]:
    """Step 1, and the check that it has anything to find."""
    design, response = training.design, training.response
    stage = sized(stage, design, response, training.weights)
    weights = training.weights_for(stage, plan.seed)
    shared: dict[str, Any] = {"weights": weights, "seed": plan.seed}
    outputs = OUTCOMES[response.outcome].observed(response).shape[1:]
    with compiling_ahead(plan, loss, outputs):
        signal = check_signal(stage, design, response, **shared) if checks_signal else None
        return stage.sample(design, response, **shared), signal


def as_classes_with_a_signal(
    stage: FirstStage, training: Training, signal: SignalCheck | None, seed: int
) -> Training | None:
    """Codes of classes may have a level mean, however well the predictors tell them apart."""
    if signal is None or signal.has_signal or not num_codes(training.response):
        return None
    is_ours = isinstance(stage, Bart | SoftBart) and stage.likelihood in (None, "auto")
    if not is_ours or np.ptp(training.weights[training.weights > 0]):
        return None
    weights, response = 1.0 * (training.weights > 0), training.response
    response = encode_response(response, outcome="categorical")
    found = check_signal(stage, training.design, response, weights=weights, seed=seed)
    return replace(training, response=response, weights=weights) if found.has_signal else None


def fit_the_fit(
    posterior: Posterior,
    signal: SignalCheck | None,
    plan: SearchPlan,
    loss: Loss,
    rule: SizeRule,
    classes: tuple | None,
) -> Selection:
    """Steps 2 and 3. With no sign of a signal, nothing is searched."""
    if signal is not None and not signal.has_signal:
        plan = replace(plan, max_size=len(plan.candidates.kept))
    sample = plan.sample(posterior.predict(plan.points), posterior.outcome)
    return Selection(
        posterior=posterior,
        distances=posterior_loss(posterior, run_search(plan, sample, loss, posterior)),
        rule=rule,
        has_draws=has_draws(posterior),
        is_approximate=getattr(posterior, "is_approximate", False),
        signal=signal,
        diagnostics=diagnose(posterior, plan.points),
        substitutes=None,
        classes=classes,
    )


def settled(result: Selection, training: Training) -> Selection:
    """All three steps once more on longer chains, if these disagree and their length is ours."""
    stage = getattr(result.posterior, "settings", None)
    longer = stage.longer() if isinstance(stage, SoftBart) else None
    if longer is None or not why_unsettled(result):
        return result
    plan, loss = result.path.plan, result.path.loss
    posterior, _ = fit_first_stage(longer, training, plan, loss, checks_signal=False)
    return fit_the_fit(posterior, result.signal, plan, loss, result.rule, result.classes)


class Analysis(NamedTuple):
    """A selection, and the rows of its training data that the first stage did not need."""

    result: Selection
    unseen: np.ndarray


def analyse(
    stage: FirstStage,
    training: Training,
    plan: SearchPlan,
    loss: Loss,
    rule: SizeRule,
    check: bool | Callable[[Posterior], SignalCheck],
) -> Analysis:
    """All three steps, on as many rows as they need. The `check` for a signal may be a function."""

    def run(rows: Training) -> Selection:
        posterior, signal = fit_first_stage(stage, rows, plan, loss, check is True)
        signal = check(posterior) if callable(check) else signal
        return fit_the_fit(posterior, signal, plan, loss, rule, rows.response.classes)

    used = np.flatnonzero(training.weights)
    for rows in many_rows.samples(stage, training, plan.seed):
        sample, others = training.take(rows), np.setdiff1d(used, rows, assume_unique=True)
        if many_rows.is_enough(result := run(sample), training, others):
            result = many_rows.with_all_wild_rows(settled(result, sample), training, rows, others)
            return Analysis(replace(result, rows_fitted=(len(rows), len(used))), others)
    return Analysis(settled(run(training), training), used[:0])


def select_in_fold(
    stage: FirstStage,
    design: Design,
    response: Response,
    weights: np.ndarray,
    plan: SearchPlan,
    loss: Loss,
    rule: SizeRule,
    checks_signal: bool,
    always_searches: bool = False,
) -> tuple[Selection, int]:
    """A selection on a fold's training rows, and the position of its choice on the path."""
    training = Training.of(design, response, weights, stage)
    result = analyse(stage, training, plan, loss, rule, checks_signal).result
    if result.signal is None or result.signal.has_signal:
        return result, result.position
    if always_searches:
        result = fit_the_fit(result.posterior, None, plan, loss, rule, response.classes)
    return result, 0
