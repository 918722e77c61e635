"""Today's code against the first release, which git takes from this checkout's history."""

import io
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from benchmarks.harness import Row

RELEASE, CHECKOUT = "839a350", Path(__file__).parents[1]
NUM_REPLICATES = 200

TIMED = """
import functools, time, fitfit_jax as ff
{}
work(1)
start = time.perf_counter()
found = work({})
print(time.perf_counter() - start, found)
"""
DEMO = "work = lambda _: len(ff.select(*ff.simulate.friedman(500, 10)[:2]).selected)"
STUDY = """
same = {"likelihood": "normal", "pool_factors": False} if hasattr(ff, "SoftBart") else {}
methods = {"select": functools.partial(ff.select, model=ff.Bart.for_selection(**same))}
scenario = ff.Scenario("friedman", ff.simulate.friedman, 250, 10)
work = lambda count: ff.run_study([scenario], methods, count)["f1"].mean()
"""


def now_and_then(code: str, count: int) -> list[tuple[float, ...]]:
    """For each version, the warm seconds and the result of `work(count)`."""
    archive = subprocess.check_output(["git", "archive", RELEASE, "fitfit_jax"], cwd=CHECKOUT)
    with tempfile.TemporaryDirectory() as old, tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(old, filter="data")
        command = [sys.executable, "-c", TIMED.format(code, count)]
        outputs = [subprocess.check_output(command, cwd=folder) for folder in (CHECKOUT, old)]
    return [tuple(map(float, output.split())) for output in outputs]


def demo() -> Row:
    (ours, _), (old, _) = now_and_then(DEMO, 1)
    work = "`select` on the demo, over the first release's default"
    return Row(work, ours, {"first release": old}, must=2, goal=1, is_growth=True)


def study() -> Row:
    (ours, f1), (old, old_f1) = now_and_then(STUDY, NUM_REPLICATES)
    work = f"A study of `select` with hard trees, {NUM_REPLICATES} replicates of 250 x 10"
    return Row(work, ours, {"first release": old}, 2, note=f"F1 {f1:.3f} against {old_f1:.3f}")


ROWS = {"demo": demo, "study": study}
