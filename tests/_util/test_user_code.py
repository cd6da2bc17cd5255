"""A model follows whatever its user's kernel, mean or basis reads, as a fresh one would."""

import functools
import os
import sys
import threading
import types

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicSpline

import gp
from gp import GP, EvidenceApproximation, RBFKernel, SparseGP
from gp._util.user_code import fingerprint
from gp.sklearn import EvidenceRegressor
from tests.support import assert_close, noisy_sine, peak_bytes

X, Y = noisy_sine(30)
XO = np.array([0.3, 5.0, 11.0])
SLOPE = 1.0
settings = types.ModuleType("settings")

QUESTIONS = {
    "log_lh": lambda model: model.log_lh,
    "gradient": lambda model: model.dloglh_dtheta,
    "mean": lambda model: model.mean(XO),
    "var": lambda model: model.var(XO),
    "sample": lambda model: model.sample(XO, rng=0),
    "objective": lambda model: (f := model.objective()).fun(f.x0),
    "shallow copy": lambda model: model.copy(deep=False).mean(XO),
}
KERNEL_MODELS = {
    "exact": lambda K, mean=None: GP(K, X, Y, 0.1, prior_mean=mean),
    "sparse": lambda K, mean=None: SparseGP(K, X, Y, 0.1, inducing=X[::3], prior_mean=mean),
}


def assert_follows(build, change, question):
    model = build()
    before = question(model)
    change()
    expected = question(build())
    assert not np.allclose(before, expected)
    assert_close(question(model), expected, 1e-12)


def powered():
    class Base(gp.FormulaKernel):
        power = 1.0

    class Powered(Base):
        def formula(self, x1, x2, h, w):
            return h**2 * np.exp(-((abs(x1 - x2) / w) ** (self.power * self.factors[1])))

    kernel = Powered()
    kernel.factors = np.ones(2)
    return kernel


KERNEL_CHANGES = {
    "instance": lambda K: setattr(K, "power", 1.9),
    "class": lambda K: setattr(type(K), "power", 1.9),
    "base class": lambda K: setattr(type(K).__base__, "power", 1.9),
    "in place": lambda K: K.factors.fill(1.9),
}


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize("change", KERNEL_CHANGES)
@pytest.mark.parametrize("kind", KERNEL_MODELS)
def test_a_model_follows_a_kernels_plain_attributes(kind, change, question):
    K = powered()
    build = functools.partial(KERNEL_MODELS[kind], 0.5 * (K + gp.ConstantKernel()))
    assert_follows(build, lambda: KERNEL_CHANGES[change](K), QUESTIONS[question])


def test_the_books_model_follows_the_attributes_of_a_kernel_with_theta():
    class Scaled:
        theta, width = np.ones(1), 1.0

        def __call__(self, X, Y, eval_gradient=False):
            return self.theta[0] * np.exp(-(np.subtract.outer(X, Y) ** 2) / self.width)

    K = Scaled()
    assert_follows(
        lambda: gp.GPRegression(K, 100).fit(X, Y),
        lambda: setattr(K, "width", 5.0),
        lambda model: model.predict(XO),
    )


@pytest.mark.parametrize("change", KERNEL_CHANGES)
def test_a_snapshot_keeps_the_attributes_that_the_kernel_had(change):
    model = GP(powered(), X, Y, 0.1)
    before, snapshot = model.mean(XO), model._snapshot()
    KERNEL_CHANGES[change](model.K)
    assert_close(snapshot.mean(XO), before, 1e-12)


class Line:
    def __init__(self):
        self.slope, self.lock = 1.0, threading.Lock()

    def at(self, t):
        return self.slope * t

    __call__ = at


def through_a_global(t):
    return np.array([SLOPE * each for each in t])


def changing_functions(monkeypatch):
    array, table, line = np.ones(1), pd.DataFrame({"slope": [1.0]}), Line()
    spline, inner = CubicSpline([0, 10], [0, 10]), GP(RBFKernel(1, 3), [5], [1])
    large = np.ones(10**5)
    monkeypatch.setattr(settings, "slope", 1.0, raising=False)
    return {
        "array": (lambda t: array[0] * t, lambda: array.fill(2)),
        "default": (lambda t, c=array: c[0] * t, lambda: array.fill(2)),
        "partial": (functools.partial(np.multiply, array), lambda: array.fill(2)),
        "frame": (lambda t: table.slope[0] * t, lambda: table.update({"slope": [2.0]})),
        "global": (
            lambda t: through_a_global(t),
            lambda: monkeypatch.setitem(globals(), "SLOPE", 2),
        ),
        "module": (lambda t: settings.slope * t, lambda: setattr(settings, "slope", 2.0)),
        "object": (line, lambda: setattr(line, "slope", 2.0)),
        "method": (line.at, lambda: setattr(line, "slope", 2.0)),
        "spline": (spline, lambda: spline.c.fill(0.01)),
        "environment": (
            lambda t: float(os.environ.get("GP_TEST_SLOPE", 1)) * t,
            lambda: monkeypatch.setenv("GP_TEST_SLOPE", "2"),
        ),
        "large array": (lambda t: large[12_345] * t, lambda: large.put(12_345, 2)),
        "model": (inner.mean, lambda: inner.set_data([5], [30])),
    }


@pytest.mark.parametrize(
    "route",
    [
        "array",
        "default",
        "partial",
        "frame",
        "global",
        "module",
        "object",
        "method",
        "spline",
        "environment",
        "large array",
        "model",
    ],
)
def test_a_model_follows_whatever_its_mean_reads(route, monkeypatch):
    mean, change = changing_functions(monkeypatch)[route]
    assert_follows(lambda: KERNEL_MODELS["exact"](RBFKernel(), mean), change, QUESTIONS["mean"])


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize("kind", ["exact", "sparse", "evidence", "to_gp"])
def test_every_model_follows_a_basis_function(kind, question):
    rates = [1.0]

    def waves(t):
        return np.sin(np.outer(t, rates))

    def build():
        if kind in KERNEL_MODELS:
            return KERNEL_MODELS[kind](RBFKernel(0.1), ["constant", waves])
        model = EvidenceApproximation([gp.PolynomialBasis(0), waves], X, Y)
        return model.to_gp() if kind == "to_gp" else model

    def change():
        rates[:] = [0.5] if kind == "to_gp" else [0.5, 2]

    assert_follows(build, change, QUESTIONS[question])


def test_a_change_before_the_first_result_or_before_appending_is_followed():
    slope = np.ones(1)
    unused, growing = (GP(RBFKernel(), X, Y, 0.1, prior_mean=lambda t: slope * t) for _ in "ab")
    slope[0] = 2
    assert_close(unused.log_lh, GP(RBFKernel(), X, Y - 2 * X, 0.1).log_lh)
    growing.K = powered()
    growing.mean(XO)
    growing.K.power = 1.9
    growing.append(11, 1)
    assert_close(growing.log_lh, growing.copy().log_lh)


def test_code_that_only_counts_its_calls_keeps_the_cache():
    calls = []
    model = GP(powered(), X, Y, 0.1, prior_mean=lambda t: calls.append(t) or t)
    factor = model.Lxx
    model.mean(XO)
    assert model.Lxx is factor
    assert len(calls) > 1


def test_built_in_parts_are_never_searched_for_changes(monkeypatch):
    monkeypatch.delattr("gp._util.user_code._opened")
    K = RBFKernel() + 2 * gp.MaternKernel()
    model = GP(K, X, Y, 0.1, prior_mean=["linear", gp.FourierBasis(3, 1, bias=False)])
    assert model.Lxx is model.Lxx


def test_a_change_that_touches_one_row_of_many_is_followed():
    x, edge = np.arange(200.0), [100.5]
    assert_follows(
        lambda: GP(RBFKernel(), x, np.sin(x), 0.1, prior_mean=lambda t: 1.0 * (t > edge[0])),
        lambda: edge.insert(0, 101.5),
        QUESTIONS["log_lh"],
    )


@pytest.mark.parametrize("route", ["import", "getattr", "wrapper", "large array", "frame"])
def test_a_model_follows_what_its_kernel_reads(route, monkeypatch):
    monkeypatch.setitem(sys.modules, "settings", settings)
    monkeypatch.setattr(settings, "slope", 1.0, raising=False)
    large, table = np.ones((10**4, 10)), pd.DataFrame({"slope": [1.0]})

    def imported():
        from settings import slope

        return slope

    read = {
        "import": imported,
        "getattr": lambda: getattr(settings, "slope", 1),
        "wrapper": functools.lru_cache(0)(lambda: settings.slope),
        "large array": lambda: large[0, 3],
        "frame": lambda: table.slope[0],
    }[route]

    class Reading(gp.FormulaKernel):
        def formula(self, x1, x2, w):
            return read() * np.exp(-abs(x1 - x2) / w)

    def change():
        settings.slope = large[:, 3] = table.loc[0, "slope"] = 2.0

    assert_follows(lambda: GP(Reading(), X, Y, 0.1), change, QUESTIONS["log_lh"])


@pytest.mark.parametrize("kind", [np.array, list, lambda values: dict(enumerate(values))])
def test_a_model_follows_one_entry_of_a_large_table_that_its_kernel_reads(kind):
    table = kind([1.0] * 20_000)

    class Reading(gp.FormulaKernel):
        def formula(self, x1, x2, w):
            return table[12_345] * np.exp(-abs(x1 - x2) / w)

    def change():
        table[12_345] = 2.0

    assert_follows(lambda: GP(Reading(), X, Y, 0.1), change, QUESTIONS["log_lh"])


def test_a_large_captured_array_is_not_copied_and_only_sampled_if_nothing_can_write_to_it():
    whole = np.zeros((10**6, 2))
    view = whole[:, 0]
    view.flags.writeable = False
    functions = [lambda: view]
    assert peak_bytes(lambda: fingerprint(functions)) < view.nbytes / 20
    before = fingerprint(functions)
    whole[12_345] = 1
    assert fingerprint(functions) != before
    whole.flags.writeable = False
    assert peak_bytes(lambda: fingerprint(functions)) < 2**16  # less than a block of it


def test_the_evidence_estimator_follows_its_basis_function():
    rates = np.array([1.0, 2.0])
    assert_follows(
        lambda: EvidenceRegressor(lambda t: np.sin(t * rates)).fit(X[:, None], Y),
        lambda: rates.put(0, 0.9),
        lambda model: np.append(model.predict(XO[:, None]), model.coef_),
    )


def test_reading_a_captured_frame_keeps_the_cache():
    table = pd.DataFrame({"slope": [1.0], "x": [2.0]})
    model = GP(RBFKernel(), X, Y, 0.1, prior_mean=lambda t: table.slope[0] * t)
    factor = model.Lxx
    for _ in range(3):
        model.mean(table.x)
        assert model.Lxx is factor


def test_a_captured_matrix_differs_from_its_transpose():
    held = [np.array([[1.0, 2], [3, 4]])]
    before = fingerprint([held])
    held[0] = held[0].T
    assert fingerprint([held]) != before
