import contextlib
import functools
import os
import tempfile
from pathlib import Path
from types import SimpleNamespace

import jax
import pytest

from fitfit_jax.cli import main
from fitfit_jax.mcmc import chain
from fitfit_jax.runtime import devices
from fitfit_jax.runtime.compilation import compiled
from fitfit_jax.runtime.devices import chosen_device, devices_for
from fitfit_jax.studies import replicates

os.environ.setdefault("MPLBACKEND", "Agg")
# Workers inherit this. Their pools of threads would otherwise spin against each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_configure(config):
    """Workers and commands share what any of them compiles in this run."""
    if not os.environ.get("JAX_COMPILATION_CACHE_DIR"):
        folder = tempfile.TemporaryDirectory()
        config.add_cleanup(folder.cleanup)
        os.environ["JAX_COMPILATION_CACHE_DIR"] = folder.name
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.2"
        jax.config.update("jax_compilation_cache_dir", folder.name)


@pytest.fixture(scope="session")
def reference_data():
    """The folder of data sets that are not ours to ship; tests that need it skip without it."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("FITFIT_REFERENCE_DATA", default))
    if not (folder / "susedcars.csv").exists():
        pytest.skip("reference data not found: set FITFIT_REFERENCE_DATA")
    return folder


@pytest.fixture
def fitfit(capsys, tmp_path, monkeypatch):
    """Run the command in this process and a scratch folder. An uncaught error fails the test."""
    monkeypatch.chdir(tmp_path)
    # The command would otherwise turn the user's compilation cache on for all later tests.
    monkeypatch.setattr(jax.config, "update", lambda name, value: None)

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=ended.value.code, out=out, err=err)

    return run


@pytest.fixture
def on_host():
    """For tests that call a long, small kernel themselves: run it where `spread` would."""
    with jax.default_device(devices_for(wide=False, chosen=chosen_device())[0].platform):
        yield


@pytest.fixture
def replace_in_sampler(monkeypatch):
    """Swap one function of the sampler, and have chains compile afresh."""

    def replace(module, name, function):
        monkeypatch.setattr(module, name, function)
        uncompiled = functools.partial(chain._run_block.__wrapped__)
        monkeypatch.setattr(chain, "_run_block", compiled(uncompiled))

    return replace


@pytest.fixture
def as_on_an_accelerator(monkeypatch):
    """A context in which the library takes its paths for accelerators, whatever the device."""

    @contextlib.contextmanager
    def pretending():
        with monkeypatch.context() as patch:
            patch.setattr(devices, "platform", lambda: "gpu")
            patch.setattr(replicates, "accelerates", lambda wide: True)
            yield

    return pretending
