"""The loop over rounds of simulations. Plain ABC has one round."""

from concurrent.futures import Executor

import numpy as np

from fitfit_jax.abc.adaptation import AdaptiveSimulator
from fitfit_jax.abc.forests import batch_width, is_wide
from fitfit_jax.abc.rows import Splitter
from fitfit_jax.abc.settings import Recipe
from fitfit_jax.abc.simulation import Simulations, Simulator
from fitfit_jax.data.limits import MAX_CELLS
from fitfit_jax.models.bart.problem import Problem
from fitfit_jax.runtime import batching
from fitfit_jax.runtime.progress import progress


def simulate(
    recipe: Recipe,
    rows: Splitter,
    candidates: np.ndarray,
    groups: np.ndarray | None,
    count: int,
    executor: Executor | None,
    earlier: Simulations | None = None,
) -> Simulations:
    """The earlier simulations and `count` more, which run in batches on all cores."""
    done = earlier or Simulations(np.zeros(0), *np.zeros((2, 0, len(candidates)), bool))
    indices = range(len(done.used), len(done.used) + count)
    if (cells := indices.stop * len(candidates)) > MAX_CELLS:
        raise ValueError(
            f"{indices.stop:,} simulations of {len(candidates):,} variables would keep "
            f"{2 * cells / 1e9:,.1f} GB. Ask for at most {MAX_CELLS // len(candidates):,}."
        )
    problem = Problem.of(recipe.forest, rows.design, rows.response, 1.0 * rows.used)
    # A round of adaptive ABC is too few forests to fill an accelerator.
    wide = is_wide(problem, recipe.forest.num_warmup) and not recipe.adaptive
    kind = AdaptiveSimulator if recipe.adaptive else Simulator
    simulator = kind(recipe, problem, rows, candidates, groups, batch_width(problem, wide))
    with progress("Simulating", count) as advance:
        for this_round in simulator.rounds(indices):
            simulator = simulator.after(done)
            for_each_worker = -(-len(this_round) // batching.num_workers(wide=wide))
            parts = batching.spread(
                simulator,
                batching.in_pieces(this_round, min(simulator.width, for_each_worker)),
                wide=wide,
                executor=executor,
                on_result=lambda part: advance(len(part.used)),
            )
            done = Simulations.join(done, *parts)
    return done
