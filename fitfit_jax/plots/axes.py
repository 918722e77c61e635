"""What every plot shares: its axes, and labels that stay as they were written."""

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from fitfit_jax.data.visible import visible

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LONGEST_LABEL = 32
PANELS_A_ROW = 3


def axes_or_new(ax: "Axes | None", size: tuple[float, float] = (7.0, 4.5)) -> "Axes":
    """The caller's axes, or new ones in a figure of `size` inches."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    _, new = pyplot.subplots(figsize=size, layout="constrained")
    new.spines[["top", "right"]].set_visible(False)
    return new


def panels(axes: Any, count: int) -> np.ndarray:
    """So many of the caller's axes, or new ones in rows. Any that are left over are hidden."""
    if axes is None:
        from matplotlib import pyplot

        across, down = min(max(count, 1), PANELS_A_ROW), max(-(-count // PANELS_A_ROW), 1)
        size = (1 + 3 * across, 0.3 + 2.8 * down)
        axes = pyplot.subplots(down, across, figsize=size, sharey=True, layout="constrained")[1]
    axes = np.ravel(axes)
    if len(axes) < count:
        raise ValueError(f"There are {count} curves: pass that many axes, not {len(axes)}.")
    for ax in axes[count:]:
        ax.set_visible(False)
    return axes[:count]


def wrapped(text: object, width: int, most_lines: int = 3) -> str:
    """`literal` on several lines. A text that is too long even so keeps its start and its end."""
    line, room = visible(" ".join(str(text).split())), width * most_lines
    lines = textwrap.wrap(line[:room], width) or [""]
    if len(line) > room or len(lines) > most_lines:
        start = line[: width // 2] * (most_lines == 1)
        lines = [*lines[: most_lines - 1], f"{start}…{line[len(start) + 1 - width :]}"]
    return "\n".join(lines).replace("$", r"\$")


def literal(text: object, longest: int = LONGEST_LABEL) -> str:
    """A user's text as a one-line label that Matplotlib will not parse as mathematics."""
    line = visible(" ".join(str(text).split()))
    if len(line) > longest:
        line = line[: longest - 1] + "…"
    return line.replace("$", r"\$")
