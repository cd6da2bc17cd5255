import io
import json
import os
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gp
from gp.storage import archive
from tests.support import ClassicRBF, assert_close, noisy_sine, sine_model

FIXTURES = Path(__file__).parent / "data"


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


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


def reloaded(model, path):
    model.save(path)
    return gp.load(path)


def answers(model, xo):
    if isinstance(model, gp.GPRegression):
        return [model.log_lh, *model.predict(xo, return_std=True)]
    return [model.log_lh, model.mean(xo), model.var(xo), model.dloglh_dtheta, model.params]


def assert_same(loaded, model, xo):
    assert type(loaded) is type(model)
    for got, expected in zip(answers(loaded, xo), answers(model, xo), strict=True):
        np.testing.assert_array_equal(got, expected)


def edit(path, change):
    with np.load(path) as file:
        members = dict(file)
    header = json.loads(members["gp_model"].item())
    change(header, members)
    np.savez(path, **members | {"gp_model": json.dumps(header)})


# ---- What survives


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


# ---- Writing


@pytest.mark.parametrize("form", [str, Path])
@pytest.mark.parametrize("name", ["model", "Größe 1.gp", "m" * 255])
def test_the_path_is_used_exactly(form, name, tmp_path):
    assert reloaded(sine_model(), form(tmp_path / name)).s == 0.1
    assert os.listdir(tmp_path) == [name]


@pytest.mark.parametrize("failure", [OSError("disk full"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file(failure, path, monkeypatch):
    def fail(file, **members):
        file.write(b"half")
        raise failure

    path.write_bytes(b"old")
    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(type(failure)):
        sine_model().save(path)
    assert path.read_bytes() == b"old" and os.listdir(path.parent) == [path.name]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and modes")
def test_overwriting_keeps_links_and_permissions(tmp_path, path):
    path.touch(0o600)
    (link := tmp_path / "latest").symlink_to(path)
    sine_model().save(link)
    assert link.is_symlink() and gp.load(path).s == 0.1 and path.stat().st_mode & 0o777 == 0o600


def test_a_bad_destination_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent.model"):
        sine_model().save(tmp_path / "absent" / "model")
    with pytest.raises(IsADirectoryError):
        sine_model().save(tmp_path)


def holding(value):
    model = sine_model(kernel=gp.RBFKernel() + (kernel := ClassicRBF()))
    kernel.extra = value
    return model


def half_replaced():
    model = sine_model()
    model.x = [1, 2]
    return model


def cyclic():
    items = []
    items.append(items)
    return holding(items)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: gp.GP(gp.RBFKernel(), prior_mean=[1, np.sin]), r"mean\[1\]: it is a function"),
        (lambda: gp.EvidenceApproximation(lambda x: x[:, None], [1], [1]), "basis: .* function"),
        (lambda: gp.EvidenceApproximation(lambda x: x[:, None], [1], [1]).to_gp(), "is a function"),
        (lambda: holding({"f": np.exp}), r"ClassicRBF.extra\['f'\]: it is a function"),
        (lambda: holding(np.array([None])), "of type ndarray"),
        (lambda: holding(io.StringIO()), "of type StringIO"),
        (lambda: type("Mine", (gp.GP,), {})(gp.RBFKernel()), "not subclasses"),
        (half_replaced, "x has 2 rows but y has 40"),
        (cyclic, "refers back"),
    ],
)  # fmt: skip
def test_what_cannot_come_back_is_refused_before_any_write(build, message, path):
    with pytest.raises(ValueError, match=message):
        build().save(path)
    assert not os.listdir(path.parent)


# ---- Bad files


def test_every_truncation_is_reported(path):
    sine_model(3).save(path)
    whole = path.read_bytes()
    for size in [*range(6), *range(6, len(whole), 37), len(whole) - 1]:
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match=r"model\.npz.*truncated"):
            gp.load(path)


def test_a_flipped_bit_is_reported_or_harmless(path):
    (model := sine_model(3)).save(path)
    whole, reports = path.read_bytes(), []
    places = [*range(0, len(whole) - 200, 13), *range(len(whole) - 200, len(whole))]
    for i in places:
        path.write_bytes(whole[:i] + bytes([whole[i] ^ 1 << i % 8]) + whole[i + 1 :])
        try:
            loaded = gp.load(path)
        except ValueError as error:
            reports.append(str(error))
        else:
            assert_same(loaded, model, [1])
    assert len(reports) > len(places) / 2 and all("damaged" in report for report in reports)


@pytest.mark.parametrize(
    "write",
    [
        lambda file: file.write(b"x,y\n1,2\n"),
        lambda file: pickle.dump(sine_model(), file),
        lambda file: np.save(file, [1.0]),
        lambda file: np.savez(file, x=[1.0]),
        lambda file: np.savez(file),
    ],
)
def test_a_foreign_file_is_reported(write, path):
    with path.open("wb") as file:
        write(file)
    with pytest.raises(ValueError, match="not a model saved by gp"):
        gp.load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda h, m: h.update(version=archive.VERSION + 1, objects=None), "newer than this gp"),
        (lambda h, m: h["objects"][0].update(type="FutureKernel"), "FutureKernel.*newer gp"),
        (lambda h, m: h.update(version="1"), "damaged"),
        (lambda h, m: h.update(objects=[]), "damaged"),
        (lambda h, m: h.update(objects=h["objects"][:1]), "not a saved model"),
        (lambda h, m: h["objects"][0]["fields"].update(w=-1), "damaged.*w must be"),
        (lambda h, m: m.update(array_0=np.ones((40, 2))), "damaged.*x has shape"),
        (lambda h, m: m.update(array_1=np.ones(3)), "damaged.*40 rows but y has 3"),
        (lambda h, m: m.update(array_1=np.full(40, np.nan)), "damaged.*finite"),
        (lambda h, m: m.update(array_1=np.ones(40, object)), "damaged.*allow_pickle"),
    ],
)
def test_contents_are_checked(change, message, path):
    sine_model().save(path)
    edit(path, change)
    with pytest.raises(ValueError, match=message):
        gp.load(path)


# ---- Finding custom classes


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
