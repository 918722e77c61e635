"""Classes and survival times against R's BART: one chain, with the same trees and sweeps."""

import numpy as np

import fitfit_jax as ff
from benchmarks.bart import run_dbarts
from benchmarks.harness import Row, warm_seconds
from experiments.outcomes import classes, times

RUN = {"num_warmup": 1000, "num_draws": 1000, "num_chains": 1}
_LENGTH = "nskip = n[1], ndpost = n[2], keepevery = 1"
# `mbart` is the quicker of its two: it fits a forest for all classes but one, each on fewer rows.
MBART = f'cat("\\n", elapsed(BART::mbart(x, y, type = "pbart", ntree = 50, {_LENGTH})))'
ABART = f'cat("\\n", elapsed(BART::abart(x[, -1], y, x[, 1], ntree = 200, K = 1, {_LENGTH})))'


def categorical() -> Row:
    X, y, *_ = classes(0)
    (peer,) = run_dbarts(MBART, X.to_numpy(), 1 + np.unique(y, return_inverse=True)[1], 1000, 1000)
    ours = warm_seconds(lambda: ff.fit_bart(X, y, num_trees=50, **RUN))
    return Row("Three classes, 1,000 x 20, 50 trees, 2,000 sweeps", ours, {"BART": peer}, 4, 10)


def survival() -> Row:
    X, y, *_ = times(0)
    (peer,) = run_dbarts(ABART, np.column_stack([y.event, X]), np.asarray(y.time), 1000, 1000)
    ours = warm_seconds(lambda: ff.fit_bart(X, y, **RUN))
    return Row("Survival times, 1,000 x 20, 2,000 sweeps", ours, {"BART": peer}, 4, 10)


ROWS = {"classes": categorical, "survival": survival}
