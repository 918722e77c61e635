"""Ways to walk through subsets. Each only proposes: a `Scoreboard` scores and remembers."""

import itertools
import math
from collections.abc import Iterator, Sequence

from fitfit_jax.selection.search.candidates import Candidate, Subset
from fitfit_jax.selection.search.scoreboard import Scoreboard

MAX_SUBSETS = 200_000

_FULL_PATH_SIZE = 30
_PATIENCE = 3
_LEAST_COST = 1e-12


def forward(board: Scoreboard, pool: Sequence[Candidate], max_size: int | None) -> None:
    """Add what gains most for its cost. Unbounded on a wide table, it ends when gains do."""
    may_stall = max_size is None and len(pool) > _FULL_PATH_SIZE
    path: list[Subset] = [frozenset()]
    for subset in itertools.islice(greedy_steps(board, pool, adding=True), max_size):
        path.append(subset)
        if may_stall and path[_PATIENCE:] and not board.improves(subset, path[-1 - _PATIENCE]):
            return


def backward(board: Scoreboard, pool: Sequence[Candidate], lookahead: int | None = None) -> None:
    """From the whole pool, drop what gains least for its cost."""
    for _ in greedy_steps(board, pool, adding=False, lookahead=lookahead):
        pass


def greedy_steps(
    board: Scoreboard, pool: Sequence[Candidate], *, adding: bool, lookahead: int | None = None
) -> Iterator[Subset]:
    """Yield the subsets of a greedy walk, up from none of the pool or down from all of it.

    With a `lookahead`, a step rescores only that many of the most promising moves, and more until
    the best is up to date (Minoux 1978). The work is then linear in the pool, not quadratic.
    """
    subset: Subset = frozenset() if adding else frozenset(pool)
    # Ties favour earlier columns either way, as they do on the board, which keeps the first.
    moves = list(pool) if adding else list(pool)[::-1]
    promise = dict.fromkeys(moves, math.inf)
    count = None
    while moves:
        stale = moves if count is None else sorted(moves, key=lambda move: -promise[move])
        while (move := max(moves, key=promise.__getitem__)) in stale:
            tried = stale[:count]
            board.score([subset, *(subset ^ {option} for option in tried)])
            for option in tried:
                worth = _worth(board.gain(subset | {option}, on=subset - {option}), option.cost)
                promise[option] = worth if adding else -worth
            stale = stale[len(tried) :]
        moves.remove(move)
        subset, count = subset ^ {move}, lookahead
        yield subset


def _worth(gain: float, cost: float) -> float:
    """Gain for the cost. Of useless candidates, the dearest is worth least."""
    cost = max(cost, _LEAST_COST)
    return gain / cost if gain > 0 else gain * cost


def exhaustive(board: Scoreboard, pool: Sequence[Candidate], max_size: int) -> None:
    """Try every subset of up to `max_size` candidates."""
    for size in range(1, max_size + 1):
        board.score(map(frozenset, itertools.combinations(pool, size)))


def count_subsets(method: str, num_open: int, max_size: int) -> int | None:
    """How many subsets a search will try. None if that depends on what it finds."""
    if method == "exhaustive":
        # The ratio of neighbouring binomial coefficients is far quicker than each one afresh.
        counts = itertools.accumulate(
            range(max_size), lambda count, size: count * (num_open - size) // (size + 1), initial=1
        )
        return sum(counts) - 1
    if method == "backward":
        return num_open * (num_open + 1) // 2
    return None


def check_feasible(method: str, num_open: int, num_kept: int, max_size: int) -> None:
    """Refuse a hopeless search before it starts, and say which would fit."""
    count = count_subsets(method, num_open, max_size)
    if count is None or count <= MAX_SUBSETS:
        return
    fixes = "method='auto' or 'forward', or fewer columns or larger groups"
    if method == "exhaustive":
        too_many = (
            size
            for size in itertools.count(1)
            if (count_subsets(method, num_open, size) or 0) > MAX_SUBSETS
        )
        fixes = f"max_size={num_kept + next(too_many) - 1} or less, {fixes}"
    shown = f"{count:,}" if count < 10**18 else f"about 10^{math.log10(count):.0f}"
    raise ValueError(
        f"The {method} search of {num_open:,} variables would try {shown} subsets, and the limit "
        f"is {MAX_SUBSETS:,}. Use {fixes}."
    )
