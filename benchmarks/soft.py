"""Soft trees against R's SoftBart: the time of a visit to every tree, mixing, and agreement."""

import functools

import numpy as np

import fitfit_jax as ff
from benchmarks.bart import run_dbarts
from benchmarks.harness import Row, warm_seconds
from fitfit_jax.models.diagnostics import effective_size
from fitfit_jax.terms.forest.soft.sweep import num_passes

NUM_ROWS, NUM_NEW, NUM_SWEEPS, NUM_SAMPLES = 500, 200, 2000, 3

SOFTBART = """
old <- 1:500; set.seed(1)
run <- SoftBart::Opts(num_burn = n[1], num_save = n[2], num_print = 1e9)
t <- elapsed(f <- SoftBart::softbart(x[old, ], y[old], x[-old, ], opts = run, verbose = FALSE))
cat("", t, t(f$y_hat_test), fill = 1e9)
"""


def measures(draws: np.ndarray, f: np.ndarray) -> list[float]:
    low, high = np.quantile(draws, [0.025, 0.975], axis=0)
    sizes = [effective_size(series[None]) for series in draws.T]
    error = np.sqrt(np.mean((draws.mean(axis=0) - f) ** 2))
    return [np.median(sizes), error, np.mean((low <= f) & (f <= high))]


@functools.cache
def compare() -> np.ndarray:
    """Ours and R's mean seconds, effective size, RMSE and coverage, for one chain of 20 trees.

    R's sweep makes two moves in each tree, one of them on the bandwidth. Ours run as many moves.
    """
    found, length = [], 2 * NUM_SWEEPS // num_passes(NUM_ROWS)
    for seed in range(NUM_SAMPLES):
        X, y, f, _ = ff.simulate.friedman(NUM_ROWS + NUM_NEW, 20, seed=seed)
        X, f = X.to_numpy(), f[NUM_ROWS:]
        peer, *theirs = run_dbarts(SOFTBART, X, y, NUM_SWEEPS, NUM_SWEEPS)

        def draws(X: np.ndarray = X, y: np.ndarray = y) -> np.ndarray:
            run = {"num_warmup": length, "num_draws": length, "num_chains": 1}
            return ff.fit_soft_bart(X[:NUM_ROWS], y[:NUM_ROWS], **run).draws(X[NUM_ROWS:])

        ours = [warm_seconds(draws, repeats=1), *measures(draws(), f)]
        found.append([ours, [peer, *measures(np.reshape(theirs, (-1, NUM_NEW)), f)]])
    return np.mean(found, axis=0).T


def sweeps() -> Row:
    (ours, peer), _, errors, coverages = compare()
    note = "Held-out RMSE {:.3f} against {:.3f}; 95 % intervals cover {:.2f} against {:.2f}"
    work = "Soft forest, 500 x 20, 8,000 moves in each tree"
    return Row(work, ours, {"SoftBart": peer}, 8, 20, note.format(*errors, *coverages))


def effective_draws() -> Row:
    seconds, sizes, *_ = compare()
    ours, peer = 100 * seconds / sizes
    return Row("Soft forest, 100 effective draws of f", ours, {"SoftBart": peer}, 8, 20)


ROWS = {"soft": sweeps, "soft-effective-draws": effective_draws}
