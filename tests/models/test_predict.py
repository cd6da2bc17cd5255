"""Predictions with intervals at a model's present parameters, and the errors of new points."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gp
from tests.support import assert_close, differences, noisy_sine

X, Y = noisy_sine(40)
ERRORS = np.linspace(0.1, 0.5, 40) ** 2
XO = np.array([0.3, 5.0, 12.0])

MODELS = {
    "dense": lambda: gp.GP(gp.MaternKernel(), X, Y, 0.2, yerr=ERRORS),
    "statespace": lambda: gp.GP(gp.MaternKernel(), X, Y, 0.2, yerr=ERRORS, solver="statespace"),
    "sparse": lambda: gp.SparseGP(gp.MaternKernel(), X, Y, 0.2, yerr=ERRORS, inducing=15),
    "linear": lambda: gp.EvidenceApproximation(gp.PolynomialBasis(3), X, Y, beta=25),
}


@pytest.fixture(params=MODELS)
def model(request):
    return MODELS[request.param]()


def typical_error(model):
    return np.median(ERRORS) if hasattr(model, "yerr") else 0


def test_a_prediction_is_the_gaussian_of_new_observations(model):
    found = model.predict(XO, level=0.8)
    std = np.sqrt(model.var(XO) + 0.2**2 + typical_error(model) ** 2)
    assert_close([found.mean, found.std], [model.mean(XO), std])
    assert_close([found.lower, found.upper], stats.norm(model.mean(XO), std).interval(0.8))
    assert_close(model.predict(XO, noise=False).std ** 2, model.var(XO))
    assert model.predict([]).upper.shape == (0,)


@pytest.mark.parametrize("yerr", [None, 0, 0.7, [0.1, 0, 2]])
def test_known_errors_of_new_points_add_in_quadrature(model, yerr):
    added = 0.2**2 + np.square(typical_error(model) if yerr is None else yerr) * np.ones(3)
    assert_close(model.var(XO, noise=True, yerr=yerr), model.var(XO) + added)
    assert_close(model.cov(XO, noise=True, yerr=yerr), model.cov(XO) + np.diag(added))
    assert_close(model.predict(XO, yerr=yerr).std ** 2, model.var(XO) + added)
    noise = model.sample(XO, 5000, rng=0, noise=True, yerr=yerr) - model.sample(XO, 5000, rng=0)
    np.testing.assert_allclose(noise.var(axis=0), added, rtol=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"yerr": 0.1, "noise": False}, "needs noise=True"),
        ({"yerr": [0.1, 0.2]}, "xo has 3 rows but yerr has 2"),
        ({"yerr": -1}, "must not be negative"),
        ({"yerr": [1, np.nan, 1]}, "row 1"),
        ({"level": 95}, "between 0 and 1"),
        ({"level": 0}, "level must be"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        MODELS["dense"]().predict(XO, **options)


def test_the_band_holds_data_whose_noise_is_all_in_their_known_errors():
    rng = np.random.default_rng(0)
    t, yerr = np.linspace(0, 10, 1000), rng.uniform(0.45, 0.55, 1000)
    y = np.sin(t) + rng.normal(0, yerr)
    found = gp.GP(gp.RBFKernel(1, 2), t, y, yerr=yerr).predict(t)
    assert 0.93 < np.mean((found.lower < y) & (y < found.upper)) < 0.97


def test_the_frame_is_on_the_index_of_the_new_points():
    table = pd.DataFrame({"a": X, "b": np.cos(X)}, index=[f"row {i}" for i in range(40)])
    model = gp.GP(gp.RBFKernel(), table, Y, 0.1)
    frame = model.predict(table.iloc[[7, 2]]).to_frame()
    assert list(frame.index) == ["row 7", "row 2"]
    assert list(frame) == ["mean", "std", "lower", "upper"]
    assert_close(frame["mean"].to_numpy(), model.mean(table.iloc[[7, 2]]))
    assert list(model.predict(table.iloc[3]).to_frame().index) == ["row 3"]
    assert list(model.predict([[1, 2]]).to_frame().index) == [0]
    days = pd.date_range("2024", periods=40)
    assert gp.GP(gp.RBFKernel(), days, Y, 0.1).predict(days).to_frame().index.equals(days)


def test_a_linear_model_carries_the_uncertainty_of_its_precisions_to_first_order():
    model, cov = MODELS["linear"](), np.array([[0.3, 0.5], [0.5, 9.0]])

    def mean(params):
        return gp.EvidenceApproximation(model.basis, X, Y, *params).mean(XO)

    slopes = differences(mean, model.params)
    added = model.var(XO, param_cov=cov) - model.var(XO)
    assert_close(added, np.einsum("im,ij,jm->m", slopes, cov, slopes), 1e-5)
