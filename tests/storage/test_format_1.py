"""Files that release 0.1.0 wrote from these models, with the answers that it gave.

They name the kernel classes below, so neither the files nor the classes may change.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gp
from tests.support import assert_close

FILES = Path(__file__).parents[1] / "data" / "format_1"


class Cauchy(gp.FormulaKernel):
    def formula(self, x1, x2, h, w):
        return h**2 / (1 + np.sum(((x1 - x2) / w) ** 2, axis=-1)) ** self.power


class Exponential(gp.Kernel):
    def __init__(self, h, w, **keywords):
        super().__init__(**keywords)
        self.params = np.array([h, w], dtype=float)

    def K(self, x1, x2):
        h, w = self.params
        return h**2 * np.exp(-abs(x1.reshape(-1, 1) - x2.reshape(1, -1)) / w)

    def jacobian(self, x1, x2):
        (h, w), K = self.params, self.K(x1, x2)
        return np.array([2 * K / h, K * abs(x1.reshape(-1, 1) - x2.reshape(1, -1)) / w**2])


class Bell:
    def __init__(self, theta):
        self.theta, self.bounds = np.array(theta, dtype=float), ((1e-4, None), (1e-4, 50.0))

    def __call__(self, X, Y, eval_gradient=False):
        squares = ((X[:, None] - Y) ** 2).sum(axis=-1) / 2
        bell = np.exp(-self.theta[1] * squares)
        K = self.theta[0] * bell
        return (K, np.array([bell, -squares * K])) if eval_gradient else K


T = np.array([0, 0.75, 1.5, 2.75, 3.25, 4.5, 5.25, 6.5, 7, 8.25, 9.5, 10])
Y = pd.Series(np.sin(T).round(1), name="level")
XY = np.column_stack([T, np.arange(12) % 3])
WHEN = pd.Series(pd.Timestamp("2021-03-24", tz="Europe/Paris") + pd.to_timedelta(T, unit="D"))
FRAME = pd.DataFrame({"when": WHEN, "site": np.arange(12) % 2})
YERR = np.linspace(0.05, 0.2, 12)


def sparse_count():
    # With more points than rows, the answers do not depend on how the points are chosen.
    K = gp.MaternKernel(1, 2, nu=1.5)
    return gp.SparseGP(K, T, Y, s=0.2, inducing=30, yerr=YERR, prior_mean="linear")


def sparse_points():
    return gp.SparseGP(gp.RBFKernel(1, [2, 3]), XY, Y, s=0.3, inducing=XY[::2] + 0.25)


def sparse_dates():
    K, mean = gp.RBFKernel(1, 2, columns="when"), gp.IndicatorBasis(columns="site")
    return gp.SparseGP(K, FRAME, Y, s=0.3, inducing=FRAME[1::3], prior_mean=mean)


def sparse_without_data():
    return gp.SparseGP(gp.RBFKernel(1, 2), s=0.3, inducing=WHEN[::3])


def to_gp_bases():
    basis = [
        gp.GaussianBasis(FRAME[["when"]][::4], 2),
        gp.IndicatorBasis(columns="site"),
        gp.FourierBasis(9, 2, columns="when", bias=False),
    ]
    return gp.EvidenceApproximation(basis, FRAME, Y, alpha=0.5, beta=40).to_gp()


def to_gp_polynomial():
    return gp.EvidenceApproximation(gp.PolynomialBasis(2), T, Y, alpha=4, beta=9).to_gp()


def to_gp_design():
    return gp.EvidenceApproximation(None, XY, Y, alpha=4, beta=9).to_gp()


def formula_kernel():
    kernel = Cauchy(0.8, [2, 3], name="cauchy")
    kernel.power = 1.5
    return gp.GP(kernel, XY, Y, s=0.1, prior_mean="constant")


def classic_kernel():
    K = Exponential(0.8, 3, name="rough", columns="when") + gp.ConstantKernel(0.5)
    return gp.GP(K, FRAME, Y, s=0.1, yerr=YERR)


def theta_kernel():
    return gp.GPRegression(Bell([0.8, 0.3]), beta=50).fit(XY, Y)


def built_in_kernels():
    K = gp.GaussianKernel(1, 2) + gp.PeriodicKernel(0.5, 1.5, 2) + gp.SHOKernel(0.3, 6, 3)
    K += gp.RationalQuadraticKernel(0.4, 2, 3) * gp.ExpSineSquaredKernel(1, 2, 5)
    return gp.GP(K + gp.PRMLKernel(0.2, 0.5, 0.1, 0.01), T, Y, s=0.1, prior_mean=0.25)


NEW_X = {
    sparse_count: [0.5, 11],
    sparse_points: XY[:2] + 0.5,
    sparse_dates: FRAME[:2],
    sparse_without_data: WHEN[:2],
    to_gp_bases: FRAME[:2],
    to_gp_polynomial: [0.5, 11],
    to_gp_design: XY[:2] + 0.5,
    formula_kernel: XY[:2] + 0.5,
    classic_kernel: FRAME[:2],
    theta_kernel: XY[:2] + 0.5,
    built_in_kernels: [0.5, 11],
}


def answers(model, xo):
    if isinstance(model, gp.GPRegression):
        mean, std = model.predict(xo, return_std=True)
        return {"log_lh": model.log_lh, "mean": mean, "std": std}
    if model.x is None:
        model.set_data(WHEN, Y)
    found = {"log_lh": model.log_lh, "mean": model.mean(xo), "var": model.var(xo)}
    return found | {"gradient": model.dloglh_dtheta, "params": model.params}


@pytest.mark.parametrize("build", NEW_X)
def test_a_file_still_gives_the_recorded_answers(build):
    recorded = json.loads((FILES / "answers.json").read_text())[build.__name__]
    found = answers(gp.load(FILES / f"{build.__name__}.npz"), NEW_X[build])
    assert found.keys() == recorded.keys()
    for name, value in found.items():
        assert_close(value, recorded[name], 1e-8)


@pytest.mark.parametrize("build", NEW_X)
def test_a_file_holds_the_whole_of_its_model(build):
    loaded, model = gp.load(FILES / f"{build.__name__}.npz"), build()
    assert type(loaded) is type(model)
    if isinstance(model, gp.GPRegression):
        assert loaded.beta == model.beta
        np.testing.assert_equal(vars(loaded.kernel), vars(model.kernel))
        loaded, model = loaded._model, model._model
    else:
        assert repr(loaded) == repr(model)
    assert (loaded._layout, loaded._data.y_label) == (model._layout, model._data.y_label)
    for name in ("x", "y", "yerr", "s", "param_names", "inducing"):
        np.testing.assert_equal(getattr(loaded, name, None), getattr(model, name, None))
