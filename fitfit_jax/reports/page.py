"""`report`: the sections of a result, set into the page."""

import importlib.metadata
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2

from fitfit_jax.abc.result import AbcResult
from fitfit_jax.data.visible import visible
from fitfit_jax.io.atomic import replacing
from fitfit_jax.reports.abc import abc_sections
from fitfit_jax.reports.figures import image_address
from fitfit_jax.reports.sections import data_section
from fitfit_jax.reports.selection import selection_sections
from fitfit_jax.selection.result import Selection


def report(
    result: Any,
    path: str | os.PathLike[str],
    *,
    title: str = "Variable selection",
    notes: str | Iterable[str] = (),
    accuracy: bool = True,
) -> Path:
    """Write a result as one HTML page that needs no other file and no network. Returns its path.

    Args:
        result: What `select` or `abc_forest` returned.
        path: The file to write. An earlier one stays whole until the page is complete.
        title: The heading.
        notes: Sentences on where the data came from.
        accuracy: Whether to show a selection's `accuracy`, which takes time to measure.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, _, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> result = ff.select(X, y, model=ff.Bart(num_trees=20), surrogate=ff.Linear())
        >>> print(ff.report(result, "report.html", title="What predicts y?", accuracy=False).name)
        report.html
    """
    if not isinstance(result, Selection | AbcResult):
        raise TypeError(
            "report takes the result of select or abc_forest and then a path, "
            f"not a {type(result).__name__}."
        )
    is_selection = isinstance(result, Selection)
    sections = [
        *(
            selection_sections(result, accuracy)
            if isinstance(result, Selection)
            else abc_sections(result)
        ),
        data_section(result.encoder, (notes,) if isinstance(notes, str) else tuple(notes)),
    ]
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("fitfit_jax.reports", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: type(value)(visible(value)) if isinstance(value, str) else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = pages.get_template("page.html").render(
        title=title,
        result=result,
        sections=sections,
        is_selection=is_selection,
        image_address=image_address,
        version=importlib.metadata.version("fitfit-jax"),
    )
    with replacing(path) as file:
        file.write(page.encode())
    return Path(path)
