import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression

import fitfit_jax as ff
from fitfit_jax.abc.copies import tree_copies


def test_friedman(friedman, result):
    assert result.selected == friedman.truth
    noise = result.table().iloc[5:]
    assert noise["inclusion"].max() < 0.5 < noise["membership"].min()


def test_the_cap_keeps_out_the_noise_that_the_plain_algorithm_splits_on():
    X, noise, *_ = ff.simulate.pure_noise(500, 3)
    y = 5 * X.x1 + noise
    capped, plain = (ff.abc_forest(X, y, adaptive=False, max_split_share=s) for s in (0.05, 1))
    assert capped.selected == ("x1",)
    assert capped.inclusion[1:].max() < 0.3 < plain.inclusion[1:].min()


def test_pure_noise_selects_nothing():
    assert ff.abc_forest(*ff.simulate.pure_noise(500, 5)[:2]).selected == ()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_a_binary_outcome(seed):
    """A useless variable may come in only where a logistic regression sees a chance link too."""
    X, y, _, truth = ff.simulate.probit(ff.simulate.linear(500, 8, seed=seed, coefficients=(1, -1)))
    found, fit = ff.abc_forest(X, y), LogisticRegression(C=1e6).fit(X, y)
    p, rows = fit.predict_proba(X)[:, 1], X.assign(one=1).to_numpy()
    z = fit.coef_[0] / np.sqrt(np.diag(np.linalg.inv(rows.T * p * (1 - p) @ rows)))[:-1]
    assert found.inclusion[list(truth)].min() > 0.9
    assert set(found.selected) <= set(X.columns[abs(z) > stats.norm.ppf(0.975)])


def test_factors_gaps_constants_and_copies():
    X, noise, *_ = ff.simulate.pure_noise(500, 4)
    level = (X.x1 * 6).astype(int)
    table = pd.DataFrame(
        {
            "constant": 1.0,
            "colour": level.map(dict(enumerate("ebafcd"))),
            "gappy": X.x2.mask(X.x2 > 0.7),
            "price": X.x3,
            "log discount": -np.log(X.x3),
            "noise": X.x4,
        }
    )
    y = 3 * (level % 2) + 3 * (X.x2 > 0.7) + 4 * X.x3 + noise
    found = ff.abc_forest(table, y, num_simulations=500)
    assert found.selected == ("colour", "gappy", "price")
    assert found.membership[["constant", "log discount"]].sum() == 0
    assert "log discount (of price)" in found.notes[-1]


def test_copies_divide_the_rows_alike():
    table = {
        "number": [1, 2, 3, np.nan, 3, 1],
        "mirrored": [9, 4, 0, np.nan, 0, 9],
        "filled": [1, 2, 3, 4, 3, 1],
        "reordered": [2, 1, 3, 4, 3, 2],
        "factor": list("abcdca"),
        "renamed": list("zaybyz"),
        "flag": [0, 0, 1, 1, 1, 0],
        "word": ["yes", "yes", "no", "no", "no", "yes"],
        "one": [1] * 6,
        "two": [2] * 6,
    }
    copies = {"mirrored": "number", "renamed": "factor", "word": "flag"}
    assert tree_copies(ff.encode(pd.DataFrame(table))) == copies


@pytest.mark.parametrize(("scale", "shift"), [(1e-8, 0), (1e12, 0), (1, 1e9)])
@pytest.mark.parametrize("adaptive", [False, True])
def test_the_units_of_y_do_not_matter(friedman, scale, shift, adaptive):
    usual, moved = (
        ff.abc_forest(friedman.X, y, adaptive=adaptive, num_simulations=25)
        for y in (friedman.y, scale * friedman.y + shift)
    )
    assert np.median(abs(moved.discrepancies / scale / usual.discrepancies - 1)) < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_friedman_among_100(seed):
    X, y, _, truth = ff.simulate.friedman(500, 100, seed=seed)
    found = ff.abc_forest(X, y, seed=seed)
    assert found.selected == truth
    assert found.inclusion.drop(list(truth)).max() < 0.3


@pytest.mark.slow
def test_probit_friedman():
    X, y, _, truth = ff.simulate.probit(ff.simulate.friedman(2000, 50))
    assert ff.abc_forest(X, y).selected == truth


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R, with the package BART")
def test_discrepancies_agree_with_a_loop_over_r_bart():
    from benchmarks.abc_forest import r_loop

    X, y, *_ = ff.simulate.friedman(500, 100)
    ours = ff.abc_forest(X, y, adaptive=False, max_split_share=1).discrepancies
    assert stats.ks_2samp(ours, r_loop("BART", X, y, 600)[1]).pvalue > 1e-3
