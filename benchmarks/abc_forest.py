"""ABC forests against plain R loops over dbarts and BART, with the same priors and sweeps."""

import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.stats import ks_2samp

import fitfit_jax as ff
from benchmarks.harness import Row, run_r
from fitfit_jax.likelihoods.noise_prior import least_squares_sigma

# Each sets `fit` with the priors of `abc_forest`, which it scales to all of y.
FITS = {
    "dbarts": """fit <- dbarts::bart(
        x[rows, subset, drop = FALSE], y[rows], x[-rows, subset, drop = FALSE], ntree = 10,
        nskip = warmup, ndpost = 1, sigest = sigest, k = 2 * diff(range(y[rows])) / diff(range(y)),
        keeptrainfits = FALSE, verbose = FALSE)""",
    "BART": """capture.output(fit <- BART::wbart(
        x[rows, subset, drop = FALSE], y[rows], x[-rows, subset, drop = FALSE], ntree = 10,
        nskip = warmup, ndpost = 1, sigest = sigest, sigmaf = diff(range(y)) / 4, fmean = mean(y),
        rm.const = FALSE, nkeeptrain = 0, nkeeptreedraws = 0))""",
}

LOOP = """
a <- commandArgs(TRUE); train <- as.matrix(read.csv(a[1])); set.seed(1)
warmup <- as.integer(a[3]); sigest <- as.numeric(a[4])
y <- train[, ncol(train)]; x <- train[, -ncol(train)]; n <- nrow(x)
simulate <- function() {
    rows <- sample(n, n / 2); subset <- which(runif(ncol(x)) < rbeta(1, 1, 1))
    if (length(subset) == 0) {
        sigma <- sd(y[rows]); f <- rnorm(1, mean(y[rows]), sigma / sqrt(n / 2))
    } else {
        %s
        sigma <- tail(fit$sigma, 1); f <- c(fit$yhat.test)
    }
    sqrt(sum((f + sigma * rnorm(n / 2) - y[-rows])^2))
}
invisible(simulate())
spent <- system.time(discrepancies <- replicate(as.integer(a[2]), simulate()))
cat(spent[["user.self"]] + spent[["sys.self"]], discrepancies)
"""


def r_loop(package, X, y, num_simulations, num_warmup=200):
    """The loop's CPU seconds, and its discrepancies."""
    sigma = least_squares_sigma(ff.encode(X), y - y.mean(), np.ones(len(y)))
    with tempfile.TemporaryDirectory() as folder:
        X.assign(y=y).to_csv(path := Path(folder, "train.csv"), index=False)
        spent, *values = run_r(LOOP % FITS[package], path, num_simulations, num_warmup, sigma)
    return spent, np.array(values)


def simulations():
    """The peers run the plain algorithm, so we do too."""
    X, y, *_ = ff.simulate.friedman(500, 100)
    ff.abc_forest(X, y, adaptive=False, max_split_share=1)
    start, cpu_start = time.perf_counter(), time.process_time()
    result = ff.abc_forest(X, y, adaptive=False, max_split_share=1)
    wall, spent = time.perf_counter() - start, time.process_time() - cpu_start

    peers, notes = {}, [f"CPU seconds; {wall:.2g} s on all cores"]
    for package in FITS:
        peers[f"{package} loop"], discrepancies = r_loop(package, X, y, 1000)
        gap = ks_2samp(result.discrepancies, discrepancies)
        notes.append(f"KS distance to {package} {gap.statistic:.3f} (p = {gap.pvalue:.1g})")
    work = "ABC, 1,000 simulations, 500 x 100, per core"
    return Row(work, spent, peers, must=7, goal=15, note="; ".join(notes))


ROWS = {"abc": simulations}
