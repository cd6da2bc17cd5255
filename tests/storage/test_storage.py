import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gp
from tests.storage.files import answers, assert_same, reloaded
from tests.support import ClassicRBF, assert_close, noisy_sine, sine_model

FIXTURES = Path(__file__).parents[1] / "data"


class Damped(gp.FormulaKernel):
    power = 1

    def formula(self, x1, x2, h, w):
        return h**2 * np.exp(-((abs(x1 - x2) / w) ** self.power))


class Theta:
    __slots__ = ("bounds", "theta")

    def __init__(self, theta):
        self.theta, self.bounds = np.array(theta, dtype=float), [(1e-3, None), (1e-3, np.inf)]

    def __call__(self, X, Y, eval_gradient=False):
        k = gp.RBFKernel(*self.theta)
        return (k(X, Y), k.jacobian(X, Y)) if eval_gradient else k(X, Y)


def survey():
    """Dated readings from two sites."""
    days, y = noisy_sine(12)
    when = pd.Timestamp("2021-03-20", tz="Europe/Paris") + pd.to_timedelta(days, unit="D")
    return pd.DataFrame({"when": when, "site": np.arange(12) % 2}), pd.Series(y, name="level")


def full_gp():
    shared, rough = gp.MaternKernel(1, 3, nu=1.5, columns="when"), Damped(0.5, 2, columns="when")
    rough.power = 1.5
    season = (shared * gp.CosineKernel(period=6, columns=0)).named("season")
    K = shared + 0.5 * season + rough + gp.RBFKernel(0.3, [4, 2], name="both")
    mean = [2.0, gp.IndicatorBasis(columns="site"), gp.FourierBasis(9, 1, columns=0, bias=False)]
    yerr = np.linspace(0.05, 0.2, 12)
    return gp.GP(K, *survey(), s=0.1, yerr=yerr, prior_mean=mean, solver="dense")


def full_evidence():
    frame, y = survey()
    basis = [
        gp.GaussianBasis(frame[["when"]][::4], 2),
        gp.IndicatorBasis(columns="site"),
        gp.FourierBasis(9, 2, columns="when", bias=False),
        gp.PolynomialBasis(2, columns=[1], bias=False),
    ]
    return gp.EvidenceApproximation(basis, frame, y, alpha=0.5, beta=40)


def full_regression():
    return gp.GPRegression(Theta([1, 2]), beta=50).fit(*noisy_sine(12))


def test_a_gp_keeps_its_structure_names_and_dates(path):
    model = full_gp()
    loaded = reloaded(model, path)
    assert_same(loaded, model, survey()[0][["site", "when"]])
    assert repr(loaded) == repr(model) and loaded.param_names == model.param_names
    assert loaded._layout == model._layout and loaded._layout.timezone == "Europe/Paris"
    assert loaded._data.y_label == "level"
    assert not loaded.x.flags.writeable
    assert loaded.fit(restarts=0).log_lh == model.fit(restarts=0).log_lh


@pytest.mark.parametrize("build", [full_evidence, lambda: full_evidence().to_gp()])
def test_a_model_with_bases_keeps_them(build, path):
    model = build()
    loaded = reloaded(model, path)
    assert_same(loaded, model, survey()[0][["site", "when"]])
    assert loaded._layout == model._layout and loaded._data.y_label == "level"


@pytest.mark.parametrize("kernel", [Theta([1, 2]), gp.PRMLKernel(1, 1, 0, 0)])
def test_a_regression_is_saved_before_and_after_a_fit(kernel, path):
    model = gp.GPRegression(kernel, beta=3)
    loaded = reloaded(model, path)
    assert (loaded.beta, loaded.X_train, type(loaded.kernel)) == (3, None, type(kernel))
    model.fit(*noisy_sine(15), optimize_hparams=True)
    assert_same(reloaded(model, path), model, [0.5, 11])


BUILT_IN = [kind for kind in vars(gp.kernels).values() if getattr(kind, "_declared", None)]


@pytest.mark.parametrize("kind", [*BUILT_IN, ClassicRBF, Damped])
def test_every_kernel_comes_back_exactly(kind, path):
    model = sine_model(8, kind().named("part"))
    model.params = np.random.default_rng(0).uniform(0.5, 2, len(model.params))
    loaded = reloaded(model, path)
    assert_same(loaded, model, [0.3, 12])
    assert repr(loaded.K) == repr(model.K)


@pytest.mark.parametrize("prior_mean", [None, -3, "constant", "linear", gp.PolynomialBasis(2)])
def test_a_model_without_data_takes_them_later(prior_mean, path):
    model = gp.GP(gp.RBFKernel(2, 3), s=0.1, prior_mean=prior_mean)
    loaded = reloaded(model, path)
    assert loaded.x is None
    for each in (model, loaded):
        each.set_data(*noisy_sine(9))
    assert_same(loaded, model, [1, 20])


def test_a_model_of_no_rows_keeps_its_columns(path):
    loaded = reloaded(gp.GP(gp.RBFKernel(), np.empty((0, 2)), []), path)
    assert loaded.x.shape == (0, 2) and loaded.var([0, 0]) == [1]


def test_a_long_sum_needs_no_deep_recursion(path):
    K = sum(gp.ConstantKernel(h) for h in range(1, 1200))
    np.testing.assert_array_equal(reloaded(gp.GP(K), path).K.params, K.params)


def test_memory_maps_are_saved_by_value(tmp_path, path):
    x, y = noisy_sine()
    np.save(tmp_path / "x.npy", x)
    model = gp.EvidenceApproximation(None, np.load(tmp_path / "x.npy", mmap_mode="r"), y)
    assert_same(reloaded(model, path), model, [1, 2])


plain = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text('aé\0"\ud800'),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.dictionaries(st.integers() | st.sampled_from(["array", "object"]), inner, max_size=2)
    ),
    max_leaves=6,
)


@settings(max_examples=30)
@given(value=plain)
def test_a_custom_kernels_plain_attributes_keep_their_types(value, tmp_path_factory):
    kernel = ClassicRBF()
    kernel.extra = [value, np.float32(0.1), 1j, np.arange(2, dtype="i1"), {3}, gp.RBFKernel(w=[2])]
    loaded = reloaded(gp.GP(kernel), tmp_path_factory.getbasetemp() / "plain").K
    assert repr(loaded.extra) == repr(kernel.extra)


def test_attributes_that_are_one_array_stay_one(path):
    kernel = ClassicRBF()
    kernel.alias = kernel.params
    loaded = reloaded(gp.GP(kernel), path).K
    assert loaded.alias is loaded.params and loaded.params.flags.writeable


@pytest.mark.parametrize("name", ["gp", "evidence", "regression"])
def test_files_of_format_version_1_still_give_their_values(name):
    expected = json.loads((FIXTURES / "format_1.json").read_text())[name]
    model = gp.load(FIXTURES / f"format_1_{name}.npz")
    xo = [0.5, 11] if name == "regression" else survey()[0][:2]
    for got, wanted in zip(answers(model, xo), expected, strict=True):
        assert_close(got, wanted, 1e-9)


def test_the_solver_is_kept(path):
    model = gp.GP(gp.SHOKernel(1, 6, 3), *noisy_sine(), s=0.1, solver="statespace")
    assert repr(reloaded(model, path)) == repr(model)


def test_the_device_is_chosen_on_loading(path):
    model = sine_model()
    vars(model._choice)["device"] = "cuda"
    assert reloaded(model, path)._choice.device == "cpu"
    with pytest.raises(ValueError, match="device must be one of"):
        gp.load(path, device="abacus")


@pytest.mark.parametrize("kind", [gp.GP, gp.SparseGP])
def test_a_prior_means_coefficients_come_back(kind, path):
    model = kind(gp.RBFKernel(), *noisy_sine(), s=0.1, prior_mean=[2.0, gp.PolynomialBasis(2)])
    loaded = reloaded(model, path)
    assert_same(loaded, model, [1, 20])
    np.testing.assert_array_equal(loaded.mean_coef, model.mean_coef)
