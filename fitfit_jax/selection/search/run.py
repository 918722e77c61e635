"""Step 2: fit the fit with subsets of the variables."""

import contextlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from fitfit_jax.data.checks import check_choice
from fitfit_jax.data.response import Outcome, check_aligned, check_weights
from fitfit_jax.likelihoods.outcomes import OUTCOMES, outcome_of_loss
from fitfit_jax.losses import Loss, LossLike, as_loss
from fitfit_jax.models.adapters.external import checked_values
from fitfit_jax.models.stage import as_posterior
from fitfit_jax.runtime.batching import carrying_settings, has_spare_core
from fitfit_jax.runtime.cores import obeys_n_jobs
from fitfit_jax.runtime.progress import progress
from fitfit_jax.selection.loss.rule import chance_gain
from fitfit_jax.selection.search import strategies
from fitfit_jax.selection.search.auto import AutoSearch
from fitfit_jax.selection.search.candidates import (
    Costs,
    Groups,
    Names,
    Subset,
    cost_of,
    variables_of,
)
from fitfit_jax.selection.search.cross_fitting import CrossFitter, Scoring
from fitfit_jax.selection.search.fitted import is_traceable
from fitfit_jax.selection.search.path import SearchPath
from fitfit_jax.selection.search.plan import Method, SearchPlan
from fitfit_jax.selection.search.sample import (
    MAX_POINTS,
    Sample,
    encode_for,
    is_array,
    level_scores,
)
from fitfit_jax.selection.search.scoreboard import Scoreboard, record_lows
from fitfit_jax.surrogates.protocol import Surrogate


@obeys_n_jobs
def search(
    points: Any,
    fit: Any,
    *,
    method: Method = "auto",
    surrogate: Surrogate | None = None,
    scoring: Scoring = "held_out",
    max_size: int | None = None,
    keep: str | Iterable[str] = (),
    loss: LossLike = None,
    groups: Groups = None,
    weights: Any = None,
    clusters: Any = None,
    costs: Costs = None,
    outcome: Outcome | None = None,
    max_points: int | None = MAX_POINTS,
    n_jobs: int | None = None,
    seed: int = 0,
) -> SearchPath:
    """Find, for each size, a subset of the variables whose surrogate copies `fit` well.

    Args:
        points: The rows at which predictions matter.
        fit: A `Posterior`, a model that predicts, or fitted values or draws at the points.
        method: "forward", "backward", "exhaustive", or "auto", which screens the variables and
            then searches both ways.
        surrogate: The family of surrogates: `SoftTrees()` unless given. A scikit-learn regressor
            also serves.
        scoring: "held_out" scores each point by a surrogate fitted without it. "in_sample" is the
            tutorial's way, and favours any variable with many values.
        max_size: The largest subset, with `keep` included. A group counts as one.
        keep: Variables or groups that every subset holds.
        loss: "rmse", "mae", "kl" or a JAX function of (fit, surrogate). It ranks the subsets, and
            families that can train on it do. By default RMSE for numbers and times, or else KL.
        groups: Variables that enter and leave together, as lists or by the group's name.
        weights: How much each point matters.
        clusters: A column of `points`, or a label for each. A cluster stays in one fold.
        costs: The cost of each variable or group, by name (1 if not named). The path is then the
            frontier of cost against loss.
        outcome: "binary" if plain fitted values are probabilities, "count" if they are rates, or
            "survival" if they are median times.
        max_points: More points than this are sampled. None uses all.
        n_jobs: The most cores to use. By default, all that the environment allows.
        seed: Fixes the sample, the folds and the surrogates.

    Example:
        >>> import fitfit_jax as ff
        >>> X, _, fit, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> path = ff.search(X, fit, surrogate=ff.Linear(), max_size=2)
        >>> path.subsets
        ((), ('x1',), ('x1', 'x2'))
    """
    check_aligned(points, fit, "fit")
    check_aligned(points, weights, "weights")
    design = encode_for(fit, points, clusters)
    plan = SearchPlan.of(
        design,
        check_weights(weights, design.num_rows),
        method=method,
        surrogate=surrogate,
        scoring=scoring,
        max_size=max_size,
        keep=keep,
        groups=groups,
        costs=costs,
        max_points=max_points,
        seed=seed,
    )
    check_choice("outcome", outcome, (*get_args(Outcome), None))
    if is_array(fit):
        outcome = outcome or outcome_of_loss(loss)
        if OUTCOMES[outcome].has_outputs:
            raise ValueError(
                f"For the {outcome} y, fit must be a model that predicts, and no array."
            )
        target = _mean_at(plan, checked_values(fit, outcome, "fit"))
    else:
        fit = as_posterior(fit, design, outcome=outcome)
        outcome, target = fit.outcome, fit.predict(plan.points)
    return run_search(plan, plan.sample(target, outcome), as_loss(loss, outcome), fit)


def run_search(plan: SearchPlan, sample: Sample, loss: Loss, fit: object) -> SearchPath:
    """The one search loop: rank many subsets quickly, then fit the best of them with care."""
    sample.check_loss(loss)
    sample = replace(sample, level_scores=level_scores(fit, sample.design))
    fitter = CrossFitter(sample, plan.family, loss, plan.scoring, plan.seed, fit)
    kept = plan.candidates.kept
    with progress("Searching subsets", plan.num_subsets) as advance:

        def score(subsets: list[Subset], quick: bool) -> list[float]:
            return fitter.rank([variables_of([*kept, *s]) for s in subsets], quick, advance)

        luck = chance_gain(fit, loss.name, len(plan.candidates.open))
        board = Scoreboard(score, fitter.rank([()])[0], loss.name, luck)
        is_cut_off = _explore(plan, board, fitter, fit)
        by_cost = plan.candidates.costs_differ
        by_size = board.nested_where_tied if plan.method == "auto" else board.best_of_each_size
        subsets = (board.frontier if by_cost else by_size)(plan.most_added)
        fits, surrogates = fitter.finish(_in_order_of_entry(plan, subsets))

    losses = [sample.distance(loss, values) for values in fits]
    shown = record_lows(losses) if by_cost else list(range(len(subsets)))
    return SearchPath(
        surrogates=tuple(surrogates[index] for index in shown),
        sizes=np.array([len(kept) + len(subsets[index]) for index in shown]),
        costs=np.array([cost_of([*kept, *subsets[index]]) for index in shown]),
        fits=fits[shown],
        losses=np.array(losses)[shown],
        constant=fitter.constant,
        is_cut_off=is_cut_off,
        sample=sample,
        plan=plan,
        loss=loss,
    )


@contextlib.contextmanager
def compiling_ahead(plan: SearchPlan, loss: Loss, outputs: tuple[int, ...]) -> Iterator[None]:
    """Compile the search's fit during the block. A first stage that compiles leaves a core idle."""

    def fit_once() -> None:
        target = np.multiply.outer(np.linspace(0.1, 0.9, len(plan.rows)), np.ones(outputs))
        sample = Sample(plan.points, target, plan.shares, loss.outcome)
        fitter = CrossFitter(sample, plan.family, loss, "in_sample", plan.seed)
        fitter.rank([plan.candidates.open[0].variables])

    with ThreadPoolExecutor(1) as thread:
        if plan.candidates.open and is_traceable(plan.family) and has_spare_core():
            # An error here is left for the search itself to meet and report.
            thread.submit(carrying_settings(fit_once))
        yield


def _explore(plan: SearchPlan, board: Scoreboard, fitter: CrossFitter, fit: object) -> bool:
    """Fill the board, and return whether a limit ended the search while it was still improving."""
    pool, most = plan.candidates.open, plan.most_added
    limit = None if plan.max_size is None else most
    if most == 0:
        return False
    if plan.method == "forward":
        strategies.forward(board, pool, limit)
    elif plan.method == "backward":
        strategies.backward(board, pool)
    elif plan.method == "exhaustive":
        strategies.exhaustive(board, pool, most)
    elif AutoSearch(board, plan.candidates, fitter).run(fit, limit, plan.seed):
        return True
    if most == len(pool):
        return False
    has_seen_beyond = any(len(subset) > most for subset in board.losses)
    return board.improves(board.best(), on=board.best(most if has_seen_beyond else most - 1))


def _in_order_of_entry(plan: SearchPlan, subsets: list[Subset]) -> list[Names]:
    entries = dict.fromkeys(c for subset in subsets for c in plan.candidates.open if c in subset)
    return [
        variables_of([*plan.candidates.kept, *(c for c in entries if c in subset)])
        for subset in subsets
    ]


def _mean_at(plan: SearchPlan, values: np.ndarray) -> np.ndarray:
    if values.shape == (plan.num_offered, 1):
        values = values.T
    if values.shape[-1:] != (plan.num_offered,) or not values.size:
        raise ValueError(
            f"fit has shape {values.shape}, but there are {plan.num_offered:,} points. "
            "Pass one value for each point, or draws x points."
        )
    return values.reshape(-1, plan.num_offered).mean(axis=0)[plan.rows]
