"""A fit does not lose the noise to short scales, or to rows that are all but copies."""

import numpy as np
import pytest

from gp import GP, MaternKernel


def noisy(seed):
    """The last column does not matter, and the noise is 0.4."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 3, (60, 3))
    return x, np.sin(x[:, 0]) + 0.3 * x[:, 1] + 0.4 * rng.standard_normal(60)


def fitted(x, y, w, **options):
    return GP(MaternKernel(w=np.full(3, w)), x, y, prior_mean="constant").fit(**options)


@pytest.mark.parametrize("seed", [1, 4, 6])
def test_a_climb_from_short_scales_that_loses_the_noise_tries_again(seed):
    x, y = noisy(seed)
    assert 0.3 < fitted(x * [30, 1, 1], y, 0.3, restarts=0).params[-1] < 0.5


@pytest.mark.parametrize("restarts", [0, None])
@pytest.mark.parametrize("seed", [1, 2, 5])
def test_rows_that_differ_only_in_a_dropped_column_do_not_take_the_noise_away(seed, restarts):
    x, y = noisy(seed)
    x, y = np.vstack([x, x[:4] + np.array([0, 0, 0.01])]), np.append(y, y[:4])
    assert 0.3 < fitted(x, y, 0.1, restarts=restarts).params[-1] < 0.5


@pytest.mark.filterwarnings("ignore::gp.FitWarning")
def test_a_grid_without_noise_keeps_none_though_one_column_does_not_matter():
    x = np.mgrid[0:3:6j, 0:3:5j, 0:3:3j].reshape(3, -1).T
    assert fitted(x, np.sin(2 * x[:, 0]) + x[:, 1], 1).params[-1] < 1e-3
