import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from gp import FourierBasis, compare_bases
from gp.plotting import plot_history
from tests.evidence.reference import bumps, sine, sine_model
from tests.support import assert_close

NAMES = ["_a $\\nonsense$", "b < $5"]


@pytest.fixture
def ax():
    axes = Figure().subplots()
    yield axes
    axes.figure.draw_without_rendering()


@pytest.fixture
def comparison():
    return compare_bases(dict(zip(NAMES, [bumps(4), bumps(9)], strict=True)), *sine())


def test_the_evidence_is_drawn_against_plain_names(ax, comparison):
    assert comparison.plot(ax) is ax
    assert_close(ax.lines[0].get_ydata(), comparison.log_evidence)
    assert [label.get_text() for label in ax.get_xticklabels()] == NAMES


def test_every_fit_is_drawn_and_named(ax, comparison):
    comparison.plot_fits(ax, xlim=(-1, 2))
    assert ax.get_xlim() == (-1, 2)
    curves = [line for line in ax.lines if line.get_linestyle() == "-"]
    for line, model in zip(curves, comparison.models, strict=True):
        assert_close(line.get_ydata(), model.mean(line.get_xdata()))
    for text, name in zip(ax.get_legend().get_texts(), NAMES, strict=True):
        assert name in text.get_text().replace("\\$", "$")


def test_fits_to_dates_are_drawn_over_dates(ax):
    days = pd.date_range("2020", periods=25)
    compare_bases([FourierBasis(25, 1)], days, pd.Series(sine()[1], name="flow")).plot_fits(ax)
    assert ax.get_ylabel() == "flow"
    assert ax.lines[0].get_xdata()[0] == days[0]


def test_the_history_has_a_line_for_each_precision(ax):
    result = sine_model().fit(method="fixed-point")
    plot_history(result, ax)
    assert_close([line.get_ydata() for line in ax.lines], result.history.T)


@pytest.mark.parametrize(("score", "betas"), [("log_density", [5]), ("error", [5, 50])])
def test_the_surface_has_alpha_across_and_in_order(ax, score, betas):
    result = sine_model().cross_validate([10, 1, 0.1], betas)
    result.plot(ax, score)
    assert_close(ax.collections[0].get_array(), getattr(result, score)[::-1].T)
    assert tuple(ax.lines[0].get_xydata()[0]) == result.best
    assert_close(
        np.log10(ax.collections[0].get_coordinates().data[0, :, 0]), [-1.5, -0.5, 0.5, 1.5]
    )
