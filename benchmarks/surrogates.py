"""Surrogates beside scikit-learn and rpart."""

import itertools
import os
from collections.abc import Callable

import jax
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import r2_score
from sklearn.tree import DecisionTreeRegressor

import fitfit_jax as ff
from benchmarks.harness import Row, reference_file, run_r, seconds, warm_seconds
from benchmarks.selection import R_STEPS
from fitfit_jax.data.columns import ColumnMap
from fitfit_jax.losses import as_loss
from fitfit_jax.runtime.compilation import compiled

TUTORIAL = {"surrogate": ff.BigTree(), "scoring": "in_sample"}

R_FORWARD = """
points <- read.csv(commandArgs(TRUE)[1])
cat(system.time(greedy(as.matrix(points[, 1:10]), points$fhat, c(), union))[["elapsed"]])
"""


def one_surrogate() -> Row:
    """Fit x1 to x5 at 4,000 points and predict at 1,000 more."""
    points, fit = _reference("friedman_fit.csv")
    points = points.iloc[:, :5]
    family, loss, design = ff.SoftTrees(), as_loss("rmse"), ff.encode(points)
    columns = np.pad(ColumnMap.learn(design).transform(design), ((0, 0), (0, 11)))
    target = fit[:4000].astype(np.float32)

    @compiled
    def soft_trees(
        columns: jax.Array, target: jax.Array, weights: jax.Array, quick: bool
    ) -> jax.Array:
        mask, key = np.arange(16) < 5, jax.random.key(0)
        parameters = family.fit(key, columns[:4000], mask, target, weights, loss, quick)
        return family.predict(parameters, columns[4000:])

    def ours(quick: bool) -> np.ndarray:
        return np.asarray(soft_trees(columns, target, np.ones_like(target), quick))

    def boosting() -> np.ndarray:
        model = HistGradientBoostingRegressor(min_samples_leaf=5)
        return model.fit(points.to_numpy()[:4000], fit[:4000]).predict(points.to_numpy()[4000:])

    quick, full, peer = (r2_score(fit[4000:], f) for f in (ours(True), ours(False), boosting()))
    assert quick >= peer
    return Row(
        "One surrogate, 4,000 points, at no lower held-out R²",
        warm_seconds(lambda: ours(True), 15),
        {"scikit-learn boosting": warm_seconds(boosting, 5)},
        must=15,
        goal=30,
        note=f"The quick fit: R² {quick:.3f} against {peer:.3f}. The full fit reaches {full:.3f} "
        f"in {warm_seconds(lambda: ours(False), 15):.2g} s.",
    )


def big_tree() -> Row:
    points, fit = _reference("friedman_fit.csv")
    score = _tree_scorer(points, fit)

    def scikit_learn() -> list[int]:
        chosen: list[int] = []
        for _ in points:
            left = [column for column in range(points.shape[1]) if column not in chosen]
            chosen.append(min(left, key=lambda column: score([*chosen, column])))
        return chosen

    def ours() -> tuple[str, ...]:
        return ff.search(points, fit, method="forward", **TUTORIAL).subsets[-1]

    assert ours()[:5] == tuple(points.columns[scikit_learn()[:5]])
    peers = {
        "scikit-learn": warm_seconds(scikit_learn, 1),
        "rpart": run_r(R_STEPS + R_FORWARD, reference_file("friedman_fit.csv"))[0],
    }
    work = "Big-tree forward search, 5,000 x 10, one core"
    return Row(work, _on_one_core(lambda: warm_seconds(ours)), peers, must=3, goal=6)


def all_subsets() -> Row:
    points, fit = _reference("cars_fit.csv")
    score, columns = _tree_scorer(points, fit), range(points.shape[1])
    subsets = [list(s) for size in columns for s in itertools.combinations(columns, size + 1)]
    ff.search(points, fit, method="forward", **TUTORIAL)
    return Row(
        f"All {len(subsets):,} subsets of the cars",
        seconds(lambda: ff.search(points, fit, method="exhaustive", **TUTORIAL)),
        {"scikit-learn": seconds(lambda: [score(subset) for subset in subsets])},
        must=3,
        note="Ours includes one compilation, and uses every core.",
    )


def _reference(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    table = pd.read_csv(reference_file(name))
    return table.drop(columns=["fhat", "fsd"], errors="ignore"), table.fhat.to_numpy()


def _tree_scorer(points: pd.DataFrame, fit: np.ndarray) -> Callable[[list[int]], float]:
    values = points.to_numpy(np.float32)

    def score(subset: list[int]) -> float:
        tree = DecisionTreeRegressor(min_samples_leaf=2).fit(values[:, subset], fit)
        return float(np.sum((tree.predict(values[:, subset]) - fit) ** 2))

    return score


def _on_one_core(work: Callable[[], float]) -> float:
    """Pin every thread of this process, XLA's included. This needs Linux."""
    cores = os.sched_getaffinity(0)

    def pin(allowed: set[int]) -> None:
        for thread in os.listdir("/proc/self/task"):
            os.sched_setaffinity(int(thread), allowed)

    pin({min(cores)})
    try:
        return work()
    finally:
        pin(cores)


ROWS = {"one-surrogate": one_surrogate, "big-tree": big_tree, "all-subsets": all_subsets}
