import sys

import numpy as np
import pandas as pd
import pytest

import gp
from tests.storage.files import edit, reloaded
from tests.support import ClassicRBF, assert_close, scattered, sine_model

# ---- Finding their classes


def saved_as(path, module, name):
    sine_model(kernel=ClassicRBF()).save(path)
    edit(path, lambda header, _: header["objects"][0].update({"class": [module, name]}))
    return path


def test_a_class_that_is_not_defined_is_named_and_not_imported(tmp_path, path, monkeypatch):
    (tmp_path / "my_kernels.py").write_text("import gp\nclass Absent(gp.Kernel): pass")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ValueError, match=r"my_kernels\.Absent, which is not defined"):
        gp.load(saved_as(path, "my_kernels", "Absent"))
    assert "my_kernels" not in sys.modules


@pytest.mark.parametrize("place", [("argparse", "Namespace"), ("__main__", "RBFKernel")])
def test_only_a_users_kernel_class_can_be_named(place, path):
    with pytest.raises(ValueError, match="not defined"):
        gp.load(saved_as(path, *place))


def test_a_class_may_move(path):
    assert type(gp.load(saved_as(path, "__main__", "ClassicRBF")).K) is ClassicRBF
    with pytest.warns(UserWarning, match=r"tests\.support\.ClassicRBF is used instead"):
        gp.load(saved_as(path, "old_home", "ClassicRBF"))


def test_a_redefined_class_is_used_if_its_parameters_agree(path):
    def define(formula):
        return type("Redefined", (gp.FormulaKernel,), {"formula": formula})

    gp.GP(define(lambda self, x1, x2, h: h)(3)).save(path)
    later = define(lambda self, x1, x2, h: h)
    assert type(gp.load(path).K) is later
    latest = define(lambda self, x1, x2, h, w: h)
    with pytest.raises(
        ValueError, match=rf"{latest.__name__} was saved with the parameters \['h'\]"
    ):
        gp.load(path)


def test_a_class_hidden_by_a_later_one_from_the_same_function_is_refused(path):
    def define(level):
        class Level(gp.FormulaKernel):
            def formula(self, x1, x2, h):
                return level * h

        return Level()

    first, second = define(1), define(2)
    assert reloaded(gp.GP(second), path).var([0]) == [2]
    with pytest.raises(ValueError, match="a later class has the same name"):
        gp.GP(first).save(path)


# ---- Noticing that their code has changed


def formula_style(k):
    def formula(self, x1, x2, h, w):
        return k(x1, x2, h, w)

    return type("Edited", (gp.FormulaKernel,), {"formula": formula})


def classic_style(k):
    def K(self, x1, x2):
        return k(x1[:, None], x2[None], *self.params)

    return type("Edited", (gp.Kernel,), {"__init__": ClassicRBF.__init__, "K": K})


def theta_style(k):
    def __init__(self, *theta):
        self.theta = np.array(theta, dtype=float)

    def __call__(self, X, Y, eval_gradient=False):
        return k(X[:, None], Y[None], *self.theta)

    return type("Edited", (), {"__init__": __init__, "__call__": __call__})


@pytest.fixture(params=[formula_style, classic_style, theta_style])
def reopen(request, path, monkeypatch):
    """Saves a model under one formula, and loads it under another."""

    def define(k):
        kind = request.param(k)
        monkeypatch.setitem(globals(), "Edited", kind)
        return kind

    def reopen(before, after, x, w=1.0, **options):
        kernel = define(before)(1.5, w)
        if isinstance(kernel, gp.Kernel):
            model = gp.GP(kernel + gp.ConstantKernel(1e6))
        else:
            model = gp.GPRegression(kernel, beta=1e-3)
        if x is not None:
            getattr(model, "_model", model).set_data(x, np.zeros(len(x)))
        model.save(path)
        define(after)
        loaded = gp.load(path, **options)
        return getattr(loaded, "_model", loaded)

    return reopen


def rough(x1, x2, h, w):
    return h**2 * np.exp(-abs(x1 - x2) / w)


def smooth(x1, x2, h, w):
    return h**2 * np.exp(-((x1 - x2) ** 2) / w**2)


GRID = np.linspace(0, 10, 30)


@pytest.mark.parametrize(
    ("x", "w"),
    [
        (GRID, 3),
        (GRID, 1e-5),  # no two rows are correlated
        (GRID, 1e5),
        (1e-12 * GRID, 1e-12),
        (1.7e9 + GRID, 0.015),
        ([2460000], 5),
        ([], 1e-6),
        (None, 1e6),
    ],
)
def test_a_changed_formula_is_refused_at_any_scale(reopen, x, w):
    assert reopen(rough, rough, x, w).K.params[1] == w
    with pytest.raises(ValueError, match=r"code of Edited has changed.*k\(.*\) was .* is now"):
        reopen(rough, smooth, x, w)


@pytest.mark.parametrize(
    "after",
    [
        lambda x1, x2, h, w: rough(x1, x2, h, 1 / w),  # the same at w = 1
        lambda x1, x2, h, w: rough(x1, x2, h, w) + 1e-4 * (x1 == x2),
        lambda x1, x2, h, w: rough(x1, x2, h, w) * (abs(x1 - x2) < 10.1),  # only beyond the data
        lambda x1, x2, h, w: rough(x1, x2, h, w) * ((x1 < 9) == (x2 < 9)),
        lambda x1, x2, h, w: rough(x1, x2, h, w) * np.nan,
        lambda x1, x2, h, w: rough(x1, x2, h),
    ],
)
def test_a_slight_or_breaking_change_is_refused(reopen, after):
    with pytest.raises(ValueError, match="has changed"):
        reopen(rough, after, GRID)


def test_a_large_term_does_not_hide_a_change_in_a_small_one(reopen):
    def with_trend(k):
        return lambda x1, x2, h, w: x1 * x2 + k(x1, x2, h, w)

    with pytest.raises(ValueError, match="has changed"):
        reopen(with_trend(rough), with_trend(smooth), 1000 + GRID)


def test_a_column_of_labels_does_not_hide_a_change(reopen):
    def by_group(k):
        def grouped(x1, x2, h, w):
            same = np.eye(3)[x1[..., 1].astype(int), x2[..., 1].astype(int)]
            return k(x1[..., 0], x2[..., 0], h, w) * same * (x1[..., 1] == x2[..., 1])

        return grouped

    x = np.column_stack([GRID, np.arange(30) % 3])
    for data in x, None:
        assert reopen(by_group(rough), by_group(rough), data, 1e-4).K.params[1] == 1e-4
    with pytest.raises(ValueError, match="has changed"):
        reopen(by_group(rough), by_group(smooth), x, 1e-4)


def expanded(x1, x2, h, w):
    return h**2 * np.exp(-np.sqrt(abs(x1**2 + x2**2 - 2 * x1 * x2)) / w)


def reordered(x1, x2, h, w):
    return h**2 * np.exp(-np.sqrt(abs(x1 * (x1 - 2 * x2) + x2**2)) / w)


def single(x1, x2, h, w):
    return h**2 * np.exp(np.float32(-abs(x1 - x2) / w))


@pytest.mark.parametrize(
    ("before", "after", "x"),
    [
        (rough, lambda x1, x2, h, w: h * h / np.exp(abs(x1 - x2) * (1 / w)), GRID),
        (rough, lambda x1, x2, h, w: rough(x1 / w, x2 / w, h, 1), 2460000 + GRID),
        (expanded, reordered, 100 + GRID),
        (single, lambda *given: single(*given) * (1 + 2.0**-22), GRID),
        (
            lambda x1, x2, h, w: np.cos((x1 - x2) / w),
            lambda x1, x2, h, w: np.cos(x1 / w - x2 / w),
            1e7 * GRID,
        ),
    ],
)
def test_other_rounding_is_no_change(reopen, before, after, x):
    assert reopen(before, after, x, 0.7).K.params[1] == 0.7


def test_a_change_can_be_accepted(reopen):
    K = reopen(rough, smooth, GRID, 2, check_kernels=False).K
    assert_close(K([0], [1]) - K([0], [1e3]), [[1.5**2 * np.exp(-0.25)]], 1e-3)


def test_a_kernel_that_cannot_be_evaluated_is_still_saved(reopen):
    assert reopen(lambda *given: 1 / 0, rough, GRID, 2).K.params[1] == 2


class Counting(gp.FormulaKernel):
    power = 1

    def formula(self, x1, x2, h):
        self.calls.append(x1.shape)
        return h * np.exp(-(abs(x1 - x2) ** self.power))


@pytest.mark.parametrize("kind", [gp.GP, gp.SparseGP])
def test_a_part_is_checked_on_its_own_columns_and_left_as_it_was(kind, path, monkeypatch):
    part = Counting(columns="b")
    part.calls = []
    x, y = scattered(10, 3)
    K = gp.ProductKernel(gp.RBFKernel(), part, columns=["c", "b"])
    loaded = reloaded(kind(K, pd.DataFrame(x, columns=list("abc")), y, s=0.1), path)
    assert loaded.K.parts[1].calls == part.calls == [] and loaded.K.parts[1].h == 1
    monkeypatch.setattr(Counting, "power", 1.5)
    with pytest.raises(ValueError, match="code of Counting has changed"):
        gp.load(path)


def test_a_damaged_probe_is_not_taken_for_a_changed_kernel(path):
    sine_model(kernel=ClassicRBF()).save(path)
    edit(path, lambda h, m: m.update({h["objects"][0]["probe"]["values"]["array"]: np.ones(3)}))
    with pytest.raises(ValueError, match=r"damaged.*probe"):
        gp.load(path)
