import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fitfit_jax as ff
from fitfit_jax.storage.archive import FORMAT_VERSION
from tests.storage.samples import POINTS, answers

FILES = sorted(Path(__file__).parent.glob("version-*/*.fitfit"))


def test_every_format_version_has_its_files():
    versions = {f"version-{number + 1}" for number in range(FORMAT_VERSION)}
    assert {path.parent.name for path in FILES} == versions


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_kept_file_says_what_it_said_when_it_was_written(path, tmp_path):
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    result = ff.load(path)
    found = answers(result)
    assert found["words"] == expected["words"]
    for name, values in expected["numbers"].items():
        # Other processors and releases of JAX round float32 differently.
        assert_allclose(found["numbers"][name], values, rtol=1e-4, atol=1e-5)
    ff.save(result, tmp_path / "again")
    assert answers(ff.load(tmp_path / "again")) == found
    assert str(result) == str(ff.load(tmp_path / "again"))


def test_a_new_process_predicts_identically(tmp_path):
    POINTS.to_csv(tmp_path / "new.csv", index=False)
    model = Path(__file__).parent / f"version-{FORMAT_VERSION}" / "selection-SoftTrees.fitfit"
    command = [sys.executable, "-m", "fitfit_jax", "predict", model, tmp_path / "new.csv"]
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
    shown = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True)
    predictions = [float(line.split(",")[1]) for line in shown.stdout.splitlines()[1:]]
    assert predictions == ff.load(model).predict(POINTS).tolist()


def test_soft_rules_on_a_factor_of_seven_levels_keep_their_meaning_from_version_2():
    folder = Path(__file__).parent / "version-2" / "levels"
    posterior, table = ff.load(folder / "soft.fitfit"), pd.read_csv(folder / "predictions.csv")
    assert_allclose(posterior.predict(table), table["prediction"], rtol=1e-4, atol=1e-5)
