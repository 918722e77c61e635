from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot

import fitfit_jax as ff
from fitfit_jax.abc.simulation import Simulations


def with_simulations(result, discrepancy, used):
    used = np.pad(used, [(0, 0), (0, 20 - len(used[0]))]).astype(bool)
    return replace(result, simulations=Simulations(np.array(discrepancy), used | True, used))


@pytest.fixture
def five(result):
    used = [[0, 0, 1], [1, 1, 0], [1, 0, 0], [1, 0, 0], [0, 0, 0]]
    return with_simulations(result, [5.0, 1.0, 3.0, 2.0, 4.0], used).accept(0.8)


def test_the_table_counts_the_accepted_forests(five):
    assert five.accepted.tolist() == [1, 3, 2, 4]
    assert five.epsilon == 4
    assert five.inclusion[:3].tolist() == [0.75, 0.25, 0]
    assert (five.membership == 1).all()
    assert five.mc_error["x1"] == pytest.approx(np.sqrt(0.75 * 0.25 / 4))
    assert five.selected == ("x1",)
    assert five.accept(threshold=0.25).selected == ("x1", "x2")
    assert list(five.table()) == ["variable", "inclusion", "mc_error", "membership", "selected"]
    assert five.models().to_numpy().tolist() == [
        [("x1",), 1, 0.5],
        [("x1", "x2"), 2, 0.25],
        [(), 0, 0.25],
    ]
    assert "Too few simulations are accepted: 4" in five.warnings[0]


def test_the_rule_changes_without_simulating(five):
    assert five.accept(epsilon=2).accepted.tolist() == [1, 3]
    assert five.accept(epsilon=2).accept(threshold=0.9).epsilon == 2
    assert five.accept(1).simulations is five.simulations
    assert len(five.accepted) == 4


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 300), st.integers(1, 100), st.integers(0, 99))
def test_shares_epsilons_and_paths_agree(result, count, percent, seed):
    rng = np.random.default_rng(seed)
    made = with_simulations(result, rng.random(count), rng.random((count, 20)) < 0.4)
    made = made.accept(percent / 100)
    assert len(made.accepted) == -(-count * percent // 100)
    assert made.accept(epsilon=made.epsilon).inclusion.equals(made.inclusion)
    assert made.models(300)["probability"].sum() == pytest.approx(1)
    paths = made.paths()
    assert made.epsilon in paths.index.get_level_values("epsilon")
    for (epsilon, _), row in paths.iloc[::7].iterrows():
        np.testing.assert_allclose(
            row, made.simulations.used[made.discrepancies <= epsilon].mean(0)
        )


def test_an_epsilon_that_accepts_nothing_keeps_the_simulations(friedman):
    with pytest.warns(UserWarning, match="No simulation is accepted"):
        none = ff.abc_forest(friedman.X, friedman.y, num_simulations=30, epsilon=1)
    assert none.selected == ()
    assert none.inclusion.isna().all()
    assert none.models().empty
    assert "smallest discrepancy" in " ".join(repr(none).split())
    assert len(none.accept(0.5).accepted) == 15
    for plot in (none.plot, none.plot_paths, none.plot_discrepancies):
        plot().figure.canvas.draw()
    pyplot.close("all")


def test_close_calls_and_tiny_samples_are_flagged(result, friedman):
    close = with_simulations(result, np.arange(40.0), [[1, 1], [1, 0]] * 20).accept(1)
    assert close.warnings[0].startswith("Within two Monte Carlo errors of the threshold: x2.")
    tiny = ff.abc_forest(friedman.X[:12], friedman.y[:12], train_share=0.5, num_simulations=25)
    assert "No tree can split 6 training rows" in tiny.warnings[0]


def test_a_loaded_result_can_be_extended(friedman, result, tmp_path):
    ff.save(
        ff.abc_forest(friedman.X, friedman.y, adaptive=False, num_simulations=20), tmp_path / "abc"
    )
    more = ff.load(tmp_path / "abc").extend(10)
    np.testing.assert_array_equal(more.discrepancies, result.discrepancies[:30])


def test_plots_show_the_results_numbers(result):
    bars = result.plot(max_variables=8)
    assert [bar.get_width() for bar in bars.patches] == result.table()["inclusion"][:8].tolist()
    paths = result.plot_paths()
    *names, rest = (text.get_text() for text in paths.get_legend().get_texts())
    assert (sorted(names), rest) == (list(result.selected), "not selected")
    accepted, rejected = result.plot_discrepancies().containers
    assert (accepted.datavalues.sum(), rejected.datavalues.sum()) == (50, 950)
    pyplot.close("all")


def test_names_stay_text(friedman):
    X = friedman.X.rename(columns={"x1": "$a_b^$", "x2": "_hidden", "x4": "<b>x"})
    named = ff.abc_forest(X, friedman.y, num_simulations=200)
    assert "<b>" not in named._repr_html_()
    assert "_hidden" in [text.get_text() for text in named.plot_paths().get_legend().get_texts()]
    for ax in (named.plot(), named.plot_paths()):
        ax.figure.canvas.draw()
    pyplot.close("all")
