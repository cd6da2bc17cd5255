import matplotlib.dates as mdates
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gp import (
    GP,
    EvidenceApproximation,
    ExpSineSquaredKernel,
    IndicatorBasis,
    PolynomialBasis,
    RBFKernel,
    SparseGP,
)
from gp.plotting import plot_components
from gp.plotting.curves import adaptive_grid, extremes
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
    assert ax.get_xticklabels()[-1].get_text() == "08:00"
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
        (sine_model(), (0, 1, 2), "xlim"),
        (sine_model(), (0, np.nan), "xlim"),
        (GP(RBFKernel(), [np.datetime64("2020-01-01")], [1]), (0, 1), "xlim must hold dates"),
    ],
)
def test_what_cannot_be_drawn_is_refused_before_a_figure_opens(model, xlim, message):
    with pytest.raises(ValueError, match=message):
        model.plot(xlim=xlim)
    assert not plt.get_fignums()


def band(ax):
    return ax.collections[0].get_paths()[0].vertices.T


def survey(zone=None):
    rng = np.random.default_rng(0)
    day = pd.date_range("2020-01-01", periods=31, tz=zone)
    frame = pd.DataFrame({"depth": rng.uniform(0, 3, 31), "day": day})
    y = pd.Series(np.sin(frame.depth) + np.arange(31) / 20, name="heat")
    return frame, GP(
        RBFKernel(1, 1, columns="depth") * RBFKernel(1, 9, columns="day"), frame, y, 0.1
    )


def test_the_band_has_nstd_deviations_with_the_noise_if_asked():
    model = sine_model()
    x, edge = band(model.plot(nstd=2.5, noise=True))
    assert_close(abs(edge - model.mean(x)), 2.5 * np.sqrt(model.var(x) + 0.01))
    assert not model.plot(plt.figure().gca(), nstd=0).collections


def with_errors(kind=GP):
    return kind(RBFKernel(name="wave"), *noisy_sine(41), s=0.1, yerr=np.linspace(0.1, 0.5, 41) ** 2)


@pytest.mark.parametrize("kind", [GP, SparseGP])
@pytest.mark.parametrize(("yerr", "error"), [(None, 0.09), (0.7, 0.7), (0, 0)])
def test_a_band_with_noise_has_the_known_error_and_draws_stay_functions(kind, yerr, error):
    model = with_errors(kind)
    ax = model.plot(noise=True, yerr=yerr, samples=2, rng=1, data=False)
    whole, wave = plot_components(model, noise=True, yerr=yerr)
    for axes, added in [(ax, 0.01 + error**2), (whole, 0.01 + error**2), (wave, 0)]:
        x, edge = band(axes)
        assert_close(abs(edge - model.mean(x)), np.sqrt(model.var(x) + added), 1e-7)
    draws = ax.lines[1:]
    assert_close([each.get_ydata() for each in draws], model.sample(draws[0].get_xdata(), 2, rng=1))


def test_a_map_of_the_deviation_and_a_linear_model_take_a_known_error():
    model = GP(RBFKernel(), *scattered(9, 2), s=0.1, yerr=0.2)
    bare, noisy = (
        model.plot(plt.figure().gca(), show="std", noise=noise).collections[0].get_array()
        for noise in (False, True)
    )
    assert_close(noisy**2, bare**2 + 0.05)
    line = EvidenceApproximation(PolynomialBasis(1), *noisy_sine(), beta=4)
    x, edge = band(line.plot(plt.figure().gca(), noise=True, yerr=2))
    assert_close(abs(edge - line.mean(x)), np.sqrt(line.var(x) + 4.25))


@pytest.mark.parametrize("draw", [GP.plot, plot_components])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"yerr": 0.1, "nstd": 0}, "needs noise=True"),
        ({"yerr": -1, "noise": True}, "yerr"),
        ({"yerr": [0.1, 0.2], "noise": True}, "yerr"),
    ],
)
def test_a_known_error_is_one_number_that_goes_with_noise(draw, options, message):
    with pytest.raises(ValueError, match=message):
        draw(with_errors(), **options)
    assert not plt.get_fignums()


def test_samples_are_the_models_draws():
    model = sine_model()
    _, *draws = model.plot(samples=3, rng=5, data=False).lines
    assert_close([each.get_ydata() for each in draws], model.sample(draws[0].get_xdata(), 3, rng=5))


def test_error_bars_span_yerr():
    (bars,) = GP(RBFKernel(), [0, 1], [3, 5], yerr=[0.5, 2]).plot().containers
    assert_close(bars.lines[2][0].get_segments(), [[[0, 2.5], [0, 3.5]], [[1, 3], [1, 7]]])


def test_data_out_of_range_do_not_stretch_the_picture():
    ax = GP(RBFKernel(), [0, 1, 50], [0, 3, 1000], yerr=[1, 9, 1]).plot(xlim=(0, 2))
    assert 12 < ax.get_ylim()[1] < 14


def test_a_component_comes_with_leave_one_out_residuals():
    slow, fast = RBFKernel(1, 5), RBFKernel(1, 0.5)
    model = GP(slow + fast, *noisy_sine(), s=0.1, prior_mean="constant")
    ax = model.plot(component=[slow, "prior_mean"])
    x, edge = band(ax)
    part = {"component": [slow, "prior_mean"]}
    assert_close(abs(edge - model.mean(x, **part)), np.sqrt(model.var(x, **part)))
    assert_close(ax.lines[1].get_ydata(), model.mean(model.x, **part) + model.y - model.loo().mean)


@pytest.mark.parametrize("name", ["cost in $ (<5)", r"$\oops$", "_a $x^$", r"a \$ b $"])
def test_names_are_drawn_letter_for_letter(name):
    x, y = (pd.Series(each, name=name) for each in noisy_sine())
    ax = GP(RBFKernel(), x, y, s=0.1).plot(label=name)
    for text in (ax.xaxis.label, ax.yaxis.label, *ax.legend().get_texts()):
        drawn, is_math = text._preprocess_math(text.get_text())
        assert (drawn.lstrip("\u200b"), is_math) == (name, False)
    assert len(ax.get_legend().get_texts()) == 1
    ax.figure.canvas.draw()


def test_labels_that_the_axes_have_are_kept():
    plt.gca().set(xlabel="mine", title="also mine")
    ax = survey()[1].plot(column="depth")
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_title()) == ("mine", "heat", "also mine")


@pytest.mark.parametrize("show", ["mean", "std"])
@pytest.mark.parametrize("column", [None, ("day", "depth")])
def test_two_columns_of_dates_and_numbers_give_a_map(show, column):
    _, model = survey("Europe/Paris")
    ax = model.plot(show=show, column=column)
    names = [ax.get_xlabel(), ax.get_ylabel()]
    assert names == list(column or ("depth", "day"))
    mesh = ax.collections[0]
    at = pd.DataFrame(mesh.get_coordinates().reshape(-1, 2)[::37].data, columns=names)
    at["day"] = mdates.num2date(at.day)
    expected = model.mean(at) if show == "mean" else np.sqrt(model.var(at))
    assert_close(mesh.get_array().ravel()[::37], expected, 1e-8)
    assert mesh.colorbar.ax.get_ylabel().endswith("of heat")


def test_a_slice_holds_a_dated_column_and_moves_the_data_onto_itself():
    frame, model = survey("Asia/Tokyo")
    ax = model.plot(column="depth", at={"day": frame.day[4]})
    curve, markers = ax.lines
    at = pd.DataFrame({"depth": curve.get_xdata(), "day": frame.day[4]})
    assert_close(curve.get_ydata(), model.mean(at))
    moved = model.y - model.loo().mean + model.mean(frame.assign(day=frame.day[4]))
    assert_close(markers.get_ydata(), moved)
    assert ax.get_title() == "day = 2020-01-05"


def test_more_columns_give_a_slice_through_the_medians():
    x, y = scattered(21, 3)
    model = GP(RBFKernel(), x, y, s=0.1)
    grid, mean = model.plot(column=-2).lines[0].get_data()
    at = np.tile(np.median(x, axis=0), (len(grid), 1))
    at[:, 1] = grid
    assert_close(mean, model.mean(at))


def test_instruments_are_shown_at_one_zero_point():
    t, y = noisy_sine()
    x = pd.DataFrame({"instrument": np.arange(40) % 2, "t": t})
    offsets = IndicatorBasis(columns="instrument")
    model = GP(RBFKernel(columns="t"), x, y + 500 * x.instrument, 0.1, prior_mean=offsets)
    ax = model.plot()
    assert (ax.get_xlabel(), ax.get_title()) == ("t", "instrument = 0")
    assert_close(
        ax.lines[1].get_ydata(), model.y - np.diff(model.mean_coef) * x.instrument.to_numpy()
    )
    assert [each.get_text() for each in ax.texts] == ["points: data, less their groups' offsets"]


def test_a_prior_takes_its_columns_from_the_kernel_and_its_dates_from_the_ranges():
    days = np.array(["2020-01-01", "2020-02-01"], "datetime64[D]")
    prior = GP(RBFKernel(2, columns="day") * RBFKernel(3, columns="depth"))
    ax = prior.plot(xlim=days, ylim=(0, 1), show="std")
    assert_close(ax.collections[0].get_array().ravel()[:3], [6, 6, 6])
    assert_close(ax.get_xlim(), mdates.date2num(days))
    named = GP(RBFKernel(2, columns="day")).plot(plt.figure().gca(), days, samples=2)
    assert_close(abs(band(named)[1]).min(), 2)


def test_the_grid_follows_many_cycles():
    x = np.linspace(0, 1, 30)
    model = GP(ExpSineSquaredKernel(period=1), x, np.sin(2 * np.pi * x), s=0.01)
    grid, mean = model.plot(xlim=(0, 333)).lines[0].get_data()
    fine = np.random.default_rng(0).uniform(0, 333, 5000)
    assert_close(np.interp(fine, grid, mean), model.mean(fine), 0.02)


@given(st.floats(0.1, 400), st.floats(0, 7))
def test_straight_lines_between_grid_points_stay_close_to_a_wave(cycles, phase):
    def wave(x):
        return np.sin(2 * np.pi * cycles * x + phase)

    grid, values = adaptive_grid(wave, np.array([0.0, 1.0]), np.empty(0))
    fine = np.linspace(0, 1, 30_011)
    assert len(grid) <= 20_000 and (np.diff(grid) > 0).all()
    assert abs(np.interp(fine, grid, values) - wave(fine)).max() < 0.05 * np.ptp(values)


def test_a_crowd_of_data_refines_the_grid_only_where_there_is_detail():
    ends, x = np.array([0.0, 1.0]), np.random.default_rng(0).uniform(size=900)
    assert len(adaptive_grid(np.sin, ends, x)[0]) == 1000
    assert set(x) <= set(adaptive_grid(lambda t: np.sin(t) + (t == x[7]), ends, x)[0])


def test_a_peak_narrower_than_the_grid_is_drawn():
    curve = GP(RBFKernel(1, 1e-4), [0, 123.456, 1000], [0, 5, 0]).plot().lines[0]
    assert_close(curve.get_ydata().max(), 5)


def test_the_grid_holds_every_spike_of_a_long_series():
    x, y = np.arange(1e5), np.zeros(100_000)
    y[37::501] = np.resize([1, -1], 200)
    assert set(x[y != 0]) <= set(extremes(x, y))
    assert len(extremes(x, y)) <= 2000


def test_a_linear_model_takes_the_same_options():
    model = EvidenceApproximation(PolynomialBasis(3), *noisy_sine(), beta=4)
    ax = model.plot(nstd=2, noise=True, samples=2, label="cubic")
    x, edge = band(ax)
    assert_close(abs(edge - model.mean(x)), 2 * np.sqrt(model.var(x) + 1 / 4))
    assert (len(ax.lines), ax.lines[0].get_label()) == (4, "cubic")


def test_very_many_points_are_drawn_lightly():
    x = np.linspace(0, 1, 20_000)
    ax = SparseGP(RBFKernel(), x, x, 0.1, yerr=0.1, inducing=[0, 1]).plot(xlim=(0, 0.5))
    curve, markers = ax.lines
    assert len(curve.get_xdata()) <= 3000
    assert len(markers.get_xdata()) == 10_000
    assert markers.get_rasterized() and markers.get_zorder() < curve.get_zorder()
    assert len(ax.containers[0].lines[2][0].get_segments()) == 2000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nstd": -1}, "nstd"),
        ({"samples": 2}, "choose it with column"),
        ({"show": "var"}, "show must be"),
        ({"column": "salt"}, r"\['depth', 'day'\]"),
        ({"column": (0, "depth")}, "two different"),
        ({"column": 0, "at": {"depth": 1}}, "does not hold"),
        ({"column": 0, "show": "std"}, "for a map"),
        ({"column": 0, "ylim": (0, 1)}, "ylim"),
        ({"at": {"day": 3}}, "must hold dates"),
        ({"at": {"depth": [1, 2]}}, "one value"),
        ({"component": "trend"}, "not a summand"),
    ],
)
def test_bad_options_are_refused_before_a_figure_opens(options, message):
    with pytest.raises(ValueError, match=message):
        survey()[1].plot(**options)
    assert not plt.get_fignums()
