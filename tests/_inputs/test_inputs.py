import datetime as dt
import subprocess
import sys
import tracemalloc
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

from gp._inputs import (
    Layout,
    label_of,
    read_deviations,
    read_observed,
    read_points,
    read_scalar,
    read_values,
)
from gp._util.arrays import read_only

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)

NOON = 18262.5  # 2020-01-01 12:00 UTC, in days since 1970
PARIS = ZoneInfo("Europe/Paris")
FRAME = pd.DataFrame({"a": [1.0, 2.0], "b": [3, 4]}, index=[7, 5])
DATED = pd.DataFrame({"t": pd.date_range("2020-01-01 13:00", periods=2, tz=PARIS), "v": [3, 4]})


def assert_reads_as(array, expected):
    assert_array_equal(array, np.array(expected, dtype=float), strict=True)
    assert type(array) is np.ndarray
    assert array.flags.c_contiguous and not array.flags.writeable


def layout_of(x):
    return read_points(x)[1]


@pytest.mark.parametrize(
    "x",
    [
        [0, 1, 2],
        (False, True, 2.0),
        range(3),
        np.arange(3, dtype=np.uint8),
        np.arange(3, dtype=np.float32),
        np.arange(3, dtype=">f8"),
        (np.arange(6) / 2)[::2],
        np.array([0, 1.0, np.int8(2)], dtype=object),
        [np.array(0.0), Decimal(1), Fraction(2)],
        np.ma.array([0, 1, 2], mask=False),
        pd.Series([0, 1, 2], index=["columns", "name", "iloc"]),
        pd.Series([0, 1, 2], index=[2, 1, 0], dtype="Int64"),
        pd.Index([0, 1, 2]),
        pd.to_timedelta([0, 24, 48], unit="h"),
        [dt.timedelta(0), np.timedelta64(24, "h"), pd.Timedelta(days=2)],
    ],
)
def test_any_sequence_of_numbers_or_durations_is_read(x):
    array, layout = read_points(x)
    assert_reads_as(array, [0, 1, 2])
    assert layout == Layout(1, 1, None, (False,))
    assert_reads_as(read_values(x), [0, 1, 2])


@pytest.mark.parametrize(
    "x",
    [
        [[1, 3], [2, 4]],
        [(1, Decimal(3)), np.array([2, 4])],
        np.array([[1.0, 2], [3, 4]]).T,
        np.array([[1, 3], [2, 4]]).view(np.matrix),
        FRAME,
        FRAME.convert_dtypes(),
    ],
)
def test_any_table_is_read_by_rows(x):
    assert_reads_as(read_points(x)[0], [[1, 3], [2, 4]])


@quick
@given(
    hnp.arrays(
        hnp.integer_dtypes() | hnp.unsigned_integer_dtypes() | hnp.floating_dtypes(),
        hnp.array_shapes(max_dims=2),
        elements={"allow_nan": False, "allow_infinity": False},
    )
)
def test_an_array_is_copied_exactly_and_left_writable(x):
    array, layout = read_points(x)
    assert_reads_as(array, x)
    assert x.flags.writeable and not np.shares_memory(array, x)
    assert_reads_as(read_points(x.tolist())[0], x)
    assert layout == layout_of(x.tolist())
    again = layout.read(array)
    assert_reads_as(again, x)
    assert not np.shares_memory(again, array)


def test_a_scalar_is_one_point_and_no_points_are_allowed():
    assert_reads_as(read_points(2)[0], [2])
    assert_reads_as(read_points([])[0], [])
    assert_reads_as(read_points(DATED[:0])[0], np.empty((0, 2)))


def test_a_memory_map_is_checked_without_being_copied(tmp_path):
    mapped = np.memmap(tmp_path / "x", dtype=float, mode="w+", shape=(1_000_000, 2))
    tracemalloc.start()
    x, _, y, *_ = read_observed(mapped, mapped[:, 1:], in_place=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500_000
    assert np.shares_memory(x, mapped) and np.shares_memory(y, mapped)
    assert mapped.flags.writeable and not x.flags.writeable and not y.flags.writeable
    in_memory = mapped[:3].copy()
    assert not np.shares_memory(read_observed(in_memory, None, in_place=True).x, in_memory)
    mapped[900_001, 1] = np.inf
    with pytest.raises(ValueError, match="row 900001 in column 1 is inf"):
        read_observed(mapped, None, in_place=True)


@pytest.mark.parametrize(
    ("x", "days", "zone"),
    [
        (np.datetime64("2020-01-01T12"), NOON, None),
        (np.array(["2020-01-01T12"], dtype="M8[15m]"), NOON, None),
        (np.array(["2020-01-01T12"], dtype=">M8[s]"), NOON, None),
        (np.datetime64("2020"), NOON - 0.5, None),
        (np.datetime64(2, "W"), 14, None),
        (dt.date(1969, 12, 31), -1, None),
        (dt.datetime(2020, 1, 1, 12), NOON, None),
        (dt.datetime(2020, 1, 1, 13, tzinfo=PARIS), NOON, "Europe/Paris"),
        (pd.Timestamp("2020-01-01 14:00+02:00"), NOON, "UTC+02:00"),
        (DATED.t[:1], NOON, "Europe/Paris"),
        (DATED.t[:1].astype("category"), NOON, "Europe/Paris"),
        (DATED.t[:1].array, NOON, "Europe/Paris"),
        (pd.DatetimeIndex(["2020-01-01 12:00"], tz="UTC"), NOON, "UTC"),
        (pd.Period("2020-01"), NOON - 0.5, None),
        (pd.period_range("2020Q1", periods=1, freq="Q"), NOON - 0.5, None),
        (pd.Series([pd.Period("2020-01")]), NOON - 0.5, None),
    ],
)
def test_dates_become_days_since_1970(x, days, zone):
    array, layout = read_points(x)
    assert_reads_as(array, [days])
    assert (layout.dated, layout.timezone) == ((True,), zone)


@quick
@given(st.datetimes(dt.datetime(1700, 1, 1), dt.datetime(2250, 1, 1)), st.integers(-12, 12))
def test_an_instant_is_the_same_float_in_every_unit_and_zone(moment, hours):
    for unit in ["Y", "M", "D", "h", "m", "s", "ms", "us"]:
        coarse = np.datetime64(moment).astype(f"M8[{unit}]")
        naive = coarse.astype("M8[us]").item()
        zoned = naive.replace(tzinfo=dt.UTC).astimezone(dt.timezone(dt.timedelta(hours=hours)))
        forms = (
            [coarse, coarse.astype("M8[ns]"), naive],
            [zoned, pd.Timestamp(zoned)],
            pd.Series([zoned]),
        )
        days = {day for form in forms for day in read_points(form)[0]}
        assert len(days) == 1
        exact = (naive - dt.datetime(1970, 1, 1)) / dt.timedelta(days=1)
        assert days.pop() == pytest.approx(exact, rel=1e-15)


def test_distant_dates_beside_nanoseconds_do_not_overflow():
    dates = [np.datetime64("9000"), np.datetime64(0, "ns"), dt.date.min]
    expected = [(dt.date(year, 1, 1) - dt.date(1970, 1, 1)).days for year in (9000, 1970, 1)]
    assert_reads_as(read_points(dates)[0], expected)
    assert_reads_as(read_points(dates[:2])[0], expected[:2])


def test_a_short_negative_duration_keeps_its_precision():
    assert read_values(np.timedelta64(-1, "ns"))[0] == -1 / 86_400e9


def test_a_frame_may_mix_dates_and_numbers():
    array, layout = read_points(DATED)
    assert_reads_as(array, [[NOON, 3], [NOON + 1, 4]])
    assert layout == Layout(2, 2, ("t", "v"), (True, False), "Europe/Paris")
    for point in (
        DATED.iloc[1],
        [dt.datetime(2020, 1, 2, 12, tzinfo=dt.UTC), 4],
        DATED.to_numpy()[1:],
    ):
        assert_reads_as(layout.read(point), array[1:])


@pytest.mark.parametrize(
    "x", [DATED.t, DATED.t.astype("category"), DATED.t.dt.tz_localize(None).dt.to_period("h")]
)
def test_a_column_of_dates_makes_no_object_per_row(x, monkeypatch):
    monkeypatch.delattr("gp._inputs.dates.scalar_to_days")
    assert np.diff(read_points(x)[0]) == pytest.approx([1])


def test_arrow_columns_are_read_like_any_other():
    pytest.importorskip("pyarrow")
    frame = DATED.convert_dtypes(dtype_backend="pyarrow")
    array, layout = read_points(frame)
    assert_reads_as(array, read_points(DATED)[0])
    assert layout == layout_of(DATED)
    for column in frame:
        with pytest.raises(ValueError, match="row 1 is"):
            read_points(frame[column].shift(-1))


@pytest.mark.parametrize(
    ("x", "problem"),
    [
        ([0, np.nan, np.nan], "nan"),
        (np.array([0, -np.inf]), "-inf"),
        ([0, None], "None"),
        ([0, pd.NA], "<NA>"),
        ([0, 10**400], "1000"),
        ([0, Decimal("sNaN")], "Decimal"),
        ([0, "1.5"], "the text '1.5'"),
        ([0, 2j], "2j"),
        (np.array([0, 2j]), "2j"),
        (np.ma.array([0, 1, np.nan], mask=[0, 1, 0]), "masked"),
        ([0, np.ma.masked], "masked"),
        ([np.ma.array([0]), np.ma.array([1], mask=True)], "masked"),
        (pd.Series([0, None], index=[9, 8], dtype="Int64"), "(nan|<NA>)"),
        (pd.Series([True, None], dtype="boolean"), "<NA>"),
        (pd.Series([0, None], dtype="category"), "nan"),
        (np.array(["2020", "NaT"], dtype="M8[s]"), "NaT"),
        (np.array([0, "NaT"], dtype="m8[s]"), "NaT"),
        (DATED.t.shift(-1), "NaT"),
        (DATED.t.shift(-1).astype("category"), "NaT"),
        (pd.PeriodIndex(["2020", None], freq="Y"), "NaT"),
        ([dt.date.min, pd.NaT], "NaT"),
        ([dt.date.min, 3], "a number, unlike"),
        ([3, np.timedelta64(1, "D")], "a duration, unlike"),
        ([[0, 1], [2]], "of length 1"),
        ([[0, 1], 2], "a scalar"),
    ],
)
def test_a_bad_value_is_quoted_with_its_argument_and_row(x, problem):
    with pytest.raises(ValueError, match=f"^times .* row 1 is {problem}"):
        read_points(x, "times")


@pytest.mark.parametrize(
    "x", ["1", np.array(["1"]), pd.Series(["2020-01-01"]), np.array([1 + 0j]), None, {1, 2}]
)
def test_what_only_resembles_numbers_or_dates_is_refused(x):
    with pytest.raises(ValueError, match=r"^x .* row 0 is"):
        read_points(x)


def test_the_cell_that_made_a_column_text_is_named():
    with pytest.raises(ValueError, match=r"'1\.5', perhaps because row 2 is the text '1,200'"):
        read_points(pd.Series(["1.5", "2", "1,200"]))


@quick
@given(
    st.dictionaries(
        st.tuples(st.integers(0, 4), st.integers(0, 2)),
        st.sampled_from([np.nan, np.inf, None, "1", 1j]),
        min_size=1,
    )
)
def test_the_first_bad_row_is_named_whatever_its_column_or_fault(faults):
    rows = [[faults.get((i, j), 1.0) for j in range(3)] for i in range(5)]
    i, j = min(faults)
    with pytest.raises(ValueError, match=f"row {i} in column {j} is"):
        read_points(rows)
    with pytest.raises(ValueError, match=f"row {i} in column '{'abc'[j]}' is"):
        read_points(pd.DataFrame(rows, columns=list("abc"), index=range(5, 0, -1), dtype=object))


@pytest.mark.parametrize("x", [np.zeros((2, 2, 2)), np.zeros((2, 0)), FRAME[[]]])
def test_points_need_one_or_two_axes_and_a_column(x):
    with pytest.raises(ValueError, match=r"^x .* has shape \(2, "):
        read_points(x)


@pytest.mark.parametrize("xo", [5, [5], [[5]], pd.Series([5], name="other"), FRAME[:1] + 4])
def test_new_points_in_one_column_take_the_training_shape(xo):
    assert_reads_as(layout_of(FRAME.a).read(xo), [5])
    assert_reads_as(layout_of(FRAME[["a"]]).read(xo), [[5]])


@pytest.mark.parametrize("x", [[1], [[1]], DATED, DATED.t])
def test_no_new_points_suit_every_layout(x):
    array, layout = read_points(x)
    assert_reads_as(layout.read([]), array[:0])
    assert_reads_as(layout.read(array[:0]), array[:0])


@pytest.mark.parametrize(
    ("x", "xo"),
    [(FRAME, 1), (FRAME, [1, 2, 3, 4]), (FRAME, [[1], [2]]), ([1, 2], [[1, 2]]), ([1], FRAME)],
)
def test_new_points_of_the_wrong_shape_are_not_broadcast(x, xo):
    with pytest.raises(ValueError, match=r"^xo must have shape"):
        layout_of(x).read(xo)


def test_frames_and_rows_are_matched_by_column_name():
    wider = FRAME.assign(note=["text", None])[["note", "b", "a"]]
    assert_reads_as(layout_of(FRAME).read(wider), FRAME)
    assert_reads_as(layout_of(FRAME).read(wider.iloc[1]), [[2, 4]])
    assert_reads_as(layout_of(FRAME[["b"]]).read(FRAME.iloc[1]), [[4]])
    with pytest.raises(ValueError, match=r"xo lacks the column\(s\) \['b'\]"):
        layout_of(FRAME).read(wider.rename(columns={"b": "B"}))


def test_columns_go_by_position_where_either_side_has_no_names():
    assert_reads_as(layout_of(FRAME).read(np.array([5.0, 6])), [[5, 6]])
    assert_reads_as(layout_of([[0, 0]]).read(FRAME[["b", "a"]]), [[3, 1], [4, 2]])


def test_repeated_column_names_are_refused_only_where_ambiguous():
    twice = FRAME[["a", "b", "b"]]
    assert_reads_as(layout_of(twice).read(twice), twice)
    assert_reads_as(layout_of(FRAME.a).read(twice), [1, 2])
    for x, xo in (FRAME, twice), (twice, FRAME):
        with pytest.raises(ValueError, match="several are called 'b'"):
            layout_of(x).read(xo)


def test_dates_and_numbers_do_not_stand_in_for_each_other():
    with pytest.raises(ValueError, match="xo must hold dates in column 't'"):
        layout_of(DATED).read(np.array([[NOON, 3]]))
    with pytest.raises(ValueError, match="xo must hold numbers"):
        layout_of([1]).read(DATED.t)
    with pytest.raises(ValueError, match="y must hold numbers"):
        read_values(DATED.t)


def test_layouts_agree_when_their_columns_and_dates_do():
    layout_of(FRAME).check_same(layout_of([[1, 2]]), "x2")
    layout_of(FRAME.a).check_same(layout_of(FRAME.b), "x2")
    for other in [1], FRAME[["b", "a"]], DATED.to_numpy():
        with pytest.raises(ValueError, match=r"^x2 must"):
            layout_of(FRAME).check_same(layout_of(other), "x2")


def test_values_may_be_a_column_or_a_scalar_but_not_a_row():
    assert_reads_as(read_values(FRAME[["b"]]), [3, 4])
    assert_reads_as(read_values(3), [3])
    with pytest.raises(ValueError, match=r"^y .* has shape \(1, 2\)"):
        read_values([[3, 4]])


def test_deviations_may_be_zero_but_not_negative():
    assert_reads_as(read_deviations([0, 1]), [0, 1])
    assert_reads_as(read_deviations([]), [])
    with pytest.raises(ValueError, match=r"^yerr .* row 1 is -1"):
        read_deviations([0, -1, -2])


@pytest.mark.parametrize(
    "value",
    [
        *(2, 2.0, np.float64(2), np.float32(2), np.uint8(2), Decimal(2)),
        *(np.array(2), [2], np.array([[2]]), pd.Series([2], index=[5])),
        *(dt.timedelta(2), np.timedelta64(48, "h"), pd.Timedelta("2D").as_unit("ns")),
    ],
)
def test_a_scalar_becomes_a_plain_float(value):
    number = read_scalar(value, "w")
    assert type(number) is float and number == 2


def test_a_duration_in_years_has_the_mean_length_of_a_year():
    assert read_scalar(np.timedelta64(1, "Y"), "period") == pytest.approx(365.2425)


@pytest.mark.parametrize(
    "value",
    [
        *(-1, np.nan, np.inf, True, np.True_, np.array([True]), "2", None, 2j, [1, 2], []),
        *(np.ma.masked, pd.NaT, dt.date.max, pd.DataFrame({2: [1], 3: [1]})),
    ],
)
def test_a_scalar_must_be_one_finite_number(value):
    with pytest.raises(ValueError, match=r"^w must be one finite, non-negative number"):
        read_scalar(value, "w", zero_ok=True)


def test_a_scalar_may_be_zero_only_on_request():
    assert read_scalar(0, "s", zero_ok=True) == 0
    with pytest.raises(ValueError, match="positive"):
        read_scalar(0.0, "w")


def test_only_a_named_series_or_a_single_column_has_a_label():
    values = FRAME.a, FRAME[["b"]], pd.Series([1], name=0), FRAME, pd.Series([1]), [1]
    assert [label_of(v) for v in values] == ["a", "b", "0", None, None, None]


def test_read_only_protects_the_array_that_it_is_given():
    array = np.zeros(2)
    assert read_only(array) is array and not array.flags.writeable


@pytest.mark.parametrize("form", [list, np.array])
@pytest.mark.parametrize("sign", [1, -1])
def test_plain_integers_that_float64_would_merge_are_refused(form, sign):
    with pytest.raises(ValueError, match="the same number in float64"):
        read_points(form([sign * 2**53, sign * (2**53 + 1)]))


@pytest.mark.slow
def test_reading_inputs_does_not_import_pandas():
    code = (
        "import datetime, sys; from gp._inputs import read_points;"
        "read_points([datetime.date.max]); assert 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2], check=True)
