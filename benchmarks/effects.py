"""Effect curves with bands, against the partial dependence of dbarts. No fit is timed."""

from dataclasses import replace

import fitfit_jax as ff
from benchmarks.bart import friedman, run_dbarts
from benchmarks.harness import Row, warm_seconds

# With its defaults: 1,000 draws of 200 trees, at 11 values of each variable.
PDBART = """
f <- fit(keeptrees = TRUE)
cat("\\n", elapsed(dbarts::pdbart(f, xind = 1:5, pl = FALSE)))
"""


def effect_curves() -> Row:
    X, y = friedman(500, 10)
    (peer,) = run_dbarts(PDBART, X, y, 500, 1000)
    result = ff.select(X, y)
    # A copy has nothing cached.
    ours = warm_seconds(lambda: replace(result).effects())
    posterior = ff.fit_bart(X, y, num_warmup=500, num_draws=1000, num_chains=1)
    full = warm_seconds(lambda: posterior.effects(X, posterior.encoder.names[:5]))
    note = f"of a 200-tree posterior: {peer / full:.0f}x"
    return Row("Effect curves with bands, 5 variables", ours, {"dbarts": peer}, 20, 50, note)


ROWS = {"effects": effect_curves}
