"""Pictures of models with noise objects and formula means."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

import gp
from gp.plotting import plot_components, plot_loo
from tests.models.parts import Decay, Reference, table
from tests.support import assert_close

FRAME = table(30)[["run", "t"]]
Y = np.sin(FRAME.t.to_numpy())


@pytest.fixture(autouse=True)
def ax():
    yield plt.subplots()[1]
    plt.close("all")


def band(ax):
    """Its positions and half-widths."""
    x, y = ax.collections[0].get_paths()[0].vertices.T
    grid, which = np.unique(x, return_inverse=True)
    return grid, np.array([np.ptp(y[which == i]) / 2 for i in range(len(grid))])


@pytest.mark.parametrize("kind", [gp.GP, gp.SparseGP])
def test_the_band_follows_noise_that_varies(kind, ax):
    model = kind(gp.RBFKernel(), FRAME.t, Y, gp.VaryingNoise([2, 8], [0.1, 1]))
    t, width = band(model.plot(ax, noise=True))
    assert_close(width**2 - model.var(t), 10 ** np.clip((t - 8) / 3, -2, 0))


@pytest.mark.parametrize("columns", ["t", None])
@pytest.mark.parametrize(("run", "level"), [(3, 0.1), (7, 0.5)])
def test_a_column_of_numbered_groups_is_held_and_sets_the_band(columns, run, level, ax):
    model = gp.GP(gp.RBFKernel(columns=columns), FRAME, Y, gp.GroupNoise(FRAME.run, [0.1, 0.5]))
    assert model.plot(plt.subplots()[1]).get_title() == "run = 3"
    t, width = band(model.plot(ax, noise=True, at={"run": run}))
    assert_close(width**2 - model.var(np.column_stack([run + 0 * t, t])), level**2 + 0 * t)
    assert plot_loo(model)[1].get_xlabel() == plot_components(model)[-1].get_xlabel() == "t"


@pytest.fixture
def with_airmass():
    x = table(30)[["air", "t"]]
    return gp.GP(gp.RBFKernel(columns="t"), x, Y, 0.1, prior_mean=Decay(3, 1, columns="air"))


def test_a_column_that_only_the_mean_reads_is_held_and_the_data_move_there(with_airmass, ax):
    with_airmass.plot(ax, at={"air": 1})
    assert_close(ax.lines[1].get_ydata(), Y + 3 * (np.exp(-1) - np.exp(-table(30).air)))
    assert ax.texts[0].get_text() == "points: data, less the held columns' offsets"
    assert with_airmass.plot(plt.subplots()[1]).get_title().startswith("air = ")


@pytest.mark.parametrize("options", [{"ylim": (0, 9)}, {"show": "std"}, {"column": ["air", "t"]}])
def test_such_a_column_is_still_mapped_on_request(with_airmass, options, ax):
    with_airmass.plot(ax, **options)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("air", "t")


@pytest.mark.parametrize("kind", [gp.GP, gp.SparseGP])
@pytest.mark.parametrize("basis", [False, True])
def test_each_formula_has_a_panel_and_the_panels_add_up(kind, basis):
    axes = plot_components(Reference(["orbit", "decay"], "labels", basis).model(kind), noise=True)
    titles = ["total", "matern", "orbit", "decay"] + ["rest of the prior mean"] * basis
    assert [ax.get_title("left") for ax in axes] == titles
    t = np.linspace(*axes[0].get_xlim(), 20)
    whole, *parts = (np.interp(t, *ax.lines[0].get_data()) for ax in axes)
    assert_close(sum(parts), whole, 1e-3)  # between the points of each panel's own grid
    assert_close(parts[2], 2 * np.exp(-t / 5), 1e-5)
