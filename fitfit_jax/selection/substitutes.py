"""Which other variables could stand in for a selected one."""

from typing import Any

from fitfit_jax.selection.loss.posterior import LossPosterior, distances_on
from fitfit_jax.selection.loss.rule import SizeRule
from fitfit_jax.selection.search.association import Associations
from fitfit_jax.selection.search.candidates import Names, variables_of
from fitfit_jax.selection.search.cross_fitting import CrossFitter

_FIRST_TRIES = 2


def find_substitutes(
    draws: Any, loss: LossPosterior, rule: SizeRule
) -> tuple[dict[str, Names], tuple[Names, ...]]:
    """For each variable or group that `rule` selects, those that could replace it; and the subsets
    that result. Both come best first.

    A substitute leaves the subset almost as likely to be close to the best. The variables most like
    the selected one are tried in growing rounds, until a round finds none.
    """
    path, plan = loss.path, loss.path.plan
    position = loss.chosen(rule)
    selected = set(path.subsets[position])
    needed = rule.level * max(loss.chances(rule, loss.values)[position], 1 - rule.level)
    members = [c for c in plan.candidates.open if selected.issuperset(c.variables)]
    others = [c for c in plan.candidates.open if selected.isdisjoint(c.variables)]
    associations = Associations(path.sample)
    fitter = CrossFitter(path.sample, plan.family, path.loss, plan.scoring, plan.seed)

    found: dict[str, dict[str, float]] = {member.name: {} for member in members}
    untried = {member: associations.look_alikes(member, others) for member in members}
    count, alternatives = _FIRST_TRIES, {}
    while swaps := [(old, new) for old, alike in untried.items() for new in alike[:count]]:
        subsets = [
            variables_of([*plan.candidates.kept, *(new if c == old else c for c in members)])
            for old, new in swaps
        ]
        values = distances_on(path, draws, fitter.cross_fit(subsets), path.loss)
        hopeful = {}
        chances = loss.chances(rule, values)
        means = values.mean(axis=0)
        for (old, new), subset, chance, mean in zip(swaps, subsets, chances, means, strict=True):
            if chance >= needed:
                found[old.name][new.name] = alternatives[subset] = mean
                hopeful[old] = untried[old][count:]
        untried, count = hopeful, 2 * count
    return {name: _best_first(means) for name, means in found.items()}, _best_first(alternatives)


def _best_first(losses: dict) -> tuple:
    return tuple(sorted(losses, key=losses.__getitem__))
