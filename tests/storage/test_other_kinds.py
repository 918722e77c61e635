"""The remaining kinds of result, as release 0.1.0 saved them and with what it said of them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fitfit_jax as ff

FOLDER = Path(__file__).parent / "version-1" / "others"
POINTS = pd.DataFrame(
    {"size": [0.2, np.nan], "kind": ["a", "c"], "day": pd.to_datetime(["2024-01-05"] * 2)}
)
CANNOT_PREDICT = ("selection-outside", "selection-numpyro")  # outside code; other columns


def answers(path):
    result, numbers = ff.load(path), []
    if hasattr(result, "table"):
        numbers += result.table().select_dtypes(["number", "bool"]).to_numpy(float).ravel().tolist()
    if hasattr(result, "predict") and path.stem not in CANNOT_PREDICT:
        numbers += result.predict(POINTS).ravel().tolist()
    return {
        "kind": type(result).__name__,
        "selected": repr(getattr(result, "selected", ()))[:40],
        "numbers": numbers,
    }


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.fitfit")), ids=lambda path: path.stem)
def test_it_says_what_it_said(path):
    found, expected = answers(path), json.loads((FOLDER / "expected.json").read_text())[path.stem]
    np.testing.assert_allclose(found.pop("numbers"), expected.pop("numbers"), rtol=1e-4, atol=1e-5)
    assert found == expected
