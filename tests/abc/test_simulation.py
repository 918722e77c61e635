import functools
import pickle
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fitfit_jax as ff
from fitfit_jax.abc import forests
from fitfit_jax.models.bart.problem import Problem
from fitfit_jax.runtime import batching
from fitfit_jax.runtime.compilation import compiled

plain_abc = functools.partial(ff.abc_forest, adaptive=False)


def first(count):
    return lambda rng, p: np.arange(p) < count


def recorded(X, y, **options):
    """The pseudo-data and the held-out outcomes of each simulation."""
    seen = []
    ff.abc_forest(X, y, discrepancy=lambda *pair: seen.append(pair) or 0.0, **options)
    return map(np.array, zip(*seen, strict=True))


def assert_same(one, other, count=None):
    for ours, theirs in zip(one.simulations, other.simulations, strict=True):
        np.testing.assert_array_equal(ours, theirs[:count])


def test_500_and_500_more_equal_1000(friedman, result):
    assert_same(plain_abc(friedman.X, friedman.y, num_simulations=500).extend(500), result)


@pytest.fixture(scope="module", params=[False, True], ids=["plain", "adaptive"])
def short(request, friedman):
    """A short run of either kind, and the function that made it."""
    run = functools.partial(ff.abc_forest, *friedman[:2], adaptive=request.param, num_warmup=40)
    return run(num_simulations=73), run


@pytest.mark.parametrize("cores", [1, 5])
def test_neither_cores_nor_batches_change_a_simulation(short, monkeypatch, cores):
    result, run = short
    monkeypatch.setattr(batching, "num_workers", lambda wide: cores)
    assert_same(run(num_simulations=7).extend(66), result)


def test_an_executor_gets_work_that_pickles(short):
    class Pickling(ThreadPoolExecutor):
        count = 0

        def submit(self, *call):
            self.count += 1
            return super().submit(*pickle.loads(pickle.dumps(call)))

    result, run = short
    with Pickling(2) as executor:
        spread = run(num_simulations=60, executor=executor)
    assert executor.count > 1
    assert_same(spread, result, 60)


def test_seeds_share_no_simulation(friedman, result):
    other = plain_abc(friedman.X, friedman.y, num_simulations=50, seed=1)
    assert not np.isin(other.discrepancies, result.discrepancies).any()


def test_other_subsets_counts_and_settings_compile_nothing(friedman, result, caplog):
    options = {"subset_prior": (4, 1), "train_share": 0.3, "num_warmup": 9, "max_split_share": 1}
    with jax.log_compiles():
        ff.abc_forest(friedman.X.iloc[:300, :12], friedman.y[:300], num_simulations=31, **options)
        ff.abc_forest(friedman.X, friedman.y, num_simulations=2)
        assert not caplog.records
        jax.jit(lambda x: x + 1)(0)
        assert caplog.records


@pytest.mark.slow
def test_full_trees_get_more_slots_and_the_same_draw(friedman, monkeypatch):
    options = {"num_simulations": 50, "subset_prior": first(20), "power": 1.3}
    roomy = ff.abc_forest(friedman.X, friedman.y, **options)
    asked, initial_state = [], Problem.initial_state
    monkeypatch.setattr(
        Problem, "initial_state", lambda self, n: asked.append(n) or initial_state(self, n or 8)
    )
    cramped = ff.abc_forest(friedman.X, friedman.y, **options)
    assert 16 in asked
    np.testing.assert_array_equal(cramped.simulations.used, roomy.simulations.used)
    np.testing.assert_allclose(cramped.discrepancies, roomy.discrepancies, rtol=1e-4)


@pytest.mark.slow
def test_forests_in_lockstep_as_on_an_accelerator_are_those_drawn_in_turn(friedman, monkeypatch):
    options = {"num_simulations": 40, "num_warmup": 20}
    in_turn = ff.abc_forest(friedman.X, friedman.y, **options)
    for module in ("abc.forests", "terms.forest.hard.sweep", "runtime.compilation"):
        monkeypatch.setattr(f"fitfit_jax.{module}.on_cpu", lambda: False)
    anew = compiled(functools.partial(forests._run_chains.__wrapped__))
    monkeypatch.setattr(forests, "_run_chains", anew)
    together = ff.abc_forest(friedman.X, friedman.y, **options)
    # Rounding may tip a decision that is all but tied, and that chain then goes its own way.
    assert np.isclose(together.discrepancies, in_turn.discrepancies, rtol=1e-4).sum() >= 39


def test_batches_narrow_as_rows_grow():
    X, y, *_ = ff.simulate.pure_noise(300_000, 1)
    design = ff.encode(X)
    problem = Problem.of(ff.Bart(), design, ff.data.response.encode_response(y))
    with jax.default_device("cpu"):
        assert forests.batch_width(problem, wide=True) == 1


@pytest.mark.parametrize("shapes", [(1, 1), (2, 5)])
def test_subset_sizes_are_beta_binomial(friedman, shapes):
    drawn = plain_abc(friedman.X, friedman.y, subset_prior=shapes, num_warmup=0)
    groups = [0, 3, 6, 9, 12, 21]
    counts = np.histogram(drawn.simulations.subset.sum(axis=1), groups)[0]
    expected = 1000 * np.diff(stats.betabinom(20, *shapes).cdf(np.subtract(groups, 1)))
    assert stats.chisquare(counts, expected).pvalue > 1e-3


def test_forests_split_only_on_their_subset(result):
    _, subset, used = result.simulations
    assert not (used & ~subset).any()
    assert 0 < used.sum() < subset.sum()


def test_each_simulation_holds_out_other_rows(friedman):
    _, observed = recorded(friedman.X, friedman.y, num_simulations=200, train_share=0.7)
    assert observed.shape == (200, 150)
    assert len(np.unique(observed, axis=0)) == 200
    times = np.unique(observed, return_counts=True)[1]
    assert len(times) == 500
    assert times.std() == pytest.approx(np.sqrt(200 * 0.3 * 0.7), rel=0.15)


def test_forests_do_not_see_the_held_out_rows():
    X, y, *_ = ff.simulate.pure_noise(40, 20)
    options = {"subset_prior": first(20), "min_leaf_size": 1, "k": 1, "sigma": 0}
    fit, observed = recorded(X, y, num_simulations=200, **options)
    assert np.mean((fit - observed) ** 2) > y.var()


def test_an_empty_subset_is_the_constant_model(friedman):
    X, y, *_ = friedman
    fit, _ = recorded(X, y, num_simulations=200, subset_prior=first(0), sigma=0)
    assert np.ptp(fit, axis=1).max() < 1e-4
    # The mean of half the rows varies over splits, and its posterior adds to that.
    assert fit[:, 0].mean() == pytest.approx(y.mean(), abs=0.1)
    assert fit[:, 0].var() == pytest.approx(y.var() * (1 / 500 + 1 / 250), rel=0.3)


@pytest.mark.parametrize("sigma", [None, 0.25])
def test_noise_has_the_draws_sigma_or_the_fixed_one(friedman, sigma):
    X, y, *_ = friedman
    pseudo, _ = recorded(X, y, num_simulations=50, subset_prior=first(0), sigma=sigma)
    assert pseudo.std(axis=1, ddof=1).mean() == pytest.approx(sigma or y.std(), rel=0.03)


def test_the_default_discrepancy_is_euclidean(friedman, result):
    own = ff.abc_forest(
        friedman.X, friedman.y, num_simulations=20, discrepancy=lambda a, b: np.linalg.norm(a - b)
    )
    np.testing.assert_allclose(own.discrepancies, result.discrepancies[:20])


@pytest.mark.parametrize(("size", "share"), [(2, 0.05), (1, 0.2)])
def test_no_training_rows_give_forests_from_the_capped_prior(friedman, size, share):
    options = {"train_share": 0, "subset_prior": first(size), "max_split_share": share}
    drawn = ff.abc_forest(friedman.X, friedman.y, num_warmup=40, **options)
    unsplit = int((~drawn.simulations.used.any(axis=1)).sum())
    assert stats.binomtest(unsplit, 1000, (1 - 0.95 * size * share) ** 10).pvalue > 1e-3


def test_traditional_abc_simulates_every_row_from_the_prior(friedman):
    X, y, *_ = friedman
    fit, observed = recorded(X, y, train_share=0, sigma=0, num_warmup=20)
    assert (observed == y).all()
    assert stats.kstest(fit[:, 0], stats.norm(y.mean(), np.ptp(y) / 4).cdf).pvalue > 1e-3


def test_binary_pseudo_data_has_the_fitted_rate_and_splits_keep_the_classes():
    X = ff.simulate.pure_noise(400, 3).X
    y = np.where(np.arange(400) < 80, "yes", "no")
    pseudo, observed = recorded(X, y, num_simulations=100, subset_prior=first(0))
    assert set(pseudo.ravel()) == {0, 1}
    assert (observed.sum(axis=1) == 40).all()
    assert pseudo.mean() == pytest.approx(0.2, abs=0.02)


def test_a_single_positive_row_gives_finite_discrepancies(friedman):
    rare = ff.abc_forest(friedman.X, np.arange(500) == 3, num_simulations=25)
    assert np.isfinite(rare.discrepancies).all()
    assert rare.classes == (False, True)


def test_wide_tables_get_longer_warm_up(monkeypatch, result):
    monkeypatch.setattr("fitfit_jax.abc.abc_forest.simulate", lambda *_: result.simulations)
    X, y, *_ = ff.simulate.pure_noise(20, 260)
    assert plain_abc(X, y).recipe.forest.num_warmup == 260
    assert ff.abc_forest(X, y).recipe.forest.num_warmup == 200
    assert result.recipe.forest.num_warmup == 200


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_simulations": 0}, "num_simulations must be"),
        ({"num_simulations": 10**9}, "Ask for at most 50,000,000"),
        ({"adaptive": "no"}, "adaptive must be"),
        ({"share": 5}, "share must be"),
        ({"share": 0.1, "epsilon": 3}, "not both"),
        ({"epsilon": float("nan")}, "epsilon must be"),
        ({"threshold": 0}, "threshold must be"),
        ({"train_share": 1}, "train_share must be"),
        ({"sigma": -1}, "sigma must be"),
        ({"seed": -1}, "seed must be"),
        ({"num_trees": 0}, "num_trees must be"),
        ({"max_split_share": 0}, "max_split_share must be"),
        ({"subset_prior": 0.5}, "two positive shapes"),
        ({"subset_prior": lambda rng, p: [0, 1]}, "must return p = 20 booleans"),
        ({"discrepancy": "l1"}, "must be a function"),
        ({"discrepancy": lambda a, b: a - b}, r"an array of shape \(250,\)"),
        ({"discrepancy": lambda a, b: np.nan}, "returned nan"),
        ({"num_draws": 5}, "no setting 'num_draws'"),
    ],
)
def test_bad_settings_are_named(friedman, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ff.abc_forest(friedman.X, friedman.y, **{"num_simulations": 2, **options})


def test_a_binary_outcome_takes_no_sigma(friedman):
    with pytest.raises(ValueError, match="no sigma"):
        ff.abc_forest(friedman.X, pd.Series(friedman.y > 14), sigma=1)
