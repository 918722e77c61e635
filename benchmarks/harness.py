"""Time our code and its peers in one run, and state the ratio."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Row:
    """Seconds for the same work, ours and each peer's. `must` and `goal` are target ratios.

    If it `is_growth`, the peer is a smaller job of our own, and the targets are upper limits.
    """

    work: str
    ours: float
    peers: dict[str, float]
    must: float | None = None
    goal: float | None = None
    note: str = ""
    is_growth: bool = False

    @property
    def ratio(self) -> float:
        """How many times faster we are than the fastest peer, or slower than the smaller job."""
        return (min(self.peers.values()) / self.ours) ** (-1 if self.is_growth else 1)


def seconds(work: Callable[[], object]) -> float:
    """The wall time of one call. `work` must wait for its own results."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def warm_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The median wall time after a first call, which pays for compilation."""
    work()
    return statistics.median(seconds(work) for _ in range(repeats))


def run_r(script: str, *arguments: object) -> list[float]:
    """Run R code with `Rscript` from the PATH, and return the numbers on its last line."""
    command = ["Rscript", "-e", script, *map(str, arguments)]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return [float(word) for word in output.splitlines()[-1].split()]


def reference_file(name: str) -> Path:
    """A file of the reference data, which is not ours to ship."""
    path = Path(os.environ.get("FITFIT_REFERENCE_DATA", "")) / name
    if not path.exists():
        raise FileNotFoundError(f"Set FITFIT_REFERENCE_DATA to a folder that holds {name}.")
    return path
