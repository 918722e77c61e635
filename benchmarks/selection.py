"""Steps 2 and 3: the loss posterior, and two whole analyses from a new process."""

import functools
import os
import subprocess
import sys
import tempfile

import numpy as np

import fitfit_jax as ff
from benchmarks.harness import Row, reference_file, run_r, seconds, warm_seconds

# nonlinvarsel's vsf, vsb and sumpost, written with rpart.
R_STEPS = """
library(rpart)
big_tree <- function(x, fit, subset) {
  control <- rpart.control(minsplit = 4, minbucket = 2, cp = 0, xval = 0, maxcompete = 0,
                           maxsurrogate = 0)
  predict(rpart(fit ~ ., data.frame(x[, subset, drop = FALSE], fit = fit), control = control))
}
greedy <- function(x, fit, subset, move) {
  left <- seq_len(ncol(x))
  sapply(seq_len(ncol(x) - 1), function(step) {
    fits <- sapply(left, function(column) big_tree(x, fit, move(subset, column)))
    best <- which.min(colSums((fits - fit)^2))
    subset <<- move(subset, left[best])
    left <<- left[-best]
    fits[, best]
  })
}
losses <- function(draws, fits) {
  draws <- t(draws)
  apply(fits, 2, function(fit) sqrt(colMeans((draws - fit)^2)))
}
"""

R_FRIEDMAN = """
train <- read.csv(commandArgs(TRUE)[1])
points <- as.matrix(read.csv(commandArgs(TRUE)[2])[, 1:10])
bart <- dbarts::bart(as.matrix(train[, 1:10]), train$y, points, nskip = 1000, ndpost = 6000,
                     verbose = FALSE)
backward <- greedy(points, bart$yhat.test.mean, 1:10, setdiff)
forward <- greedy(points, bart$yhat.test.mean, c(), union)
loss <- losses(bart$yhat.test, forward)
cat(proc.time()[["elapsed"]])
"""

FRIEDMAN = """
import sys, pandas as pd, fitfit_jax as ff
train, points = pd.read_csv(sys.argv[1]), pd.read_csv(sys.argv[2]).drop(columns="fhat")
bart = ff.fit_bart(train.drop(columns="y"), train.y, num_warmup=1000, num_draws=6000, num_chains=1)
fit, options = bart.predict(points), {"surrogate": ff.BigTree(), "scoring": "in_sample"}
backward = ff.search(points, fit, method="backward", **options)
forward = ff.search(points, fit, method="forward", **options)
loss = ff.posterior_loss(bart, forward)
assert set(forward.subsets[5]) == set(backward.subsets[5]) == {"x1", "x2", "x3", "x4", "x5"}
"""

R_CARS = """
cars <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
rows <- scan(commandArgs(TRUE)[2], quiet = TRUE) + 1
x <- BART::bartModelMatrix(cars[, -1])
bart <- BART::wbart(x[rows, ], cars$price[rows], x[-rows, ], nskip = 500, ndpost = 3000)
loss <- losses(bart$yhat.test, greedy(x[-rows, ], bart$yhat.test.mean, c(), union))
cat(proc.time()[["elapsed"]])
"""


def losses() -> Row:
    rng = np.random.default_rng(0)
    points = rng.random((5000, 8))
    fit = points @ np.arange(1, 9)
    draws = fit + rng.standard_normal((6000, 5000))
    path = ff.search(points, fit, method="forward", surrogate=ff.Linear())

    def loop() -> np.ndarray:
        return np.transpose([np.sqrt(np.mean((draws - g) ** 2, axis=1)) for g in path.fits])

    np.testing.assert_allclose(ff.posterior_loss(draws, path).values, loop(), rtol=1e-9)
    ours = warm_seconds(lambda: ff.posterior_loss(draws, path), repeats=7)
    work = "Losses, 6,000 draws x 5,000 points x 9 subsets"
    return Row(work, ours, {"NumPy loop": warm_seconds(loop)}, must=15, goal=30, note="float64")


def friedman_analysis() -> Row:
    files = reference_file("friedman_train.csv"), reference_file("friedman_fit.csv")
    with tempfile.TemporaryDirectory() as cache:
        ours = in_new_process(cache, "-c", FRIEDMAN, *files)
    (peer,) = run_r(R_STEPS + R_FRIEDMAN, *files)
    work = "The tutorial's Friedman analysis, new process, empty cache"
    note = "BART, backward and forward search, losses"
    return Row(work, ours, {"dbarts + rpart": peer}, must=5, goal=10, note=note)


def cars_command(*, is_first: bool) -> Row:
    cars = reference_file("susedcars.csv")
    command = ("-m", "fitfit_jax", "select", cars, "--target", "price")
    with tempfile.TemporaryDirectory() as cache:
        runs = [in_new_process(cache, *command) for _ in range(1 if is_first else 2)]
    peers = {"R BART + rpart": cars_in_r()}
    if is_first:
        return Row("`fitfit select` on the cars, first run", runs[0], peers, must=2, goal=4)
    return Row("`fitfit select` on the cars, later runs", runs[1], peers, must=4, goal=10)


@functools.cache
def cars_in_r() -> float:
    files = reference_file("susedcars.csv"), reference_file("cars_train_rows.txt")
    return run_r(R_STEPS + R_CARS, *files)[0]


def in_new_process(cache: str, *arguments: object) -> float:
    """The seconds of one Python process that keeps its compiled code in the folder `cache`."""
    command = [sys.executable, *map(str, arguments)]
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": cache}
    return seconds(
        lambda: subprocess.run(command, env=environment, check=True, capture_output=True)
    )


ROWS = {
    "losses": losses,
    "friedman-analysis": friedman_analysis,
    "cars-first": lambda: cars_command(is_first=True),
    "cars-later": lambda: cars_command(is_first=False),
}
