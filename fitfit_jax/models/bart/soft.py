"""BART with soft splits (Linero and Yang 2018)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np

from fitfit_jax.data.checks import check_count
from fitfit_jax.data.response import Outcome
from fitfit_jax.mcmc.chain import Block, run_chain
from fitfit_jax.models.bart.posterior import BartPosterior
from fitfit_jax.models.bart.problem import Problem
from fitfit_jax.models.bart.settings import Bart, chain_key
from fitfit_jax.models.bart.tree_sum import TreeSum, fit_table
from fitfit_jax.runtime.cores import obeys_n_jobs

_LENGTHS = "num_warmup", "num_draws", "thin"
_LONGER = 4
_LIMITS: dict[str, Any] = {"hard_above": 5_000, "sample_above": 20_000}


@dataclass(frozen=True)
class SoftBart(TreeSum):
    """A sum of trees whose rules send a share of each row either way.

    Each tree learns how gradual its splits are, so the sum can follow both curves and steps.
    `TreeSum` describes the length of the run and the prior. A sweep visits each tree two to
    four times. Every row is partly in every leaf, so `min_leaf_size` does not apply.

    Attributes:
        sparse: Learn how often to split on each variable, by Linero's (2018) Dirichlet prior.
        hard_above: On more rows than this, `select`, `refit` and `validate` fit hard trees instead,
            as `Bart.for_selection` has them. They are far faster, but state higher losses.
        sample_above: On more rows than this, `select` and `validate` fit a sample of them, and
            enlarge it until the other rows show nothing that it has missed. None fits them all.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, _, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> model = ff.SoftBart.for_selection(num_chains=2)
        >>> ff.select(X, y, model=model, surrogate=ff.Linear()).selected
        ('x1', 'x2')
    """

    num_trees: int = 20
    k: float | Literal["learned", "auto"] = "learned"
    sparse: bool = True
    hard_above: int | None = None
    sample_above: int | None = None

    is_soft: ClassVar[bool] = True
    _brief_run: ClassVar[tuple[int, int]] = 150, 100

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in _LIMITS:
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), least=0)

    @classmethod
    def for_selection(cls, **settings: Any) -> "SoftBart":
        """The default first stage of `select`, with any `settings` changed."""
        defaults: dict[str, Any] = {"likelihood": "auto", "pool_factors": True}
        return cls(**defaults | _LIMITS | settings)

    def for_rows(self, num_rows: int) -> TreeSum:
        """The model that a selection fits to so many rows. Changed settings carry over."""
        if self.hard_above is None or num_rows <= self.hard_above:
            return self
        usual = vars(SoftBart.for_selection(**{name: getattr(self, name) for name in _LIMITS}))
        changed = {n: v for n, v in vars(self).items() if not np.array_equal(v, usual[n])}
        return Bart.for_selection(**changed)

    def longer(self) -> "SoftBart | None":
        """What a selection runs if these chains do not settle. None if the caller set a length."""
        if any(getattr(self, name) != getattr(SoftBart, name) for name in _LENGTHS):
            return None
        return replace(self, num_warmup=_LONGER * self.num_warmup, thin=_LONGER)

    def _run_chain(
        self, problem: Problem, seed: int, index: int, num_sweeps: int
    ) -> Iterator[Block]:
        key, state = chain_key(seed, index), problem.initial_state(16)
        return run_chain(key, problem.model, state, num_sweeps, self.num_warmup)


@obeys_n_jobs
def fit_soft_bart(
    X: Any,
    y: Any,
    *,
    weights: Any = None,
    clusters: Any = None,
    outcome: Outcome | None = None,
    exposure: Any = None,
    n_jobs: int | None = None,
    seed: int = 0,
    **settings: Any,
) -> BartPosterior:
    """Sample the posterior of a sum of soft trees.

    The arguments are those of `fit_bart`, and `settings` are any attributes of `SoftBart`.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, f, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> posterior = ff.fit_soft_bart(X, y, num_chains=1, likelihood="auto")
        >>> print(abs(posterior.predict(X) - f).mean() < abs(y - f).mean())
        True
    """
    return fit_table(SoftBart(**settings), X, y, weights, clusters, outcome, exposure, seed)
