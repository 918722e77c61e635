"""A search's options, checked before any slow work starts."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np

from fitfit_jax.data.checks import check_choice, check_count
from fitfit_jax.data.design import Design
from fitfit_jax.data.response import Outcome
from fitfit_jax.data.sampling import sample_rows
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.models.adapters.external import checked_values
from fitfit_jax.selection.search.candidates import Candidates, Costs, Groups
from fitfit_jax.selection.search.cross_fitting import Scoring
from fitfit_jax.selection.search.sample import MAX_POINTS, Sample
from fitfit_jax.selection.search.strategies import check_feasible, count_subsets
from fitfit_jax.surrogates.protocol import Surrogate
from fitfit_jax.surrogates.soft.family import SoftTrees

Method = Literal["auto", "forward", "backward", "exhaustive"]


@dataclass(frozen=True, eq=False)
class SearchPlan:
    """What to search, how, and at which `rows` of the caller's `num_offered` points."""

    points: Design
    rows: np.ndarray
    shares: np.ndarray
    num_offered: int
    candidates: Candidates
    method: Method
    family: Surrogate
    scoring: Scoring
    max_size: int | None
    seed: int

    @classmethod
    def of(
        cls,
        offered: Design,
        weights: np.ndarray,
        *,
        method: Method = "auto",
        surrogate: Any = None,
        scoring: Scoring = "held_out",
        max_size: int | None = None,
        keep: str | Iterable[str] = (),
        groups: Groups = None,
        costs: Costs = None,
        max_points: int | None = MAX_POINTS,
        seed: int,
    ) -> "SearchPlan":
        """The arguments are those of `search`."""
        check_choice("method", method, get_args(Method))
        check_choice("scoring", scoring, get_args(Scoring))
        check_count("seed", seed, least=0)
        if max_points is not None:
            check_count("max_points", max_points, least=2)
        rows, shares = sample_rows(weights, max_points, seed)
        points = offered.take(rows)
        candidates = Candidates.of(points, keep, groups, costs)
        if max_size is not None:
            check_count("max_size, which includes keep,", max_size, least=len(candidates.kept))
        family = as_family(surrogate)
        plan = cls(
            points, rows, shares, len(offered), candidates, method, family, scoring, max_size, seed
        )
        check_feasible(method, len(candidates.open), len(candidates.kept), plan.most_added)
        return plan

    def at(self, offered: Design, weights: np.ndarray) -> "SearchPlan":
        """The same search at other points. It samples them if they are many, or its own were."""
        most = len(self.rows) if len(self.rows) < self.num_offered else MAX_POINTS
        rows, shares = sample_rows(weights, most, self.seed)
        return replace(
            self, points=offered.take(rows), rows=rows, shares=shares, num_offered=len(offered)
        )

    @property
    def most_added(self) -> int:
        """How many candidates a subset may hold beside those that are kept."""
        num_open, num_kept = len(self.candidates.open), len(self.candidates.kept)
        return num_open if self.max_size is None else min(num_open, self.max_size - num_kept)

    @property
    def num_subsets(self) -> int | None:
        return count_subsets(self.method, len(self.candidates.open), self.most_added)

    def sample(self, target: Any, outcome: Outcome) -> Sample:
        """The points with a first stage's fit at them."""
        target = checked_values(target, outcome, "The first stage's predictions")
        if target.shape[: 1 if OUTCOMES[outcome].has_outputs else None] != self.rows.shape:
            raise ValueError(
                f"The first stage predicted shape {target.shape} at {len(self.rows):,} points. "
                "It must give one number for each."
            )
        return Sample(self.points, target, self.shares, outcome)


def as_family(surrogate: Any) -> Surrogate:
    """Soft trees for None, and a scikit-learn regressor wrapped as a family."""
    if surrogate is None:
        return SoftTrees()
    if isinstance(surrogate, type):
        raise TypeError(f"surrogate is a class: pass an instance, such as {surrogate.__name__}().")
    if hasattr(surrogate, "get_params"):
        from fitfit_jax.surrogates.scikit import ScikitLearn

        surrogate = ScikitLearn(surrogate)
    if not (hasattr(surrogate, "fit") and hasattr(surrogate, "predict")):
        raise TypeError(
            f"surrogate must be a family such as SoftTrees() or BigTree(), not {surrogate!r}."
        )
    if not isinstance(surrogate, Hashable):
        raise TypeError("surrogate must be hashable: make it a @dataclass(frozen=True).")
    return surrogate  # type: ignore[return-value]
