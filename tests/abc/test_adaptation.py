from dataclasses import replace

import numpy as np
import pytest

import fitfit_jax as ff
from fitfit_jax.abc import simulation
from fitfit_jax.abc.adaptation import FAINT_WARMUP, FEWEST_PARENTS, MEMORY, ROUND
from fitfit_jax.abc.simulation import Simulations


@pytest.fixture(scope="module")
def adapted(friedman):
    return ff.abc_forest(friedman.X, friedman.y, num_simulations=300, share=0.1)


def test_friedman_is_found_and_noise_is_rarely_even_offered(friedman, adapted):
    assert adapted.selected == friedman.truth
    assert adapted.inclusion.drop(list(friedman.truth)).max() < 0.3
    # Newcomers come with a chance of u^2 for a uniform u, whose mean is a third.
    first, last = adapted.simulations.subset[:ROUND], adapted.simulations.subset[-100:]
    assert first.mean() == pytest.approx(1 / 3, abs=3 * (4 / 45 / ROUND) ** 0.5)
    assert last[:, :5].mean() > 0.95
    assert last[:, 5:].mean() < 0.5


def test_each_subset_holds_all_that_a_recent_good_forest_used(adapted):
    discrepancy, subset, used = adapted.simulations
    assert not (used & ~subset).any()
    for index in range(ROUND, 300):
        recent = range(index // ROUND * ROUND)[-MEMORY:]
        best = sorted(recent, key=discrepancy.__getitem__)[:FEWEST_PARENTS]
        assert any(subset[index][used[parent]].all() for parent in best)


def test_a_variable_that_is_often_used_is_offered_though_no_parent_has_it(adapted):
    subset, used = np.ones((100, 20), bool), np.zeros((100, 20), bool)
    used[50:, 10] = used[90:, 11] = True
    made = Simulations(np.arange(100.0), subset, used)
    offered = replace(adapted, simulations=made).extend(50).simulations.subset[100:]
    assert offered[:, 10].all()
    assert offered[:, 11].mean() < 0.6


@pytest.mark.parametrize(
    ("is_noise", "options", "lengths"),
    [(False, {}, {200}), (True, {}, {200, FAINT_WARMUP}), (True, {"num_warmup": 30}, {30})],
)
def test_only_a_faint_signal_lengthens_the_default_chains(
    friedman, monkeypatch, is_noise, options, lengths
):
    seen, draw = set(), simulation.draw_forests
    monkeypatch.setattr(
        simulation, "draw_forests", lambda *args: seen.add(args[3].forest.num_warmup) or draw(*args)
    )
    y = np.random.default_rng(0).normal(size=500) if is_noise else friedman.y
    ff.abc_forest(friedman.X, y, num_simulations=ROUND + 2, **options)
    assert seen == lengths


def test_a_saved_run_goes_on_from_the_middle_of_a_round(friedman, adapted, tmp_path):
    ff.save(ff.abc_forest(friedman.X, friedman.y, num_simulations=63), tmp_path / "abc")
    longer = ff.load(tmp_path / "abc").extend(5).extend(42)
    for ours, theirs in zip(longer.simulations, adapted.simulations, strict=True):
        np.testing.assert_array_equal(ours, theirs[:110])


def test_a_constant_scores_the_spread_of_y_whichever_rows_are_held_out(friedman):
    options = {"num_simulations": 50, "num_warmup": 20}
    stumps = ff.abc_forest(friedman.X, friedman.y, min_leaf_size=500, **options)
    spread = np.linalg.norm(friedman.y - friedman.y.mean())
    np.testing.assert_allclose(stumps.discrepancies, spread, rtol=0.05)
    # Unpaired, the root mean square of 125 of 500 rows would vary by about 5 %.
    assert stumps.discrepancies.std() < 0.01 * spread


def test_the_error_grows_when_accepted_forests_come_in_runs(adapted):
    used = np.zeros((200, 20), bool)
    used[:, 0] = np.arange(200) // 50 % 2
    used[:, 1] = np.random.default_rng(0).permutation(used[:, 0])
    made = Simulations(np.random.default_rng(1).random(200), used, used)
    error = replace(adapted, simulations=made).accept(1).mc_error
    assert error["x1"] > 3 * (0.25 / 200) ** 0.5
    assert error["x2"] == pytest.approx((0.25 / 200) ** 0.5, rel=0.3)


@pytest.mark.parametrize(
    "options",
    [
        {"sigma": 1},
        {"train_share": 0},
        {"subset_prior": (1, 5)},
        {"subset_prior": lambda rng, p: rng.random(p) < 0.5},
        {"discrepancy": lambda pseudo, observed: 1.0},
    ],
)
def test_the_settings_of_plain_abc_choose_it(friedman, options):
    X, y, *_ = friedman
    assert not ff.abc_forest(X, y, num_simulations=1, **options).recipe.adaptive
    with pytest.raises(ValueError, match="Only plain ABC takes"):
        ff.abc_forest(X, y, adaptive=True, **options)


@pytest.mark.slow
def test_friedman_among_2000():
    X, y, _, truth = ff.simulate.friedman(500, 2000)
    assert ff.abc_forest(X, y).selected == truth


@pytest.mark.slow
def test_a_weak_interaction_that_plain_abc_misses():
    scenario = replace(ff.SCENARIOS["interactions-probit"], num_rows=300, num_columns=20)
    X, y, _, truth = scenario.simulate(0)
    assert ff.abc_forest(X, y).selected == truth
    assert ff.abc_forest(X, y, adaptive=False).selected != truth


@pytest.mark.slow
@pytest.mark.parametrize("num_columns", [10, 100, 2000])
def test_chance_associations_are_not_fed_back(num_columns):
    assert ff.abc_forest(*ff.simulate.pure_noise(500, num_columns)[:2]).selected == ()
