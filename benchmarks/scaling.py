"""How the time and peak memory of `fitfit select` grow: `python -m benchmarks.scaling`."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import fitfit_jax as ff

SIZES = ["50x10", "10000x10", "100000x10", "1000x100", "1000x1000", "5000x10x300"]
HEADER = "| Size | First run, s | Later runs, s | Peak MB | Selected |\n" + "|---" * 5 + "|"


def write_sample(path: Path, num_rows: int, num_columns: int, num_levels: int = 0) -> None:
    """A Friedman sample, and perhaps a factor each of whose levels has an effect."""
    X, y, _, _ = ff.simulate.friedman(num_rows, num_columns)
    if num_levels:
        rng = np.random.default_rng(1)
        level = rng.integers(num_levels, size=num_rows)
        X["place"], y = np.char.add("p", level.astype(str)), y + rng.normal(0, 3, num_levels)[level]
    X.assign(y=y).to_csv(path, index=False, float_format="%.6f")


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
            write_sample(path := Path(folder, "table.csv"), *map(int, size.split("x")))
            (first, *_), (later, megabytes, selected) = (measure(path, folder) for _ in range(2))
        cells = size, f"{first:.1f}", f"{later:.1f}", f"{megabytes:,.0f}", ", ".join(selected)
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
