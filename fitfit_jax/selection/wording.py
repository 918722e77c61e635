"""A selection in plain words: the answer, what was checked, and what calls for action."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from fitfit_jax.data.display import wild_rows
from fitfit_jax.selection.settling import why_unsettled

if TYPE_CHECKING:
    from fitfit_jax.selection.result import Selection
    from fitfit_jax.selection.search.path import SearchPath

_POOR_R2 = 0.8


def answer(result: "Selection") -> str:
    selected, total = result.selected, len(result.encoder.names)
    if result.signal is not None and not result.signal.has_signal:
        kept = f" beyond {_joined(selected)}, which was asked for" if selected else ""
        return f"Nothing is selected{kept}: there is no sign of a signal, as {result.signal}."
    if not selected and result.probability < result.rule.level:
        return "Nothing is selected: no variable gains more than chance alone could."
    if not selected:
        return "Nothing is selected: a constant is within the tolerance of the best subset found."
    r2 = max(result.path.r2[result.position], 0)
    subject = "Together they reproduce" if selected[1:] else "It reproduces"
    noun = "variables" if total > 1 else "variable"
    size = int(result.path.sizes[result.position])
    grouped = f"A group counts as one, so that is a subset of size {size}. " * (
        size < len(selected)
    )
    return (
        f"Selected {len(selected):,} of {total:,} {noun}: {_joined(selected)}. {grouped}"
        f"{subject} {100 * r2:.1f} % of the variation in the full model's predictions."
    )


def how_to_read(result: "Selection") -> Iterator[str]:
    if len(result.path.subsets) == 1:
        return
    yield (
        "The full model is the one that uses every variable. r2 is agreement with it, and not "
        "accuracy: `accuracy` says how well y itself is predicted. "
        + f"{loss_meaning(result)} {closeness(result)}"
    )


def loss_meaning(result: "Selection") -> str:
    loss = result.path.loss
    if loss.name == "kl":
        return (
            "KL (Kullback-Leibler divergence) measures the information that a subset's predictions "
            "lose against the full model: 0 is none, and a subset of no variables loses the most."
        )
    if not loss.is_built_in:
        return f"The {loss.label} is your own measure of a subset's distance from the full model."
    units = (
        "on the log of the time"
        if result.outcome == "survival"
        else "in the units of the predictions"
    )
    name = "root mean square" if loss.name == "rmse" else "mean absolute"
    return (
        f"{loss.label} ({name} error) is a subset's typical distance from the full model, {units}."
    )


def closeness(result: "Selection") -> str:
    tolerance = (
        "The tolerance is how much more than the best subset one may lose, "
        "and still count as close to it."
    )
    return (
        tolerance + " P(close to best) is the probability that it does count so." * result.has_draws
    )


def notes(result: "Selection") -> Iterator[str]:
    if len(result.path.subsets) > 1:
        yield rule(result)
    yield from ties(result)
    for name, found in (result.substitutes or {}).items():
        if found:
            yield f"{_joined(found, 'or')} could replace {name} within the tolerance."
    if result.outliers:
        yield wild_rows(result.outliers)
    yield from checks(result)
    if result.diagnostics is not None and len(result.path.subsets) > 1:
        yield f"Mixing of {result.diagnostics}."
    yield from chains(result)


def ties(result: "Selection") -> Iterator[str]:
    if result.alternatives:
        count = len(result.alternatives)
        others = f"{count:,} other subsets do" if count > 1 else "another subset does"
        yield f"The choice is a near tie: {others} about as well, and another seed may differ."


def chains(result: "Selection") -> Iterator[str]:
    if result.diagnostics is not None and len(result.path.subsets) > 1:
        yield f"Monte Carlo error: {100 * result.diagnostics.mean_error:.1f} % of the fit's spread."
        if len(choices := result.chain_choices) > 1:
            agreeing = choices.count(result.selected)
            yield f"Taken alone, {agreeing} of {len(choices)} chains select the same subset."


def checks(result: "Selection") -> Iterator[str]:
    yield from _rows_and_errors(result)
    yield from result.reading
    if result.outcome == "binary" and result.classes is not None:
        yield f"Predictions are probabilities of {result.classes[1]!r}."
    if not result.has_draws:
        yield "The model gives no draws, so there is a path but no posterior for the losses."
    if result.is_approximate:
        yield "The draws are approximate, and so are the intervals and probabilities."
    if result.signal is None:
        yield "Signal: not checked. A model that arrives fitted needs held_out=(X, y) for that."
    elif result.signal.has_signal:
        yield f"Signal: {result.signal}."
    if result.rows_fitted:
        yield (
            "The full model was fitted to a random {:,} of the {:,} rows. In the others, no one "
            "variable would add twice the tolerance that `select` was run with. The intervals are "
            "those of the sample. To fit every row, pass "
            "model=SoftBart.for_selection(sample_above=None), or --hard-trees."
        ).format(*result.rows_fitted)
    plan = result.path.plan
    if len(plan.rows) < plan.num_offered:
        yield f"The search used {len(plan.rows):,} of the {plan.num_offered:,} points."
    yield from result.encoder.notes()


def warnings(result: "Selection") -> Iterator[str]:
    path = result.path
    if len(path.subsets) == 1:
        return
    best_r2 = path.r2.max()
    if path.is_cut_off:
        yield (
            f"The search stopped at size {path.sizes.max()} while still improving, so larger "
            "subsets may do much better. Raise max_size."
        )
    # Under other losses a good surrogate may be far from the fit, as a quantile is from a mean.
    elif path.loss.is_built_in and best_r2 < _POOR_R2:
        yield (
            f"Even the best subset reproduces only {100 * max(best_r2, 0):.0f} % of the variation "
            "in the full model's predictions, so the selection is unreliable. "
            + _poor_fit_advice(path)
        )
    if reason := why_unsettled(result):
        yield f"{reason} Run the first stage for longer: raise its num_warmup and num_draws."


def _rows_and_errors(result: "Selection") -> Iterator[str]:
    if drivers := result.variance_drivers:
        yield f"The spread of y, though not its mean, depends on {_joined(drivers)}."
    if result.num_merged:
        yield (
            f"{result.num_merged:,} rows repeat another in every column and in y, and were not "
            "counted as new evidence. If they are, pass clusters=False (--independent)."
        )
    if clusters := getattr(result.posterior, "clusters", None):
        which = (
            f"{len(clusters.labels):,} clusters" if clusters.labels else "Rows with the same values"
        )
        of = f" of {clusters.name}" if clusters.name else ""
        yield (
            f"{which}{of} have random intercepts, with standard deviation "
            f"{_number(clusters.sd.mean())}. Predictions are means over clusters."
        )
    for effects in getattr(result.posterior, "pooled", ()):
        yield f"The {len(effects.labels):,} levels of {effects.name} are partly pooled."


def _poor_fit_advice(path: "SearchPath") -> str:
    gaps = path.sample.gaps(path.target, path.fits[path.r2.argmax()])
    errors = np.sort(np.sum(gaps**2, axis=0) * path.sample.shares)
    if len(errors) >= 100 and errors[-len(errors) // 50 :].sum() > errors.sum() / 2:
        return "A few points hold most of the error: look for outliers in y, or transform it."
    return (
        "Give the surrogates more points to learn from (at=), or try another family (surrogate=)."
    )


def rule(result: "Selection") -> str:
    rule, loss, label = result.rule, result.distances, result.path.loss.label
    share = f" ({100 * rule.share:g} % of the gain over a constant)" * (rule.tolerance is None)
    close = f"within {_number(np.median(loss.allowance(rule)))} of the best one's{share}"
    if result.probability >= rule.level:
        kind = "cheapest" if result.path.plan.candidates.costs_differ else "smallest"
        chance = f", with probability {rule.level:g} or more," if result.has_draws else ""
        return f"This is the {kind} subset whose {label} is{chance} {close}."
    surer = loss.choose(share=rule.share, probability=rule.level)
    extra = [name for name in surer if name not in result.selected]
    return (
        f"With probability {result.probability:.2f}, this subset's {label} is {close}. "
        f"It is selected all the same: reaching {rule.level:g} would take "
        f"{_joined(extra or surer)} too, for a gain that chance alone could give; "
        f"choose(probability={rule.level:g}) does that."
    )


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= value < 1e9 else f"{value:.3g}"


def _joined(names: Sequence[str], joint: str = "and") -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} {joint} {names[-1]}"
