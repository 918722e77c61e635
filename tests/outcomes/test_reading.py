"""Classes, counts and survival times as people really have them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fitfit_jax as ff
from fitfit_jax.data.response import encode_data, encode_response

N = 400
RUN = {"num_trees": 50, "num_warmup": 200, "num_draws": 150, "num_chains": 2}
MODEL = ff.Bart.for_selection(**RUN)

pytestmark = pytest.mark.filterwarnings("ignore::fitfit_jax.SelectionWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def X(rng):
    return pd.DataFrame(rng.random((N, 3)), columns=[*"abc"])


def select(X, y, **options):
    return ff.select(X, y, model=MODEL, surrogate=ff.Additive(), **options)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.permutations(["10", "9", "low", "High", "=1+1"]), st.integers(0, 99), st.booleans())
def test_classes_keep_their_declared_order_and_their_rows(classes, seed, ordered):
    labels = np.random.default_rng(seed).permutation(classes[1:] * 3)
    response = encode_response(pd.Categorical(labels, classes, ordered))
    assert response.outcome == ("ordinal" if ordered else "categorical")
    assert response.classes == tuple(classes)
    assert_array_equal(np.array(classes)[response.values.astype(int)], labels)
    again = encode_response(labels[:2], outcome=response.outcome, classes=response.classes)
    assert (again.outcome, *again.values) == (response.outcome, *response.values[:2])


@pytest.mark.parametrize("outcome", ["categorical", "ordinal"])
def test_declared_codes_are_classes_in_the_order_of_numbers(outcome):
    response = encode_response([10, 2, 9, 2], outcome=outcome)
    assert (response.outcome, response.classes) == (outcome, (2, 9, 10))


def test_two_ordered_levels_are_binary_for_the_higher():
    y = pd.Categorical(["mild", "bad", "mild"], ["mild", "bad"], ordered=True)
    for outcome in (None, "ordinal", "binary"):
        response = encode_response(y, outcome=outcome)
        assert (response.outcome, response.classes) == ("binary", ("mild", "bad"))


def test_an_order_is_never_taken_from_the_alphabet():
    with pytest.raises(ValueError, match=r"order of .* is not known"):
        encode_response(["low", "high", "mid"], outcome="ordinal")


@pytest.mark.parametrize(("slip", "message"), [("Yes", "may be one"), ("?", "may mean missing")])
def test_a_slip_among_labels_is_no_class_unless_declared(slip, message):
    with pytest.raises(ValueError, match=message):
        encode_response(["yes", "no", slip])
    assert len(encode_response(["yes", "no", slip], outcome="categorical").classes) == 3
    assert encode_response(["none", "mild", "severe"]).outcome == "categorical"


@pytest.mark.slow
def test_renaming_the_classes_changes_only_the_columns(X, rng):
    codes = (3 * X.a + rng.normal(0, 0.5, N)).clip(0, 2.9).astype(int)
    one, other = (
        ff.fit_bart(X, np.array(names)[codes], **RUN | {"num_draws": 1000}).predict(X)[names]
        for names in ([*"xyz"], [*"zxy"])
    )
    assert_allclose(one.sum(axis=1), 1)
    assert np.abs(one.to_numpy() - other.to_numpy()).mean() < 0.025


@pytest.mark.slow
def test_codes_whose_mean_is_level_are_read_as_classes(X, rng):
    y = np.where(X.a > 0.5, 1, 2 * rng.integers(2, size=N))
    result = select(X, y)
    assert (result.outcome, result.selected) == ("categorical", ("a",))
    assert "read as classes" in " ".join(result.notes)
    assert list(result.predict(X)) == [0, 1, 2]
    assert select(X, y, outcome="continuous").selected == ()


def test_a_few_whole_values_name_the_other_readings(X, rng):
    result = select(X, (4 * X.a + rng.random(N)).astype(int))
    assert result.outcome == "continuous"
    assert '"categorical", "ordinal" or "count"' in " ".join(result.notes)


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.slow
def test_classes_with_no_rows_or_one_keep_their_columns_and_fail_no_fold(X, rng, ordered):
    labels = np.where(X.a + rng.normal(0, 0.2, N) > 0.5, "d", "a")
    labels[0] = "c"
    y = pd.Categorical(labels, [*"abcd"], ordered)
    result = select(X, y)
    assert list(result.predict(X)) == [*"abcd"]
    assert result.predict(X)[["b", "c"]].mean().max() < 0.02
    assert all(f"With {rows}," in " ".join(result.notes) for rows in ("no rows", "one row"))
    found = ff.validate(X, y, folds=2, model=MODEL, surrogate=ff.Additive())
    assert found.selected.gain[0] > 0


def test_hundreds_of_classes_are_refused(X):
    with pytest.raises(ValueError, match=r"300 classes .* limit is 32"):
        ff.select(X, [f"name {row % 300}" for row in range(N)])


@pytest.mark.parametrize(("scale", "size"), [(0.1, 0.5), (3e6, 4), (3e6, 1e12)])
def test_rare_and_vast_counts_get_their_mean_and_whole_limits(X, rng, scale, size):
    rate = scale * (1 + 9 * (X.a > 0.5))
    y, new = rng.poisson(rate.to_numpy() * rng.gamma(size, 1 / size, (2, N)))
    posterior = ff.fit_bart(X, y, outcome="count", **vars(MODEL))
    assert np.median(abs(np.log(posterior.predict(X) / rate))) < (0.4 if size < 9 else 0.01)
    band = posterior.interval(X, 0.9, predictive=True)[["lower", "upper"]]
    assert (band % 1 == 0).all(axis=None)
    assert (band >= 0).all(axis=None)
    assert np.mean((band["lower"] <= new) & (new <= band["upper"])) > 0.85


@pytest.mark.parametrize(
    ("y", "exposure", "message"),
    [
        ([1, -1, 2.5, 3], None, "negative or fractional in 2 of 4 rows"),
        ([1, 0, 2, 3], [1, 0, -2, np.nan], "zero, negative or missing in 3 of 4 rows"),
        ([1, 0, 2, 3], [1, 2], "each of its 4 rows"),
        ([1, 0, 2, 3], "years", "names no column"),
    ],
)
def test_what_is_no_count_or_exposure_is_refused(y, exposure, message):
    with pytest.raises(ValueError, match=message):
        ff.select(np.arange(4), y, outcome="count", exposure=exposure)


def test_an_exposure_multiplies_the_mean_and_neither_it_nor_its_cause_is_selected(X, rng):
    X = X.assign(years=np.exp(3 * X.b + rng.normal(0, 0.2, N))).eval("offset = log(years)")
    y = rng.poisson(X.years * np.exp(2 * X.a))
    result = select(X, y, exposure="years")
    assert (result.selected, result.encoder.names) == (("a",), ("a", "b", "c"))
    assert_allclose(
        result.predict(X, exposure=2 * X.years), 2 * result.predict(X, exposure="years")
    )
    assert result.predict(X, exposure="years").sum() == pytest.approx(y.sum(), rel=0.02)
    assert_allclose(result.path.sample.shares, X.years / X.years.sum())
    scores = ff.held_out_loss(X, y, result, exposure="years").table()
    with pytest.raises(ValueError, match="pass exposure= here too"):
        ff.held_out_loss(X, y, result)
    # A Poisson count's deviance is about one, and this is for each unit of exposure.
    assert scores["loss"][1] * X.years.mean() == pytest.approx(1, abs=0.2)
    assert select(X, y, exposure=X.years.to_numpy()).encoder.names == ("a", "b", "c")


@pytest.mark.parametrize(
    ("censored", "event"),
    [
        (0, 1),
        (1, 2),
        (0.0, 1.0),
        (False, True),
        ("alive", "Dead"),
        ("censored", "left"),
        ("no", "yes"),
    ],
)
def test_every_usual_status_gives_one_model(censored, event):
    response = encode_response(ff.Censored([3, 1, 2], [event, censored, event]))
    assert response.event.tolist() == [True, False, True]
    assert response.notes[0].endswith(": 2 rows have it, and 1 are censored.")
    assert str(event).removesuffix(".0") in response.notes[0]


def test_scikit_survivals_array_and_a_named_event_value_are_read():
    array = np.array([(True, 3.0), (False, 0.0), (True, 2.0)], [("status", "?"), ("days", "f8")])
    for y in (array, ff.Censored(array["days"], [7, 8, 7], event_value=7)):
        _, response = encode_data(np.arange(3), y)
        assert (response.values.tolist(), response.event.tolist()) == ([3, 1, 2], [1, 0, 1])
        assert "1 times of zero count as half the shortest" in response.notes[1]


@pytest.mark.parametrize(
    ("times", "event", "message"),
    [
        ([1, -2, 3], [1, 1, 0], "negative in 1 rows"),
        ([1, 2, 3], [0, 0, 0], "No row has an event"),
        ([1, 2, 3], ["alive"] * 3, "No row has an event"),
        ([1, 0, 1], [5, 2, 3], "swapped"),
        ([1, 2, 3], ["A", "B", "A"], "unclear which"),
        ([1, 2, 3], [1, None, 0], "missing in 1 rows"),
        ([1, 2, 3], [1, 0], "3 times, but 2"),
    ],
)
def test_what_is_no_survival_time_is_refused(times, event, message):
    with pytest.raises(ValueError, match=message):
        ff.select(np.arange(3), ff.Censored(times, event))


@pytest.mark.slow
def test_survival_curves_are_the_true_ones_whatever_drives_the_censoring(rng):
    X = pd.DataFrame(rng.random((1000, 3)), columns=[*"abc"])
    mean, times = np.exp(2 * X.a.to_numpy()), np.array([0, 0.5, 2, 4])
    time, end = rng.exponential(mean), rng.exponential(np.exp(3 * X.b))
    result = ff.select(X, ff.Censored(np.minimum(time, end), time <= end))
    assert result.selected == ("a",)
    assert abs(np.log(result.predict(X) / (mean * np.log(2))).mean()) < 0.1
    for source in (result, result.posterior):
        assert abs(source.survival(X, times) - np.exp(-times / mean[:, None])).mean().max() < 0.04
