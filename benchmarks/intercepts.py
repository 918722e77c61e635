"""BART with random intercepts against dbarts' `rbart_vi`: the time, and whether they agree."""

import numpy as np

import fitfit_jax as ff
from benchmarks.bart import friedman, run_dbarts
from benchmarks.harness import Row, warm_seconds

NUM_CLUSTERS, NUM_CHAINS = 40, 16

# A cluster's intercept is reported less their mean, which neither model can tell from f.
RBART = """
group <- factor(x[, ncol(x)]); x <- x[, -ncol(x)]
t <- elapsed(f <- dbarts::rbart_vi(y ~ x, group.by = group, n.trees = 200, n.burn = n[1],
    n.samples = n[2], n.thin = 1, n.chains = 16, n.threads = 2, useQuantiles = TRUE,
    keepTrees = FALSE, keepTrainingFits = TRUE, verbose = FALSE))
cat(t, t(f$tau), t(f$sigma), aperm(f$ranef, 3:1))
"""


def intercepts() -> Row:
    X, y = friedman(1000, 10)
    X = np.round(20 * X)  # so that both sides have the same cuts
    rng, run = np.random.default_rng(0), (1000, 2000)
    cluster = rng.integers(NUM_CLUSTERS, size=len(y))
    y = y + 2 * rng.normal(size=NUM_CLUSTERS)[cluster]
    peer, *numbers = run_dbarts(RBART, np.column_stack([X, cluster]), y, *run)
    tau, sigma, effects = np.split(numbers, np.cumsum([NUM_CHAINS * run[1]] * 2))

    # dbarts scales its leaves by the range of y less the intercepts, and has no least leaf size.
    effects = effects.reshape(-1, NUM_CLUSTERS)
    prior = {"k": 2 * np.ptp(y) / np.ptp(y - effects.mean(axis=0)[cluster]), "min_leaf_size": 1}

    def fit() -> ff.BartPosterior:
        length = {"num_warmup": run[0], "num_draws": run[1], "num_chains": NUM_CHAINS}
        return ff.fit_bart(X, y, clusters=cluster, **length, **prior)

    def z(*both: np.ndarray) -> float:
        """The error comes from the spread between chains: one alone hides its slowest mode."""
        means = [draws.reshape(NUM_CHAINS, -1).mean(axis=1) for draws in both]
        error = np.sqrt(sum(each.var(ddof=1) for each in means) / NUM_CHAINS)
        return (means[0].mean() - means[1].mean()) / error

    ours = fit()
    order = np.argsort(np.array(ours.clusters.labels, int))
    pair = [v - v.mean(axis=1, keepdims=True) for v in (ours.clusters.values[:, order], effects)]
    scores = np.array([z(*columns) for columns in zip(pair[0].T, pair[1].T, strict=True)])
    note = (
        f"sd between clusters {ours.clusters.sd.mean():.3f} against {tau.mean():.3f} "
        f"(z = {z(ours.clusters.sd, tau):.1f}); sigma {ours.sigma.mean():.3f} against "
        f"{sigma.mean():.3f} (z = {z(ours.sigma, sigma):.1f}); the intercepts' z has root mean "
        f"square {np.sqrt(np.mean(scores**2)):.1f}, and is at most {abs(scores).max():.1f}"
    )
    work = "Random intercepts, 1,000 x 10, 16 x 3,000 sweeps"
    return Row(work, warm_seconds(fit, repeats=1), {"dbarts": peer}, must=4, goal=10, note=note)


ROWS = {"intercepts": intercepts}
