"""Which other variables could stand in for a selected one, and which other subsets nearly tie."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fitfit_jax.selection.loss.posterior import LossPosterior, distances_on
from fitfit_jax.selection.loss.rule import SizeRule
from fitfit_jax.selection.search.association import Associations
from fitfit_jax.selection.search.candidates import Candidate, Names, variables_of
from fitfit_jax.selection.search.cross_fitting import CrossFitter
from fitfit_jax.selection.search.path import SearchPath

_FIRST_TRIES = 2
_LEFT_TO_GAIN = 0.2  # of the tolerance
_LEEWAY = 1.5  # a factor on the tolerance, of the size by which seeds move a loss near it


def find_substitutes(
    draws: Any, loss: LossPosterior, rule: SizeRule
) -> tuple[dict[str, Names], tuple[Names, ...]]:
    """For each variable or group that `rule` selects, those that could replace it; and the subsets
    that result, with any of another size that `rule` all but selects. Both come best first.

    A substitute falls short by no more than the tolerance. It is next in line, or else wins back at
    least half of what the subset would lose with neither. The likeliest are tried in growing
    rounds, until one finds none.
    """
    path, plan = loss.path, loss.path.plan
    position, means = loss.chosen(rule), loss.values.mean(axis=0)
    selected = path.subsets[position]
    members = [c for c in plan.candidates.open if c.variables[0] in selected]
    fitter = _fitter(path, draws)

    def swapped(old: Candidate, *new: Candidate) -> Names:
        kept = [each for c in members for each in (new if c == old else [c])]
        return variables_of([*plan.candidates.kept, *kept])

    def mean_losses(subsets: Sequence[Names]) -> np.ndarray:
        fits = fitter.cross_fit(subsets, like=selected)
        return distances_on(path, draws, fits, path.loss).mean(axis=0)

    allowance = loss.allowance(rule).mean()
    in_line = _next_in_line(loss, allowance)
    untried, halfway = dict(_rivals(loss, position, members, in_line)), {}
    if untried:
        without = mean_losses([swapped(old) for old in untried])
        halfway = dict(zip(untried, (means[position] + without) / 2, strict=True))

    sizes = {loss.chosen(rule.widened(factor)) for factor in (1 / _LEEWAY, _LEEWAY)} - {position}
    alternatives = {path.subsets[other]: means[other] for other in sizes}
    found: dict[str, dict[str, float]] = {member.name: {} for member in members}
    count = _FIRST_TRIES
    while swaps := [(old, new) for old, rivals in untried.items() for new in rivals[:count]]:
        rest = {old: rivals[count:] for old, rivals in untried.items()}
        hopeful = {old: [c for c in rest[old] if c.variables[0] in in_line] for old in rest}
        for (old, new), mean in zip(swaps, mean_losses([swapped(*s) for s in swaps]), strict=True):
            is_useful = new.variables[0] in in_line or mean <= halfway[old]
            if is_useful and mean <= means[position] + allowance:
                found[old.name][new.name] = alternatives[swapped(old, new)] = mean
                hopeful[old] = rest[old]
        untried, count = hopeful, 2 * count
    return {name: _best_first(each) for name, each in found.items()}, _best_first(alternatives)


def losses_without(draws: Any, path: SearchPath, subset: Names) -> np.ndarray:
    """Draws x variables: the loss of a subset less each of its variables in turn."""
    if not subset:
        return np.zeros((1, 0))
    smaller = [tuple(name for name in subset if name != left_out) for left_out in subset]
    return distances_on(
        path, draws, _fitter(path, draws).cross_fit(smaller, like=subset), path.loss
    )


def _fitter(path: SearchPath, draws: Any) -> CrossFitter:
    plan = path.plan
    return CrossFitter(path.sample, plan.family, path.loss, plan.scoring, plan.seed, draws)


def _next_in_line(loss: LossPosterior, allowance: float) -> set[str]:
    """The variables that the path takes up while it still has something to gain."""
    means = loss.values.mean(axis=0)[: loss.best + 1]
    (short,) = np.nonzero(means - means[-1] > _LEFT_TO_GAIN * allowance)
    return set().union(*loss.subsets[: short.max(initial=-1) + 2])


def _rivals(
    loss: LossPosterior, position: int, members: list[Candidate], in_line: set[str]
) -> Iterator[tuple[Candidate, list[Candidate]]]:
    """Each member's look-alikes. The last to enter also meets those next in line, and any that
    gain half as much, however unlike it they are."""
    path, gains = loss.path, -np.diff(np.mean(loss.values**2, axis=0))
    others = [c for c in path.plan.candidates.open if c not in members]
    later = zip(path.subsets[position + 1 :], gains[position:], strict=True)
    close = in_line | {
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
