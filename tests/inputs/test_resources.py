import gc
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fitfit_jax as ff

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="sets cores and reads /proc")

ON_ONE_CORE = """
import os, runpy, sys
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import pandas as pd
import fitfit_jax as ff

FUNCTIONS = runpy.run_path("tests/inputs/conftest.py")["FUNCTIONS"]
table = pd.read_parquet(f"{sys.argv[1]}/table")
for name, fit in FUNCTIONS.items():
    ff.save(fit(table.drop(columns="y"), table.y), f"{sys.argv[1]}/{name}")
"""


def resident_megabytes():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


@pytest.fixture(scope="module")
def from_one_core(awkward, tmp_path_factory):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two cores")
    folder = tmp_path_factory.mktemp("one_core")
    awkward[0].assign(y=awkward[1]).to_parquet(folder / "table")
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", ON_ONE_CORE, folder], check=True, cwd=root)
    return folder


@pytest.mark.slow
def test_another_process_on_one_core_saves_the_identical_result(
    from_one_core, method, fit, awkward, numbers
):
    X, y, _ = awkward
    there, here = ff.load(from_one_core / method), fit(X, y)
    assert_array_equal(numbers(there), numbers(here))
    if hasattr(here, "predict"):
        assert_array_equal(there.predict(X), here.predict(X))


@pytest.mark.slow
def test_a_hundred_fits_leave_nothing_behind():
    def fit(seed):
        X, y, _, _ = ff.simulate.friedman(300 + seed, seed=seed)
        ff.fit_bart(X, y, num_warmup=10, num_draws=50, num_chains=2, seed=seed).draws(X)

    for seed in range(10):
        fit(seed)
    before = resident_megabytes()
    for seed in range(10, 110):
        fit(seed)
    # Each fit's draws alone are 0.3 MB, and each compilation is tens.
    assert resident_megabytes() - before < 25


@pytest.mark.slow
def test_means_and_losses_of_6000_draws_at_100000_points_stream(plain):
    X, y = plain[0][["a", "b"]], plain[1]
    posterior = ff.fit_bart(X, y, num_trees=10, num_warmup=50, num_draws=3000, num_chains=2)
    points = X.sample(100_000, replace=True, random_state=0)
    path = ff.search(points, posterior, method="forward", surrogate=ff.Linear(), max_points=None)
    tracemalloc.start()
    try:
        mean, loss = posterior.predict(points), ff.posterior_loss(posterior, path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (len(path.rows), loss.values.shape) == (100_000, (6000, 3))
    assert loss.values[:, 0].mean() == pytest.approx(np.std(mean), rel=0.02)
    assert peak < 6000 * 100_000 * 8 / 10
