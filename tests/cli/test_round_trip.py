"""A file to predict is read as the training file was, whichever of its rows it has."""

import contextlib
import csv
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fitfit_jax as ff
from fitfit_jax.cli import main

N, RUN = 40, {"num_trees": 10, "num_warmup": 30, "num_draws": 20, "num_chains": 1}
SELECT = [
    "select",
    "t.csv",
    "--target=y",
    "--surrogate=linear",
    "--hard-trees",
    "--no-check-signal",
    "--no-accuracy",
    "--save=m",
]
SELECT += [f"--{name.replace('_', '-')}={value}" for name, value in RUN.items()]
DIALECTS = st.fixed_dictionaries(
    {
        "separator": st.sampled_from(",;\t|"),
        "marks": st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), (" ", ",")]),
        "dates": st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%y", "%d %b %Y"]),
        "missing": st.sampled_from(["", "NA", "#N/A"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "ending": st.sampled_from(["\n", "\r\n"]),
    }
)


def random_table(seed):
    """The first row shows each notation. Many others have two readings if they stand alone."""
    rng = np.random.default_rng(seed)
    days = [f"2023-{month}-{day}" for month, day in rng.integers(1, 13, (N - 1, 2))]
    table = pd.DataFrame(
        {
            "weight": [0.125, *rng.integers(1000, 9000, N - 1) / 1000],
            "count": rng.integers(1000, 9000, N).astype(float),
            "day": pd.to_datetime(["2023-1-31", *days]),
            "rating": rng.choice(["Average", "Total", "007", "a, b; c", 'd"', "1,5"], N),
        }
    )
    y = table["weight"] + table["count"] / 999 + table["day"].dt.month + rng.random(N)
    gaps = (rng.random(table.shape) < 0.15) & (np.arange(N) > 0)[:, None]
    gaps[5] = True
    table.loc[N - 1, "rating"] = "007"
    return table.mask(gaps), y.round(3)


def write(name, table, separator, marks, dates, missing, quoting, ending):
    def cell(value, column):
        if pd.isna(value):
            return missing
        if isinstance(value, float):
            text = format(value, ",.0f" if column == "count" else ",.3f")
            return text.translate({ord(","): marks[0], ord("."): marks[1]})
        return f"{value:{dates}}" if column == "day" else value

    with open(name, "w", newline="") as file:
        writer = csv.writer(file, delimiter=separator, quoting=quoting, lineterminator=ending)
        writer.writerow(table)
        writer.writerows(map(cell, row, table) for row in table.to_numpy(object))


def run(*words):
    with pytest.raises(SystemExit) as stop:
        main(words)
    assert not stop.value.code


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(
    st.integers(0, 99),
    DIALECTS,
    st.sets(st.sampled_from(["weight", "count", "day", "rating"]), min_size=1),
    st.lists(st.lists(st.integers(0, N - 1), min_size=1, max_size=4), min_size=3, max_size=3),
)
@pytest.mark.slow
def test_predictions_are_those_from_the_table_in_memory(seed, dialect, names, subsets):
    X, y = random_table(seed)
    kept = sorted(names)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write("t.csv", X.assign(y=y), **dialect)
        run(*SELECT, f"--max-size={len(kept)}", *(f"--keep={name}" for name in kept))
        options = {"surrogate": ff.Linear(), "check_signal": False, "max_size": len(kept)}
        expected = ff.select(X, y, model=ff.Bart.for_selection(**RUN), keep=kept, **options)
        for rows in [*subsets, [5], range(N)]:
            write("new.csv", X.iloc[rows][kept], **dialect)
            run("predict", "m", "new.csv", "--output=p.csv")
            assert_allclose(
                pd.read_csv("p.csv")["prediction"], expected.predict(X.iloc[rows]), rtol=1e-6
            )


@pytest.fixture
def trained(fitfit):
    rows = [f"{i},5;{'oops' if i == 3 else i % 7};{i + i % 7}" for i in range(30)]
    Path("t.csv").write_text("\n".join(["a;b;y", *rows]))
    assert fitfit(*SELECT, "--keep=a", "--keep=b", "--numeric=b").status == 0
    return ff.load("m")


def test_options_for_reading_are_saved(fitfit, trained):
    Path("new.csv").write_text("a;b\n1,250;oops\n")
    found = float(fitfit("predict", "m", "new.csv").out.split(",")[-1])
    assert found == pytest.approx(trained.predict({"a": 1.25, "b": np.nan})[0])
    assert found == pytest.approx(trained.predict({"a": "1,250", "b": "oops"})[0])


def test_a_file_from_another_program_is_not_read_in_the_old_notation(fitfit, trained):
    Path("new.csv").write_text("a,b\n1.250,2\n")
    found = float(fitfit("predict", "m", "new.csv").out.split(",")[-1])
    assert found == pytest.approx(trained.predict({"a": 1.25, "b": 2})[0])
    Path("new.csv").write_text("a;b\n1.250;2.5\n")
    assert "--decimal" in fitfit("predict", "m", "new.csv").err
