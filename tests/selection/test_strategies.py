"""The walks, on tables of losses whose best subsets are known."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fitfit_jax.selection.search import strategies
from fitfit_jax.selection.search.candidates import Candidate, cost_of
from fitfit_jax.selection.search.scoreboard import Scoreboard

seeded = settings(derandomize=True, max_examples=40, deadline=None, database=None)
seeds = st.integers(0, 10_000)


def pool_of(costs):
    return [Candidate(f"v{index}", (f"v{index}",), cost) for index, cost in enumerate(costs)]


def board_of(loss):
    return Scoreboard(lambda subsets, quick: [loss(s) for s in subsets], loss(frozenset()), "mae")


def all_subsets(pool):
    sizes = range(len(pool) + 1)
    return [frozenset(subset) for size in sizes for subset in itertools.combinations(pool, size)]


def random_losses(pool, rng):
    return {subset: rng.random() for subset in all_subsets(pool)}


@seeded
@given(seeds, st.booleans())
def test_each_greedy_step_is_the_best_single_move(seed, adding):
    pool = pool_of([1] * 6)
    losses = random_losses(pool, np.random.default_rng(seed))
    subset = frozenset() if adding else frozenset(pool)
    steps = list(strategies.greedy_steps(board_of(losses.get), pool, adding=adding))
    assert len(steps) == len(pool)
    for step in steps:
        moves = set(pool) - subset if adding else subset
        assert step == min((subset ^ {move} for move in moves), key=losses.get)
        subset = step


@seeded
@given(seeds, st.booleans())
def test_a_lookahead_finds_the_same_path_in_linear_work_when_gains_add_up(seed, adding):
    pool = pool_of([1] * 30)
    gains = dict(zip(pool, np.random.default_rng(seed).permutation(30) + 1.0, strict=True))
    board = board_of(lambda subset: 500 - sum(gains[member] for member in subset))
    list(strategies.greedy_steps(board, pool, adding=adding, lookahead=2))
    ranked = sorted(pool, key=gains.get, reverse=True)
    assert board.best_of_each_size() == [frozenset(ranked[:size]) for size in range(31)]
    assert len(board.losses) <= 3 * 30


def test_a_lookahead_keeps_one_of_two_duplicates():
    first, second, *others = pool = pool_of([1] * 6)
    board = board_of(lambda s: 9 - 5 * bool(s & {first, second}) - len(s.intersection(others)))
    strategies.backward(board, pool, lookahead=2)
    assert board.best_of_each_size()[1] == {first}
    assert board.best_of_each_size()[5] == {first, *others}


@seeded
@given(seeds)
def test_the_frontier_is_the_subsets_that_nothing_cheaper_beats(seed):
    rng = np.random.default_rng(seed)
    pool = pool_of(rng.random(5))
    losses = random_losses(pool, rng)
    board = board_of(losses.get)
    strategies.exhaustive(board, pool, 5)
    unbeaten = [
        subset
        for subset in sorted(losses, key=cost_of)
        if not any(cost_of(s) <= cost_of(subset) and losses[s] < losses[subset] for s in losses)
    ]
    assert board.frontier(5) == unbeaten


@pytest.mark.parametrize(("size", "count"), [(1, 7), (3, 7 + 21 + 35), (7, 127)])
def test_subsets_are_counted_as_they_are_tried(size, count):
    board = board_of(len)
    strategies.exhaustive(board, pool_of([1] * 7), size)
    assert strategies.count_subsets("exhaustive", 7, size) == count == len(board.losses) - 1


def test_forward_search_of_a_wide_table_ends_soon_after_its_gains():
    pool = pool_of([1] * 60)
    board = board_of(lambda subset: 3 - len(subset.intersection(pool[:2])))
    strategies.forward(board, pool, None)
    assert max(map(len, board.losses)) == 5
