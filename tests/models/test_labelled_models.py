"""Each model with labels is compared with one whose groups were numbered by hand."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gp
from gp.sklearn import GPRegressor
from tests.support import assert_close

RNG = np.random.default_rng(0)
T, CODES = np.sort(RNG.uniform(0, 10, 45)), np.arange(45) % 3
FRAME = pd.DataFrame({"by": np.array(["a", "b", "c"])[CODES], "t": T})
NUMBERED = FRAME.assign(by=CODES)
Y = np.sin(T) + 3 * CODES + 0.1 * RNG.standard_normal(45)


class Bell(gp.FormulaKernel):
    def formula(self, x1, x2, h, w):
        return h**2 * np.exp(-(((x1 - x2) / w) ** 2).sum(axis=-1))


class Same(gp.FormulaKernel):
    def formula(self, x1, x2, h):
        return h**2 * (x1 == x2)


class BellWithin(gp.FormulaKernel):
    def formula(self, x1, x2, w):
        return (x1[..., 0] == x2[..., 0]) * np.exp(-(((x1[..., 1] - x2[..., 1]) / w) ** 2))


def offsets(x=FRAME, y=Y, kind=gp.GP, **keywords):
    K, mean = gp.RBFKernel(columns="t"), gp.IndicatorBasis(columns="by")
    return kind(K, x, y, s=0.1, prior_mean=mean, **keywords)


def test_parts_of_a_sum_skip_labels_or_ask_for_them():
    model = gp.GP(Bell(w=[2]) + Same(columns=0), FRAME, Y, s=0.1)
    numbered = gp.GP(Bell(w=[2], columns=[1]) + Same(columns=0), NUMBERED, Y, s=0.1)
    assert_close(model.d2loglh_dtheta2, numbered.d2loglh_dtheta2)
    assert_close(model.fit().params, numbered.fit().params, 1e-5)


@pytest.mark.parametrize("kind", [gp.GP, gp.SparseGP, gp.NeighbourGP])
def test_a_model_predicts_at_its_own_x_but_not_at_other_codes(kind):
    dated = FRAME.assign(t=pd.Timestamp("2024-01-01") + pd.to_timedelta(T, "D"))
    model = offsets(dated, kind=kind)
    assert_close(model.predict(model.x).upper, model.predict(dated).upper)
    assert_close(model.mean(model.x[5::2]), model.mean(dated[5::2]))
    for other in model.x.copy(), model.x[:, ::-1]:
        with pytest.raises(ValueError, match="must hold labels"):
            model.mean(other)


@pytest.mark.parametrize("alpha", [1, np.ones(3)])
def test_a_linear_model_predicts_at_its_own_x(alpha):
    model = gp.EvidenceApproximation(gp.IndicatorBasis(columns="by"), FRAME, Y, alpha)
    result = model.fit()
    assert_close(result.predict(model.x).upper, result.predict(FRAME).upper)


def test_a_built_in_kernel_refuses_labels():
    with pytest.raises(ValueError, match="MaternKernel needs numbers, but column 'by' holds"):
        gp.GP(gp.RBFKernel() + gp.MaternKernel(columns=["t", "by"]), FRAME, Y)


def test_a_kernel_compares_points_whose_labels_differ():
    assert Same(columns=0)(["b"], ["a", "b"]).tolist() == [[0, 1]]


def test_a_kernel_can_be_checked_on_points_with_labels():
    assert gp.check_kernel(Bell(w=[2]), FRAME) is None


def test_appended_points_may_bring_a_new_label():
    early = FRAME.by != "a"
    model = offsets(FRAME[early], Y[early])
    assert np.isfinite(model.log_lh)
    with pytest.raises(ValueError, match="y must"):
        model.append(["z", 1.0], np.nan)
    with pytest.raises(ValueError, match="'z', which is not among"):
        model.mean(["z", 1.0])
    model.append(FRAME[~early], Y[~early])
    assert_close(model.mean_coef, offsets(NUMBERED).mean_coef, 1e-8)
    assert_close(model.mean(FRAME), offsets(NUMBERED).mean(NUMBERED), 1e-8)
    assert "by=a" in str(model.fit())


@pytest.mark.parametrize("K", [Bell() * Same(columns="by"), BellWithin(columns=["by", "t"])])
def test_slopes_along_labels_are_zero(K):
    model = gp.GP(K, FRAME, Y, s=0.1, prior_mean=lambda x: 3 * x[:, 0])
    above, below = (model.mean(FRAME.assign(t=T + step)) for step in (1e-5, -1e-5))
    assert_close(model.dm_dx(FRAME), np.column_stack([0 * T, (above - below) / 2e-5]), 1e-7)
    assert (model.slope_var(FRAME) > 0).all(axis=0).tolist() == [False, True]


def test_inducing_points_have_labels():
    model = offsets(kind=gp.SparseGP, inducing=FRAME[::4])
    expected = offsets(NUMBERED, kind=gp.SparseGP, inducing=NUMBERED[::4]).mean(NUMBERED)
    model.inducing = model.inducing_points
    assert_close(model.mean(FRAME), expected, 1e-8)
    with pytest.raises(ValueError, match="inducing points, must hold the labels"):
        model.set_data(FRAME[CODES > 0], Y[CODES > 0])


def linear(x=FRAME):
    basis = [gp.IndicatorBasis(columns="by"), gp.FourierBasis(6.3, 1, columns="t")]
    return gp.EvidenceApproximation(basis, x, Y)


def test_a_linear_model_keeps_its_labels_as_a_gp():
    model = linear().to_gp()
    assert_close(model.mean(FRAME[2:]), linear(NUMBERED).mean(NUMBERED[2:]), 1e-8)
    with pytest.raises(ValueError, match="must hold the labels"):
        model.set_data(FRAME[CODES > 0], Y[CODES > 0])


@pytest.mark.parametrize(
    "build",
    [
        offsets,
        linear,
        lambda: linear().to_gp(),
        lambda: offsets(kind=gp.SparseGP, inducing=FRAME[::4]),
        lambda: gp.GP(Bell(w=[2]) * Same(columns="by"), FRAME, Y, s=0.1),
    ],
)
def test_a_saved_model_keeps_its_labels(build, tmp_path):
    model = build()
    model.save(tmp_path / "model.npz")
    assert_close(gp.load(tmp_path / "model.npz").mean(FRAME[2:3]), model.mean(FRAME[2:3]))


def test_a_file_with_a_code_that_has_no_label_is_refused(tmp_path):
    model = offsets()
    model._data = replace(model._data, layout=replace(model._layout, labels=(("a",), None)))
    model.save(tmp_path / "model.npz")
    with pytest.raises(ValueError, match="code without a label"):
        gp.load(tmp_path / "model.npz")


def test_the_default_estimator_has_a_scale_for_each_column_of_numbers():
    estimator = GPRegressor(prior_mean=gp.IndicatorBasis()).fit(FRAME, Y)
    assert len(estimator.kernel_.get_param("w")) == 1
    assert estimator.score(FRAME, Y) > 0.99
