import datetime
import decimal

import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fitfit_jax.data import limits
from fitfit_jax.data.encoder import encode
from fitfit_jax.data.variable import MAX_CUTS, MISSING_BIN

NUMBERS = pd.DataFrame({"a": [3.0, 1.0, 2.0, 1.0], "b": [0.0, 1.0, 1.0, 0.0]})
MIXED = pd.DataFrame({"size": [3.0, 1.0, 2.0, 9.0], "colour": ["red", "blue", "red", "green"]})
quick = settings(derandomize=True, deadline=None, max_examples=50, database=None)


def column(values):
    design = encode({"x": values})
    return design.encoder.variables[0], design.values[:, 0]


@pytest.mark.parametrize(
    "table",
    [
        NUMBERS.astype("float32"),
        NUMBERS.astype({"a": "uint8", "b": bool}),
        NUMBERS.astype({"a": "Int64", "b": "boolean"}),
        NUMBERS.astype({"a": "int32[pyarrow]", "b": "bool[pyarrow]"}),
        NUMBERS.astype(object),
        NUMBERS.astype(str),
        NUMBERS.map(decimal.Decimal),
        NUMBERS.to_dict("list"),
        NUMBERS.to_dict("records"),
        NUMBERS.to_records(index=False),
        NUMBERS.to_numpy(),
        NUMBERS.to_numpy().tolist(),
        jnp.asarray(NUMBERS.to_numpy()),
        pl.from_pandas(NUMBERS),
        pl.from_pandas(NUMBERS).lazy(),
        pa.Table.from_pandas(NUMBERS),
    ],
)
def test_every_container_gives_the_same_design(table):
    design = encode(table)
    assert design.values.dtype == np.float64
    assert_array_equal(design.values, NUMBERS.to_numpy())
    assert_array_equal(design.bins(), [[2, 0, 1, 0], [0, 1, 1, 0]])


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"x": pd.array([2, None, 5], "Int64")}),
        pd.DataFrame({"x": pd.array([2, None, 5], "double[pyarrow]")}),
        pd.DataFrame({"x": [2, pd.NA, 5]}),
        pl.DataFrame({"x": [2, None, 5]}),
        np.ma.masked_equal([[2], [-9], [5]], -9),
        [[2], [None], [5]],
        ["2", "n/a", " 5 "],
        ["2", "?", "5"],
    ],
)
def test_every_way_of_being_missing(table):
    design = encode(table)
    assert_array_equal(design.values[:, 0], [2, np.nan, 5])
    assert_array_equal(design.bins(), [[0, MISSING_BIN, 1]])


WORDS = ["b", "a", None, "b"]


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"x": WORDS}),
        pd.DataFrame({"x": WORDS}, dtype="string[pyarrow]"),
        pd.DataFrame({"x": pd.Categorical(WORDS, categories=["unused", "b", "a"])}),
        pa.table({"x": pa.array(WORDS).dictionary_encode()}).to_pandas(types_mapper=pd.ArrowDtype),
        pl.DataFrame({"x": WORDS}, schema={"x": pl.Categorical}),
        pa.table({"x": pa.array(WORDS, pa.string_view())}).to_pandas(types_mapper=pd.ArrowDtype),
        {"x": ["b ", "a", "NA", " b"]},
    ],
)
def test_a_factor_has_sorted_levels_and_one_for_missing(table):
    design = encode(table)
    assert design.encoder.variables[0].levels == ("a", "b", "(missing)")
    assert_array_equal(design.bins(), [[1, 0, 2, 1]])


DAYS = pd.Series(pd.to_datetime(["2024-01-31", None, "2024-02-01"]))


@pytest.mark.parametrize(
    "dates",
    [
        DAYS,
        DAYS.astype("datetime64[ms]"),
        DAYS.astype("date32[pyarrow]"),
        DAYS.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        DAYS.dt.to_period("D"),
        [datetime.date(2024, 1, 31), None, datetime.date(2024, 2, 1)],
        ["2024-01-31", "", "2024-02-01T00:00:00Z"],
        ["31/01/2024", "-", "01/02/2024"],
        ["1/31/24", None, "2/1/24"],
        ["31 Jan 2024", None, "February 1, 2024"],
    ],
)
def test_dates_become_seconds(dates):
    assert_array_equal(column(dates)[1], [1706659200, np.nan, 1706745600])


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1,234.5", "12", "1,000,000"], [1234.5, 12, 1e6]),
        (["1.234,5", "12", "1.000"], [1234.5, 12, 1000]),
        (["1,5", "2,250", "-3"], [1.5, 2.25, -3]),
        (["1\N{NO-BREAK SPACE}234,5", "\N{MINUS SIGN}2", "1e3"], [1234.5, -2, 1000]),
        ([1.234, "2,5", 3], [1.234, 2.5, 3]),
        (["1.234", "2.500", "3"], [1.234, 2.5, 3]),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (["50%", "12.5 %", "0%"], [0.5, 0.125, 0]),
        (["TRUE", "false", "True"], [1, 0, 1]),
    ],
)
def test_numbers_written_as_text(texts, expected):
    assert_array_equal(column(texts)[1], expected)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([*range(50), "about 7"], "'x' should hold numbers.*'about 7' in 1 of.*category"),
        ([1, 2, 3] * 30 + ["three"], "'x' should hold numbers.*'three'"),
        ([*range(50), *["<5"] * 40], "'x' should hold numbers.*'<5' in 40 of"),
        ([f"{i} km" for i in range(50)], "'x' should hold numbers.*'0 km'"),
        (["1,234", "5,678", "12"], "'x' is ambiguous: '1,234' could be 1234 or 1.234"),
        (["01/02/2024", "03/04/2024"], "'x' is ambiguous: '01/02/2024'"),
        (["13/02/2024", "14/02/2024", "15/02/2024", "02/16/2024"], "dates.*'02/16/2024'"),
        ([1.0, np.inf, -np.inf], "'x' is infinite in 2 of"),
        (["1", "2", "Inf"], "'x' is infinite"),
        ([1j, 2j], "'x' holds complex"),
    ],
)
def test_doubtful_cells_are_named(values, message):
    with pytest.raises(ValueError, match=message):
        column(values)


@pytest.mark.parametrize(
    ("texts", "kind", "expected"),
    [
        (["9:05", "13:45:30.5", "12:10 am", "1:00PM"], "duration", [32700, 49530.5, 600, 46800]),
        ([datetime.time(6), datetime.time(0, 1)], "duration", [21600, 60]),
        (["1970-02", "Mar 1970", "1970/01"], "date", [31 * 86400, 59 * 86400, 0]),
        (["31/12/69", "02/01/70 1:00 AM"], "date", [-86400, 90000]),
        (["9999-12-31", "1970-01-01 01:00:00.5+01:00"], "date", [253402214400, 0.5]),
    ],
)
def test_times_months_and_far_dates(texts, kind, expected):
    design = encode({"x": texts})
    assert design.encoder.variables[0].kind == kind
    assert_array_equal(design.values[:, 0], expected)
    assert_array_equal(design.encoder.encode(design.to_frame()).values, design.values)


def test_seasons_are_not_months():
    assert column([f"{2000 + i}-{i + 1:02}" for i in range(15)] * 2)[0].is_factor


@quick
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=9))
def test_floats_are_read_to_the_last_bit(numbers):
    for kind in (object, "string"):
        assert_array_equal(column(pd.Series(list(map(repr, numbers)), dtype=kind))[1], numbers)


def test_a_counter_is_left_out_but_a_measurement_of_that_name_is_not():
    counters = {"Row No.": [1, 2, 4, 5], "#": [3, 1, 0, 2], "X": [1, 2, 3, 4]}
    encoder = encode(MIXED.assign(**counters, NO=[31, 7, 12, 55], line=[1, 1, 2, 2])).encoder
    assert list(encoder.left_out) == list(counters)
    assert encode({"X": [1, 2, 3, 4]}).names == ("X",)


def test_a_declared_level_called_na_is_no_gap():
    encoder = encode({"x": pd.Categorical(["NA", "Europe", None])}).encoder
    assert encoder.variables[0].levels == ("Europe", "NA", "(missing)")
    assert_array_equal(encoder.encode({"x": ["NA", None, "n/a"]}).values[:, 0], [1, 2, 2])


def test_a_few_numbered_levels_beside_a_common_word_are_a_factor():
    assert column(["4.6", "5.5", "other"] * 20)[0].levels == ("4.6", "5.5", "other")


def test_row_labels_are_left_out_with_a_reason():
    labels = {"Unnamed: 0": range(4), "": range(1, 5), "name": list("wxyz"), "ID": [7, 3, 9, 1]}
    labels |= {"car_id": range(4), "CarId": range(4)}
    encoder = encode(MIXED.assign(**labels, paid=range(4), shop_id=[1, 1, 2, 2])).encoder
    assert encoder.names == ("size", "colour", "paid", "shop_id")
    assert list(encoder.left_out) == list(labels)
    assert encoder.table()["read as"].str.contains("row label").sum() == 6
    with pytest.raises(ValueError, match="'name' was left out"):
        encoder.subset(["name"])


def test_constant_empty_and_duplicated_columns_keep_their_places():
    table = pd.DataFrame({"c": 7.0, "a": NUMBERS.a, "gone": np.nan, "copy": NUMBERS.a, "w": "w"})
    encoder = encode(table).encoder
    assert encoder.names == tuple(table)
    assert [v.is_constant for v in encoder.variables] == [True, False, True, False, True]


def test_one_value_with_gaps_can_still_be_split():
    variable, values = column([1.0, np.nan, 1.0])
    assert not variable.is_constant
    assert_array_equal(variable.bins(values), [0, MISSING_BIN, 0])


@pytest.mark.parametrize(
    ("table", "error", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), ValueError, "'a' is repeated"),
        (pd.DataFrame([[1, 2]], columns=[1, "1"]), ValueError, "'1' is repeated"),
        (np.zeros((0, 3)), ValueError, "needs rows and columns"),
        (np.zeros((2, 2, 2)), ValueError, "rows x columns"),
        ([[1, 2], [3]], ValueError, "differ in length"),
        ("cars.csv", TypeError, "data frame"),
        ({"x": [[1], [2]]}, TypeError, "'x' holds lists"),
        (np.broadcast_to(0.0, (limits.MAX_ROWS + 1, 1)), ValueError, "20,000,001 rows"),
        (np.broadcast_to(0.0, (2, limits.MAX_COLUMNS + 1)), ValueError, "50,001 columns"),
        (np.broadcast_to(0.0, (10**6, 2000)), ValueError, "2,000,000,000 cells"),
        ({"x": [f"l{i // 2}" for i in range(10_002)]}, ValueError, "'x' has 5,001 levels"),
    ],
)
def test_bad_tables_are_refused(table, error, message):
    with pytest.raises(error, match=message):
        encode(table)


def test_cuts_follow_quantiles_despite_skew_and_outliers():
    values = np.append(np.random.default_rng(0).lognormal(0, 3, 10_099), 1e300)
    variable, values = column(values)
    counts = np.bincount(variable.bins(values))
    assert_array_equal(counts, np.full(101, 100))


def test_a_heavy_tie_has_its_own_bin_and_leaves_the_cuts_to_the_rest():
    variable, values = column(np.append(np.zeros(9000), np.random.default_rng(0).normal(size=1000)))
    bins = variable.bins(values)
    assert_array_equal(bins == bins[0], values == 0)
    assert len(variable.cuts) >= MAX_CUTS - 2


def test_epoch_seconds_keep_their_digits():
    variable, values = column(1_700_000_000 + np.arange(50))
    assert_array_equal(variable.bins(values), np.arange(50))


def test_new_points_are_matched_by_name():
    encoder = encode(MIXED).encoder
    new = pd.DataFrame({"extra": [[1]], "colour": ["red"], "size": [2]})
    assert_array_equal(encoder.encode(new).values, [[2, 2]])
    assert_array_equal(encoder.encode({"colour": "red", "size": 2}).values, [[2, 2]])
    assert_array_equal(encoder.encode([[2, "red"]]).values, [[2, 2]])
    with pytest.raises(ValueError, match=r"no column 'size'. Did you mean 'Size'"):
        encoder.encode(new.rename(columns={"size": "Size"}))
    with pytest.raises(ValueError, match=r"'size' should hold numbers.*'big'"):
        encoder.encode(new.assign(size="big"))


def test_a_row_taken_from_a_frame_is_one_point():
    design = encode(MIXED)
    assert_array_equal(design.encoder.encode(MIXED.iloc[3]).values, design.values[3:])


@pytest.mark.parametrize(
    "texts", [["1.000", "2,5"], ["1,000", "2.5"], ["01/02/24", "13/02/24"], ["1/2/24", "2/13/24"]]
)
def test_text_that_is_ambiguous_alone_is_read_as_in_training(texts):
    design = encode({"x": texts})
    assert_array_equal(design.encoder.encode({"x": texts[:1]}).values, design.values[:1])


@pytest.mark.parametrize("slip", ["o'hare", "O'Hare.", "O\N{RIGHT SINGLE QUOTATION MARK}Hare"])
def test_levels_that_differ_by_a_likely_slip_are_pointed_out(slip):
    assert "a slip?" in encode({"x": ["O'Hare", slip] * 2}).encoder.table()["read as"][0]


def test_a_subset_takes_the_whole_array_or_its_own_columns():
    array = np.arange(12.0).reshape(3, 4)
    encoder = encode(array).encoder.subset(["x4", "x2"])
    assert_array_equal(encoder.encode(array).values, array[:, [3, 1]])
    assert_array_equal(encoder.encode(array[:, [3, 1]]).values, array[:, [3, 1]])
    assert_array_equal(encoder.encode(encode(array)).values, array[:, [3, 1]])
    with pytest.raises(ValueError, match="3 columns, but the training data had 4"):
        encoder.encode(array[:, :3])


def test_levels_that_a_reader_turned_into_numbers_still_match():
    encoder = encode({"x": ["4.0", "5.5", "other"] * 20}).encoder
    assert_array_equal(encoder.encode({"x": [5.5, 4.0]}).values[:, 0], [1, 0])


def test_an_unseen_level_is_missing_and_named():
    with pytest.warns(UserWarning, match="'colour'.*'pink'"):
        design = encode(MIXED).encoder.encode(MIXED.assign(colour="pink"))
    assert_array_equal(design.bins()[1], MISSING_BIN)
    with pytest.warns(UserWarning, match="'c'"):
        assert encode({"x": WORDS}).encoder.encode({"x": ["c"]}).bins().item() == 2


def test_a_gap_that_training_never_had_takes_the_median_bin():
    encoder = encode({"x": [1, 2, 3, 4, 50]}).encoder
    assert_array_equal(encoder.encode({"x": [np.nan, 3]}).bins(), [[2, 2]])


def test_a_design_is_encoded_again_by_another_encoder():
    other = encode(MIXED.iloc[[0, 2, 3], ::-1])
    assert_array_equal(encode(MIXED).encoder.encode(other).values, [[3, 2], [2, 2], [9, 1]])


def test_to_table_gives_back_what_the_caller_had():
    table = MIXED.assign(
        grade=pd.Categorical([10, 9, 9, 10]),
        flag=[True, False, True, True],
        day=pd.date_range("2024-01-30", periods=4),
    ).rename(columns={"size": 0})
    assert encode(table).to_table().to_dict("list") == table.to_dict("list")
    assert isinstance(encode(NUMBERS.to_numpy()).to_table(), np.ndarray)


def test_the_design_does_not_share_the_callers_memory():
    array = np.asfortranarray(NUMBERS.to_numpy()).copy()
    assert not np.shares_memory(encode(array).values, array)


@quick
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=30),
    st.integers(0, 300),
    st.integers(1, 40),
)
def test_cuts_separate_distinct_values_in_order(awkward, num_plain, repeats):
    plain = np.random.default_rng(num_plain).normal(size=num_plain)
    neighbours = np.nextafter(awkward, 0)
    variable, values = column(np.concatenate([np.repeat(awkward, repeats), neighbours, plain]))
    distinct = np.unique(values)
    bins = variable.bins(distinct).astype(int)
    assert len(variable.cuts) <= MAX_CUTS
    assert_array_equal(bins, (variable.cuts < distinct[:, None]).sum(axis=1))
    assert_array_equal(np.unique(bins), np.arange(len(variable.cuts) + 1))
    assert len(distinct) > MAX_CUTS + 1 or len(variable.cuts) == len(distinct) - 1


@quick
@given(st.data())
def test_order_and_company_do_not_change_a_rows_code(data):
    cells = st.tuples(st.none() | st.floats(-1e9, 1e9), st.sampled_from([*"abü", "=c", None]))
    rows = data.draw(st.lists(cells, min_size=9, max_size=30))
    table = pd.DataFrame(rows, columns=["number", "word"])
    order = data.draw(st.permutations(range(len(table))))
    design = encode(table)
    assert_array_equal(encode(table.iloc[order]).bins(), design.take(order).bins())
    assert_array_equal(design.encoder.encode(design.to_table()).values, design.values)
    alone = design.encoder.encode(table.iloc[order[:1], ::-1])
    assert_array_equal(alone.bins(), design.bins()[:, order[:1]])
