"""The filter with a readout for each group, against the dense solver."""

import numpy as np
import pandas as pd
import pytest

import gp
from tests.support import ask, assert_close

pytest.importorskip("numba")

BANDS = list("gri")


def frame(n, seed=0):
    """Unsorted, and with several bands at some times."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"band": rng.choice(BANDS, n), "t": rng.uniform(0, n / 4, n).round(1)})


def bands(**settings):
    return gp.GroupKernel(BANDS, **settings)


KERNELS = [
    gp.MaternKernel(1, 2, 1.5) * bands(h=[1, 2, 0.5], rho=[-0.7, 0.4, 0.3]),
    bands(correlation="equal", rho=-0.3) * gp.SHOKernel(1, 3, 2) + gp.MaternKernel(name="slow"),
    gp.RotationKernel(1, 4, name="slow") + bands(correlation="none", h=0.5),
]


def both(K, x, y, s, **options):
    return (gp.GP(K, x, y, s, solver=each, **options) for each in ("statespace", "dense"))


@pytest.mark.parametrize("K", KERNELS, ids=repr)
def test_every_answer_is_the_dense_solvers(K):
    x, xo = frame(60), frame(7, 1)
    noise = gp.GroupNoise(x.band, [0.2, 0.3, 0.1])
    fast, dense = both(K, x, np.sin(x.t), noise, prior_mean=gp.IndicatorBasis(columns="band"))
    for name in ["log_lh", "dloglh_dtheta", "d2loglh_dtheta2", "mean", "var", "cov", "dm_dtheta"]:
        assert_close(ask(fast, name, xo), ask(dense, name, xo), 1e-8)
    assert_close(fast.loo().mean, dense.loo().mean, 1e-8)
    if "slow" in repr(K):
        for name in "mean", "var":
            answers = (getattr(each, name)(xo, component="slow") for each in (fast, dense))
            assert_close(*answers, 1e-8)
    draws = fast.sample(xo, 4000, rng=0)
    assert_close(np.cov(draws.T), dense.cov(xo), 0.1)


def test_without_noise_outputs_in_any_units_are_interpolated():
    x = pd.concat([frame(40)] * 2, ignore_index=True)
    units = x.band.map({"g": 1e-9, "i": 1, "r": 1e9})
    K = gp.MaternKernel(nu=1.5) * bands(h=[1e-9, 1, 1e9], rho=0.5)
    model = gp.GP(K, x, units * np.sin(x.t), solver="statespace")
    assert_close(model.mean(x) / units, np.sin(x.t), 1e-7)


def test_a_long_series_gets_the_filter_across_its_chunks():
    x, K = frame(40_000), KERNELS[0]
    x.loc[20_000:, "t"] += 1e6  # so that the halves are independent
    whole, *halves = (gp.GP(K, each, np.sin(each.t), 0.2) for each in (x, x[:20_000], x[20_000:]))
    assert whole._posterior.solver.__class__.__name__ == "StateSpaceSolver"
    assert_close(whole.dloglh_dtheta, sum(each.dloglh_dtheta for each in halves), 1e-9)
    assert_close(whole.var(x[-5:]), halves[1].var(x[-5:]), 1e-9)
