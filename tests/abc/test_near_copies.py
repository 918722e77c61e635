import numpy as np
import pandas as pd
import pytest

import fitfit_jax as ff
from fitfit_jax.abc.near_copies import diluted, near_copies


def noisy_copies(rng, name, source, count):
    return {f"{name}{i}": source + 0.15 * rng.normal(size=len(source)) for i in range(count)}


@pytest.fixture(scope="module")
def result():
    rng = np.random.default_rng(0)
    signal, useless, alone, idle = rng.normal(size=(4, 400))
    X = pd.DataFrame(
        noisy_copies(rng, "signal", signal, 60) | noisy_copies(rng, "useless", useless, 30)
    ).assign(alone=alone, idle=idle)
    return ff.abc_forest(X, 2 * signal + 1.5 * alone + rng.normal(size=400))


def test_one_member_is_selected_for_each_group_that_matters(result):
    assert [name.rstrip("0123456789") for name in result.selected] == ["signal", "alone"]
    groups = result.groups
    assert groups["variables"].map(len).tolist() == [60, 30]
    assert groups["inclusion"].iloc[0] > 0.95
    assert groups["inclusion"].iloc[1] < 0.5
    assert list(result.table().query("selected")["variable"]) == [*result.selected][::-1]
    assert "stands for a group of 60 near-copies" in str(result)


def test_groups_are_saved_and_extended(result, tmp_path):
    ff.save(result, tmp_path / "abc")
    longer = ff.load(tmp_path / "abc").extend(20)
    assert longer.simulations.subset[-20:, :60].sum(axis=1).max() < 8


def test_a_group_enters_as_often_as_one_variable_and_its_members_alike():
    rng, groups = np.random.default_rng(0), np.array([0] * 9 + [9])
    subsets = np.array([diluted(rng, rng.random(10) < 0.4, groups) for _ in range(20_000)])
    assert subsets[:, :9].any(axis=1).mean() == pytest.approx(0.4, abs=0.015)
    assert subsets[:, 9].mean() == pytest.approx(0.4, abs=0.015)
    assert np.ptp(subsets[:, :9].mean(axis=0)) < 0.01


def test_likeness_by_chance_makes_no_group():
    design = ff.encode(np.random.default_rng(0).random((12, 600)))
    assert len(set(near_copies(design, np.ones(600, bool)))) == 600


def test_rare_indicators_that_share_a_row_make_no_group():
    X = np.random.default_rng(0).random((2000, 1000)) < 0.001
    design = ff.encode(X)
    assert len(set(near_copies(design, np.ones(1000, bool)))) == 1000
