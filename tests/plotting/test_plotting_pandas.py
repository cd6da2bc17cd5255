"""Pictures on axes that pandas drew on first."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from gp import GP, PolynomialBasis, RBFKernel, compare_bases
from gp.plotting import plot_components, plot_loo


def series_over(index):
    return pd.Series(5 + np.sin(np.arange(len(index))), index)


def model_of(series):
    return GP(RBFKernel(name="smooth"), series.index, series, s=0.1)


def drawn_by_pandas(series, ax=None, **options):
    ax = series.plot(ax=ax, **options)
    return ax, ax.lines[0].get_xydata()[:, 0]


def assert_at(line, expected):
    step = abs(np.diff(expected)).min()
    np.testing.assert_allclose(line.get_xydata()[:, 0], expected, rtol=0, atol=1e-4 * step)


def assert_ends(ax, expected):
    step = abs(np.diff(expected)).min()
    np.testing.assert_allclose(ax.get_xlim(), expected[[0, -1]], rtol=0, atol=1e-4 * step)


MONTHS = pd.date_range("2020-01-01", periods=9, freq="MS")
INDEXES = {
    "months": MONTHS,
    "periods": MONTHS.to_period(),
    "with gaps": MONTHS.delete([2, 3]),
    "zoned hours": pd.date_range("2020-01-01", periods=9, freq="h", tz="Asia/Tokyo"),
    "durations": pd.timedelta_range("1h", periods=9, freq="h"),
}


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
@pytest.mark.parametrize("freq", ["MS", "ME", "QE", "YS-JUL", "W", "B", "2D", "15min"])
def test_a_model_lines_up_with_a_regular_series(freq, zone):
    series = series_over(pd.date_range("2020-01-01", periods=9, freq=freq, tz=zone))
    ax, theirs = drawn_by_pandas(series)
    _, curve, markers = model_of(series).plot(ax).lines
    assert_at(markers, theirs)
    steps = np.diff(curve.get_xdata())
    assert 0 <= steps.min() <= steps.max() < np.ptp(theirs) / 500


@pytest.mark.parametrize(
    ("relation", "kind"),
    [
        ("same", "periods"),
        ("twinx", "zoned hours"),
        ("twinx", "durations"),
        ("sharex", "months"),
        ("sharex", "with gaps"),
        ("secondary_y", "months"),
        ("secondary_y", "durations"),
    ],
)
def test_axes_that_are_shared_have_the_same_units(relation, kind):
    index = INDEXES[kind]
    series, (_, (top, bottom)) = series_over(index), plt.subplots(2, sharex=True)
    ax, theirs = drawn_by_pandas(series, top, secondary_y=relation == "secondary_y")
    ours = ax.twinx() if relation == "twinx" else bottom if relation == "sharex" else top
    formatter = ax.xaxis.get_major_formatter()
    assert_at(model_of(series).plot(ours).lines[-1], theirs)
    assert_ends(ax, theirs)
    assert index.freq is None or ax.xaxis.get_major_formatter() is formatter
    ax.figure.draw_without_rendering()


@pytest.mark.parametrize("index", [MONTHS, INDEXES["with gaps"], INDEXES["durations"]])
def test_the_diagnostics_line_up_too(index):
    series, (_, axes) = series_over(index), plt.subplots(5, sharex=True)
    (_, theirs), model = drawn_by_pandas(series, axes[0]), model_of(series)
    assert_at(plot_components(model, axes=axes[1:3])[0].lines[-1], theirs)
    first, third = plt.subplots(2)[1]
    assert_at(plot_loo(model, axes=[first, axes[3], third])[1].lines[0], theirs)
    assert_at(
        compare_bases([PolynomialBasis(0)], index, series).plot_fits(axes[4]).lines[1], theirs
    )


def test_a_map_lines_up_with_a_regular_series():
    series = series_over(MONTHS)
    ax, theirs = drawn_by_pandas(series)
    frame = pd.DataFrame({"month": MONTHS, "depth": np.arange(9) % 4})
    mesh = GP(RBFKernel(w=[90, 2]), frame, series.to_numpy(), 0.1).plot(ax.twinx()).collections[0]
    np.testing.assert_allclose(mesh.get_coordinates()[0, [0, -1], 0], theirs[[0, -1]])
    assert_ends(ax, theirs)


def test_plain_numbers_are_not_taken_for_days_on_an_axis_of_durations():
    ax, theirs = drawn_by_pandas(series_over(INDEXES["durations"]))
    assert_at(model_of(series_over(theirs)).plot(ax).lines[-1], theirs)


def test_dates_within_a_period_lie_between_its_number_and_the_next():
    ax, theirs = drawn_by_pandas(series_over(MONTHS))
    days = series_over(pd.to_datetime(["2020-04-01", "2020-04-16", "2020-04-28"]))
    assert_at(model_of(days).plot(ax).lines[-1], theirs[3] + np.array([0, 0.5, 0.9]))


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_values_dated_in_the_middle_of_each_month_line_up_with_the_months(order):
    ax, theirs = drawn_by_pandas(series_over(MONTHS))
    middles = series_over(MONTHS + pd.Timedelta(days=14))[order]
    assert_at(model_of(middles).plot(ax).lines[-1], theirs[order])


def test_the_axis_keeps_its_converter_so_that_matplotlib_does_not_warn():
    series = series_over(INDEXES["with gaps"])
    ax, theirs = drawn_by_pandas(series)
    converter = ax.xaxis.get_converter()
    assert_at(model_of(series).plot(ax).lines[-1], theirs)
    assert ax.xaxis.get_converter() is converter
