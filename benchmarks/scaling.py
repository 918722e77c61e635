"""How the time and peak memory of `fitfit select` grow: `python -m benchmarks.scaling`."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import fitfit_jax as ff
from benchmarks.harness import Row, seconds

SIZES = ["50x10", "10000x10", "1000000x10", "1000x100", "1000x1000", "5000x10x300"]
HEADER = "| Size | First run, s | Later runs, s | Peak MB | Selected |\n" + "|---" * 5 + "|"


def sample(num_rows: int, num_columns: int, num_levels: int = 0) -> tuple:
    """A Friedman sample, and perhaps a factor each of whose levels has an effect."""
    X, y, _, _ = ff.simulate.friedman(num_rows, num_columns)
    if num_levels:
        rng = np.random.default_rng(1)
        level = rng.integers(num_levels, size=num_rows)
        X["place"], y = np.char.add("p", level.astype(str)), y + rng.normal(0, 3, num_levels)[level]
    return X, y


def growth(work: str, small: tuple, large: tuple, must: float, goal: float) -> Row:
    """Warm seconds of `select` on two tables. Short chains pay for the compiling."""
    times, found = [], []
    for X, y in (small, large):
        brief = ff.SoftBart.for_selection(num_warmup=100, num_draws=10, num_chains=1)
        with warnings.catch_warnings(action="ignore"):
            ff.select(X[:5000], y[:5000], model=brief, max_size=1)
        times.append(seconds(lambda X=X, y=y: found.append(ff.select(X, y).selected)))
    note = "Selected " + " and ".join(f"({', '.join(sorted(names))})" for names in found)
    return Row(work, times[1], {"the smaller": times[0]}, must, goal, note, is_growth=True)


def rows() -> Row:
    work = "`select` on 1,000,000 rows over 100,000"
    return growth(work, sample(100_000, 10), sample(1_000_000, 10), must=8, goal=3)


def levels() -> Row:
    work = "`select` on 5,000 rows, with 400 levels over 4"
    return growth(work, sample(5000, 10, 4), sample(5000, 10, 400), must=2, goal=1.2)


ROWS = {"rows": rows, "levels": levels}


def measure(path: Path, cache: str) -> tuple[float, float, list[str]]:
    """The seconds, peak megabytes and selection of one run of the command."""
    command = [sys.executable, "-m", "fitfit_jax", "select", str(path), "--target", "y", "--json"]
    start = time.perf_counter()
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": cache}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as run:
        selected = sorted(json.load(run.stdout)["selected"])
        usage = os.wait4(run.pid, 0)[2]
    seconds = time.perf_counter() - start
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return seconds, megabytes, selected


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("sizes", nargs="*", default=SIZES, metavar="ROWSxCOLUMNS[xLEVELS]")
    sizes = parser.parse_args().sizes
    print(HEADER)
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            X, y = sample(*map(int, size.split("x")))
            X.assign(y=y).to_csv(
                path := Path(folder, "table.csv"), index=False, float_format="%.6f"
            )
            (first, *_), (later, megabytes, selected) = (measure(path, folder) for _ in range(2))
        cells = size, f"{first:.1f}", f"{later:.1f}", f"{megabytes:,.0f}", ", ".join(selected)
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
