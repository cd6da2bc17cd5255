"""The numbers that a variogram shows."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import gp
from gp.plotting import plot_variogram
from tests.support import assert_close, scattered


def lines(model, **options):
    ax = plot_variogram(model, Figure().subplots(), **options)
    return {line.get_label(): line.get_xydata() for line in ax.lines}


@pytest.mark.parametrize("kind", [gp.GP, gp.SparseGP, gp.NeighbourGP])
def test_the_points_are_matherons_estimate_and_the_line_has_the_nugget(kind):
    x, y = scattered(30, 2)
    model = kind(gp.MaternKernel(2, 3, 0.5), x, y + 4 * x[:, 0], 0.3, yerr=0.4, prior_mean="linear")
    r, bins = model.y - np.c_[np.ones(30), x] @ model.mean_coef, [[], [], []]
    for i, j in combinations(range(30), 2):
        if (d := np.linalg.norm(x[i] - x[j])) < 3:
            bins[int(d)].append([d, (r[i] - r[j]) ** 2 / 2, 0.25 + 4 * (1 - np.exp(-d / 3))])
    expected = np.array([np.mean(each, axis=0) for each in bins])
    found = lines(model, bins=3, max_distance=3)
    assert_close(found["data"], expected[:, :2])
    assert_close(found["model"], expected[:, ::2])


def test_on_a_sphere_distances_are_chords():
    model = gp.GP(gp.MaternKernel().on_sphere(10), [[150, 0], [-150, 0]], [1, 3], 0.1)
    assert_close(lines(model, max_distance=20)["data"], [[10, 2]])


def test_by_default_it_reaches_half_the_longest_distance():
    model = gp.GP(gp.RBFKernel(), np.arange(10.0), np.zeros(10), 0.1)
    assert lines(model)["data"][:, 0].tolist() == [1, 2, 3, 4]


def test_each_output_has_its_own_curve_and_one_can_be_chosen():
    x = pd.DataFrame({"t": [0, 1, 0, 2], "metal": ["tin", "tin", "zinc", "zinc"]})
    model = gp.GP(gp.RBFKernel(w=0.01) * gp.GroupKernel(x.metal, h=[1, 10]), x, [0, 2, 0, 20])
    found = lines(model, max_distance=5)
    assert list(found) == ["tin data", "tin model", "zinc data", "zinc model"]
    assert_close(np.vstack(list(found.values())), [[1, 2], [1, 1], [2, 200], [2, 100]])
    assert list(lines(model, max_distance=5, at={"metal": "tin"})) == ["tin data", "tin model"]


def test_what_has_no_variogram_is_refused():
    x, y = scattered(5, 1)
    for model, options, message in [
        (gp.GP(gp.RBFKernel()), {}, "with data"),
        (gp.GP(gp.ConstantKernel(), x, y, 0.1), {}, "columns="),
        (gp.GP(gp.RBFKernel(), x, y, 0.1), {"max_distance": 1e-9}, "no pair"),
        (gp.GP(gp.RBFKernel(), x, y, 0.1), {"bins": 0}, "bins"),
        (gp.EvidenceApproximation(gp.PolynomialBasis(1), x, y), {}, "a kernel"),
    ]:
        with pytest.raises(ValueError, match=message):
            lines(model, **options)
