"""The kinds of y, by name."""

from typing import Any

from fitfit_jax.data.checks import check_choice
from fitfit_jax.likelihoods.categorical import Categorical
from fitfit_jax.likelihoods.continuous import Continuous
from fitfit_jax.likelihoods.counts import Count
from fitfit_jax.likelihoods.kind import Kind
from fitfit_jax.likelihoods.ordinal import Ordinal
from fitfit_jax.likelihoods.own import Own, is_own
from fitfit_jax.likelihoods.probit import Binary
from fitfit_jax.likelihoods.survival import Survival

OUTCOMES: dict[str, Kind] = {
    "continuous": Continuous(),
    "binary": Binary(),
    "categorical": Categorical(),
    "ordinal": Ordinal(),
    "count": Count(),
    "survival": Survival(),
}
_NAMES = tuple(dict.fromkeys(name for kind in OUTCOMES.values() for name in kind.likelihoods))


def check_likelihood(likelihood: Any) -> None:
    """Refuse what is no likelihood of any outcome."""
    if not is_own(likelihood):
        check_choice("likelihood", likelihood, _NAMES)


def likelihood_for(outcome: str, name: Any) -> Any:
    """The class of `Likelihood` that a user's name means for this outcome."""
    if is_own(name) and OUTCOMES[outcome].has_scale:
        return Own
    known = OUTCOMES[outcome].likelihoods
    check_choice(f"For the {outcome} y, likelihood", name, known)
    return known[name]


def outcome_of_loss(loss: Any, outcome: Any = None) -> Any:
    """`outcome` if it takes this loss, or else the first that does."""
    takers = [n for n, kind in OUTCOMES.items() if loss in list(kind.losses)] or list(OUTCOMES)
    is_fixed = outcome is not None and OUTCOMES[outcome].fitted_as
    return outcome if outcome in takers or is_fixed else takers[0]


def check_plain(outcome: str, what: str) -> None:
    """For the parts that know only a continuous or a binary y."""
    if OUTCOMES[outcome].fitted_as:
        raise ValueError(
            f"{what} takes a continuous or binary y, and this one is {outcome}. Use select, "
            "fit_bart, fit_soft_bart or abc_forest."
        )
