"""Saving noise objects and formula means, and noticing that a formula has changed."""

import numpy as np
import pytest

import gp
from tests.models.parts import MEANS, NOISES, Reference, table
from tests.storage.files import assert_same, edit, reloaded
from tests.support import assert_close, noisy_sine

X, Y = noisy_sine()


@pytest.mark.parametrize("kind", [gp.GP, gp.SparseGP])
@pytest.mark.parametrize(("mean", "noise"), list(zip(MEANS, NOISES, strict=True)))
def test_every_mean_and_noise_comes_back_the_same(kind, mean, noise, path):
    model = Reference([mean, "decay"], noise, errors=True).model(kind)
    model.prior_mean = [*model.prior_mean, "constant"]
    loaded, new = reloaded(model, path), table(5, 1)
    assert_same(loaded, model, new)
    assert (repr(loaded), loaded.param_names) == (repr(model), model.param_names)
    assert_close(loaded.var(new, noise=True), model.var(new, noise=True), 0)


@pytest.mark.parametrize("kind", [gp.GroupNoise, gp.VaryingNoise])
def test_a_noise_keeps_its_name_without_data(kind, path):
    model = gp.GP(gp.RBFKernel(), s=kind([0, 1], [2, 3], name="jitter", columns="run"))
    assert repr(reloaded(model, path)) == repr(model)


def defined(base, formula, **domains):
    """As when a notebook's cell is run again."""
    members = {"formula": formula, "domains": domains, "__module__": __name__}
    globals()["Edited"] = type("Edited", (base,), members)
    return globals()["Edited"]


def holding(part, *data):
    if isinstance(part, gp.Kernel):
        return gp.GP(part, *data, s=0.5)
    if isinstance(part, gp.FormulaNoise):
        return gp.GP(gp.RBFKernel(), *data, s=part)
    return gp.GP(gp.RBFKernel(), *data, s=0.5, prior_mean=part)


@pytest.mark.parametrize("base", [gp.FormulaMean, gp.FormulaNoise])
@pytest.mark.parametrize(("data", "columns"), [((X, Y), None), ((), None), ((), "t")])
@pytest.mark.parametrize(
    ("after", "message"),
    [
        (lambda _, x, a, w: a * np.exp(-x / w) * 1.001, r"formula\(.*\) was"),
        (lambda _, x, a, w: a * np.exp(-x * w), "at 0.875 times"),
        (lambda _, x, a, w: x.upper(), "it now fails with AttributeError"),
    ],
)
def test_a_changed_formula_is_refused(base, data, columns, after, message, path):
    before = defined(base, lambda _, x, a, w: a * np.exp(-x / w))
    holding(before(2, 1, columns=columns), *data).save(path)
    defined(base, after)
    with pytest.raises(ValueError, match=f"(?s)the code of Edited has changed.*{message}"):
        gp.load(path)


def test_a_change_that_is_meant_can_be_accepted(path):
    holding(defined(gp.FormulaMean, lambda _, x, a: a * x)(2), X, Y).save(path)
    defined(gp.FormulaMean, lambda _, x, a: a + x)
    assert gp.load(path, check_kernels=False).mean([3], component="prior_mean") == 5


@pytest.mark.parametrize("base", [gp.FormulaMean, gp.FormulaKernel])
@pytest.mark.parametrize(
    ("domain", "value"),
    [
        ("real", 0),
        ("real", -1),
        ("location", 0),
        ((0, 1), 0),
        ((0, 1), 1),
        ((1, None), 1),
        ((-1, 0), 0),
    ],
)
def test_a_change_that_the_saved_value_hides_shows_in_any_domain(base, domain, value, path):
    def of(shape):
        if base is gp.FormulaMean:
            return defined(base, lambda _, x, c: shape(c) * x, c=domain)
        return defined(base, lambda _, a, b, c: np.exp(shape(c) - abs(a - b)), c=domain)

    model = holding(of(lambda c: c)(value), X, Y)
    assert_same(reloaded(model, path), model, X[:3])
    of(lambda c: c**3)
    with pytest.raises(ValueError, match="has changed"):
        gp.load(path)


def test_at_julian_dates_a_rearranged_formula_passes_and_a_small_change_does_not(path):
    def wave(formula):
        return defined(gp.FormulaMean, formula, t0="location")

    before = wave(lambda _, x, P, t0: np.sin(2 * np.pi * (x - t0) / P))
    holding(before(31.7, 2_450_003.3), X + 2_450_000, Y).save(path)
    wave(lambda _, x, P, t0: np.sin(2 * np.pi * x / P - 2 * np.pi * t0 / P))
    assert gp.load(path).prior_mean.P == 31.7
    wave(lambda _, x, P, t0: np.sin(2 * 3.1415 * (x - t0) / P))
    with pytest.raises(ValueError, match="has changed"):
        gp.load(path)


def test_a_file_is_checked_as_any_input_is(path):
    for change, message in [
        (lambda fields: fields.update(groups=["a", "b", "c"]), "no group 'east'"),
        (lambda fields: fields.update(s=[1, -1, 1]), "s must be"),
    ]:
        Reference([], "labels").model().save(path)
        edit(path, lambda header, _, change=change: change(header["objects"][1]["fields"]))
        with pytest.raises(ValueError, match=message):
            gp.load(path)


def test_a_subclass_of_built_in_noise_is_refused_before_anything_is_written(path):
    class Mine(gp.GroupNoise):
        pass

    with pytest.raises(ValueError, match="must be a FormulaNoise, and Mine is not"):
        gp.GP(gp.RBFKernel(), s=Mine([0, 1])).save(path)
    assert not path.exists()
