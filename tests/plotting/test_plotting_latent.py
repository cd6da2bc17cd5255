import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from scipy import stats
from scipy.special import ndtr

import gp
from tests.support import assert_close

X = np.linspace(0, 10, 30)
COUNTS = np.random.default_rng(0).poisson(np.exp(1 + np.sin(X)))


@pytest.fixture
def ax():
    return Figure().subplots()


def test_classes_show_a_probability_between_their_points(ax):
    y = pd.Series(np.where(X > 5, "wet", "dry"), name="ground")
    model = gp.LatentGP(gp.RBFKernel(3, 2), X, y, gp.Bernoulli())
    curve, *draws, points = model.plot(ax, nstd=2, samples=2).lines
    assert_close(curve.get_ydata(), model.predict(curve.get_xdata()).mean, 1e-12)
    assert points.get_ydata().tolist() == (X > 5).tolist()
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    drawn = np.concatenate([band, *(each.get_ydata() for each in draws)])
    assert 0 < drawn.min() < drawn.max() < 1
    assert ax.get_ylabel() == "probability of ground = wet"


@pytest.mark.parametrize("noise", [False, True])
def test_a_band_of_counts_runs_between_their_quantiles(ax, noise):
    model = gp.LatentGP(gp.RBFKernel(1, 2), X, COUNTS, gp.Poisson())
    model.plot(ax, nstd=2, noise=noise)
    found = model.predict(ax.lines[0].get_xdata(), level=2 * ndtr(2) - 1, noise=noise)
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert_close([band.min(), band.max()], [found.lower.min(), found.upper.max()], 1e-9)


def test_a_vague_forecast_of_counts_leaves_the_data_visible(ax):
    gp.LatentGP(gp.RBFKernel(10, 3), X, COUNTS, gp.Poisson()).plot(ax, nstd=2, xlim=(0, 30))
    bottom, top = ax.get_ylim()
    assert -COUNTS.max() < bottom < 0 < ax.lines[0].get_ydata().max() < top < 30 * COUNTS.max()


def test_a_map_of_two_classes_has_their_points_and_the_boundary(ax):
    x = np.random.default_rng(0).normal(size=(40, 2))
    gp.LatentGP(gp.RBFKernel(3, 2), x, x[:, 0] > 0, gp.Bernoulli()).plot(ax)
    mesh, boundary, points = ax.collections
    assert isinstance(mesh, QuadMesh)
    assert (mesh.norm.vmin, mesh.norm.vmax, boundary.levels.tolist()) == (0, 1, [0.5])
    assert points.get_array().tolist() == (x[:, 0] > 0).tolist()
    assert mesh.colorbar.ax.get_ylabel() == "probability of True"


def test_a_map_of_the_deviation_of_counts_is_that_of_a_lognormal_rate(ax):
    model = gp.LatentGP(gp.RBFKernel(0.5, 2), np.column_stack([X, X % 3]), COUNTS, gp.Poisson())
    mesh = model.plot(ax, show="std", data=False).collections[0]
    at = mesh.get_coordinates().data[50]
    rate = stats.lognorm(np.sqrt(model.var(at)), scale=np.exp(model.mean(at)))
    assert_close(mesh.get_array()[50], rate.std(), 1e-6)


@pytest.mark.parametrize("component", [None, "rbf"])
def test_outliers_are_ringed(ax, component):
    y = np.sin(X) + 5 * (X[7] == X)
    K = gp.RBFKernel(1, 2) + gp.ConstantKernel()
    model = gp.LatentGP(K, X, y, gp.StudentT(0.1))
    model.plot(ax, component=component)
    y -= model.mean(X, component="constant") if component else 0
    (rings,) = (line for line in ax.lines if line.get_label() == "outliers")
    np.testing.assert_allclose(rings.get_xydata(), [[X[7], y[7]]], 0, 0.02)


def test_components_of_counts_are_on_the_scale_of_the_log_rate():
    model = gp.LatentGP(gp.RBFKernel(1, 2), X, COUNTS, gp.Poisson(), prior_mean="constant")
    total, _, level = gp.plotting.plot_components(model, axes=Figure().subplots(3))
    assert total.lines[1].get_ydata().tolist() == COUNTS.tolist()
    assert_close(level.lines[0].get_ydata()[:1], model.mean_coef, 1e-12)
    assert level.get_ylabel() == "log rate"


def test_a_slice_shows_counts_as_they_are_and_says_so(ax):
    x = np.column_stack([X, np.cos(X), X % 1])
    gp.LatentGP(gp.RBFKernel(1, 2), x, COUNTS, gp.Poisson()).plot(ax)
    assert ax.lines[1].get_ydata().tolist() == COUNTS.tolist()
    assert "at any value of the other columns" in ax.texts[0].get_text()


@pytest.mark.parametrize(
    ("likelihood", "draw"),
    [
        (gp.Bernoulli(), lambda rng, f: rng.random(len(f)) < 1 / (1 + np.exp(-f))),
        (gp.Poisson(), lambda rng, f: rng.poisson(np.exp(f))),
        (gp.StudentT(0.3, nu=2), lambda rng, f: f + 0.3 * rng.standard_t(2, len(f))),
    ],
)
def test_the_residuals_of_a_right_model_are_standard_normal(likelihood, draw):
    x = np.linspace(0, 10, 250)
    y = draw(np.random.default_rng(1), np.sin(x) - 1)
    model = gp.LatentGP(gp.RBFKernel(1, 2), x, y, likelihood)
    z = gp.plotting.plot_loo(model, axes=Figure().subplots(3))[1].lines[0].get_ydata()
    assert len(z) == 250 and stats.kstest(z, "norm").pvalue > 0.05
    assert np.corrcoef(z, model.y - model.loo().mean)[0, 1] > 0.6
