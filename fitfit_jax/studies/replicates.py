"""One function on many data sets."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

from fitfit_jax.runtime.batching import accelerates, in_lockstep, in_pieces, num_workers, spread
from fitfit_jax.runtime.compilation import padded_size
from fitfit_jax.runtime.cores import obeys_n_jobs
from fitfit_jax.runtime.progress import progress

Task = TypeVar("Task")
Result = TypeVar("Result")

_WIDEST, _WORTH_AN_ACCELERATOR = 256, 64


@obeys_n_jobs
def map_replicates(
    function: Callable[[Task], Result], inputs: Iterable[Task], *, n_jobs: int | None = None
) -> list[Result]:
    """`[function(each) for each in inputs]`, for a function that fits or selects on one data set.

    On an accelerator, up to 256 of the calls advance together: one compiled call samples all their
    forests, and others fit all their surrogates and measure their losses. That needs data sets of
    about one shape. On the CPU, each core takes one call after another, which is faster there.

    Args:
        function: It runs on several threads at once, so its random numbers must be its own.
        inputs: Seeds, tables, or whatever else `function` takes.
        n_jobs: The most cores to use. By default, all that the environment allows.

    Example:
        >>> import fitfit_jax as ff
        >>> def fit(seed):
        ...     X, y, _, _ = ff.simulate.friedman(200, 5, seed=seed)
        ...     return ff.fit_bart(X, y, num_trees=20, num_chains=1, seed=seed)
        >>> [posterior.seed for posterior in ff.map_replicates(fit, range(3))]
        [0, 1, 2]
    """
    inputs = list(inputs)
    with progress("Running the replicates", len(inputs)) as advance:
        return spread_replicates(function, inputs, on_result=lambda _: advance(1))


def spread_replicates(
    work: Callable[[Task], Result],
    tasks: list[Task],
    on_result: Callable[[Result], Any],
    kind: Callable[[Task], Hashable] = lambda task: None,
) -> list[Result]:
    """`spread`, with the tasks of one `kind` in batches if there are accelerators for them."""
    alike = defaultdict(list)
    for index, task in enumerate(tasks):
        alike[kind(task)].append(index)
    most = max(map(len, alike.values()), default=0)
    if not most or not accelerates(wide=most >= _WORTH_AN_ACCELERATOR):
        return spread(work, tasks, on_result=on_result)

    width = min(padded_size(-(-most // num_workers(wide=True)), least=8), _WIDEST)
    batches = [batch for group in alike.values() for batch in in_pieces(group, width)]

    def run(batch: list[int]) -> dict[int, Result]:
        return dict(zip(batch, in_lockstep(work, [tasks[i] for i in batch], width), strict=True))

    parts = spread(run, batches, wide=True, on_result=lambda part: [*map(on_result, part.values())])
    results = {index: result for part in parts for index, result in part.items()}
    return [results[index] for index in range(len(tasks))]
