"""What the page says about a selection, for a reader who has nothing else."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fitfit_jax.data.display import as_text, wild_rows
from fitfit_jax.models.bart.posterior import BartPosterior
from fitfit_jax.plots.axes import axes_or_new
from fitfit_jax.reports.effects import effect_sections
from fitfit_jax.reports.figures import WIDTH
from fitfit_jax.reports.sections import Plot, Section, Table
from fitfit_jax.selection import wording
from fitfit_jax.selection.result import Selection
from fitfit_jax.selection.settling import why_unsettled

# Each score's heading and meaning.
_SCORES = {
    "rmse": ("RMSE", "(root mean square error) is the typical miss, in the outcome's units."),
    "mae": ("Mean miss", "is the average size of a miss, in which large ones count for less."),
    "log_loss": ("Log loss", "is the surprise at the true class: 0 is sure and right."),
    "accuracy": ("Share right", "is how often the likeliest class was the true one."),
    "auc": ("AUC", "is how often a pair of unlike rows is put in the right order: 0.5 is chance."),
    "deviance": ("Deviance", "measures the misfit: lower is better."),
    "concordance": (
        "Concordance",
        "is how often two times are put in the right order: 0.5 is chance.",
    ),
    "r2": ("Explained", "is the share of the error that the variables remove: 1 is all of it."),
}
_AGREEING_RHAT = 1.1
_SIGNAL = (
    "A signal is a link between the variables and the outcome, y, that chance would rarely give. "
    "z is its strength, in multiples of what chance typically gives."
)
_MODELS = ["the selected ones", "all of them", "none"]


def selection_sections(result: Selection, accuracy: bool) -> Iterator[Section]:
    if accuracy:
        yield _accuracy(result.accuracy)
    if result.selected:
        yield from effect_sections(result)
    if result.substitutes:
        yield _substitutes(result, result.substitutes)
    if isinstance(result.posterior, BartPosterior) and result.outcome == "continuous":
        yield from _wild_rows(result)
    if result.diagnostics is not None:
        yield _chains(result)
    if len(result.path.subsets) > 1:
        yield _losses(result)
    yield Section(
        "Checks and notes", (_SIGNAL,) * (result.signal is not None) + tuple(wording.checks(result))
    )
    stage = getattr(result.posterior, "settings", None) or type(result.posterior).__name__
    yield Section("Settings", (f"Full model: {stage}.", *result.path.paragraphs()))


def _accuracy(scores: pd.DataFrame | None) -> Section:
    heading = "How well it predicts"
    if scores is None:
        return Section(heading, ("This was not measured.",))
    cells = as_text(scores).rename(columns=lambda name: _SCORES[name][0])
    cells.insert(0, "Variables used", _MODELS)
    meanings = " ".join(" ".join(_SCORES[str(name)]) for name in scores)
    return Section(
        heading, (scores.attrs["note"], meanings), (), Table(cells, ("Variables used",), (0,))
    )


def _substitutes(result: Selection, substitutes: dict[str, tuple[str, ...]]) -> Section:
    meaning = "A substitute can take a selected variable's place and predict about as well."
    if not any(substitutes.values()):
        return Section("Substitutes", (f"{meaning} None was found.", *wording.ties(result)))
    rows = [
        ((name,), substitutes[name] or "none found")
        for name in result.selected
        if name in substitutes
    ]
    cells = pd.DataFrame(rows, columns=["Selected", "Could be replaced by"])
    return Section(
        "Substitutes", (meaning, *wording.ties(result)), table=Table(cells, tuple(cells.columns))
    )


def _wild_rows(result: Selection) -> Iterator[Section]:
    meaning = "A row is wild if its outcome, y, is so far off that it is probably a slip or a code."
    if result.outliers:
        yield Section("Wild rows", (meaning, wild_rows(result.outliers)))
    else:
        yield Section("Wild rows", (f"{meaning} No row was set aside as wild.",))


def _chains(result: Selection) -> Section:
    posterior: Any = result.posterior
    diagnostics: Any = result.diagnostics
    verdict = "Yes: longer runs are unlikely to change the answer."
    if reason := why_unsettled(result):
        verdict = f"Not fully. {reason} Longer runs may change the answer."
    elif len(result.path.subsets) == 1:
        verdict = "No search was made, so the answer does not rest on them."
    elif not diagnostics.table()["rhat"].max() <= _AGREEING_RHAT:
        verdict += " But the chains differ in detail, so some intervals may be too narrow."
    meaning = (
        "The full model was fitted by random simulation, in separate runs called chains. Monte "
        "Carlo error is the part of the fit that is due to that randomness. R-hat compares the "
        "chains, and is near 1 when they agree. Effective draws are the number of independent "
        "tries that they are worth. In the table, f is the prediction at a row, and "
        "sigma is the size of the noise."
    )
    figures = diagnostics.table()
    cells = pd.DataFrame(
        {
            "Quantity": figures.index,
            "R-hat": figures["rhat"].map("{:.2f}".format),
            "Effective draws": figures["ess"].map("{:,.0f}".format),
        }
    )
    has_trace = diagnostics.sigma_rhat is not None and hasattr(posterior, "plot_sigma")
    caption = (
        "Sigma in each chain. After the warm-up, which is not used, the chains should overlap. "
        "Least squares is the noise that a straight-line model leaves."
    )
    trace = Plot(partial(_trace, posterior), caption)
    paragraphs = (verdict, meaning, *filter(None, [" ".join(wording.chains(result))]))
    return Section(
        "Can the chains be trusted?", paragraphs, (trace,) * has_trace, Table(cells, ("Quantity",))
    )


def _losses(result: Selection) -> Section:
    caption = "How much more each subset loses than the best one does: lower is better."
    reading = (
        "The search tried larger and larger subsets of the variables. Each row is one, shown by "
        "its change from the row above. r2 is the share of the variation in the full model's "
        f"predictions that it reproduces, which is not its accuracy. {wording.loss_meaning(result)}"
    )
    cells = result.readable_table().drop(columns="", errors="ignore")
    return Section(
        "In detail: what each subset loses",
        (reading, wording.closeness(result), wording.rule(result)),
        (Plot(partial(_loss_plot, result), caption),),
        Table(cells, ("change",), (result.position,)),
    )


def _loss_plot(result: Selection) -> Any:
    """The table names the subsets, so their sizes do here."""
    ax = result.plot(axes_or_new(None, (WIDTH, 3.4)))
    ticks = np.asarray(ax.get_xticks(), int)
    sizes, step = (
        result.path.sizes[len(result.path.sizes) - 1 - ticks.max() :],
        -(-len(ticks) // 10),
    )
    ax.set_xticks(ticks[::step], sizes[ticks[::step]], rotation=0, ha="center")
    ax.set_xlabel("size of the subset")
    ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1))
    return ax


def _trace(posterior: Any) -> Any:
    ax = posterior.plot_sigma(axes_or_new(None, (WIDTH, 2.6)))
    # The first sweeps would flatten the rest.
    top = max(posterior.sigma.max(), getattr(posterior, "least_squares_sigma", None) or 0)
    ax.set_ylim(0.8 * posterior.sigma.min(), 1.2 * top or 1)
    return ax
