"""Setting, caching and copying: a model is never stale, and a bad value changes nothing."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gp import GP, ConstantKernel, FormulaKernel, MaternKernel, RBFKernel
from tests.support import ClassicRBF, assert_close, noisy_sine, scattered, sine_model

CACHED_ARRAYS = [
    *("Kxx", "Kxx_J", "Kxx_H", "Lxx", "inv_Kxx", "inv_Kxx_y"),
    *("dloglh_dtheta", "d2loglh_dtheta2", "dlh_dtheta", "d2lh_dtheta2"),
]
MEAN_AT_WIDTH_2 = -0.9154906


def test_params_are_a_snapshot_of_the_kernels_and_then_s():
    model = GP(RBFKernel(2, [3, 4], name="trend") + ConstantKernel(5), *scattered(4, 2), s=6)
    assert model.param_names == ["trend.h", "trend.w[0]", "trend.w[1]", "constant.h", "s"]
    model.params[0] = 9
    assert_array_equal(model.params, [2, 3, 4, 5, 6])
    model.set_param("w", [7, 8])
    model.set_param("s", 0)
    assert_array_equal(model.get_param("w"), [7, 8])
    assert (model.get_param("constant.h"), model.s) == (5, 0)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(AttributeError, match="h, w, s"):
        sine_model().get_param("width")
    with pytest.raises(AttributeError, match="h, w, s"):
        sine_model().set_param("width", 1)


def test_a_formulas_own_s_gives_way_to_the_noise():
    class Bump(FormulaKernel):
        def formula(self, x1, x2, s):
            return np.exp(-(((x1 - x2) / s) ** 2))

    model = sine_model(kernel=Bump(2))
    assert [model.get_param(name) for name in model.param_names] == [2, 0.1]
    assert model.get_param("s") == 0.1


@pytest.mark.parametrize(
    "edit",
    [
        lambda model: setattr(model.K, "w", 2),
        lambda model: setattr(model.K, "params", [1, 2]),
        lambda model: model.K.set_param("w", 2),
        lambda model: setattr(model, "params", [1, 2, 0.1]),
        lambda model: model.set_param("w", 2),
        lambda model: setattr(model, "K", RBFKernel(1, 2)),
        lambda model: GP(model.K).set_param("w", 2),
        lambda model: model.copy(deep=False).set_param("w", 2),
        lambda model: (model.K * ConstantKernel()).set_param("w", 2),
    ],
)
def test_a_change_by_any_route_reaches_the_predictions(edit):
    model = sine_model()
    model.mean(5)
    edit(model)
    assert_allclose(model.mean(5), MEAN_AT_WIDTH_2, rtol=1e-7)


def test_a_change_in_place_deep_inside_the_kernel_is_noticed():
    part = ClassicRBF()
    model = sine_model(kernel=0.5 * (part + part) * ConstantKernel())
    model.mean(5)
    part.params[1] = 2
    assert_allclose(model.mean(5), MEAN_AT_WIDTH_2, rtol=1e-7)


def test_another_kernel_with_the_same_values_is_noticed():
    model = sine_model()
    before = model.log_lh
    model.K = MaternKernel(1, 1)
    assert before != model.log_lh == sine_model(kernel=MaternKernel(1, 1)).log_lh


def test_a_change_that_was_undone_leaves_no_trace():
    model = sine_model()
    assert np.isfinite(model.log_lh)
    model.K.w = 2
    model.K.w = 1
    assert_array_equal(model.dloglh_dtheta, sine_model().dloglh_dtheta)


@pytest.mark.parametrize("name", CACHED_ARRAYS)
def test_cached_arrays_are_read_only_and_del_drops_one(name):
    model = sine_model(8)
    first = getattr(model, name)
    assert getattr(model, name) is first
    assert not first.flags.writeable
    with pytest.raises(AttributeError):
        setattr(model, name, first)
    delattr(model, name)
    assert getattr(model, name) is not first
    assert_array_equal(getattr(model, name), first)


def test_later_work_leaves_arrays_already_handed_out_alone():
    model = sine_model(8)
    held = [(array := getattr(model, name), array.copy()) for name in CACHED_ARRAYS]
    model.sample([1, 2])
    model.s = 1
    assert np.isfinite(model.d2loglh_dtheta2).all()
    for array, original in held:
        assert_array_equal(array, original)


@pytest.mark.parametrize("name", ["mean", "var", "cov", "dm_dtheta", "Kxoxo", "Kxxo", "Kxox"])
def test_predictions_belong_to_the_caller(name):
    predict = getattr(sine_model(), name)
    predict([1, 2])[...] = 0
    assert predict([1, 2]).any()


def test_the_data_are_read_only_copies():
    x, y = noisy_sine()
    model = GP(RBFKernel(), x, y, s=0.1)
    x[:], y[:] = 0, 0
    assert model.log_lh == sine_model().log_lh
    for each in (model, model.copy(), pickle.loads(pickle.dumps(model))):
        assert not each.x.flags.writeable and not each.y.flags.writeable


def test_x_may_grow_before_y_but_nothing_is_computed_in_between():
    model, (x, y) = sine_model(), noisy_sine(50)
    model.mean(5)
    model.x = x
    for job in (lambda: model.log_lh, lambda: model.mean(5), model.objective):
        with pytest.raises(ValueError, match="x has 50 rows but y has 40"):
            job()
    model.y = y
    assert model.log_lh == sine_model(50).log_lh


def test_set_data_replaces_or_removes_the_data():
    model = sine_model()
    model.mean(5)
    model.set_data(*scattered(9, 2))
    assert model.log_lh == GP(RBFKernel(), *scattered(9, 2), s=0.1).log_lh
    model.set_data(None, None)
    assert_close(model.var(5), [1])


@pytest.mark.parametrize(
    "edit",
    [
        lambda model: setattr(model, "s", -1),
        lambda model: setattr(model, "s", np.nan),
        lambda model: setattr(model, "s", [1, 2]),
        lambda model: setattr(model, "K", "rbf"),
        lambda model: setattr(model, "K", RBFKernel),
        lambda model: setattr(model, "K", RBFKernel(w=[1, 2])),
        lambda model: setattr(model, "x", np.full(40, np.inf)),
        lambda model: setattr(model, "x", np.ones((40, 2))),
        lambda model: setattr(model, "y", np.ones(39)),
        lambda model: setattr(model, "y", 1.0),
        lambda model: setattr(model, "params", [2, 2, 2, -1]),
        lambda model: setattr(model, "params", [2, 2, -1, 2]),
        lambda model: setattr(model, "params", [2, 2, 2]),
        lambda model: model.set_param("w", 0),
        lambda model: model.set_data([1, 2], [1, np.nan]),
        lambda model: model.set_data([1, 2], [1]),
        lambda model: model.set_data([1, 2], None),
    ],
)
def test_a_bad_value_changes_nothing(edit):
    model = sine_model(kernel=RBFKernel(w=[1]) + ConstantKernel())
    before, factor = pickle.dumps(model), model.Lxx
    with pytest.raises(ValueError):
        edit(model)
    assert pickle.dumps(model) == before
    assert model.Lxx is factor


@pytest.mark.parametrize("clone", [GP.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_deep_copy_is_independent(clone):
    model = sine_model()
    before, twin = model.log_lh, clone(model)
    assert twin.log_lh == before
    twin.K.w = 2
    assert_allclose(twin.mean(5), MEAN_AT_WIDTH_2, rtol=1e-7)
    assert (model.K.w, model.log_lh) == (1, before)


def test_a_shallow_copy_shares_the_kernel_and_data_but_not_the_cache():
    model = sine_model()
    before, twin = model.log_lh, model.copy(deep=False)
    assert twin.K is model.K and twin.x is model.x and twin.y is model.y
    twin.y = 2 * model.y
    assert twin.log_lh != before == model.log_lh


def test_a_pickle_holds_no_cache():
    model = sine_model()
    before = pickle.dumps(model)
    assert model.inv_Kxx.shape == (40, 40)
    assert pickle.dumps(model) == before
