"""Held-out R² of soft trees, beside scikit-learn's histogram boosting."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score
from threadpoolctl import threadpool_limits

import fitfit_jax as ff
from experiments import surrogate_accuracy
from experiments.surrogate_accuracy import SHAPES

SIZES = [500, pytest.param(5000, marks=pytest.mark.slow)]


def held_out_r2(fit, X, target, num_rows, truth=None, **options):
    held_out = fit(ff.SoftTrees(), X, target[:num_rows], **options).held_out
    return r2_score((target if truth is None else truth)[num_rows:], held_out)


@pytest.mark.parametrize("num_rows", SIZES)
@pytest.mark.parametrize("shape", SHAPES)
def test_each_noiseless_shape_is_recovered_and_no_worse_than_by_boosting(shape, num_rows):
    """What a surrogate misses must stay well under the 5 % that a subset may give up."""
    with threadpool_limits(1):
        scores = [surrogate_accuracy.held_out_r2(SHAPES[shape], num_rows, s) for s in range(3)]
    ours, theirs = pd.DataFrame(scores)[["soft trees", "boosting"]].to_numpy().T
    assert ours.mean() > 0.975
    assert (ours - theirs).mean() > -3 * np.std(ours - theirs, ddof=1) / np.sqrt(3) - 0.001


def test_ten_useless_columns_cost_less_than_a_hundredth(fit):
    def cost(seed):
        X, y, f, _ = ff.simulate.friedman(2000, 15, seed=seed)
        return held_out_r2(fit, X.iloc[:, :5], y, 500, f) - held_out_r2(fit, X, y, 500, f)

    assert np.mean([cost(seed) for seed in range(5)]) < 0.01


def test_noise_is_left_alone(fit):
    samples = [ff.simulate.pure_noise(2000, 10, seed=seed) for seed in range(10)]
    assert np.mean([held_out_r2(fit, X, y, 400) for X, y, *_ in samples]) > -0.03


@pytest.mark.parametrize("seed", range(3))
def test_a_quick_fit_finds_interactions_with_no_main_effects(fit, seed):
    X, _, f, _ = ff.simulate.interactions(2000, 10, seed=seed)
    assert held_out_r2(fit, X, f, 400, quick=True) > 0.9


def test_a_plane_on_correlated_columns_is_exact(fit):
    slopes = tuple(np.cos(np.arange(16)))
    X, _, f, _ = ff.simulate.linear(2000, 16, correlation=0.9, coefficients=slopes)
    assert held_out_r2(fit, X, f, 400) > 0.999


def test_each_of_many_levels_gets_its_own_height_and_slope(fit):
    rng = np.random.default_rng(0)
    level, x = rng.integers(0, 60, 2000), rng.uniform(-1, 1, 2000)
    heights, slopes = rng.standard_normal((2, 60))
    X = pd.DataFrame({"level": level.astype(str), "x": x}).astype({"level": "category"})
    assert held_out_r2(fit, X, heights[level] + slopes[level] * x, 1500) > 0.97


def test_single_gates_suffice_for_a_sum_of_curves(fit):
    X = np.random.default_rng(0).random((2000, 2))
    target = np.sin(7 * X).sum(axis=1)
    held_out = fit(ff.SoftTrees(num_trees=12, depth=1), X, target[:1000]).held_out
    assert r2_score(target[1000:], held_out) > 0.99
