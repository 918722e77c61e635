"""What a user gets from soft trees."""

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fitfit_jax as ff
from fitfit_jax.data.response import encode_data
from fitfit_jax.mcmc.chain import run_chain
from fitfit_jax.models.bart.problem import Problem
from fitfit_jax.runtime.bitsets import from_row_values
from fitfit_jax.terms.forest.soft.axes import Axes
from fitfit_jax.terms.forest.soft.draws import SoftSums
from fitfit_jax.terms.forest.soft.prediction import SoftForests
from fitfit_jax.terms.forest.soft.urn import _log_rising

N = 400


def mixed(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((3 * N, 4)), columns=["curve", "step", "gaps", "idle"])
    X = X.assign(gaps=X.gaps.mask(rng.random(3 * N) < 0.3), kind=rng.choice([*"abc"], 3 * N))
    f = np.sin(4 * X.curve) + 2 * (X.step > 0.4) + X.gaps.isna() + 1.5 * (X.kind == "b")
    return X, f.to_numpy(), rng


@pytest.fixture(scope="module")
def fitted():
    X, f, rng = mixed(0)
    return X, f, ff.fit_soft_bart(X[:N], (f + 0.3 * rng.normal(size=3 * N))[:N], num_chains=2)


def test_curves_steps_gaps_and_levels_are_all_followed(fitted):
    X, f, posterior = fitted
    band = posterior.interval(X[N:], 0.95)
    assert np.median(abs(band["mean"] - f[N:])) < 0.3 / 5
    assert np.mean((band.lower <= f[N:]) & (f[N:] <= band.upper)) > 0.85
    assert posterior.sigma.mean() == pytest.approx(0.3, rel=0.1)
    assert posterior.mean_split_counts().idxmin() == "idle"
    assert_allclose(posterior.split_inclusion, (posterior.split_counts > 0).mean(axis=(0, 1)))


def test_a_smooth_function_is_fitted_far_better_than_by_hard_trees():
    X, y, f, _ = ff.simulate.friedman(3 * N, seed=3)
    soft, hard = (
        np.std(fit(X[:N], y[:N], num_chains=2).predict(X[N:]) - f[N:])
        for fit in (ff.fit_soft_bart, ff.fit_bart)
    )
    assert soft < 0.7 * hard


def test_the_mean_function_is_predict_and_has_its_slope(fitted):
    X, _, posterior = fitted
    mean, points = posterior.mean_function(), posterior.encode(X[:40]).values
    assert_allclose(jax.vmap(mean)(points), posterior.predict(X[:40]), atol=1e-4)
    slopes = jax.jit(jax.vmap(jax.grad(mean)))(points)
    assert np.isfinite(slopes).all()
    assert np.median(abs(slopes[:, 0] - 4 * np.cos(4 * points[:, 0]))) < 0.4
    with pytest.raises(ValueError, match="vmap"):
        mean(points)


@pytest.mark.slow
def test_the_mean_function_holds_the_link_and_pooled_levels():
    X, f, rng = mixed(1)
    X["shop"] = rng.choice([*"abcdefghijklmnopqrst"], len(X))
    y = f + (X.shop < "k") + rng.normal(size=len(f)) > 2.5
    posterior = ff.fit_soft_bart(X[:N], y[:N], pool_factors=True, num_warmup=50, num_draws=20)
    means = jax.vmap(posterior.mean_function())(posterior.encode(X[:20]).values)
    assert_allclose(means, posterior.predict(X[:20]), atol=1e-4)
    with pytest.raises(ValueError, match="soft trees"):
        ff.fit_bart(X[:N], y[:N], num_warmup=5, num_draws=5).mean_function()


@pytest.mark.usefixtures("on_host")
@pytest.mark.slow
def test_stored_trees_give_the_samplers_fit_however_few_slots_it_starts_with():
    X, f, _ = mixed(2)
    design, response = encode_data(X[:N], f[:N])
    problem = Problem.of(ff.SoftBart(num_trees=3), design, response)
    runs = [
        list(run_chain(jax.random.key(0), problem.model, problem.initial_state(slots), 40))[-1]
        for slots in (8, 32)
    ]
    for _, records, state in runs:
        last = SoftSums.of(records.terms[-1].trees, np.array([len(records.variance) - 1]))
        stored = SoftForests(last, problem.axes).draws_at(design)[0]
        assert_allclose(stored, from_row_values(state.fit)[:N], atol=1e-4)


@pytest.mark.parametrize("X", [np.ones((N, 2)), np.full((N, 1), np.nan)])
@pytest.mark.slow
def test_with_nothing_to_split_on_the_fit_is_the_mean(X):
    y = np.random.default_rng(0).normal(5, 1, N)
    posterior = ff.fit_soft_bart(X, y, num_warmup=50, num_draws=200)
    assert_allclose(posterior.predict(X[:2]), y.mean(), atol=0.02)
    assert not posterior.split_counts.any()


def test_a_barred_variable_is_never_split_on(fitted):
    X, f, _ = fitted
    posterior = ff.fit_soft_bart(
        X[:N], f[:N], split_weights={"step": 0}, num_warmup=20, num_draws=20
    )
    assert posterior.mean_split_counts()["step"] == 0


def test_it_saves_and_exports(fitted, tmp_path):
    X, _, posterior = fitted
    ff.save(posterior, tmp_path / "soft")
    assert_array_equal(ff.load(tmp_path / "soft").draws(X[:9]), posterior.draws(X[:9]))
    assert posterior.to_arviz(X[:9]).posterior["f"].shape == (2, 500, 9)
    assert_array_equal(posterior.chain(1).draws(X[:9]), posterior.draws(X[:9])[500:])


def test_a_selection_on_many_rows_gets_hard_trees_with_the_changed_settings():
    model = ff.SoftBart.for_selection(num_chains=3, split_weights=np.ones(2))
    assert model.for_rows(5000) is model
    hard = model.for_rows(5001)
    assert (type(hard), hard.num_chains, hard.num_trees, hard.likelihood) == (
        ff.Bart,
        3,
        50,
        "auto",
    )


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.floats(-1e30, 1e30) | st.sampled_from([0.0, 1.0]), min_size=3, max_size=80))
def test_positions_keep_the_order_of_any_numbers(values):
    values = np.sort(values)
    axes = Axes.learn(ff.encode(np.column_stack([values, values**0])), np.ones(len(values), bool))
    positions = axes.place(0, values)
    assert (np.diff(positions, prepend=0, append=1) >= -1e-12).all()


def test_rare_values_stand_apart_from_a_common_one():
    values = np.append(np.zeros(1950), np.random.default_rng(0).lognormal(0, 2, 50))
    positions = Axes.learn(ff.encode(values[:, None]), values >= 0).place(0, values)
    assert np.median(positions[1950:]) > 0.4


@pytest.mark.parametrize("start", [1e-4, 0.7, 9.9, 10.1, 3e4, 1e9])
def test_the_urns_rising_factorial_is_accurate_however_large_its_start(start):
    found = _log_rising(np.float32(start), np.float32(30))
    assert found == pytest.approx(np.log1p(np.arange(30) / start).sum(), abs=1e-3)


@pytest.mark.parametrize("likelihood", ["normal", "flexible"])
@pytest.mark.parametrize("power", [0, 1], ids=["steps", "line"])
@pytest.mark.slow
def test_a_y_with_no_noise_is_fitted_closely(likelihood, power):
    X = np.random.default_rng(0).integers(5, size=(N, 3))
    y = X[:, 0] + 2.0 * X[:, 1] if power else (X[:, 0] > 1) + 2.0 * (X[:, 1] > 2)
    posterior = ff.fit_soft_bart(X, y, likelihood=likelihood, num_chains=2, num_draws=100)
    assert abs(posterior.predict(X) - y).max() < 0.02 * y.std()


@pytest.mark.parametrize("noise", [0, 1e-5, 1e-2])
@pytest.mark.parametrize("jump", [0, 5, 100])
@pytest.mark.slow
def test_identical_columns_with_next_to_no_noise_survive_rounding(jump, noise):
    rng = np.random.default_rng(7)
    X = rng.random((N, 4)) < [0.5, 0.5, 0.5, 0.03]
    f = X @ [1.0, 2, 0, jump]
    model = ff.SoftBart.for_selection(num_chains=2)
    posterior = ff.fit_soft_bart(X, f + noise * rng.normal(size=N), **vars(model))
    assert posterior.outliers == ()
    assert abs(posterior.predict(X) - f).max() < 0.02 * f.std()


@pytest.mark.slow
def test_a_rule_can_send_a_set_of_levels_one_way():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"kind": rng.choice([*"abcdefgh"], N), "x": rng.random(N)})
    f = 3.0 * X.kind.isin([*"adeg"])
    posterior = ff.fit_soft_bart(X, f + rng.normal(size=N), num_trees=2, num_chains=2)
    # Naming one level at a time would take four splits.
    assert np.quantile(posterior.split_counts[..., 0], 0.25) < 4
    assert abs(posterior.predict(X) - f).mean() < 0.15


@pytest.mark.parametrize("fit", [ff.fit_bart, ff.fit_soft_bart])
def test_an_ordered_factor_is_cut_in_its_declared_order(fit):
    rng, sizes = np.random.default_rng(0), ["tiny", "small", "middling", "rare", "big", "huge"]
    codes = np.append(rng.choice([0, 1, 2, 4, 5], N - 1), 3)
    X = pd.DataFrame({"size": pd.Categorical.from_codes(codes, sizes, ordered=True)})
    y = 10.0 * (codes >= 2) - 10 * (codes == 3) + rng.normal(size=N)
    posterior = fit(X, y, weights=codes != 3, num_trees=20, num_chains=2)
    assert posterior.encoder.variables[0].levels == tuple(sizes)
    assert posterior.encode(X).to_frame()["size"].dtype == X["size"].dtype
    # No row of "rare" counts, so only its place between two high levels can tell.
    assert_allclose(posterior.predict({"size": sizes}), [0, 0, 10, 10, 10, 10], atol=1)
