"""The BART sampler and its predictions, against bartz and dbarts.

Each side runs one chain of 200 trees with its own defaults and may use every core. Our times
include reading the table and storing the forests.
"""

import functools
import tempfile
from pathlib import Path

import jax
import numpy as np
import pandas as pd

import fitfit_jax as ff
from benchmarks.harness import Row, reference_file, run_r, seconds, warm_seconds
from fitfit_jax.models.diagnostics import effective_size

DBARTS = """
a <- commandArgs(TRUE); train <- as.matrix(read.csv(file.path(a[1], "train.csv")))
n <- as.integer(a[-1]); y <- train[, ncol(train)]; x <- train[, -ncol(train)]
fit <- function(...) dbarts::bart(x, y, nskip = n[1], ndpost = n[2], keeptrainfits = FALSE,
                                  verbose = FALSE, ...)
points <- function() as.matrix(read.csv(file.path(a[1], "points.csv")))
elapsed <- function(work) system.time(work)[["elapsed"]]
"""


def run_dbarts(script, X, y, num_warmup, num_draws, points=None):
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(X).assign(y=y).to_csv(Path(folder, "train.csv"), index=False)
        pd.DataFrame(points).to_csv(Path(folder, "points.csv"), index=False)
        return run_r(DBARTS + script, folder, num_warmup, num_draws)


def fit_bartz(X, y, num_warmup, num_draws, seed=0):
    from bartz.BART import gbart

    kind = "pbart" if len(set(y)) == 2 else "wbart"
    options = {"type": kind, "ntree": 200, "keepevery": 1, "printevery": None, "seed": seed}
    return jax.block_until_ready(gbart(X, y, nskip=num_warmup, ndpost=num_draws, **options))


def fit_ours(X, y, num_warmup, num_draws, seed=0):
    return ff.fit_bart(X, y, num_warmup=num_warmup, num_draws=num_draws, num_chains=1, seed=seed)


def sampling(work, X, y, num_warmup, num_draws, must=4.5, goal=12):
    run = (X, y, num_warmup, num_draws)
    peers = {
        "bartz": warm_seconds(lambda: fit_bartz(*run), repeats=2),
        "dbarts": run_dbarts("cat(elapsed(fit()))", *run)[0],
    }
    return Row(work, warm_seconds(lambda: fit_ours(*run)), peers, must=must, goal=goal)


def cars():
    table = pd.get_dummies(pd.read_csv(reference_file("susedcars.csv")), dtype=float)
    train = table.index.isin(np.loadtxt(reference_file("cars_train_rows.txt")))
    price = table.pop("price").to_numpy() / 1000
    return table[train].to_numpy(), price[train], table[~train].to_numpy()


def friedman(num_rows, num_columns, seed=0):
    X, y, *_ = ff.simulate.friedman(num_rows, num_columns, seed=seed)
    return X.to_numpy(), np.asarray(y)


def bart_cars():
    return sampling("BART, cars, 3,500 sweeps", *cars()[:2], 500, 3000, must=3.5, goal=8)


def bart_friedman(num_rows):
    work = f"BART, {num_rows:,} x 26, 200 sweeps"
    return sampling(work, *friedman(num_rows, 26), 100, 100)


def bart_probit():
    table = pd.read_csv(reference_file("credit_default.csv"), nrows=24_000).to_numpy(float)
    return sampling("Probit BART, credit, 400 sweeps", table[:, 1:-1], table[:, -1], 200, 200)


def effective_draws():
    """Seconds for 1,000 effective draws of f at the median held-out car, from four chains."""
    X, y, points = cars()
    run, seeds = (X, y, 500, 2000), range(4)

    def cost(elapsed, draws):
        sizes = [effective_size(series) for series in np.moveaxis(np.array(draws), -1, 0)]
        return 1000 * elapsed / np.median(sizes)

    def measure(fit, predict):
        fits = [fit(*run)]
        elapsed = sum(seconds(lambda s=s: fits.append(fit(*run, seed=s))) for s in seeds)
        return cost(elapsed, [predict(fitted, points) for fitted in fits[1:]])

    script = """t <- elapsed(fits <- lapply(1:4, function(i) fit(keeptrees = TRUE)))
        cat(t, sapply(fits, function(f) t(predict(f, points()))))"""
    elapsed, *draws = run_dbarts(script, *run, points)
    peers = {
        "bartz": measure(fit_bartz, lambda fitted, points: fitted.predict(points)),
        "dbarts": cost(elapsed, np.reshape(draws, (4, 2000, -1))),
    }
    ours = measure(fit_ours, ff.BartPosterior.draws)
    return Row("1,000 effective draws of f, cars", ours, peers, must=8, goal=20)


def draws_at_points():
    run, points = (*friedman(100, 10), 1000, 6000), friedman(5000, 10, seed=1)[0]
    script = "f <- fit(keeptrees = TRUE); p <- points(); cat(elapsed(predict(f, p, n.threads = 2)))"
    peers = {"dbarts": run_dbarts(script, *run, points)[0]}
    posterior = fit_ours(*run)
    ours = warm_seconds(lambda: posterior.draws(points))
    return Row("6,000 draws at 5,000 points", ours, peers, must=30, goal=100)


ROWS = {
    "bart-cars": bart_cars,
    "bart-10k": functools.partial(bart_friedman, 10_000),
    "bart-50k": functools.partial(bart_friedman, 50_000),
    "probit": bart_probit,
    "effective-draws": effective_draws,
    "draws": draws_at_points,
}
