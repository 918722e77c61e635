"""Closed pipes, full disks and a damaged cache lose nothing."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

import fitfit_jax as ff
from fitfit_jax.cli import cache

SELECT = ["select", "t.csv", "--target=y", "--surrogate=linear", "--hard-trees", "--no-accuracy"]
SELECT += ["--num-warmup=50", "--num-draws=50", "--num-chains=1"]
COMMAND = [sys.executable, "-m", "fitfit_jax", *SELECT]


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, *_ = ff.simulate.linear(100, 2, coefficients=(3.0,))
    X.assign(y=y).to_csv("t.csv", index=False)


def test_a_full_disk_is_named_and_costs_only_its_own_file(fitfit, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("m").write_text("earlier")
    monkeypatch.setattr("numpy.save", full)
    run = fitfit(*SELECT, "--save=m", "--table=o.csv")
    assert (run.status, "Cannot write m: No space" in run.err, "Selected" in run.out) == (
        1,
        True,
        True,
    )
    assert Path("m").read_text() == "earlier"
    assert sorted(os.listdir()) == ["m", "o.csv", "t.csv"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cache folder")
def test_a_closed_pipe_and_a_damaged_cache(tmp_path):
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    environment.pop("JAX_COMPILATION_CACHE_DIR", None)
    reader, writer = os.pipe()
    os.close(reader)
    subprocess.run(
        [*COMMAND, "--json", "--table=o.csv"], stdout=writer, env=environment, check=True
    )
    os.close(writer)
    largest = max(tmp_path.glob("fitfit/*"), key=os.path.getsize)
    largest.write_bytes(b"damaged")
    run = subprocess.run([*COMMAND, "--table=again.csv"], capture_output=True, env=environment)
    assert (run.returncode, run.stderr) == (0, b"")
    assert Path("again.csv").read_text() == Path("o.csv").read_text()
    assert not largest.exists() or largest.read_bytes() != b"damaged"


def test_the_cache_keeps_what_was_used_last(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 25)
    for age, name in enumerate("cab"):
        Path(f"{name}-cache").write_bytes(bytes(10))
        os.utime(f"{name}-cache", (1000 - age, 1000))
    cache._trim(tmp_path)
    assert sorted(os.listdir()) == ["a-cache", "c-cache", "t.csv"]


def test_reading_a_file_does_not_wait_for_jax():
    script = "import atexit, sys; atexit.register(lambda: print('jax' in sys.modules))\n"
    command = [sys.executable, "-c", script + "import fitfit_jax.__main__", "read", *SELECT[1:3]]
    assert subprocess.run(command, capture_output=True, text=True).stdout.endswith("\nFalse\n")
