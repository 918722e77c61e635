"""Every way into the library, as a function from a table and an outcome to a result."""

import json

import numpy as np
import pandas as pd
import pytest

import fitfit_jax as ff

CHAINS = {"num_warmup": 100, "num_draws": 100, "num_chains": 2}
SIMULATIONS = {"num_simulations": 200, "share": 0.15}


def select_options():
    return {"model": ff.SoftBart.for_selection(**CHAINS)}


def is_binary(y):
    return pd.Series(np.asarray(y)).nunique() == 2 or np.asarray(y).dtype.kind in "OU"


FUNCTIONS = {
    "fit_bart": lambda X, y: ff.fit_bart(X, y, **CHAINS),
    "select": lambda X, y: ff.select(X, y, **select_options()),
    "abc_forest": lambda X, y: ff.abc_forest(X, y, **SIMULATIONS),
}
ESTIMATORS = {
    "fit_bart": lambda y: (ff.BartClassifier if is_binary(y) else ff.BartRegressor)(**CHAINS),
    "select": lambda y: ff.FitTheFitSelector(**select_options()),
    "abc_forest": lambda y: ff.AbcSelector(**SIMULATIONS),
}
COMMANDS = {"select": ("select", CHAINS), "abc_forest": ("abc", SIMULATIONS)}
SELECTING = ["select", "abc_forest"]


@pytest.fixture(scope="session", params=FUNCTIONS)
def method(request):
    return request.param


@pytest.fixture(scope="session")
def fit(method):
    return FUNCTIONS[method]


@pytest.fixture(scope="session")
def estimator_for(method):
    return ESTIMATORS[method]


@pytest.fixture(scope="session", params=SELECTING)
def choose(request):
    return FUNCTIONS[request.param]


@pytest.fixture(params=COMMANDS)
def command(request, fitfit):
    """Runs a command on `t.csv`. Gives the run, and its Python counterpart as `function`."""
    name, settings = COMMANDS[request.param]
    options = [f"--{key.replace('_', '-')}={value}" for key, value in settings.items()]

    def run(table):
        table.to_csv("t.csv", index=False)
        ended = fitfit(name, "t.csv", "--target", "y", "--json", "--save", "m", *options)
        ended.told = json.loads(ended.out or "null")
        return ended

    run.function = FUNCTIONS[request.param]
    return run


@pytest.fixture(scope="session")
def numbers():
    """All that a result says in numbers, to compare two of them."""

    def of(result):
        if isinstance(result, ff.BartPosterior):
            return result.split_counts
        return result.table().select_dtypes("number").to_numpy()

    return of


@pytest.fixture(scope="session")
def leading():
    """The variables that a result singles out: for a posterior, those with a tenth of the loss."""

    def of(result, X):
        if not isinstance(result, ff.BartPosterior):
            return set(result.selected)
        rises = result.importance(X)["mean"]
        return set(rises.index[rises > rises.sum() / 10])

    return of


@pytest.fixture(scope="session")
def awkward():
    """A table whose outcome depends on `skewed` or its `copy`, `time`, `gaps` and `kind`."""
    rng = np.random.default_rng(0)
    skewed = np.append(rng.lognormal(0, 3, 399), 1e30)
    X = pd.DataFrame(
        {
            "Unnamed: 0": range(400),
            "constant": 7.0,
            "skewed": skewed,
            "empty": np.nan,
            "copy": skewed,
            "ties": np.where(rng.random(400) < 0.9, 0, rng.random(400)),
            "time": 1_700_000_000.0 + rng.integers(0, 60, 400),
            "gaps": np.where(rng.random(400) < 0.4, np.nan, rng.random(400)),
            "kind": rng.choice(["a", "b", "c"], 400),
            "name": [f"row {row}" for row in range(400)],
        }
    )
    f = 2.0 * (skewed > 1) + 2 * (X.time > 1_700_000_030) + 2 * X.gaps.isna() + 2 * (X.kind == "b")
    return X, (f + rng.normal(0, 0.2, 400)).rename("y"), f


@pytest.fixture(scope="session")
def plain():
    """A table whose outcome depends on `a` and `b`. Its values are exact in every number type."""
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.integers(0, 100, (400, 4)).astype(float), columns=[*"abcd"])
    X = X.assign(b=X.b % 2, kind=rng.choice(["u", "v"], 400))
    return X, (X.a / 25 + 2 * X.b + rng.normal(0, 0.2, 400)).rename("y")
