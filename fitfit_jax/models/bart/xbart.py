"""XBART (He and Hahn, 2023): a quick, approximate first stage for large tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from fitfit_jax.data.checks import check_count
from fitfit_jax.data.response import Outcome
from fitfit_jax.mcmc.chain import Block
from fitfit_jax.mcmc.growing import as_blocks, sweeps
from fitfit_jax.models.bart.posterior import BartPosterior
from fitfit_jax.models.bart.problem import Problem
from fitfit_jax.models.bart.tree_sum import TreeSum, fit_table, growing_rng
from fitfit_jax.runtime.compilation import padded_size
from fitfit_jax.runtime.cores import obeys_n_jobs

MAX_LEAVES = 1024


@dataclass(frozen=True)
class XBart(TreeSum):
    """BART's model, with every tree grown anew from its root in every sweep.

    A few sweeps give a good fit, but they are not draws from the posterior, so intervals are
    approximate. `TreeSum` describes the length of the run and the prior.

    Attributes:
        max_leaves: The most leaves in a tree. The splits with the most evidence come first.
        variables_per_tree: How many variables a tree may choose from. They are drawn by
            `split_weights` and by how often the forest uses them. By default 16, or on a wide
            table enough that a sweep tries each variable about twice.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, _, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> ff.select(X, y, model=ff.XBart(num_trees=20), surrogate=ff.Linear()).selected
        ('x1', 'x2')
    """

    num_trees: int = 100
    num_warmup: int = 5
    num_draws: int = 20
    num_chains: int = 2
    max_leaves: int = 32
    variables_per_tree: int | None = None

    sparse: ClassVar[bool] = False
    is_approximate: ClassVar[bool] = True
    _brief_run: ClassVar[tuple[int, int]] = 3, 7

    def __post_init__(self) -> None:
        super().__post_init__()
        # The first sweep is shrunk on purpose, so it must not count as a draw.
        check_count("num_warmup", self.num_warmup, least=1)
        check_count("max_leaves", self.max_leaves, least=2, most=MAX_LEAVES)
        if self.variables_per_tree is not None:
            check_count("variables_per_tree", self.variables_per_tree, least=1)

    def _run_chain(
        self, problem: Problem, seed: int, index: int, num_sweeps: int
    ) -> Iterator[Block]:
        rng, most = growing_rng(seed, index), int(self.max_leaves)
        start = problem.initial_state(padded_size(most, least=32))
        states = sweeps(rng, problem.model, start, most, self.variables_per_tree, self.num_warmup)
        return as_blocks(problem.model, states, num_sweeps)


@obeys_n_jobs
def fit_xbart(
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
    """Fit a sum of trees by grow-from-root. The result has `is_approximate` set.

    The arguments are those of `fit_bart`, and `settings` are any attributes of `XBart`.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, _, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> posterior = ff.fit_xbart(X, y, num_trees=20)
        >>> posterior.is_approximate, posterior.draws(X[:3]).shape
        (True, (40, 3))
    """
    return fit_table(XBart(**settings), X, y, weights, clusters, outcome, exposure, seed)
