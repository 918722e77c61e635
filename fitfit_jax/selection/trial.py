"""Where a selection's held-out scores come from."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from fitfit_jax.selection.loss.rule import SizeRule

MODELS = pd.Index(["selected", "all", "none"], name="variables")


class Trial(Protocol):
    def scores(self, result: Any) -> pd.DataFrame | None:
        """A row for each of the `MODELS`. Its `attrs["note"]` says how they were measured."""


@dataclass(frozen=True, eq=False)
class Recorded:
    """Scores that were measured under one rule, and hold for no other."""

    columns: dict[str, np.ndarray]
    note: str
    rule: SizeRule

    @classmethod
    def of(cls, scores: pd.DataFrame, rule: SizeRule) -> "Recorded":
        return cls({str(k): v.to_numpy() for k, v in scores.items()}, scores.attrs["note"], rule)

    def scores(self, result: Any) -> pd.DataFrame | None:
        table = pd.DataFrame(self.columns, MODELS)
        table.attrs["note"] = self.note
        return table if result.rule == self.rule else None
