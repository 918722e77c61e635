"""One chain of BART on 50,000 rows and on a million: `python -m benchmarks.million`."""

import functools
import resource
import statistics

from benchmarks.bart import fit_ours, friedman
from benchmarks.harness import seconds

SIZES = 50_000, 1_000_000
REPEATS = 3


def main() -> None:
    tables = [friedman(num_rows, 50) for num_rows in SIZES]
    for table in tables:
        fit_ours(*table, 0, 1)
    # The sizes alternate, so that a busy spell on the machine slows both.
    fits = [functools.partial(fit_ours, *table, 100, 100) for table in tables]
    runs = [[seconds(fit) for fit in fits] for _ in range(REPEATS)]
    for num_rows, times in zip(SIZES, zip(*runs, strict=True), strict=True):
        elapsed = statistics.median(times)
        print(f"{num_rows:,} x 50: {elapsed:.2f} s, {elapsed / num_rows * 1e6:.1f} µs a row")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # Linux counts kilobytes
    print(f"Peak memory: {peak:.1f} GB")


if __name__ == "__main__":
    main()
