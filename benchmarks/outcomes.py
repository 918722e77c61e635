"""Classes, survival and unequal variance: one chain, with the trees and sweeps of its peer."""

import numpy as np

import fitfit_jax as ff
from benchmarks.bart import run_dbarts
from benchmarks.harness import Row, seconds, warm_seconds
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


def unequal_variance() -> Row:
    from stochtree import BARTModel

    X, _, f, _ = ff.simulate.friedman(1000, 20)
    X = np.array(X, order="C")
    y = f + np.exp(2 * X[:, 5] - 1) * np.random.default_rng(1).standard_normal(len(f))
    model = BARTModel()
    run = {"num_gfr": 0, "num_burnin": 1000, "num_mcmc": 1000}
    peer = seconds(lambda: model.sample(X, y, variance_forest_params={"num_trees": 20}, **run))

    def fit() -> ff.BartPosterior:
        return ff.fit_bart(X, y, likelihood="flexible", **RUN)

    errors = (np.std(each - f) for each in (fit().predict(X), model.y_hat_train.mean(axis=1)))
    note = "The peer's spread is a forest of 20 trees. RMSE of f {:.2f} against {:.2f}"
    work = "Unequal variance, 1,000 x 20, 2,000 sweeps"
    return Row(work, warm_seconds(fit), {"stochtree": peer}, 4, 10, note.format(*errors))


ROWS = {"classes": categorical, "survival": survival, "variance": unequal_variance}
