"""A function of the variables, with its posterior, at the points that matter."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fitfit_jax.data.checks import check_share
from fitfit_jax.data.design import Design
from fitfit_jax.data.sampling import sample_rows
from fitfit_jax.likelihoods.kind import Kind
from fitfit_jax.runtime.batching import in_pieces

_BLOCK_VALUES = 1 << 23


@dataclass(frozen=True, eq=False)
class Function:
    """`evaluate` gives versions x rows, or versions x rows x classes. The first version is the
    estimate, and the others, of which there may be none, are posterior draws."""

    evaluate: Callable[[Design], np.ndarray]
    num_versions: int
    points: Design
    shares: np.ndarray
    kind: Kind
    classes: tuple | None = None  # if f has an axis for them

    @property
    def num_outputs(self) -> int:
        return len(self.classes) if self.classes else 1

    def on_at_most(self, count: int) -> "Function":
        rows, shares = sample_rows(self.shares, count, seed=0)
        return replace(self, points=self.points.take(rows), shares=shares)

    def changed(
        self, rows: np.ndarray, changes: dict[int, np.ndarray], additive: bool = False
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Versions x outputs x rows, block after block, with some variables set to other values.

        `additive` asks for the scale on which the model adds effects up.
        """
        size = max(_BLOCK_VALUES // (self.num_versions * self.num_outputs), 256)
        for block in in_pieces(range(len(rows)), min(size, 4096)):
            own = slice(block.start, block.stop)
            points = replace(self.points.take(rows[own]), source=None)
            for variable, values in changes.items():
                points.values[:, variable] = values[own]
            f = self.evaluate(points)
            yield own, np.atleast_3d(self.kind.to_additive(f) if additive else f).swapaxes(1, 2)


def summarised(versions: np.ndarray, level: float, index: Any = None) -> pd.DataFrame:
    """The estimate and an equal-tailed interval of each column. With no draws, its ends are NaN."""
    check_share("level", level)
    draws = versions[1:] if len(versions) > 1 else np.full_like(versions, np.nan)
    lower, upper = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
    return pd.DataFrame({"mean": versions[0], "lower": lower, "upper": upper}, index)
