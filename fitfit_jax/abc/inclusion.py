"""The inclusion table that ABC and the exact methods all give."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from fitfit_jax.data.display import Displayed
from fitfit_jax.data.encoder import Encoder
from fitfit_jax.data.table import listed
from fitfit_jax.plots.inclusion import plot_inclusion

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_MODELS = 1_000
_ROWS_SHOWN = 10


class Tally(NamedTuple):
    """Three estimates for each variable, and the most probable models as rows of flags."""

    inclusion: np.ndarray
    mc_error: np.ndarray
    membership: np.ndarray
    models: np.ndarray
    model_probability: np.ndarray

    @classmethod
    def of_draws(cls, used: np.ndarray, subset: np.ndarray, mc_error: np.ndarray) -> "Tally":
        """Count draws x variables of flags."""
        common = Counter(row.tobytes() for row in np.packbits(used, axis=1)).most_common(MAX_MODELS)
        packed = np.frombuffer(b"".join(model for model, _ in common), np.uint8)
        by_model = packed.reshape(len(common), -(-used.shape[1] // 8))
        models = np.unpackbits(by_model, axis=1, count=used.shape[1]).astype(bool)
        probability = np.array([count / len(used) for _, count in common])
        return cls(shares(used), mc_error, shares(subset), models, probability)


def shares(flags: np.ndarray) -> np.ndarray:
    """The share of the rows that flag each column: NaN if there are no rows."""
    return flags.mean(axis=0) if len(flags) else np.full(flags.shape[1], np.nan)


class InclusionResult(Displayed):
    """Inclusion probabilities, and the variables whose probability reaches `threshold`.

    `copies` maps each variable that was set aside as a copy to the one that stands for it.
    """

    threshold: float
    copies: dict[str, str]

    if TYPE_CHECKING:  # each is a field in one subclass, and is computed in the other

        @property
        def encoder(self) -> Encoder: ...

        @property
        def tally(self) -> Tally: ...

    @property
    def inclusion(self) -> pd.Series:
        """The probability that the model uses each variable: that a forest splits on it."""
        return self._by_variable("inclusion")

    @property
    def mc_error(self) -> pd.Series:
        """The Monte Carlo standard error of `inclusion`."""
        return self._by_variable("mc_error")

    @property
    def membership(self) -> pd.Series:
        """The probability that each variable is in the subset, whether it is used or not."""
        return self._by_variable("membership")

    @property
    def selected(self) -> tuple[str, ...]:
        """In the order of the columns. A threshold of 0.5 gives the median probability model."""
        return self._names(self._is_selected())

    @property
    def answer(self) -> str:
        """The result in plain words."""
        total, rule = len(self.encoder.names), f"an inclusion of {self.threshold:g}"
        if not self.selected:
            return f"Nothing is selected: no variable reaches {rule}."
        verb = "reaches" if len(self.selected) == 1 else "reach"
        if (self.tally.inclusion[self._is_selected()] < self.threshold).any():
            rule += ", alone or with near-copies"
        return (
            f"{len(self.selected):,} of {total:,} variables {verb} {rule}: {listed(self.selected)}."
        )

    @property
    def notes(self) -> tuple[str, ...]:
        """How the probabilities came about, and what else is worth knowing."""
        return tuple(self._notes())

    @property
    def warnings(self) -> tuple[str, ...]:
        """What calls for action, and which action."""
        return tuple(self._warnings())

    def table(self) -> pd.DataFrame:
        """One row a variable: the selected ones first, and by their inclusion."""
        table = pd.concat([self.inclusion, self.mc_error, self.membership], axis=1)
        table["selected"] = self._is_selected()
        return table.sort_values(["selected", "inclusion"], ascending=False).reset_index()

    def models(self, count: int = 10) -> pd.DataFrame:
        """The most probable sets of used variables, up to the 1,000 that are kept."""
        models = [self._names(flags) for flags in self.tally.models[:count]]
        probability = self.tally.model_probability[:count]
        return pd.DataFrame(
            {"variables": models, "size": list(map(len, models)), "probability": probability}
        )

    def plot(self, ax: "Axes | None" = None, *, max_variables: int = 25) -> "Axes":
        """The highest inclusion probabilities, with two Monte Carlo errors either side."""
        return plot_inclusion(self.table(), self.threshold, max_variables, ax)

    def paragraphs(self) -> list[str]:
        return [self.answer]

    def footnotes(self) -> list[str]:
        rest = self.table()["inclusion"][len(self.readable_table()) :]
        hidden = f"Not shown: {len(rest):,} more, with inclusion up to {rest.max():.2f}."
        return [hidden] * bool(len(rest)) + [f"Warning: {w}" for w in self.warnings] + [*self.notes]

    def readable_table(self) -> pd.DataFrame:
        table = self.table().head(max(_ROWS_SHOWN, len(self.selected) + 3))
        shown = table[["inclusion", "mc_error", "membership"]].map("{:.2f}".format)
        shown.insert(0, "variable", table["variable"])
        shown[""] = np.where(table["selected"], "<- selected", "")
        return shown.rename(columns={"mc_error": "MC error"})

    def _is_selected(self) -> np.ndarray:
        return self.tally.inclusion >= self.threshold

    def _notes(self) -> Iterator[str]:
        if self.copies:
            pairs = [f"{copy} (of {original})" for copy, original in self.copies.items()]
            yield f"Set aside as copies that would serve equally well: {listed(pairs)}."
        yield from self.encoder.notes()

    @abstractmethod
    def _warnings(self) -> Iterator[str]: ...

    def _undecided(self, advice: str) -> Iterator[str]:
        close = abs(self.tally.inclusion - self.threshold) < 2 * self.tally.mc_error
        if close.any():
            names = listed(self._names(close))
            yield f"Within two Monte Carlo errors of the threshold: {names}. {advice}"

    def _by_variable(self, field: str) -> pd.Series:
        index = pd.Index(self.encoder.names, name="variable")
        return pd.Series(getattr(self.tally, field), index, name=field, copy=True)

    def _names(self, flags: np.ndarray) -> tuple[str, ...]:
        return tuple(self.encoder.names[position] for position in np.flatnonzero(flags))
