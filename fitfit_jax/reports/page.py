"""`report`: the sections of a result, set into the page."""

import importlib.metadata
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2

from fitfit_jax.data.visible import visible
from fitfit_jax.io.atomic import replacing
from fitfit_jax.reports.figures import image_address
from fitfit_jax.reports.sections import sections_of


def report(
    result: Any,
    path: str | os.PathLike[str],
    *,
    title: str = "Variable selection",
    notes: str | Iterable[str] = (),
) -> Path:
    """Write a result as one HTML page that needs no other file and no network. Returns its path.

    Args:
        result: What `select` or `abc_forest` returned.
        path: The file to write. An earlier one stays whole until the page is complete.
        title: The heading.
        notes: Sentences on where the data came from.
    """
    sections = sections_of(result, (notes,) if isinstance(notes, str) else tuple(notes))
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
        image_address=image_address,
        version=importlib.metadata.version("fitfit-jax"),
    )
    with replacing(path) as file:
        file.write(page.encode())
    return Path(path)
