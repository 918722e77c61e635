"""What the page says about ABC forests."""

from collections.abc import Iterator

import pandas as pd

from fitfit_jax.abc.result import AbcResult
from fitfit_jax.reports.sections import Plot, Section, Table


def abc_sections(result: AbcResult) -> Iterator[Section]:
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
    adapted = (
        "Each round of subsets built on the best forests of the rounds before. By default, "
        "chains run longer than this while the signal is faint."
    )
    yield Section("Settings", (settings, adapted) if result.recipe.adaptive else (settings,))


def _inclusion(result: AbcResult) -> Section:
    cells = result.readable_table().drop(columns="", errors="ignore")
    caption = "The most used variables. Those that reach the dashed line are selected."
    num_hidden = len(result.inclusion) - len(cells)
    return Section(
        "How often each variable is used",
        (f"The table leaves out the {num_hidden:,} least used.",) if num_hidden else (),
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
            "share of forests": models["probability"].map("{:.2f}".format),
        }
    )
    return Section(heading, table=Table(cells, ("variables used",)))
