"""Known errors and prior means, and the components and leave-one-out predictions beside them."""

import copy
import pickle

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import gp
from gp import GP, RBFKernel
from gp._backend.cpu import CPU
from tests.strategies import kernel_trees
from tests.support import (
    ClassicRBF,
    ask,
    assert_close,
    differences,
    noisy_sine,
    peak_bytes,
    scattered,
    sine_model,
)

X, Y = noisy_sine()
XO = np.array([-1.0, 3.3, 12.0])


def wave(x):
    return np.sin(x[:, 0])


def two_waves(x):
    return np.column_stack([np.cos(x[:, 0]), np.sin(2 * x[:, -1])])


def nothing(x):
    return np.empty((len(x), 0))


def plane(x):
    return np.column_stack([np.ones(len(x)), x])


# prior_mean, its fixed part, and its basis
MEANS = [
    (None, lambda x: 0, nothing),
    (3, lambda x: 3, nothing),
    (wave, wave, nothing),
    ("constant", lambda x: 0, lambda x: np.ones((len(x), 1))),
    ("linear", lambda x: 0, plane),
    (gp.PolynomialBasis(2), lambda x: 0, gp.PolynomialBasis(2)),
    (gp.FourierBasis(5, 1, columns=0), lambda x: 0, gp.FourierBasis(5, 1, columns=0)),
    (
        [two_waves, 2, "linear", wave],
        lambda x: 2 + wave(x),
        lambda x: np.hstack([two_waves(x), plane(x)]),
    ),
]


@st.composite
def cases(draw):
    """A model, its mean's fixed part and basis, and three new points."""
    d, n = draw(st.integers(1, 3)), draw(st.sampled_from([14, 70]))
    K, (x, y) = draw(kernel_trees(d, max_leaves=3)), scattered(n, d, draw(st.integers(0, 99)))
    prior_mean, fixed, basis = draw(st.sampled_from(MEANS))
    size = np.sqrt(K.diag(x).max())
    yerr = np.linspace(0, size, n) if draw(st.booleans()) else None
    model = GP(K, x, y, size / 2, yerr=yerr, prior_mean=prior_mean)
    return model, fixed, basis, scattered(3, d, seed=100)[0]


def book(model, fixed, basis, xo, part=None, with_mean=True):
    """RW 2.41, 2.42 and 2.45, for a part of the kernel."""
    x, part = model.x, part or model.K
    C = model.K(x, x) + np.diag(
        np.full(len(x), model.s**2) + (0 if model.yerr is None else model.yerr**2)
    )
    inverse, H, y = np.linalg.inv(C), basis(x), model.y - fixed(x)
    spread = np.linalg.inv(H.T @ inverse @ H)
    beta = spread @ H.T @ inverse @ y
    a, cross = inverse @ (y - H @ beta), part(xo, x)
    R = with_mean * basis(xo) - cross @ inverse @ H
    cov = part(xo, xo) - cross @ inverse @ cross.T + R @ spread @ R.T
    log_dets = np.linalg.slogdet(2 * np.pi * C)[1] - np.linalg.slogdet(2 * np.pi * spread)[1]
    return {
        "log_lh": -(y @ a + log_dets) / 2,
        "mean": cross @ a + with_mean * (fixed(xo) + basis(xo) @ beta),
        "cov": cov,
        "var": cov.diagonal(),
        "mean_coef": beta,
        "mean_coef_cov": spread,
        "inv_Kxx_y": a,
        "inv_Kxx": inverse,
        "Kxx": C,
    }


@given(cases())
def test_any_kernel_mean_and_errors_agree_with_the_book(case):
    model, *_, xo = case
    for name, expected in book(*case).items():
        assert_close(ask(model, name, xo), expected, 1e-9)


@given(cases(), st.integers(0, 99))
def test_derivatives_in_the_parameters_allow_for_the_mean_and_the_errors(case, seed):
    model, *_, xo = case
    direction = model.params * np.random.default_rng(seed).uniform(-1, 1, (1, len(model.params)))

    def moved(name, t):
        other = model.copy()
        other.params = model.params + t @ direction
        return ask(other, name, xo)

    for value, derivative in (
        ("log_lh", "dloglh_dtheta"),
        ("dloglh_dtheta", "d2loglh_dtheta2"),
        ("mean", "dm_dtheta"),
    ):
        exact = ask(model, derivative, xo)
        along = differences(lambda t, value=value: moved(value, t), np.zeros(1), 1e-4)
        # Where the basis spans the kernel, a derivative is zero and only the value gives a scale.
        scale = max(abs(exact).max(), abs(ask(model, value, xo)).max())
        assert abs(direction @ exact - along).max() <= 1e-7 * scale


@given(cases(), st.integers(0, 13))
def test_leaving_one_out_is_refitting_without_it(case, row):
    model = case[0]
    rest = np.arange(len(model.y)) != row
    yerr = np.zeros(len(rest)) if model.yerr is None else model.yerr
    other = model.copy()
    other.set_data(model.x[rest], model.y[rest], yerr[rest])
    mean = other.mean(model.x[row])[0]
    var = other.var(model.x[row], noise=True, yerr=yerr[row])[0]
    expected = mean, var, stats.norm.logpdf(model.y[row], mean, np.sqrt(var))
    np.testing.assert_allclose([field[row] for field in model.loo()], expected, rtol=1e-7)


@given(cases(), st.data())
def test_components_agree_with_the_book_and_add_up(case, data):
    model, fixed, basis, xo = case
    first, second = model.K, data.draw(kernel_trees(xo.shape[1], max_leaves=2))
    model.K = first + second
    for component, part, with_mean in (
        (first, first, False),
        ([second, "prior_mean"], second, True),
        ("prior_mean", lambda a, b: np.zeros((len(a), len(b))), True),
    ):
        expected = book(model, fixed, basis, xo, part, with_mean)
        assert_close(model.cov(xo, component=component), expected["cov"], 1e-7)
        assert_close(model.var(xo, component=component), expected["var"], 1e-7)
        error = model.mean(xo, component=component) - expected["mean"]
        assert abs(error).max() <= 1e-8 * abs(model.y).max()
    parts = [model.mean(xo, component=each) for each in (first, second, "prior_mean")]
    assert_close(sum(parts), model.mean(xo))


def test_a_basis_is_the_limit_of_a_vague_prior_on_its_coefficients():
    h = 1e3
    model = GP(RBFKernel(), X, Y + X, 0.3, prior_mean="linear")
    vague = GP(RBFKernel() + gp.ConstantKernel(h) + gp.LinearKernel(h), X, Y + X, 0.3)
    assert_close(model.log_lh, vague.log_lh + np.log(2 * np.pi * h**2), 1e-6)
    assert_close(model.mean(XO), vague.mean(XO), 1e-6)
    assert_close(model.cov(XO), vague.cov(XO), 1e-5)
    assert_close(model.loo().mean, vague.loo().mean, 1e-6)


@pytest.mark.parametrize("origin", [2_460_000, 1.7e9])
@pytest.mark.parametrize(("prior_mean", "M"), [("linear", 2), (gp.PolynomialBasis(3), 4)])
def test_a_trend_far_from_the_origin_keeps_its_digits(origin, prior_mean, M):
    t, y = np.arange(12) / 4, Y[:12] + np.arange(12)
    near, far = (GP(RBFKernel(), t + c, y, 0.1, prior_mean=prior_mean) for c in (0, origin))
    for name in ("log_lh", "dloglh_dtheta", "d2loglh_dtheta2", "mean", "var", "dm_dx", "slope_var"):
        assert_close(ask(far, name, origin + t[::3] * 2), ask(near, name, t[::3] * 2), 1e-11)
    with mp.workdps(150):
        H = mp.matrix([[mp.mpf(each) ** k for k in range(M)] for each in far.x])
        weighted = H.T * mp.matrix(far.Kxx.tolist()) ** -1
        spread = (weighted * H) ** -1
        beta = spread * weighted * mp.matrix(y.tolist())
    np.testing.assert_allclose(far.mean_coef, np.array(beta, dtype=float).ravel(), rtol=1e-10)
    np.testing.assert_allclose(far.mean_coef_cov, np.array(spread.tolist(), float), rtol=1e-10)


def test_a_basis_that_has_lost_its_digits_says_so():
    with pytest.warns(Warning, match="column 2 .* relative error"):
        GP(RBFKernel(), X + 2_460_000, Y, 0.1, prior_mean=lambda t: np.vander(t, 3, True))


def test_a_fixed_mean_is_taken_out_of_the_data_in_a_fit_too():
    model = GP(RBFKernel(), X, Y + 2 * X, prior_mean=lambda t: 2 * t)
    assert_close(model.fit().params, [0.960427, 1.784482, 0.066194], 1e-5)
    assert_close(model.log_lh, 27.953654, 1e-7)


def test_a_fit_does_not_depend_on_the_trend_that_its_basis_explains():
    plain, steep = (
        GP(RBFKernel(), x, y, yerr=0.03, prior_mean="linear").fit()
        for x, y in ((X, Y), (X + 2_460_000, Y + 1e6 + 1e3 * X))
    )
    assert_close(steep.params, plain.params, 1e-5)
    assert_close(steep.stderr, plain.stderr, 1e-4)
    assert "same basis" in str(steep)


def test_a_classic_kernel_takes_a_mean_errors_and_components():
    classic, native = (
        GP(k + gp.MaternKernel(), X, Y, 0.1, yerr=X / 50, prior_mean="linear")
        for k in (ClassicRBF(), RBFKernel())
    )
    for name in ("log_lh", "dloglh_dtheta", "d2loglh_dtheta2", "dm_dtheta", "loo"):
        assert_close(ask(classic, name, XO), ask(native, name, XO), 1e-9)
    assert_close(*(each.var(XO, component=each.K.parts[0]) for each in (classic, native)))


def instruments():
    frame = pd.DataFrame({"t": pd.date_range("2020", periods=40, freq="6h"), "by": [0, 1] * 20})
    offsets = gp.IndicatorBasis(columns="by")
    y = Y + 500 * frame.by
    return frame, GP(RBFKernel(columns="t"), frame, y, yerr=0.1, prior_mean=offsets)


def test_each_group_of_a_dated_frame_gets_its_own_offset():
    frame, model = instruments()
    plain = GP(RBFKernel(columns=0), model.x, model.y, yerr=0.1)
    expected = book(plain, lambda x: 0, lambda x: np.eye(2)[x[:, 1].astype(int)], model.x[:3])
    assert_close(model.mean_coef, expected["mean_coef"])
    assert_close(model.cov(frame[["by", "t"]][:3]), expected["cov"], 1e-8)
    with pytest.raises(ValueError, match="no column for 2"):
        model.mean(frame.assign(by=2))


def test_a_point_that_alone_fixes_an_offset_cannot_be_left_out():
    frame, model = instruments()
    before = model.loo()
    model.append(frame[:1].assign(by=2), 7, 0.1)
    after = model.loo()
    assert np.isnan(after.mean[-1])
    assert (after.var[-1], after.log_density[-1]) == (np.inf, -np.inf)
    assert_close(after.log_density[:-1], before.log_density, 1e-9)


def test_the_sine_has_its_known_leave_one_out_density():
    result = sine_model().loo()
    assert isinstance(result, gp.LeaveOneOut)
    assert_close(result.log_density.sum(), 37.9442779, 1e-8)


@pytest.mark.parametrize("component", [None, "rbf", "prior_mean"])
def test_draws_have_the_mean_and_covariance_of_their_component(component):
    model = GP(RBFKernel() + gp.MaternKernel(0.3), X, Y + X, 0.1, prior_mean="linear")
    draws, cov = (
        model.sample(XO, 40_000, rng=0, component=component),
        model.cov(XO, component=component),
    )
    assert_close(np.cov(draws.T), cov, 0.03)
    assert (
        abs(draws.mean(axis=0) - model.mean(XO, component=component)).max()
        < 0.03 * cov.max() ** 0.5
    )


def test_a_component_keeps_the_factor_on_its_sum_and_is_found_by_name():
    fast, slow = RBFKernel(name="fast"), RBFKernel(1, 5, name="slow")
    season = (gp.CosineKernel() * gp.MaternKernel()).named("season")
    model = GP(3.0 * (fast + slow) + season, X, Y, 0.1)
    for name, part in (("fast", 3.0 * fast), ("season", season)):
        assert_close(model.mean(XO, component=name), part(XO, X) @ model.inv_Kxx_y)
    for wrong in ("cosine", season.parts[0], "trend", RBFKernel(), 0):
        with pytest.raises(ValueError, match="'fast', 'slow', 'season', 'prior_mean'"):
            model.mean(XO, component=wrong)


def test_noise_free_data_on_a_trend_are_interpolated_though_the_matrix_is_singular():
    x = np.linspace(0, 10, 200)
    model, xo = GP(RBFKernel(), x, np.sin(x) + 5 + 2 * x, prior_mean="linear"), x[1:] - 0.02
    assert model.log_lh == -np.inf
    assert_close(model.mean(xo), np.sin(xo) + 5 + 2 * xo, 1e-7)
    assert_close(model.dm_dx(xo), np.cos(xo) + 2, 1e-5)
    assert_close(model.mean(xo, component="prior_mean"), plane(xo) @ model.mean_coef)
    with pytest.raises(np.linalg.LinAlgError, match="singular"):
        model.loo()


@pytest.mark.parametrize(
    ("kernel", "y", "prior_mean"),
    [
        (RBFKernel(columns=0), [1, 6, 2, 4], gp.IndicatorBasis(columns=1)),
        (gp.LinearKernel(columns=0), [3, 3, 5, 7], "constant"),
    ],
)
def test_noise_free_rows_that_only_the_mean_tells_apart_do_not_conflict(kernel, y, prior_mean):
    x, xo = [[0, 0], [0, 1], [1, 0], [2, 1]], [[1, 1], [7, 0]]
    exact, limit = (GP(kernel, x, y, s, prior_mean=prior_mean) for s in (0, 1e-4))
    for name in ("mean", "cov", "mean_coef", "mean_coef_cov", "dm_dx", "dvar_dx", "slope_var"):
        np.testing.assert_allclose(ask(exact, name, xo), ask(limit, name, xo), rtol=1e-6, atol=1e-6)


def test_without_data_a_fixed_mean_is_the_prior_and_a_basis_is_undetermined():
    model = GP(RBFKernel(2), prior_mean=np.sin)
    assert_close(model.mean(XO), np.sin(XO))
    assert_close(model.dm_dx(XO), np.cos(XO))
    assert_close(model.var(XO), [4] * 3)
    assert model.loo().mean.shape == model.mean_coef.shape == (0,)
    model.prior_mean = "linear"
    with pytest.raises(ValueError, match=r"2 coefficient.* 0 point"):
        model.mean(XO)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("prior_mean", "quadratic", "prior_mean must be"),
        ("prior_mean", Y, "prior_mean must be"),
        ("prior_mean", [1, 2], "one number at most"),
        ("prior_mean", gp.IndicatorBasis, "prior_mean must be"),
        ("prior_mean", np.nan, "finite"),
        ("prior_mean", ["constant", "linear"], "column 1 .* cannot be determined"),
        ("prior_mean", lambda t: 1.0, "per point"),
        ("prior_mean", lambda t: t - t.mean(), "each point on its own"),
        ("yerr", -X, "row 1"),
        ("yerr", [0.1], "40 rows but yerr has 1"),
        ("x", np.ones(40), "cannot be determined"),
    ],
)
def test_a_bad_mean_or_error_is_refused_and_changes_nothing(name, value, message):
    model = GP(RBFKernel(), X, Y, 0.1, yerr=0.1, prior_mean="linear")
    before = model.log_lh
    with pytest.raises(ValueError, match=message):
        setattr(model, name, value)
    assert model.copy().log_lh == before


@pytest.mark.parametrize(
    "twin", [copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_copies_and_pickles_keep_the_mean_and_the_errors(twin):
    frame, model = instruments()
    expected, other = model.var(frame), twin(model)
    assert_close(other.var(frame), expected, 0)
    assert not other.yerr.flags.writeable


def test_an_objective_pickles_with_its_mean():
    f = GP(RBFKernel(), X, Y, 0.1, prior_mean=[np.cos, "constant"]).objective()
    assert pickle.loads(pickle.dumps(f)).fun(f.x0) == f.fun(f.x0)


@pytest.mark.parametrize("name", ["mean", "var", "dm_dx", "dvar_dx", "slope_var"])
def test_memory_grows_with_the_grid_by_a_few_numbers_a_point(monkeypatch, name):
    monkeypatch.setattr(CPU, "block_entries", 2**17)
    model = GP(RBFKernel(), X, Y, 0.1, prior_mean=gp.FourierBasis(11, 10))
    small, large = (
        peak_bytes(lambda m=m: ask(model, name, np.linspace(0, 10, m))) for m in (20_000, 40_000)
    )
    assert large - small < 8 * 8 * 20_000


def test_the_repr_shows_the_kernel_the_data_and_the_settings():
    assert repr(GP(RBFKernel())) == "<GP: RBFKernel(h=1.0, w=1.0), no data, s=0>"
    prior_mean = [np.sin, "linear", gp.GaussianBasis(X[:5], 0.5, bias=False)]
    assert repr(GP(RBFKernel(), X, Y, 0.1, yerr=1, prior_mean=prior_mean, solver="dense")) == (
        "<GP: RBFKernel(h=1.0, w=1.0), n=40 with yerr, d=1, s=0.1, prior_mean=[sin, 'linear', "
        "GaussianBasis(5 centers, 0.5, bias=False)], solver='dense'>"
    )


def test_the_average_information_leaves_out_what_the_basis_explains():
    x = np.linspace(0, 10, 30)
    model = gp.GP(gp.MaternKernel(1, 2), x, np.sin(x) + x, 0.2, prior_mean="linear")
    inverse, H = np.linalg.inv(model.Kxx), np.column_stack([np.ones(30), x])
    P = inverse - inverse @ H @ np.linalg.solve(H.T @ inverse @ H, H.T @ inverse)
    moved = np.concatenate([model.Kxx_J, [2 * model.s * np.eye(30)]]) @ P @ model.y
    assert_close(model._posterior.information, moved @ P @ moved.T / 2)
