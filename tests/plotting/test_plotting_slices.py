"""Slices, components and maps say no more than the data do."""

import dask.array as da
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from gp import GP, EvidenceApproximation, IndicatorBasis, MaternKernel, RBFKernel, SparseGP
from gp.plotting import data, plot_components, section
from tests.support import assert_close, noisy_sine, scattered, sine_model

NOTE = "points: mean + leave-one-out residuals"
X, Y = scattered(14, 3)
ERRORS = np.linspace(0.05, 0.3, 14)


def quadratic(x):
    return np.column_stack([np.ones(len(x)), x, x**2])


def without(row, *arrays):
    return (np.delete(each, row, axis=0) for each in arrays)


def refitted_residuals(make, x, y, *more):
    return np.array([y[i] - make(*without(i, x, y, *more)).mean(x[[i]])[0] for i in range(len(y))])


def drawn_residuals(model, ax):
    """The points' heights above a slice along the first column."""
    along, height = ax.lines[1].get_data()
    at = np.tile(np.quantile(np.asarray(model.x), 0.5, axis=0, method="lower"), (len(along), 1))
    at[:, 0] = along
    return height - model.mean(at)


def notes(ax):
    return [each.get_text() for each in ax.texts]


MODELS = {
    "dense": lambda x, y, e: GP(RBFKernel(), x, y, 0.1, yerr=e, prior_mean="linear"),
    "noise-free": lambda x, y, e: GP(RBFKernel(), x, y),
    "sparse": lambda x, y, e: SparseGP(
        RBFKernel(), x, y, 0.1, inducing=X[:6] + 0.1, yerr=e, prior_mean="constant"
    ),
    "linear": lambda x, y, e: EvidenceApproximation(quadratic, x, y, beta=50),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_points_of_a_slice_are_what_refitting_without_each_gives(name):
    model = MODELS[name](X, Y, ERRORS)
    ax = model.plot()
    assert_close(drawn_residuals(model, ax), refitted_residuals(MODELS[name], X, Y, ERRORS), 1e-8)
    assert notes(ax) == [NOTE]
    assert ax.lines[1].get_markerfacecolor() == "none"


@pytest.mark.parametrize("name", ["sparse", "linear"])
@pytest.mark.parametrize("convert", [np.asarray, lambda a: da.from_array(a, 5)], ids=["", "dask"])
@pytest.mark.parametrize("most", [9, 14])
def test_a_sample_of_long_data_keeps_its_own_residuals(monkeypatch, name, convert, most):
    for module in (data, section):
        monkeypatch.setattr(module, "MOST_ROWS", most)
    model = MODELS[name](*map(convert, (X, Y, ERRORS)))
    ax = model.plot(at={j: np.quantile(X[:, j], 0.5, method="lower") for j in (1, 2)})
    rows = [list(X[:, 0]).index(each) for each in ax.lines[1].get_xdata()]
    assert len(set(rows)) == most
    expected = refitted_residuals(MODELS[name], X, Y, ERRORS)[rows]
    assert_close(drawn_residuals(model, ax), expected, 1e-8)


@pytest.mark.parametrize("solver", ["dense", "statespace"])
@pytest.mark.parametrize(("s", "copies"), [(0.1, 1), (0, 2)], ids=["noisy", "singular"])
def test_the_points_of_a_component_are_leave_one_out_residuals_too(solver, s, copies):
    def make(x, y):
        kernel = MaternKernel(1, 3, name="slow") + MaternKernel(1, 0.1, nu=0.5)
        return GP(kernel, np.tile(x, copies), np.tile(y, copies), s, solver=solver)

    model = make(X[:, 0], Y)
    x, height = model.plot(component="slow").lines[1].get_data()
    expected = np.tile(refitted_residuals(make, X[:, 0], Y), copies)
    assert_close(height - model.mean(x, component="slow"), expected, 1e-8)


@pytest.mark.parametrize("copies", [1, 2])
def test_noise_that_a_model_passes_through_does_not_lie_on_the_curve(copies):
    rng = np.random.default_rng(0)
    x, y = rng.uniform(size=(60, 4)), rng.standard_normal(60)
    model = GP(RBFKernel(w=0.2, name="fit"), np.tile(x, (copies, 1)), np.tile(y, copies))
    for ax in (model.plot(), plot_components(model)[0]):
        assert np.median(abs(drawn_residuals(model, ax))) > 0.5
        assert notes(ax) == [NOTE]


def test_a_smooth_function_without_noise_keeps_its_points_on_the_curve():
    x = scattered(300, 2)[0]
    model = GP(RBFKernel(w=4), x, np.sin(x.sum(axis=1) / 3))
    assert model.log_lh == -np.inf
    found = drawn_residuals(model, model.plot(column=0))
    assert len(found) == 300 and abs(found).max() < 1e-3


@pytest.mark.parametrize("kind", [GP, SparseGP])
def test_a_point_that_alone_sets_a_coefficient_is_omitted(kind):
    x = np.column_stack([X[:, :2], np.arange(14) == 3])
    ax = kind(RBFKernel(), x, Y, 0.1, prior_mean=IndicatorBasis(columns=2)).plot(column=0)
    assert_close(ax.lines[1].get_xdata(), np.delete(X[:, 0], 3))


def test_groups_that_the_kernel_tells_apart_are_more_than_offsets():
    x = np.column_stack([X[:, 0], np.arange(14) % 2])
    assert notes(GP(RBFKernel(), x, Y, 0.1, prior_mean=IndicatorBasis(columns=1)).plot()) == [NOTE]


def test_the_note_appears_once_and_only_with_moved_points():
    model = GP(RBFKernel(), X, Y, 0.1)
    assert not notes(sine_model().plot()) and not notes(model.plot(data=False))
    ax = model.plot(model.plot(label="one"), at={1: 0}, column=0, label="two")
    assert [each.get_text() for each in ax.legend().get_texts()] == ["one", "two"]
    assert notes(ax) == [NOTE]


def test_the_components_of_dask_data_are_those_of_arrays():
    lazy, eager = (
        plot_components(SparseGP(RBFKernel(), *map(convert, noisy_sine()), 0.1))[0].lines[1]
        for convert in (da.from_array, np.asarray)
    )
    assert_close(lazy.get_xydata(), eager.get_xydata())


def test_many_points_are_moved_without_a_prediction_for_each(monkeypatch):
    x, _ = scattered(6000, 2)
    group = np.arange(6000) % 3
    y, asked, mean = np.sin(x[:, 0]) + 5 * group, [], SparseGP.mean
    monkeypatch.setattr(SparseGP, "mean", lambda m, xo: asked.append(len(xo)) or mean(m, xo))
    K, offsets = RBFKernel(columns=0), IndicatorBasis(columns=1)
    model = SparseGP(K, np.c_[x[:, 0], group], y, 0.1, inducing=20, prior_mean=offsets)
    assert_close(model.plot(at={1: 0}).lines[1].get_ydata(), np.sin(x[:, 0]), 1e-5)
    assert max(asked) < 3000

    line = EvidenceApproximation(quadratic, x, y, beta=50)
    found = drawn_residuals(line, line.plot(plt.figure().gca(), column=0))
    assert_close(found, y - line.loo().mean, 1e-5)


# ---- Maps


def along_a_diagonal(n=60):
    """A quadratic surface that runs wild away from its data."""
    rng = np.random.default_rng(0)
    t, off = rng.uniform(-1, 1, n), rng.uniform(-0.02, 0.02, n)
    x = np.column_stack([t, t + off])

    def basis(x):
        return np.column_stack([x[:, 0], 1e3 * (x[:, 1] - x[:, 0]) ** 2])

    return EvidenceApproximation(basis, x, t + 1e3 * off**2 + 0.1 * rng.standard_normal(n), 1, 100)


def test_a_map_takes_its_colours_from_the_data_and_shows_them_on_the_same_scale():
    model = along_a_diagonal()
    ax = model.plot()
    mesh, markers = ax.collections
    both = np.append(model.y, model.mean(model.x))
    assert mesh.get_array().max() > 1000
    assert_close(mesh.get_clim(), [both.min(), both.max()], 0.02)
    assert mesh.colorbar.extend in ("max", "both")
    assert_close(markers.get_offsets(), model.x)
    assert_close(markers.get_array(), model.y)
    assert markers.norm is mesh.norm and markers.cmap == mesh.cmap and not notes(ax)
    (bare,) = model.plot(plt.figure().gca(), data=False).collections
    assert bare.get_clim() == mesh.get_clim()


def test_a_map_of_the_deviation_stops_at_the_range_of_the_data():
    model = along_a_diagonal()
    mesh = model.plot(show="std").collections[0]
    assert mesh.get_array().max() > 50
    assert_close(mesh.get_clim()[1], np.ptp(model.y))


def test_an_outlier_does_not_take_the_colours():
    x, y = scattered(200, 2)
    y[7] = 100
    assert GP(RBFKernel(1, 2), x, y, 5).plot().collections[0].get_clim()[1] < 3


@pytest.mark.parametrize(("xlim", "ylim"), [((0.5, 1), (-1, -0.5)), ((0, 0.1), (0.09, 0.1))])
def test_a_map_with_few_data_or_none_in_range_still_has_colours(xlim, ylim):
    mesh = along_a_diagonal().plot(xlim=xlim, ylim=ylim).collections[0]
    assert np.ptp(np.clip(mesh.get_array(), *mesh.get_clim())) > 1


def test_a_map_through_more_columns_marks_leave_one_out_residuals():
    model = GP(RBFKernel(), X, Y, 0.1)
    ax = model.plot(at={2: 0.5})
    on_plane = model.mean(np.column_stack([X[:, :2], np.full(14, 0.5)]))
    assert_close(ax.collections[1].get_array(), on_plane + Y - model.loo().mean)
    assert notes(ax) == [NOTE]


# ---- Titles


@pytest.mark.parametrize("width", [3, 6.4])
@pytest.mark.parametrize("prefix", ["c", "a long name for a column of $ or $, " * 3])
@pytest.mark.parametrize("n_given", [0, 1, 50])
def test_fifty_held_columns_fit_over_the_axes(width, prefix, n_given):
    x, y = scattered(8, 51)
    model = GP(RBFKernel(w=9), pd.DataFrame(x).add_prefix(prefix), y, 0.1)
    figure, ax = plt.subplots(figsize=(width, 4))
    model.plot(ax, at={50 - j: 0.25 for j in range(n_given)})
    figure.draw_without_rendering()
    box = ax.title.get_window_extent()
    assert ax.bbox.x0 <= box.x0 < box.x1 <= ax.bbox.x1 and box.y1 <= figure.bbox.y1
    assert ("= 0.25" in ax.get_title()) == (n_given > 0)
    assert ax.get_title().endswith("more" if n_given == 50 else "at their medians")


def test_a_slice_takes_durations_and_zoned_dates_as_the_model_did():
    days = pd.date_range("2020-01-01", periods=14, tz="Asia/Tokyo")
    frame = pd.DataFrame({"age": pd.to_timedelta(2 + X[:, 0], unit="D").round("s"), "day": days})
    model = GP(RBFKernel(w=[1, 5]), frame, Y, 0.1)
    ax = model.plot(xlim=pd.to_timedelta(["12h", "3D"]), at={"day": days[4]})
    assert ax.get_xlim() == (0.5, 3)
    on_slice = model.mean(frame.assign(day=days[4]))
    assert_close(ax.lines[1].get_ydata(), on_slice + Y - model.loo().mean, 1e-8)
