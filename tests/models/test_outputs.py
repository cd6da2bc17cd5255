"""Models of several outputs, fitted without starting values and judged on held-out rows."""

import numpy as np
import pandas as pd
import pytest

import gp
from tests.support import assert_close, differences


def outputs(counts, loadings, seed=0):
    """Each output mixes two curves, and is seen at places of its own."""
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(len(counts)), counts)
    t = rng.uniform(0, 20, len(group))
    f = (np.array(loadings)[group] * np.c_[np.sin(1.5 * t), np.cos(0.9 * t)]).sum(axis=1)
    x = pd.DataFrame({"t": t, "output": [f"out {chr(97 + g)}" for g in group]})
    return x, f + 0.05 * rng.standard_normal(len(t)), f


def model_of(x, y, kind=gp.GP, **options):
    K, mean = gp.MaternKernel() * gp.GroupKernel(x.output), gp.IndicatorBasis(columns="output")
    return kind(K, x, y, gp.GroupNoise(x.output), prior_mean=mean, **options)


def error(model, x, f):
    return np.sqrt(np.mean((model.mean(x) - f) ** 2))


OPPOSED = [[1, 0], [-1, 0.1]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("units", "kind"),
    [
        ((1e-6, 1e5), gp.GP),
        ((1e7, 1e-3), gp.GP),
        ((1e-6, 1e5), gp.SparseGP),
        ((1e7, 1e-3), gp.NeighbourGP),
    ],
)
def test_a_fit_finds_a_negative_correlation_in_any_units(units, kind):
    x, y, _ = outputs([90, 14], OPPOSED)
    xo, _, f = outputs([0, 50], OPPOSED, seed=1)
    options = {gp.SparseGP: {"inducing": 60}, gp.NeighbourGP: {"neighbours": 10}}.get(kind, {})
    plain = model_of(x, y, kind, **options)
    scaled = model_of(x, (y + 5) * np.repeat(units, [90, 14]), kind, **options)
    assert plain.fit().converged and scaled.fit().converged
    assert scaled.get_param("rho") < -0.9
    assert_close(scaled.mean(xo) / units[1] - 5, plain.mean(xo), 0.02)
    alone = gp.GP(gp.MaternKernel(), x.t[90:], y[90:], prior_mean="constant")
    alone.fit()
    assert error(plain, xo, f) < error(alone, xo.t, f) / 3


def test_weak_priors_follow_each_outputs_units():
    x, y, _ = outputs([20, 8], OPPOSED)
    results = [model_of(x, y * np.repeat(units, [20, 8])).fit() for units in ([1, 1], [1e-4, 1e4])]
    assert "weak priors" in str(results[1])
    factors = [1, 1, 1e-4, 1e4, 1, 1e-4, 1e4]
    np.testing.assert_allclose(results[1].params / factors, results[0].params, rtol=0.01)


def test_the_table_has_each_amplitude_and_plain_correlation_by_label():
    x, y, _ = outputs([40] * 3, [[1, 0], [-1, 0.5], [0.5, 1]])
    y += (x.output == "out c") * 0.4 * np.sin(0.4 * x.t)
    model = model_of(x, y)
    result, groups = model.fit(), model.K.parts[1].copy()
    table = result.to_frame()
    assert "redundant" in table.note["matern.h"]
    assert_close(table.value[[f"group.h[{g}]" for g in groups.groups]], groups.h)

    def correlation(params):
        groups.params = params[2:8]
        return groups.matrix[1, 2] / groups.h[1:].prod()

    row, slopes = table.loc["group.rho[out b,out c]"], differences(correlation, result.params)[5:8]
    assert_close(row.value, correlation(result.params))
    assert_close(row.stderr, np.sqrt(slopes @ result.cov[5:8, 5:8] @ slopes), 1e-5)
    reach = 1.959964 * row.stderr / (1 - row.value**2)  # Fisher's
    assert_close(
        np.arctanh([row.lower, row.upper]), np.arctanh(row.value) + np.r_[-reach, reach], 1e-6
    )


@pytest.mark.parametrize("correlation", ["equal", "none"])
def test_a_hundred_groups_cost_no_more_parameters(correlation):
    rng = np.random.default_rng(0)
    site = rng.integers(100, size=400)
    x = pd.DataFrame({"t": rng.uniform(0, 10, 400), "site": pd.Categorical(site)})
    f = np.sin(x.t) + 0.5 * rng.standard_normal(100)[site]
    K = gp.RBFKernel() + gp.GroupKernel(x.site, correlation=correlation)
    model = gp.GP(K, x[:300], f[:300] + 0.05 * rng.standard_normal(300))
    assert model.fit().converged
    seen = 300 + np.flatnonzero(np.isin(site[300:], site[:300]))
    assert error(model, x.iloc[seen], f[seen]) < 0.05


def test_labels_alone_give_a_model_of_random_effects():
    """In a balanced design, the estimates are those of the analysis of variance."""
    rng = np.random.default_rng(0)
    y = 2 * rng.standard_normal((12, 1)) + rng.standard_normal((12, 5))
    x = np.repeat(list("abcdefghijkl"), 5)
    result = gp.GP(gp.GroupKernel(x, correlation="none"), x, y.ravel(), prior_mean="constant").fit()
    within = y.var(axis=1, ddof=1).mean()
    assert_close(result.params**2, [y.mean(axis=1).var(ddof=1) - within / 5, within], 1e-4)


@pytest.mark.parametrize("numbers", [False, True])
def test_a_plot_of_one_output_has_its_own_data(numbers):
    import matplotlib.pyplot as plt

    x, y, _ = outputs([20, 6], OPPOSED)
    x = x.assign(output=np.repeat([3, 8], [20, 6])) if numbers else x
    K = gp.MaternKernel(columns="t") * gp.GroupKernel(x.output, rho=-0.9)
    figure, ax = plt.subplots()
    gp.GP(K, x, y, 0.1).plot(ax, at={"output": x.output[25]})
    drawn = [line.get_xydata() for line in ax.lines] + [c.get_offsets() for c in ax.collections]
    plt.close(figure)
    (points,) = [each for each in drawn if 1 < len(each) <= 26]
    assert_close(points, np.c_[x.t, y][20:])


@pytest.mark.parametrize("show", ["mean", "std"])
def test_a_map_of_one_output_marks_its_own_sites(show):
    from matplotlib.figure import Figure

    x, y, _ = outputs([20, 6], OPPOSED)
    x["north"] = np.cos(np.arange(26))
    model = gp.GP(gp.MaternKernel() * gp.GroupKernel(x.output, rho=-0.9), x, y, 0.1)
    ax = model.plot(Figure().subplots(), at={"output": "out b"}, show=show)
    marked = ax.lines[0].get_xydata() if show == "std" else ax.collections[1].get_offsets()
    assert_close(marked, x[["t", "north"]][20:])


@pytest.mark.parametrize(("unit", "remarked"), [(1, False), (30, True)])
def test_the_table_says_when_outputs_of_different_sizes_share_a_noise_level(unit, remarked):
    x, y, _ = outputs([30, 30], OPPOSED)
    model = gp.GP(gp.MaternKernel() * gp.GroupKernel(x.output), x, y * np.repeat([1, unit], 30))
    assert ("GroupNoise" in str(model.fit(restarts=0))) == remarked
