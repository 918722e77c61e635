"""What the exact methods return."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitfit_jax.abc.inclusion import InclusionResult, Tally
from fitfit_jax.data.encoder import Encoder
from fitfit_jax.data.table import listed
from fitfit_jax.models.diagnostics import effective_size

LEAST_DRAWS = 10
_MAX_MC_ERROR = 0.1


@dataclass(frozen=True, eq=False, repr=False)
class SubsetPosterior(InclusionResult):
    """A posterior over subsets of the variables. `method` says of which model, and how found.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, _, _ = ff.simulate.linear(300, 8, coefficients=(2, -2))
        >>> posterior = ff.linear_spike_and_slab(X, y)
        >>> posterior.models(1)["variables"].tolist()
        [('x1', 'x2')]
    """

    tally: Tally
    threshold: float
    encoder: Encoder
    copies: dict[str, str]
    method: str
    settings: dict[str, Any]

    def _notes(self) -> Iterator[str]:
        yield self.method
        yield from super()._notes()

    def _warnings(self) -> Iterator[str]:
        if (slow := self.tally.mc_error > _MAX_MC_ERROR).any():
            yield f"The chains mix poorly for {listed(self._names(slow))}. Raise num_draws."
        else:
            yield from self._undecided("Raise num_draws to decide.")


def tally_chains(used: np.ndarray, subset: np.ndarray) -> Tally:
    """Count chains x draws x variables of flags."""
    return Tally.of_draws(np.concatenate(used), np.concatenate(subset), chain_errors(used))


def chain_errors(used: np.ndarray) -> np.ndarray:
    """The standard error of each variable's share. Chains that disagree give large ones."""
    inclusion = used.mean(axis=(0, 1))
    error = np.zeros(len(inclusion))
    for variable in np.flatnonzero((inclusion > 0) & (inclusion < 1)):
        variance = inclusion[variable] * (1 - inclusion[variable])
        error[variable] = np.sqrt(variance / effective_size(used[..., variable].astype(float)))
    return error
