"""A host program's ``np.seterr(all="raise")`` changes no answer."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gp
from gp.regression import cost_and_grad
from gp.sklearn import EvidenceRegressor, GPRegressor

X = np.linspace(0, 100, 60)
Y = np.sin(X / 3)
XO = np.array([1.0, 138.0, 400.0])
BUMPS = gp.GaussianBasis(X[::6], 2)


def bump(t):
    return np.exp(-(t**2))


MODELS = {
    "exact": lambda: gp.GP(gp.RBFKernel(), X, Y, 0.1, yerr=1e-200, prior_mean=[bump, BUMPS]),
    "sparse": lambda: gp.SparseGP(gp.RBFKernel(), X, Y, 0.1, inducing=20, prior_mean=BUMPS),
    "evidence": lambda: gp.EvidenceApproximation([BUMPS, lambda t: bump(t)[:, None]], X, Y),
}
METHODS = "mean var cov Kxoxo Kxxo Kxox dm_dtheta dm_dx dvar_dx slope_var"


def assert_unaffected(job):
    expected = job()
    with np.errstate(all="raise"):
        found = job()
        assert set(np.geterr().values()) == {"raise"}
    assert_array_equal(found, expected)


def questions(kind):
    model = {"exact": gp.GP, "sparse": gp.SparseGP, "evidence": gp.EvidenceApproximation}[kind]
    cached = [
        name for name in dir(model) if isinstance(getattr(model, name), gp._util.cache.cached)
    ]
    names = [name for name in cached + METHODS.split() if name[0] != "_" and hasattr(model, name)]
    return [(kind, name) for name in names]


@pytest.mark.parametrize(("kind", "name"), [each for kind in MODELS for each in questions(kind)])
def test_every_property_and_prediction_is_unaffected(kind, name):
    def job():
        found = getattr(MODELS[kind](), name)
        return found(XO) if callable(found) else found

    assert_unaffected(job)


def appended():
    model = MODELS["exact"]()
    model.mean(XO)
    model.append(XO, [0, 0, 0], 0.1)
    return model.log_lh


@pytest.mark.parametrize(
    "job",
    [
        appended,
        lambda: [make().sample(XO, rng=0) for make in MODELS.values()],
        lambda: [MODELS[kind]().loo().log_density for kind in ("exact", "evidence")],
        lambda: MODELS["evidence"]().cross_validate([1, 2], [1, 2]).log_density,
        lambda: MODELS["evidence"]().to_gp().log_lh,
        lambda: BUMPS(XO),
        lambda: [gp.RBFKernel()(X, XO), *gp.RBFKernel().jacobian(X, XO)],
        lambda: gp.RBFKernel().hessian(X, XO),
        lambda: gp.RBFKernel(h=1e-200).diag(X),
        lambda: gp.check_kernel(gp.RBFKernel(), X[::6]),
        lambda: (
            gp.compare_bases(
                [BUMPS, gp.FourierBasis(6 * np.pi, 1)], X, Y + 0.01 * np.cos(X**2)
            ).probability
        ),
        lambda: gp.GPRegression(gp.PRMLKernel(), 9).fit(X, Y).predict(XO, return_std=True),
        lambda: cost_and_grad(9, [1, 1, 1, 1], gp.PRMLKernel(), X, Y, return_grad=True)[1],
        lambda: (
            GPRegressor(gp.RBFKernel(), s=0.1, optimize=False).fit(X[:, None], Y).predict([[1]])
        ),
        lambda: EvidenceRegressor(BUMPS, alpha=1, beta=1).fit(X[:, None], Y).predict(XO[:, None]),
    ],
)
def test_other_operations_are_unaffected(job):
    assert_unaffected(job)


@pytest.mark.parametrize("mode", ["raise", "call"])
def test_a_mean_that_overflows_gets_the_usual_error(mode):
    with (
        np.errstate(all=mode),
        pytest.warns(RuntimeWarning, match="overflow"),
        pytest.raises(ValueError, match="prior_mean must be finite"),
    ):
        gp.GP(gp.RBFKernel(), X, Y, prior_mean=lambda t: np.exp(10 * t))
