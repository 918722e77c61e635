"""What `select` returns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fitfit_jax.data.display import Displayed, as_text, rounded
from fitfit_jax.data.encoder import Encoder
from fitfit_jax.data.response import Outcome
from fitfit_jax.models.bart.posterior import BartPosterior
from fitfit_jax.models.diagnostics import Diagnostics
from fitfit_jax.models.predictions import as_prediction
from fitfit_jax.models.protocol import Posterior
from fitfit_jax.selection import wording
from fitfit_jax.selection.explaining import Explaining
from fitfit_jax.selection.loss.posterior import LossPosterior
from fitfit_jax.selection.loss.rule import SHARE, SizeRule
from fitfit_jax.selection.search.candidates import Names
from fitfit_jax.selection.search.fitted import FittedSurrogate
from fitfit_jax.selection.search.path import SearchPath
from fitfit_jax.selection.signal.check import SignalCheck
from fitfit_jax.selection.substitutes import find_substitutes
from fitfit_jax.selection.trial import Recorded, Trial

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_VERY_PROBABLE = 0.95


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Explaining, Displayed):
    """The selected variables, and the evidence for them.

    `distances` is the loss posterior or, for a model with no draws, the losses against its fit.
    `signal` is None if it was not checked, and `diagnostics` if there were no Markov chains.
    `substitutes` maps each selected variable to those that could replace it, and `alternatives`
    are the subsets that one such swap gives, or a tolerance half as large again or two thirds as
    large, best first. For a binary outcome, probabilities are of `classes[1]`.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, _, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> result = ff.select(X, y, model=ff.Bart(num_trees=20), surrogate=ff.Linear())
        >>> result.predict(X[list(result.selected)]).shape
        (200,)
        >>> result.choose(tolerance=1.8).selected
        ('x1',)
    """

    posterior: Posterior
    distances: LossPosterior
    rule: SizeRule
    has_draws: bool
    is_approximate: bool
    signal: SignalCheck | None
    diagnostics: Diagnostics | None
    substitutes: dict[str, Names] | None
    classes: tuple | None
    num_merged: int = 0  # rows that only repeated an earlier one
    alternatives: tuple[Names, ...] | None = None
    reading: tuple[str, ...] = ()  # how y was read, in words
    trial: Trial | None = None
    rows_fitted: tuple[int, int] | None = None  # and all the rows, if a sample was enough

    @property
    def selected(self) -> Names:
        """The names, in the order in which they entered the path."""
        return self.surrogate.variables

    @property
    def outliers(self) -> tuple[Any, ...]:
        """The labels of the rows that the first stage judged wild, and so did not fit."""
        return self.posterior.outliers if isinstance(self.posterior, BartPosterior) else ()

    @property
    def variance_drivers(self) -> Names:
        """The variables that are not selected, but very probably change the spread of y."""
        if not isinstance(self.posterior, BartPosterior):
            return ()
        inclusion, effects = self.posterior.spread_inclusion, self.posterior.design_effects
        found = inclusion.index[inclusion >= _VERY_PROBABLE]
        # The spread counts rows, so it credits any variable that tells unlike clusters apart.
        return tuple(n for n in found if n not in self.selected and effects.get(n, 1) < 2)

    @property
    def path(self) -> SearchPath:
        return self.distances.path

    @property
    def loss(self) -> LossPosterior | None:
        """The posterior of each subset's loss. None if the first stage has no draws."""
        return self.distances if self.has_draws else None

    @property
    def position(self) -> int:
        """Where the selected subset stands on the path."""
        return self.distances.chosen(self.rule)

    @property
    def probability(self) -> float:
        """The posterior probability that the selected subset is close to the best."""
        return float(self.distances.chances(self.rule, self.distances.values)[self.position])

    @property
    def surrogate(self) -> FittedSurrogate:
        """The function of the selected variables that stands in for the first stage."""
        return self.path.surrogates[self.position]

    @property
    def chain_choices(self) -> tuple[Names, ...]:
        """The subset on the path that each chain's draws alone would select."""
        if self.diagnostics is None:
            return ()
        chains = self.distances.by_chain(self.diagnostics.num_chains)
        return tuple(self.path.subsets[chain.chosen(self.rule)] for chain in chains)

    @property
    def encoder(self) -> Encoder:
        """How the columns of X were read."""
        return self.path.points.encoder

    @property
    def seed(self) -> int:
        return self.path.plan.seed

    @property
    def answer(self) -> str:
        """The result in plain words."""
        return wording.answer(self)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was checked, and what else is worth knowing."""
        return tuple(wording.notes(self))

    @property
    def warnings(self) -> tuple[str, ...]:
        """What calls for action, and which action."""
        return tuple(wording.warnings(self))

    @property
    def outcome(self) -> Outcome:
        return self.path.outcome

    def predict(self, points: Any, *, exposure: Any = None) -> Any:
        """f at each row of a table that needs only the selected columns.

        That is the mean, the probability if y is binary, a data frame of probabilities for more
        classes, or the median time. For counts it is the rate, unless `exposure` names a column or
        gives numbers.
        """
        return as_prediction(self.surrogate.predict(points), self, points, exposure)

    @cached_property
    def accuracy(self) -> pd.DataFrame | None:
        """How well the "selected" variables, "all" of them and "none" predict unseen rows.

        The first call repeats the whole method in folds, unless `held_out` rows were given. None
        if there is no way to tell, as for a model that arrived fitted.
        """
        return None if self.trial is None else self.trial.scores(self)

    def for_saving(self, accuracy: bool) -> "Selection":
        """With its `accuracy` in place of the rows that it comes from, which no file may hold."""
        scores = self.accuracy if accuracy or "accuracy" in vars(self) else None
        return replace(self, trial=None if scores is None else Recorded.of(scores, self.rule))

    def choose(
        self,
        tolerance: float | None = None,
        *,
        share: float = SHARE,
        probability: float | None = None,
    ) -> "Selection":
        """The selection under another rule, as in `LossPosterior.choose`. Nothing is refitted, so
        `substitutes` and `alternatives` are None until `with_substitutes` is called."""
        rule = SizeRule(tolerance, share, probability)
        unknown = replace(self, rule=rule, substitutes=None, alternatives=None)
        return self if rule == self.rule else unknown

    def with_substitutes(self) -> "Selection":
        """This selection with its `substitutes`, which takes a few more surrogate fits."""
        substitutes, alternatives = find_substitutes(self.posterior, self.distances, self.rule)
        return replace(self, substitutes=substitutes, alternatives=alternatives)

    def table(self) -> pd.DataFrame:
        """One row a subset: the columns of `path.table()` and `loss.table()`, and `selected`."""
        table = self.path.table()
        if self.has_draws:
            table = self.distances.table(self.rule)
            table.insert(list(table).index("variables") + 1, "r2", self.path.r2)
        return table.assign(selected=table.index == self.position)

    def plot(self, ax: "Axes | None" = None, *, excess: bool = True) -> "Axes":
        """Each subset's loss with its 95 % interval, the tolerance, and the selection."""
        return self.distances.plot(ax, excess=excess, **vars(self.rule))

    def paragraphs(self) -> list[str]:
        return [self.answer, *wording.how_to_read(self)]

    def footnotes(self) -> list[str]:
        return [*(f"Warning: {text}" for text in self.warnings), *self.notes]

    def readable_table(self) -> pd.DataFrame:
        table = self.table()
        shown = as_text(table.filter(["size", "cost", "change", "r2"]))
        shown[self.path.loss.label] = rounded(table["loss"])
        if self.has_draws:
            ends = rounded(pd.concat([table["loss_low"], table["loss_high"]]))
            shown["95 % interval"] = list(map("{} to {}".format, ends, ends[len(table) :]))
            shown["P(close to best)"] = table["probability"].map("{:.2f}".format)
        shown[""] = np.where(table["selected"], "<- selected", "")
        return shown
