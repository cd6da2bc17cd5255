"""Who is whose neighbour."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import gp
from gp.solvers.neighbours.metric import Metric
from gp.solvers.neighbours.search import Neighbours
from tests.support import scattered


def chosen(K, x, **settings):
    return gp.NeighbourGP(K, x, np.zeros(len(x)), 0.1, **settings)._posterior.solver.neighbours


def test_a_row_has_its_nearest_earlier_rows_and_a_few_from_further_away():
    x, _ = scattered(1500, 3)
    found = Neighbours(x, 12, Metric((1, 0.5, 0)))
    distances, rank = cdist(*[x * [1, 0.5, 0]] * 2), np.argsort(found.order)
    assert (found.earlier[:, -1] == np.arange(len(x))).all()
    further = 0
    for row, (*others, _) in enumerate(found.earlier):
        earlier = found.order[: rank[row]]
        nearest = earlier[np.argsort(distances[row, earlier])]
        others = [each for each in others if each != row]
        assert len(set(others)) == len(others) == min(12, rank[row])
        assert set(nearest[:9]) <= set(others) <= set(earlier)
        further += len(set(others) - set(nearest[:12]))
    assert further > 2 * len(x)


def test_a_point_in_a_gap_has_neighbours_on_both_sides():
    x = np.r_[np.linspace(0, 1, 3000), np.linspace(2, 3, 3000)]
    (rows,) = Neighbours(x, 30, Metric((1,))).around(np.array([1.4]))
    assert len(set(rows)) == 150 and 2999 in rows and (x[rows] >= 2).any()


@pytest.mark.parametrize("kind", [gp.RBFKernel, gp.RationalQuadraticKernel, gp.MaternKernel])
@pytest.mark.parametrize("w", [[1, 1, 1], [0.02, 0.1, 1], [500, 20, 20], [1e-3, 1e-3, 2e-3]])
def test_columns_count_by_their_inverse_length_scales(kind, w):
    weights = chosen(kind(2, w), scattered(300, 3)[0]).metric.weights
    np.testing.assert_allclose(weights, np.min(w) / w, rtol=0.2)


def test_a_sum_counts_by_the_part_that_varies_between_neighbours():
    K = gp.RBFKernel(1, [300, 3]) + gp.RBFKernel(1, [0.1, 0.4])
    np.testing.assert_allclose(chosen(K, scattered(2000, 2)[0]).metric.weights, [1, 0.25], rtol=0.2)


def test_columns_that_the_kernel_does_not_see_do_not_count():
    x = pd.DataFrame(scattered(90, 2)[0], columns=["a", "b"]).assign(site=["p", "q", "r"] * 30, c=1)
    assert chosen(gp.RBFKernel(columns=["b", "c"]), x).metric.weights == (0, 1, 0, 0)


def test_neighbours_are_chosen_again_only_when_the_ratio_of_the_scales_moves():
    model = gp.NeighbourGP(gp.RBFKernel(1, [1, 1]), *scattered(200, 2), 0.1)
    first = model._posterior.solver.neighbours
    model.params = [2, 0.5, 0.51, 0.3]
    assert model._posterior.solver.neighbours is first
    model.params = [2, 0.5, 5, 0.3]
    assert (model._posterior.solver.neighbours.earlier != first.earlier).any()
    assert model.log_lh == gp.NeighbourGP(model.K, model.x, model.y, model.s).log_lh
