"""Write a small saved file of each kind in the current format: run this file.

They stand for users' files, which every later release must read. Add a folder for each new format
version, and replace none that was released.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd

import fitfit_jax as ff
from fitfit_jax.storage.archive import FORMAT_VERSION

POINTS = pd.DataFrame(
    {"size": [0.2, np.nan, 0.9], "kind": ["a", "b", "c"], "day": pd.to_datetime(["2024-01-05"] * 3)}
)


def answers(result):
    """What a result says, in words and in numbers."""
    numbers = {}
    if hasattr(result, "predict"):
        numbers["predict"] = np.asarray(result.predict(POINTS))
    if hasattr(result, "draws"):
        numbers["draws"] = result.draws(POINTS)[:3]
    if hasattr(result, "inclusion"):
        numbers["inclusion"] = result.inclusion.to_numpy()
    if hasattr(result, "loss"):
        numbers["loss"] = result.table()["loss"].to_numpy()
    words = {
        "kind": type(result).__name__,
        "seed": result.seed,
        "classes": list(result.classes or ()),
        "selected": list(getattr(result, "selected", ())),
    }
    return {"words": words, "numbers": {name: array.tolist() for name, array in numbers.items()}}


def results():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "size": np.where(rng.random(80) < 0.1, np.nan, rng.random(80)),
            "kind": rng.choice(["a", "b", "c"], 80),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 9, 80), "D"),
        }
    )
    y = 4 * X["size"].fillna(0) + 2 * (X.kind == "b") + rng.normal(0, 0.2, 80)
    short = {"num_trees": 10, "num_warmup": 100, "num_draws": 20, "num_chains": 2}
    yield "posterior", ff.fit_bart(X, y, seed=1, **short)
    yield "probit", ff.fit_bart(X, np.where(y > 2.5, "high", "low"), seed=2, **short)
    yield "abc", ff.abc_forest(X, y, num_simulations=100, share=0.2, seed=3)
    for family in (ff.SoftTrees(), ff.BigTree(), ff.Additive(), ff.Linear()):
        selection = ff.select(X, y, model=ff.Bart(**short), surrogate=family, seed=4)
        yield f"selection-{type(family).__name__}", selection
    labels, y = np.arange(80) // 4, y.mask(y.index == 3, 999)
    model = ff.Bart.for_selection(**short)
    yield "selection-clusters", ff.select(X, y, clusters=labels, model=model, surrogate=ff.Linear())
    yield "soft", ff.fit_soft_bart(X, y, likelihood="flexible", seed=5, **short)
    yield "abc-clusters", ff.abc_forest(X, y, clusters=labels, num_simulations=100, share=0.2)
    y, X = y.clip(upper=9), X.assign(kind=pd.Categorical(X["kind"], [*"cab"], ordered=True))
    others = {
        "categorical": (pd.qcut(y, 3, labels=[*"xyz"]).astype(str), {"clusters": labels}),
        "ordinal": (pd.qcut(y, 3, labels=[*"zyx"]), {}),
        "count": (np.exp(y / 2).round(), {"exposure": 1 + labels % 2}),
        "survival": (ff.Censored(np.exp(y / 2), labels % 4 > 0), {}),
    }
    for name, (outcome, options) in others.items():
        yield name, ff.select(X, outcome, model=model, surrogate=ff.Linear(), **options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--force", action="store_true", help="replace this version's files")
    folder = Path(__file__).parent / f"version-{FORMAT_VERSION}"
    folder.mkdir(exist_ok=parser.parse_args().force)
    expected = {}
    for name, result in results():
        ff.save(result, folder / f"{name}.fitfit")
        expected[name] = answers(result)
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()
