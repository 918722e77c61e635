import contextlib
import io
import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fitfit_jax as ff
from fitfit_jax.models.bart.tree_sum import TreeSum

SHORT = ("--num-warmup", 100, "--num-draws", 100, "--num-chains", 2, "--surrogate", "linear")
SELECT = ("select", "t.csv", "--target", "y", *SHORT)
COMMAND = (sys.executable, "-m", "fitfit_jax")


@pytest.fixture
def table(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "name": [f"=car {row}" for row in range(300)],
            "=1+1": rng.random(300),
            "code": rng.choice(["01", "02", "x"], 300),
            "noise": rng.random(300),
        }
    )
    table["y"] = 4 * table["=1+1"] + 2 * (table.code == "01") + rng.normal(0, 0.2, 300)
    table.to_csv(tmp_path / "t.csv", index=False)
    return table


def selected(run):
    assert run.status == 0, run.err
    return set(json.loads(run.out)["selected"])


@pytest.mark.slow
def test_the_first_stage_is_soft_unless_hard_trees_are_asked_for(fitfit, table):
    select = ("select", "t.csv", "--target", "y", "--surrogate", "linear", "--num-warmup", 50)
    for options, kind in [((), ff.SoftBart), (("--hard-trees",), ff.Bart)]:
        assert fitfit(*select, *options, "--save", kind.__name__).status == 0
        assert ff.load(kind.__name__).posterior.settings == kind.for_selection(num_warmup=50)


@pytest.mark.slow
def test_xbart_is_a_first_stage_without_a_sparsity_prior(fitfit, table):
    xbart = ("select", "t.csv", "--target", "y", "--surrogate", "linear", "--xbart")
    run = fitfit(*xbart, "--num-trees", 20, "--json")
    assert selected(run) == {"=1+1", "code"}
    assert "approximate" in run.out
    assert "no sparsity prior" in fitfit(*xbart, "--sparse").err


def test_select_prints_the_reading_and_the_answer_and_writes_each_file(fitfit, table):
    files = ("--save", "m", "--plot", "p.PNG", "--table", "o.csv", "--report", "r.html")
    run = fitfit(*SELECT, *files, "--seed", 3)
    assert (run.status, run.err) == (0, "")
    assert run.out.startswith("Used 300 rows of t.csv.")
    assert "Selected 2 of 3 variables: =1+1 and code." in run.out
    assert (ff.load("m").selected, ff.load("m").seed) == (("=1+1", "code"), 3)
    assert Path("p.PNG").read_bytes().startswith(b"\x89PNG")
    assert "Used 300 rows of t.csv." in Path("r.html").read_text(encoding="utf-8")
    assert pd.read_csv("o.csv").variables[2] == "'=1+1, code"


@pytest.mark.slow
def test_effects_come_as_the_same_tables_in_json_and_csv(fitfit, table):
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(300) * 7 % 100, "D")
    table.assign(day=day, y=table.y + day.dayofyear / 30).to_csv("t.csv", index=False)
    told = json.loads(fitfit(*SELECT, "--json", "--tables", "out", "--save", "m").out)
    result = ff.load("m")
    for name, expected in {**result.effect_tables(), "accuracy": result.accuracy}.items():
        numbers = expected.select_dtypes("float")
        for found in (pd.DataFrame(told[name]), pd.read_csv(f"out/{name}.csv")):
            assert_allclose(found[list(numbers)], numbers, rtol=1e-5, atol=1e-9)
    written = pd.read_csv("out/effects.csv", dtype=str).groupby("variable")["value"]
    assert set(written.groups) == {"'=1+1", "code", "day"}
    assert set(written.get_group("code")) == {"01", "02", "x"}
    assert written.get_group("day").iloc[0].startswith("2024-01-01")
    assert "accuracy" not in json.loads(fitfit(*SELECT, "--json").out)
    assert "The rows were split" in fitfit(*SELECT, "--accuracy").out

    Path("out/effects.csv").write_text(text := Path("t.csv").read_text())
    assert "is an input" in fitfit("select", "out/effects.csv", *SELECT[2:], "--tables", "out").err
    assert Path("out/effects.csv").read_text() == text


def test_predict_gives_limits_of_a_new_outcome_or_of_the_mean(fitfit, table):
    fitfit(*SELECT, "--save", "m", "--no-accuracy")
    for flags, predictive in [((), True), (("--of-mean",), False)]:
        shown = pd.read_csv(
            io.StringIO(fitfit("predict", "m", "t.csv", "--interval", 0.8, *flags).out)
        )
        expected = ff.load("m").interval(table, 0.8, predictive=predictive)
        assert_allclose(shown[["prediction", "lower", "upper"]], expected, rtol=1e-5)
    assert "level" in fitfit("predict", "m", "t.csv", "--interval", 90).err


def test_options_change_the_selection(fitfit, table):
    assert selected(fitfit(*SELECT, "--json", "--keep", "noise")) == {"=1+1", "code", "noise"}
    assert selected(fitfit(*SELECT, "--json", "--drop", "=1+1")) == {"code"}
    assert selected(fitfit(*SELECT, "--json", "--tolerance", 100)) == set()
    table.assign(code="01").to_csv("at.csv")
    assert selected(fitfit(*SELECT, "--json", "--at", "at.csv")) == {"=1+1"}


def test_abc_gives_the_probabilities_and_each_file(fitfit, table):
    abc = ("abc", "t.csv", "--target", "y", "--num-simulations", 64)
    files = ("--save", "m", "--plot", "p.svg", "--table", "o.csv", "--report", "r.html")
    run = fitfit(*abc, "--share", 0.5, "--json", *files)
    assert selected(run) == {"=1+1", "code"}
    told = json.loads(run.out)
    assert (told["inclusion"], told["num_accepted"]) == (ff.load("m").inclusion.to_dict(), 32)
    assert pd.read_csv("o.csv").variable.tolist() == ["'=1+1", "code", "noise"]
    assert all(">=1+1<" in Path(name).read_text(encoding="utf-8") for name in ("p.svg", "r.html"))
    assert "m cannot predict" in fitfit("predict", "m", "t.csv").err
    empty = fitfit(*abc, "--epsilon", 0)
    assert (empty.out.count("No simulation is accepted"), empty.err) == (1, "")


def test_predict_reads_new_rows_as_the_training_file_was_read(fitfit, table):
    table.assign(**{"=1+1": table["=1+1"].mask(table.noise < 0.1, -99)}).to_csv("t.csv")
    assert fitfit(*SELECT, "--save", "m", "--missing", -99).status == 0
    Path("new.csv").write_text("code;name;=1+1\n01;=a;0,5\n\n02;b;-99\n")
    expected = ff.load("m").predict({"=1+1": [0.5, np.nan], "code": ["01", "02"]})
    assert_allclose(expected, [4, 2], atol=0.5)

    shown = pd.read_csv(io.StringIO(fitfit("predict", "m", "new.csv").out))
    assert shown.row.tolist() == [2, 4]
    assert_allclose(shown.prediction, expected, rtol=1e-14)
    assert fitfit("predict", "m", "new.csv", "--label", "name", "--output", "o.csv").out == ""
    assert pd.read_csv("o.csv").name.tolist() == ["'=a", "b"]

    Path("new.csv").write_text("code,=1+1\nz,0.5\n")
    assert fitfit("predict", "m", "new.csv").err.startswith("Warning: Column 'code' has levels")
    Path("new.csv").write_text("noise,=1+1\n1,0.5\n")
    assert "no column 'code'" in fitfit("predict", "m", "new.csv").err


def test_predict_takes_a_posterior_and_names_the_class(fitfit, table):
    X, y = table.drop(columns="y"), np.where(table.y > 3, "dear", "cheap")
    posterior = ff.fit_bart(X, y, num_warmup=20, num_draws=20, num_chains=1)
    ff.save(posterior, "m")
    shown = pd.read_csv(io.StringIO(fitfit("predict", "m", "t.csv").out))
    assert_allclose(shown["probability of dear"], posterior.predict(X), rtol=1e-12)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((*SELECT, "--save", "nowhere/m"), "does not exist"),
        ((*SELECT, "--report", "./t.csv"), "is an input, and is never overwritten"),
        ((*SELECT, "--table", "link.csv"), "is an input, and is never overwritten"),
        ((*SELECT, "--save", "a", "--report", "a"), "named for two outputs"),
        ((*SELECT, "--plot", "p.txt"), "must end in"),
        ((*SELECT, "--keep", "nose"), "Did you mean 'noise'?"),
        ((*SELECT, "--keep", "name"), "'name' was left out"),
        ((*SELECT, "--drop", "y"), "is the --target"),
        ((*SELECT, "--num-draws", 10**9), "the limit is"),
        (("predict", "t.csv", "t.csv"), "is not a saved result"),
        (("predict", "link.csv", "t.csv", "--output", "t.csv"), "never overwritten"),
    ],
)
def test_a_mistake_is_one_message_before_any_fit(fitfit, table, monkeypatch, arguments, cause):
    monkeypatch.setattr(TreeSum, "sample", lambda *_, **__: pytest.fail("The fit started."))
    Path("link.csv").symlink_to("t.csv")
    before = Path("t.csv").read_bytes()
    refused = fitfit(*arguments)
    assert (refused.status, refused.out, refused.err.count("\n")) == (1, "", 1)
    assert cause in refused.err
    assert Path("t.csv").read_bytes() == before


def test_help_starts_no_slow_library():
    shown = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "select", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in shown.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"jax", "numpy", "pandas"}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs a terminal and Linux's cache folder")
def test_a_long_run_shows_progress_caches_its_code_and_stops_on_ctrl_c(table, tmp_path):
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "TERM": "xterm"}
    environment.pop("JAX_COMPILATION_CACHE_DIR", None)
    screen, terminal = os.openpty()
    # A shell's background jobs inherit an ignored Ctrl-C.
    start = "from signal import *; signal(SIGINT, default_int_handler); import fitfit_jax.__main__"
    endless = [sys.executable, "-c", start, *SELECT[:4], "--num-warmup=10000000", "--save=m"]
    with subprocess.Popen(endless, cwd=tmp_path, env=environment, stderr=terminal) as run:
        deadline = threading.Timer(120, run.kill)
        deadline.start()
        try:
            os.close(terminal)
            shown = b""
            while b"Sampling" not in shown or not list(tmp_path.glob("fitfit/*")):
                shown += os.read(screen, 4096)
            run.send_signal(signal.SIGINT)
            # A terminal that nobody reads blocks its writer. Reading fails once that has ended.
            with contextlib.suppress(OSError):
                while os.read(screen, 4096):
                    pass
            assert run.wait() == 130
        finally:
            deadline.cancel()
            run.kill()
            os.close(screen)
    assert not (tmp_path / "m").exists()


@pytest.mark.slow
def test_the_demo_finds_the_true_variables(fitfit):
    assert selected(fitfit("demo", "--json")) == {"x1", "x2", "x3", "x4", "x5"}


@pytest.mark.slow
def test_the_cars_need_year_and_mileage(fitfit, reference_data):
    names = selected(
        fitfit("select", reference_data / "susedcars.csv", "--target", "price", "--json")
    )
    assert {"year", "mileage"} <= names
    assert len(names - {"year", "mileage", "trim"}) <= 1
