"""A seed gives the draws that it gave in release 0.1.0."""

import numpy as np
import pytest

import fitfit_jax as ff

X, Y, *_ = ff.simulate.friedman(200, 6, seed=1)
SHORT = {"num_trees": 10, "num_warmup": 8, "num_draws": 2, "num_chains": 1}


def last_draw(fit, y, **settings):
    return fit(X, y, **SHORT, **settings).draws(X[:2])[-1]


RUNS = {
    "normal": lambda: last_draw(ff.fit_bart, Y),
    "weights": lambda: last_draw(ff.fit_bart, Y, weights=0.5 + np.arange(200) % 3),
    "probit": lambda: last_draw(ff.fit_bart, Y > 14),
    "sparse": lambda: last_draw(ff.fit_bart, Y, sparse=True, k="learned"),
    "xbart": lambda: last_draw(ff.fit_xbart, Y),
    "xbart probit": lambda: last_draw(ff.fit_xbart, Y > 14),
    "abc": lambda: (
        ff.abc_forest(X, Y, adaptive=False, num_simulations=2, num_warmup=8).discrepancies
    ),
}
RELEASED = {
    "normal": [17.99979, 13.27328],
    "weights": [18.80243, 13.378],
    "probit": [0.937772, 0.7351795],
    "sparse": [20.70171, 14.6741],
    "xbart": [22.92794, 13.11763],
    "xbart probit": [0.9991864, 0.6393192],
    "abc": [37.80353, 37.36639],
}


@pytest.mark.usefixtures("on_host")
@pytest.mark.parametrize("run", RUNS)
def test_seeded_draws_are_unchanged(run):
    # The runs are short, as another processor's rounding would in time tip some decision.
    np.testing.assert_allclose(RUNS[run](), RELEASED[run], rtol=1e-4)
