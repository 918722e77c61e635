"""Which other variables could stand in for a selected one, and which other subsets nearly tie."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fitfit_jax.selection.loss.posterior import LossPosterior, distances_on
from fitfit_jax.selection.loss.rule import SizeRule
from fitfit_jax.selection.search.association import Associations
from fitfit_jax.selection.search.candidates import Candidate, Names, variables_of
from fitfit_jax.selection.search.cross_fitting import CrossFitter

_FIRST_TRIES = 2
_LEEWAY = 1.5  # a factor on the tolerance, of the size by which seeds move a loss near it


def find_substitutes(
    draws: Any, loss: LossPosterior, rule: SizeRule
) -> tuple[dict[str, Names], tuple[Names, ...]]:
    """For each variable or group that `rule` selects, those that could replace it; and the subsets
    that result, with any of another size that `rule` all but selects. Both come best first.

    A substitute wins back at least half of what the subset would lose with neither, and falls short
    by no more than the tolerance. The likeliest are tried in growing rounds, until one finds none.
    """
    path, plan = loss.path, loss.path.plan
    position, means = loss.chosen(rule), loss.values.mean(axis=0)
    selected = path.subsets[position]
    members = [c for c in plan.candidates.open if c.variables[0] in selected]
    fitter = CrossFitter(path.sample, plan.family, path.loss, plan.scoring, plan.seed, draws)

    def swapped(old: Candidate, *new: Candidate) -> Names:
        kept = [each for c in members for each in (new if c == old else [c])]
        return variables_of([*plan.candidates.kept, *kept])

    def mean_losses(subsets: Sequence[Names]) -> np.ndarray:
        fits = fitter.cross_fit(subsets, like=selected)
        return distances_on(path, draws, fits, path.loss).mean(axis=0)

    untried, limits = dict(_rivals(loss, position, members)), {}
    if untried:
        halfway = (means[position] + mean_losses([swapped(old) for old in untried])) / 2
        most = np.minimum(halfway, means[position] + loss.allowance(rule).mean())
        limits = dict(zip(untried, most, strict=True))

    sizes = {loss.chosen(rule.widened(factor)) for factor in (1 / _LEEWAY, _LEEWAY)} - {position}
    alternatives = {path.subsets[other]: means[other] for other in sizes}
    found: dict[str, dict[str, float]] = {member.name: {} for member in members}
    count = _FIRST_TRIES
    while swaps := [(old, new) for old, rivals in untried.items() for new in rivals[:count]]:
        hopeful = {}
        for (old, new), mean in zip(swaps, mean_losses([swapped(*s) for s in swaps]), strict=True):
            if mean <= limits[old]:
                found[old.name][new.name] = alternatives[swapped(old, new)] = mean
                hopeful[old] = untried[old][count:]
        untried, count = hopeful, 2 * count
    return {name: _best_first(each) for name, each in found.items()}, _best_first(alternatives)


def _rivals(
    loss: LossPosterior, position: int, members: list[Candidate]
) -> Iterator[tuple[Candidate, list[Candidate]]]:
    """Each member's look-alikes. The last to enter also meets those that come next and gain half as
    much, however unlike it they are."""
    path, gains = loss.path, -np.diff(np.mean(loss.values**2, axis=0))
    others = [c for c in path.plan.candidates.open if c not in members]
    later = zip(path.subsets[position + 1 :], gains[position:], strict=True)
    close = {
        n for subset, gain in later if position and gain > gains[position - 1] / 2 for n in subset
    }
    associations = Associations(path.sample)
    for member in members:
        is_last = member.variables[0] not in path.subsets[position - 1]
        runners_up = [c for c in others if is_last and c.variables[0] in close]
        if rivals := list(dict.fromkeys(runners_up + associations.look_alikes(member, others))):
            yield member, rivals


def _best_first(losses: dict) -> tuple:
    return tuple(sorted(losses, key=losses.__getitem__))
