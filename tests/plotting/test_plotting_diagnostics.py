import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

import gp
from gp import GP, ExpSineSquaredKernel, IndicatorBasis, RBFKernel, SparseGP
from gp.plotting import plot_components, plot_likelihood, plot_loo
from tests.support import assert_close, differences, noisy_sine, scattered, sine_model


def test_plotting_loads_on_first_use(monkeypatch):
    monkeypatch.delattr(gp, "plotting")
    assert gp.plotting.plot_loo is plot_loo


def two_scales():
    kernel = RBFKernel(1, 5, name="slow") + RBFKernel(1, 1, name="fast")
    return GP(kernel, *noisy_sine(), s=0.1, prior_mean="linear")


def test_a_component_stays_visible_when_only_its_level_is_uncertain():
    season = ExpSineSquaredKernel(1e3, 1e3, 2 * np.pi, name="season")
    ax = plot_components(GP(season, *noisy_sine(), s=0.1, prior_mean="constant"))[1]
    assert np.ptp(ax.lines[0].get_ydata()) > 0.8 * np.ptp(ax.get_ylim())
    assert ax.get_title("right") == "band ±1e+03"


def test_the_stacked_components_add_up_to_the_whole():
    model = two_scales()
    axes = plot_components(model)
    assert [ax.get_title("left") for ax in axes] == ["total", "slow", "fast", "prior mean"]
    whole, *parts = (np.interp(model.x, *ax.lines[0].get_data()) for ax in axes)
    assert_close(whole, model.mean(model.x))
    assert_close(sum(parts), whole)


def test_components_can_be_grouped_titled_and_drawn_on_given_axes():
    model, (_, given) = two_scales(), plt.subplots(1, 2)
    axes = plot_components(model, {"drift": ["slow", "prior_mean"]}, axes=given)
    x, mean = axes[1].lines[0].get_data()
    assert (list(axes), axes[1].get_title("left")) == (list(given), "drift")
    assert_close(mean, model.mean(x) - model.mean(x, component="fast"))
    with pytest.raises(ValueError, match="must hold 4 axes"):
        plot_components(model, axes=given)


def test_the_diagnostics_show_what_refitting_without_each_point_gives():
    x, y = scattered(15, 2)
    others = [GP(RBFKernel(), np.delete(x, i, 0), np.delete(y, i), s=0.2) for i in range(15)]
    mean = np.array([each.mean(at)[0] for each, at in zip(others, x, strict=True)])
    var = np.array([each.var(at, noise=True)[0] for each, at in zip(others, x, strict=True)])
    z = (y - mean) / np.sqrt(var)
    first, second, third = plot_loo(GP(RBFKernel(), x, y, s=0.2), column=1)
    assert_close(first.lines[0].get_data(), [mean, y])
    assert_close(second.lines[0].get_data(), [x[:, 1], z])
    assert_close(third.lines[0].get_data(), [stats.norm.ppf(np.arange(0.5, 15) / 15), np.sort(z)])
    # The lowest of n values lies above b with probability P(z > b)ⁿ.
    lowest = third.collections[0].get_paths()[0].vertices[:, 1].min()
    assert_close(stats.norm.sf(lowest) ** 15, 0.975)


def test_the_share_inside_the_band_counts_both_tails():
    model = GP(RBFKernel(w=1e-3), [0, 1, 2, 3], [-5, 0, 0, 5])
    assert plot_loo(model)[1].get_title() == "50.0% inside the 95% band"


def test_a_point_that_cannot_be_predicted_is_left_out():
    model = GP(RBFKernel(), [0, 0, 1, 1, 2], [1, 2, 3, 4, 5], 1, prior_mean=IndicatorBasis())
    assert_close(plot_loo(model)[0].lines[0].get_ydata(), [1, 2, 3, 4])


@pytest.mark.parametrize("names", [("h", "w"), ("s", "h")])
def test_the_ellipses_are_the_hessians_and_the_contours_the_likelihoods(names):
    model = sine_model()
    model.fit(restarts=0)
    fitted, other = model.params, model.copy()

    def log_lh(u):
        for name, value in zip(names, np.exp(u), strict=True):
            other.set_param(name, value)
        return other.log_lh

    ax = plot_likelihood(model, *names)
    assert (ax.get_xlabel(), ax.get_ylabel()) == names
    assert (model.params == fitted).all()
    peak = np.log([model.get_param(name) for name in names])
    H = differences(lambda u: differences(log_lh, u), peak)
    contours = ax.collections[1].get_paths()[::-1]
    for level, ellipse, contour in zip((0.68, 0.95), ax.lines[:2], contours, strict=True):
        size, away = stats.chi2(2).ppf(level), np.log(ellipse.get_xydata()) - peak
        assert_close(-np.sum(away @ H * away, axis=1), np.full(len(away), size), 1e-3)
        drops = [model.log_lh - log_lh(u) for u in np.log(contour.vertices[::5])]
        assert_close(drops, np.full(len(drops), size / 2), 0.05)


def test_near_a_peak_the_ellipses_lie_about_the_peak_and_not_the_present_values():
    model = sine_model()
    model.fit(restarts=0)
    peak = np.log(model.params[:2])
    model.params = model.params * [1.02, 0.98, 1]
    ellipse = plot_likelihood(model, "h", "w", resolution=3).lines[0].get_xydata()[:-1]
    np.testing.assert_allclose(np.log(ellipse).mean(axis=0), peak, 0, 0.005)


def test_without_a_peak_there_is_no_ellipse():
    model = sine_model(kernel=RBFKernel(1e-3, 1e-3))
    with pytest.warns(RuntimeWarning, match="no ellipse"):
        ax = plot_likelihood(model, "h", "w", xlim=(1e-4, 10), resolution=5)
    assert len(ax.lines) == 1
    assert_close(ax.get_xlim(), (1e-4, 10))


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot_loo(GP(RBFKernel())), "with data"),
        (lambda: plot_loo(SparseGP(RBFKernel(), [0], [1], 1)), "SparseGP does not have"),
        (lambda: plot_components(two_scales(), ["slow", "other"]), "not a summand"),
        (lambda: plot_likelihood(sine_model(), "h", "h"), "must differ"),
        (lambda: plot_likelihood(sine_model(), "h", "w", ylim=(0, 1)), "positive pair"),
        (lambda: plot_likelihood(GP(RBFKernel(), [0], [1]), "h", "s"), "s is 0"),
        (lambda: plot_likelihood(GP(RBFKernel(1, [1, 2]), *scattered(5, 2)), "h", "w"), "one of"),
    ],
)
def test_bad_requests_are_refused_before_a_figure_opens(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()
    assert not plt.get_fignums()
