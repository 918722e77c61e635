"""A model is a likelihood and a sum of terms, and one Gibbs step updates each in turn."""

import itertools
from typing import Any, NamedTuple

from jaxtyping import Array

from fitfit_jax.likelihoods.protocol import Likelihood, Observed
from fitfit_jax.runtime.bitsets import RowValues
from fitfit_jax.runtime.randomness import GAMMA_WORDS, draw_bits
from fitfit_jax.terms.protocol import Record, Term, Turn


class State(NamedTuple):
    """Where a chain stands."""

    likelihood: Any
    terms: tuple[Any, ...]
    target: RowValues  # what the terms fit
    residual: RowValues

    @property
    def fit(self) -> RowValues:
        """The sum of the terms at every row of the data."""
        return self.target - self.residual


class Draw(NamedTuple):
    """What is stored of a state."""

    variance: Any
    likelihood: Any
    terms: tuple[Record, ...]


class Model(NamedTuple):
    """The forest is the last term: only the last may need more bits as its trees get more room."""

    observed: Observed
    likelihood: Likelihood
    terms: tuple[Term, ...]

    def init(self, num_slots: int) -> State:
        terms = tuple(term.init(num_slots) for term in self.terms)
        return State(self.likelihood.init(self.observed), terms, self.observed.y, self.observed.y)

    def step(self, key: Array, state: State, progress: Any = 1.0) -> State:
        """Draw the latent values, each term given the others, and the likelihood's parameters."""
        observed, likelihood = self.observed, self.likelihood
        own_turn, *turns = self._turns(key, state, progress)
        own, target, residual = likelihood.impute(
            own_turn, state.likelihood, observed, state.target, state.residual
        )
        precision, terms = likelihood.precision(own, observed), []
        for term, turn, old in zip(self.terms, turns, state.terms, strict=True):
            new, residual = term.update(turn, old, residual, precision)
            terms.append(new)
        own = likelihood.update(own_turn, own, observed, residual)
        return State(own, tuple(terms), target, residual)

    def record(self, state: State) -> Draw:
        variance = self.likelihood.precision(state.likelihood, self.observed).variance
        terms = (term.record(own) for term, own in zip(self.terms, state.terms, strict=True))
        return Draw(variance, self.likelihood.record(state.likelihood), tuple(terms))

    def _turns(self, key: Array, state: State, progress: Any) -> list[Turn]:
        first = self.likelihood.random_shapes(self.observed)
        others = [t.random_shapes(own) for t, own in zip(self.terms, state.terms, strict=True)]
        gammas = (GAMMA_WORDS, 1 + len(others))
        bits = draw_bits(key, *first, gammas, *itertools.chain(*others))
        gamma_bits = bits.pop(len(first))
        return [
            Turn(key, [bits.pop(0) for _ in shapes], gamma_bits[:, part], progress)
            for part, shapes in enumerate([first, *others])
        ]
