import matplotlib.dates as mdates
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from gp import GP, RBFKernel
from tests.support import assert_close, noisy_sine, scattered, sine_model


def test_it_draws_the_mean_one_deviation_and_the_data_on_the_current_axes():
    model = sine_model()
    ax = model.plot()
    assert ax is plt.gca()
    assert ax.get_xlim() == (0, 10)
    curve, markers = ax.lines
    assert (curve.get_color(), markers.get_color()) == ("k", "r")
    assert_close(curve.get_ydata(), model.mean(curve.get_xdata()))
    assert_close(markers.get_xydata(), np.column_stack([model.x, model.y]))
    x, edge = ax.collections[0].get_paths()[0].vertices.T
    assert_close(abs(edge - model.mean(x)), np.sqrt(model.var(x)))


def test_it_takes_axes_a_range_and_colours():
    _, (ax, other) = plt.subplots(2)
    assert sine_model().plot(ax, (-1, 3), "b", "g") is ax
    assert ax.get_xlim() == (-1, 3)
    assert [line.get_color() for line in ax.lines] == ["b", "g"]
    assert not other.lines


def test_a_frame_of_one_column_is_drawn():
    x, y = noisy_sine()
    ax = GP(RBFKernel(), pd.DataFrame({"t": x}), y, s=0.1).plot(xlim=(0, 10))
    assert_close(
        ax.lines[0].get_xydata(), sine_model().plot(plt.figure().gca()).lines[0].get_xydata()
    )


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo", "+09:00"])
def test_dates_are_drawn_as_dates_in_their_own_zone(zone):
    x = pd.date_range("2020-01-01", periods=9, freq="h", tz=zone)
    model = GP(RBFKernel(1, 0.1), x, np.arange(9), s=0.1)
    ax = model.plot()
    assert_close(ax.get_xlim(), mdates.date2num([x[0], x[-1]]), 1e-14)
    assert_close(ax.lines[0].get_ydata()[[0, -1]], model.mean(x[[0, -1]]), 1e-8)
    assert ax.get_xticklabels()[0].get_text() == "01-01 00"
    assert_close(model.plot(xlim=(x[1], x[2])).get_xlim(), mdates.date2num(x[1:3]), 1e-14)


def test_a_prior_is_drawn_over_a_given_range():
    (curve,) = GP(RBFKernel()).plot(xlim=(0, 1)).lines
    assert not curve.get_ydata().any()


def test_a_single_point_is_drawn_with_room_around_it():
    low, high = GP(RBFKernel(), [3], [1]).plot().get_xlim()
    assert low < 3 < high


@pytest.mark.parametrize(
    ("model", "xlim", "message"),
    [
        (GP(RBFKernel()), None, "needs xlim"),
        (GP(RBFKernel(), *scattered(5, 2)), None, "one input column"),
        (sine_model(), (0, 1, 2), "xlim"),
        (sine_model(), (0, np.nan), "xlim"),
        (GP(RBFKernel(), [np.datetime64("2020-01-01")], [1]), (0, 1), "xlim must hold dates"),
    ],
)
def test_what_cannot_be_drawn_is_refused_before_a_figure_opens(model, xlim, message):
    with pytest.raises(ValueError, match=message):
        model.plot(xlim=xlim)
    assert not plt.get_fignums()
