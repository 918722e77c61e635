"""Bayesian additive regression trees."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, get_args

import jax
import numpy as np

from fitfit_jax.data.checks import check_choice, check_count
from fitfit_jax.data.response import Outcome
from fitfit_jax.mcmc.chain import Block, run_chain
from fitfit_jax.mcmc.growing import grown_start
from fitfit_jax.models.bart.posterior import BartPosterior
from fitfit_jax.models.bart.problem import Problem
from fitfit_jax.models.bart.tree_sum import TreeSum, fit_table, growing_rng
from fitfit_jax.runtime.cores import obeys_n_jobs

Start = Literal["stumps", "grown"]

_WIDE_ROWS = 100_000


@dataclass(frozen=True)
class Bart(TreeSum):
    """The settings of BART, with the defaults of Chipman, George and McCulloch (2010).

    `TreeSum` describes the length of the run, from `num_trees` to `thin`, and the prior.

    Attributes:
        sparse: Learn how often to split on each variable, by Linero's (2018) Dirichlet prior.
        start: Each chain starts from single leaves ("stumps"), or from a sweep of grow-from-root of
            its own ("grown"). That saves fewer sweeps than it takes to compile, on the CPU.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, _, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> ff.select(X, y, model=ff.Bart(num_trees=20), surrogate=ff.Linear()).selected
        ('x1', 'x2')
    """

    sparse: bool = False
    start: Start = "stumps"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("start", self.start, get_args(Start))

    @classmethod
    def for_selection(cls, **settings: Any) -> "Bart":
        """Hard trees as the first stage of `select`, with any `settings` changed.

        A small, sparse forest that learns how far to shrink fits little noise, and so gives
        useless variables little to explain.
        """
        defaults: dict[str, Any] = {
            "num_trees": 50,
            "num_warmup": 1000,
            "sparse": True,
            "k": "learned",
            "likelihood": "auto",
            "pool_factors": True,
        }
        return cls(**defaults | settings)

    def _is_wide(self, problem: Problem) -> bool:
        # Each chain has a core to itself, but they take turns on an accelerator.
        return problem.size >= _WIDE_ROWS * self.num_chains

    def _run_chain(
        self, problem: Problem, seed: int, index: int, num_sweeps: int
    ) -> Iterator[Block]:
        model, state = problem.model, problem.initial_state()
        if self.start == "grown":
            state = grown_start(growing_rng(seed, index), model, state)
        return run_chain(chain_key(seed, index), model, state, num_sweeps, self.num_warmup)


def chain_key(seed: int, index: int) -> jax.Array:
    """The key of one chain. NumPy derives it, as doing so in JAX would compile."""
    check_count("seed", seed, least=0)
    words: Any = np.random.SeedSequence(int(seed), spawn_key=(index,)).generate_state(2)
    return jax.random.wrap_key_data(words, impl="threefry2x32")


@obeys_n_jobs
def fit_bart(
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
    """Sample the posterior of a sum of trees. The errors of a continuous `y` are normal.

    Args:
        X: Rows x columns: a data frame, an array or lists. Values may be missing.
        y: The outcome: numbers, classes, or `Censored` times. Two values are binary.
        weights: A row of weight w has error variance sigma^2 / w. Unless `y` is continuous, a
            weight is the number of times that the row was observed. Zero leaves a row out.
        clusters: A column of `X`, or a label for each row. Each cluster gets a random intercept.
        outcome: "continuous", "binary", "categorical", "ordinal" or "count", to overrule `y`.
        exposure: For counts, a column of `X` or a number for each row. It multiplies the mean.
        n_jobs: The most cores to use. By default, all that the environment allows.
        seed: Fixes the draws, whatever the number of cores.
        **settings: Any attribute of `Bart`, such as `num_trees`, `sparse` or `likelihood`.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, f, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> posterior = ff.fit_bart(X, y, num_trees=20)
        >>> print(abs(posterior.predict(X) - f).mean() < abs(y - f).mean())
        True
    """
    return fit_table(Bart(**settings), X, y, weights, clusters, outcome, exposure, seed)
