import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fitfit_jax as ff


@pytest.mark.parametrize(("scale", "shift"), [(1e-8, 0), (1e12, 0), (1, 1e9)])
def test_the_units_of_y_do_not_matter(fit, plain, leading, scale, shift):
    X, y = plain
    result = fit(X, y * scale + shift)
    assert leading(result, X) == {"a", "b"}
    if hasattr(result, "predict"):
        assert_allclose((result.predict(X) - shift) / scale, X.a / 25 + 2 * X.b, atol=0.4)


@pytest.mark.slow
def test_any_two_values_are_binary_and_perfect_separation_is_finite(fit, plain, numbers, leading):
    X, _ = plain
    is_high = (X.a > 50).to_numpy()
    expected = fit(X, is_high)
    assert expected.classes == (False, True)
    assert np.isfinite(numbers(expected)).all()
    assert leading(expected, X) == {"a"}
    if hasattr(expected, "predict"):
        assert np.mean((expected.predict(X) > 0.5) == is_high) > 0.98
    for classes in [(0, 1), (1, 2), ("no", "yes")]:
        result = fit(X, np.take(classes, is_high))
        assert result.classes == classes
        assert_array_equal(numbers(result), numbers(expected))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::fitfit_jax.SelectionWarning")
@pytest.mark.parametrize("num_positive", [1, 4])
def test_so_few_positives_that_a_split_of_the_rows_has_none(fit, plain, numbers, num_positive):
    X, y = plain
    result = fit(X, y.rank() <= num_positive)
    assert np.isfinite(numbers(result)).all()
    if isinstance(result, ff.BartPosterior):
        assert np.isfinite(result.draws(X)).all()
    if hasattr(result, "predict"):
        assert 0 < result.predict(X).mean() < 0.03
