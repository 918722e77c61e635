import pytest

import fitfit_jax as ff


@pytest.fixture(scope="session")
def friedman():
    return ff.simulate.friedman(500, 20)


@pytest.fixture(scope="session")
def result(friedman):
    return ff.abc_forest(friedman.X, friedman.y, adaptive=False)
