"""What the protocol promises, of each compiled family."""

import numpy as np
import pytest

import fitfit_jax as ff

each_family = pytest.mark.parametrize(
    "family",
    [ff.Linear(), ff.Additive(), ff.BigTree(), ff.SoftTrees()],
    ids=lambda family: type(family).__name__,
)

X = np.random.default_rng(0).random((600, 3))
F = 3 * X[:, 0] - 2 * X[:, 1] + 0.5 * np.sin(6 * X[:, 2])


@each_family
def test_masked_columns_and_rows_of_no_weight_have_no_effect(fit, family):
    clean, dirty = (fit(family, X, F[:400], fill=fill) for fill in (0, 1e6))
    np.testing.assert_array_equal(dirty.held_out, clean.held_out)
    assert np.std(clean.held_out - F[400:]) < 0.35 * F.std()


@each_family
@pytest.mark.parametrize("unit", [1e-20, 1e25])
def test_the_units_of_the_target_do_not_matter(fit, family, unit):
    usual, scaled = (fit(family, X, F[:400] * factor).held_out / factor for factor in (1, unit))
    assert np.median(abs(scaled - usual)) < 0.01 * F.std()


@each_family
def test_weights_give_a_weighted_mean(fit, family):
    # Each point comes twice, with targets 0 and 4 above the plane and weights 3 and 1.
    plane = X[:, 0].round(1)
    points = np.tile(plane, 2)[:, None]
    result = fit(family, points, np.r_[plane, plane + 4], np.repeat([3, 1], len(plane)))
    assert np.mean(abs(result.fitted - points[:, 0] - 1)) < 0.1


@each_family
@pytest.mark.parametrize(
    ("points", "target", "expected"),
    [
        pytest.param(X, np.full(400, 7.0), 7.0, id="constant target"),
        pytest.param(np.r_[np.ones((400, 3)), X], F[:400], F[:400].mean(), id="constant columns"),
        pytest.param(X, F[:1], F[0], id="one row"),
    ],
)
def test_with_nothing_to_learn_the_fit_is_the_mean(fit, family, points, target, expected):
    np.testing.assert_allclose(fit(family, points, target).held_out, expected, atol=0.03)


@each_family
def test_duplicated_columns_do_no_harm(fit, family):
    once, twice = (fit(family, points, F[:400]).held_out for points in (X, np.tile(X, 2)))
    assert np.std(twice - F[400:]) < np.std(once - F[400:]) + 0.01


@each_family
def test_being_missing_can_carry_a_signal(fit, family):
    points = np.where(X[:, 1:2] < 0.3, np.nan, X[:, :1])
    target = np.nan_to_num(points[:, 0], nan=5.0)
    assert np.std(fit(family, points, target[:400]).held_out - target[400:]) < 0.02


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ff.SoftTrees(depth=0), "depth must be a whole number from 1 to 5"),
        (lambda: ff.SoftTrees(num_trees=2), "num_trees must be a whole number from 3"),
        (lambda: ff.SoftTrees(num_steps=1.5), "num_steps must be a whole number"),
        (lambda: ff.BigTree(min_leaf_size=0), "min_leaf_size must be a whole number from 1"),
        (lambda: ff.BigTree(max_depth=True), "max_depth must be a whole number"),
        (lambda: ff.Additive(num_waves=65), "num_waves must be a whole number from 1 to 64"),
    ],
)
def test_bad_settings_are_refused_by_name(make, message):
    with pytest.raises(ValueError, match=message):
        make()
