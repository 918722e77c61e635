"""What the page says about each kind of result."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from fitfit_jax.abc.result import AbcResult
from fitfit_jax.data.encoder import Encoder
from fitfit_jax.reports.figures import Draw
from fitfit_jax.selection.result import Selection


class Plot(NamedTuple):
    draw: Draw
    caption: str


class Table(NamedTuple):
    """Cells of text, or tuples of names. The `marked` rows stand out."""

    cells: pd.DataFrame
    words: tuple[str, ...]  # the columns that are not numbers
    marked: tuple[int, ...] = ()


class Section(NamedTuple):
    heading: str
    paragraphs: tuple[str, ...] = ()
    plots: tuple[Plot, ...] = ()
    table: Table | None = None


def sections_of(result: Any, notes: tuple[str, ...]) -> list[Section]:
    """Everything below the answer. `notes` say where the data came from."""
    if isinstance(result, Selection):
        sections = _of_selection(result)
    elif isinstance(result, AbcResult):
        sections = _of_abc(result)
    else:
        raise TypeError(
            "report takes the result of select or abc_forest and then a path, "
            f"not a {type(result).__name__}."
        )
    return [*sections, _data(result.encoder, notes)]


def _of_selection(result: Selection) -> Iterator[Section]:
    if len(result.path.subsets) > 1:
        yield _losses(result)
    if result.substitutes:
        yield _substitutes(result.substitutes)
    yield _checks(result)
    stage = getattr(result.posterior, "settings", None) or type(result.posterior).__name__
    yield Section("Settings", (f"First stage: {stage}.", *result.path.paragraphs()))


def _losses(result: Selection) -> Section:
    caption = (
        "What each subset loses against the model that uses every variable: lower is better. "
        "The ring marks the selection, and the dashed line the tolerance."
    )
    reading = (
        "Each row is a subset, shown by its change from the row above. r2 is the share of the "
        "variation in the full model's predictions that the subset reproduces."
    )
    cells = result.readable_table().drop(columns="", errors="ignore")
    return Section(
        "What each subset loses",
        (reading,),
        (Plot(result.plot, caption),),
        Table(cells, ("change",), (result.position,)),
    )


def _substitutes(substitutes: dict[str, tuple[str, ...]]) -> Section:
    rows = [((name,), others or "none found") for name, others in substitutes.items()]
    cells = pd.DataFrame(rows, columns=["selected", "could be replaced by"])
    meaning = (
        "A substitute can take a selected variable's place, and the loss rises by no more than "
        "the tolerance. Selection shows what predicts the outcome, not what causes it."
    )
    return Section("Substitutes", (meaning,), table=Table(cells, tuple(cells.columns)))


def _checks(result: Selection) -> Section:
    posterior: Any = result.posterior
    if result.diagnostics is None:
        return Section("Checks and diagnostics", result.notes)
    figures = result.diagnostics.table()
    cells = pd.DataFrame(
        {
            "quantity": figures.index,
            "R-hat": figures["rhat"].map("{:.2f}".format),
            "effective draws": figures["ess"].map("{:,.0f}".format),
        }
    )
    has_trace = result.diagnostics.sigma_rhat is not None and hasattr(posterior, "plot_sigma")
    caption = "The size of the noise in each chain. After the warm-up, the chains should overlap."
    plots = (Plot(posterior.plot_sigma, caption),) if has_trace else ()
    return Section("Checks and diagnostics", result.notes, plots, Table(cells, ("quantity",)))


def _of_abc(result: AbcResult) -> Iterator[Section]:
    if len(result.accepted):
        yield _inclusion(result)
        yield _models(result)
    paths = "Inclusion as fewer simulations are accepted. Level lines do not depend on epsilon."
    distances = "How far each simulation's outcome fell from the observed one."
    plots = (Plot(result.plot_paths, paths), Plot(result.plot_discrepancies, distances))
    yield Section("Checks and diagnostics", result.notes, plots)
    forest = result.recipe.forest
    settings = (
        f"Each simulation drew {forest.num_trees} trees, after {forest.num_warmup} sweeps on "
        f"{100 * result.recipe.train_share:g} % of the {result.design.num_rows:,} rows."
    )
    yield Section("Settings", (settings,))


def _inclusion(result: AbcResult) -> Section:
    cells = result.readable_table().drop(columns="", errors="ignore")
    caption = "The most probable variables. Those that reach the dashed line are selected."
    num_hidden = len(result.inclusion) - len(cells)
    return Section(
        "How probable each variable is",
        (f"The table leaves out the {num_hidden:,} least probable.",) if num_hidden else (),
        (Plot(result.plot, caption),),
        Table(cells, ("variable",), tuple(range(len(result.selected)))),
    )


def _models(result: AbcResult) -> Section:
    heading, models = "The most frequent models", result.models(5)
    models = models[(models["probability"] * len(result.accepted)).round() > 1]
    if models.empty:
        return Section(heading, ("No two accepted forests use the same set of variables.",))
    cells = pd.DataFrame(
        {
            "variables used": [names or "none" for names in models["variables"]],
            "probability": models["probability"].map("{:.2f}".format),
        }
    )
    return Section(heading, table=Table(cells, ("variables used",)))


def _data(encoder: Encoder, notes: tuple[str, ...]) -> Section:
    cells = pd.DataFrame(encoder.readings().items(), columns=["read as", "columns"])
    return Section("How the data was read", notes, table=Table(cells, tuple(cells.columns)))
