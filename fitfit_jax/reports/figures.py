"""Plots as bytes, for files and pages."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any

from fitfit_jax.data.visible import visible

Draw = Callable[[], Any]
WIDTH = 4.6  # inches, at which a plot's text can still be read on a phone

# Text stays text, for the viewer's fonts to show any script. The salt keeps files reproducible.
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "fitfit", "savefig.bbox": "tight"}


def render(draw: Draw, file_format: str) -> bytes:
    """The figure of the axes that `draw` returns. No window opens, and no figure stays open."""
    from matplotlib import pyplot

    file = io.BytesIO()
    with pyplot.ioff(), pyplot.rc_context(_STYLE), warnings.catch_warnings():
        figure = draw().figure
        try:
            if file_format != "svg":
                figure.savefig(file, format=file_format, dpi=150)
                return file.getvalue()
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            figure.savefig(file, format="svg", metadata={"Date": None})
            return visible(file.getvalue().decode()).encode()
        finally:
            pyplot.close(figure)


def image_address(draw: Draw) -> str:
    """A plot as a `data:` address. As an image, nothing in it can act on the page."""
    return f"data:image/svg+xml;base64,{base64.b64encode(render(draw, 'svg')).decode()}"
