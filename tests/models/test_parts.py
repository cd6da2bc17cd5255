"""Means and noise objects in every kind of model, against plain NumPy."""

import copy
import pickle

import numpy as np
import pytest

import gp
from tests.models.parts import MEANS, NOISES, SITES, Decay, Growing, Reference, table
from tests.support import assert_close

KINDS = ["dense", "statespace", "sparse"]


@pytest.fixture(params=KINDS)
def build(request):
    """Makes a reference's model. With the data as inducing points, a sparse one is exact."""
    if request.param == "sparse":
        return lambda reference: reference.model(gp.SparseGP, inducing=reference.x)
    if request.param == "statespace":
        pytest.importorskip("numba")
    return lambda reference: reference.model(solver=request.param)


@pytest.mark.parametrize("noise", NOISES)
def test_each_noise_gives_the_textbooks_answers(build, noise):
    reference = Reference([], noise)
    reference.check(build(reference))


@pytest.mark.parametrize("mean", MEANS)
def test_each_mean_gives_the_textbooks_answers(build, mean):
    reference = Reference([mean], "number")
    reference.check(build(reference))


@pytest.mark.parametrize("seed", range(8))
def test_random_combinations_give_the_textbooks_answers(build, seed):
    rng = np.random.default_rng(seed)
    means, noise = rng.choice(list(MEANS), rng.integers(1, 4)), rng.choice(list(NOISES))
    reference = Reference(means, noise, basis=seed % 2 == 0, errors=seed % 4 < 2, seed=seed)
    reference.check(build(reference))


@pytest.mark.parametrize("solver", ["dense", "statespace"])
@pytest.mark.parametrize("noise", ["labels", "varying", "growing"])
def test_appending_gives_the_model_of_all_the_rows(solver, noise):
    if solver == "statespace":
        pytest.importorskip("numba")
    reference = Reference(["orbit", "decay"], noise, basis=True, errors=True)
    order = np.argsort(reference.x.site == "east", kind="stable").to_numpy()  # a new label, last
    reference.x, reference.y = reference.x.iloc[order].reset_index(drop=True), reference.y[order]
    model = reference.model(rows=slice(8), solver=solver)
    assert np.isfinite(model.log_lh) and model._layout.labels[0] == ("north", "south")
    model.append(reference.x[8:], reference.y[8:], reference.yerr[8:])
    reference.check(model)


@pytest.mark.parametrize("noise", ["numbered", "varying", "growing"])
def test_dask_blocks_give_the_exact_models_answers(noise):
    da = pytest.importorskip("dask.array")
    frame = table(40)
    x, y = frame[["t", "run"]].to_numpy(), np.sin(frame.t.to_numpy())
    s = {
        "numbered": gp.GroupNoise([3, 7], [0.2, 0.4], columns=1),
        "varying": gp.VaryingNoise([2, 8], [0.2, 0.4], columns=0),
        "growing": Growing(0.5, -0.1, columns=0),
    }[noise]
    K, mean = gp.MaternKernel(nu=0.5, columns=0), ["constant", Decay(2, 5, columns=0)]
    blocks = da.from_array(x, (9, 2)), da.from_array(y, 9)
    sparse = gp.SparseGP(K, *blocks, s, prior_mean=mean, inducing=x)
    exact, xo = gp.GP(K, x, y, s, prior_mean=mean), x[:4] + np.array([0.1, 0])
    assert_close(sparse.log_lh, exact.log_lh)
    assert_close(sparse.dloglh_dtheta, exact.dloglh_dtheta, 1e-9)
    assert_close(sparse.d2loglh_dtheta2, exact.d2loglh_dtheta2, 1e-5)
    options = {"noise": True, "param_cov": np.eye(6)}
    assert_close(sparse.var(xo, **options), exact.var(xo, **options), 1e-9)


def test_a_prior_takes_its_labels_from_the_new_points():
    noise, x = gp.GroupNoise(SITES, [1, 2, 3], columns="site"), table(6)
    model = gp.GP(gp.RBFKernel(2, columns="t"), s=noise, prior_mean=Decay(2, 5, columns="air"))
    levels = x.site.map(dict(zip(SITES, [1, 2, 3], strict=True)))
    assert_close(model.var(x, noise=True), 4 + levels**2)
    assert_close(model.mean(x), 2 * np.exp(-x.air / 5))
    assert model.log_lh == 0
    assert not model.dloglh_dtheta.any() and not model.d2loglh_dtheta2.any()


@pytest.mark.parametrize("kind", [gp.GP, gp.SparseGP])
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_deep_copy_has_parts_of_its_own(kind, duplicate):
    reference = Reference(["decay", "offsets"], "labels")
    model = reference.model(kind)
    twin = duplicate(model)
    assert repr(twin) == repr(model)
    model.params = 2 * model.params
    assert_close(twin.log_lh, reference.log_lh(reference.params))


@pytest.mark.parametrize("kind", [gp.GP, gp.SparseGP])
def test_a_change_to_a_part_shows_at_once_in_shallow_copies_too(kind):
    reference = Reference(["decay", "offsets"], "labels")
    model, p = reference.model(kind), reference.params.copy()
    twin, (decay, offsets) = model.copy(deep=False), model.prior_mean
    for change, where, value in [
        (lambda: setattr(decay, "tau", 3), 3, 3),
        (lambda: setattr(offsets, "offset", [1, 2, 3]), slice(4, 7), [1, 2, 3]),
        (lambda: model.s.set_param("s[north]", 0.7), 8, 0.7),
        (lambda: twin.set_param("s", 0.4), slice(7, 10), 0.4),
    ]:
        assert model.log_lh == twin.log_lh
        change()
        p[where] = value
        assert_close([model.log_lh, twin.log_lh], [reference.log_lh(p)] * 2)


@pytest.mark.parametrize("kind", [gp.GP, gp.SparseGP])
def test_a_change_to_what_a_formula_captures_shows_at_once(kind):
    settings = {"origin": 0.0, "floor": np.array([0.1])}

    class Line(gp.FormulaMean):
        power = 1

        def formula(self, x, a):
            return a * (x - settings["origin"]) ** self.power

    class Floor(gp.FormulaNoise):
        def formula(self, x, s):
            return s + settings["floor"][0]

    x, K = np.linspace(0, 5, 9), gp.MaternKernel(nu=0.5)
    model = kind(K, x, np.sin(x), Floor(0.2), prior_mean=Line(0.5))
    twin = model.copy(deep=False)
    for change in [
        lambda: settings.update(origin=2.0),
        lambda: settings["floor"].fill(0.3),
        lambda: setattr(Line, "power", 2),
        lambda: setattr(model.prior_mean, "power", 3),
    ]:
        before = model.log_lh, twin.log_lh
        change()
        mean = 0.5 * (x - settings["origin"]) ** model.prior_mean.power
        expected = gp.GP(K, x, np.sin(x) - mean, 0.2 + settings["floor"][0]).log_lh
        assert_close([model.log_lh, twin.log_lh], [expected] * 2)
        assert expected != pytest.approx(before[0])


def test_names_and_repr_show_every_part():
    model = Reference(["decay", "decay"], "labels").model()
    means = ["decay.a", "decay.tau", "decay_2.a", "decay_2.tau"]
    assert model.param_names == ["h", "w", *means, "s[east]", "s[north]", "s[south]"]
    assert "s=GroupNoise(groups=['east', 'north', 'south'], s=[0.2, 0.3, 0.5])" in repr(model)
    assert "Decay(a=2.0, tau=5.0, columns='t')]" in repr(model)


def test_the_estimator_and_its_clone_use_copies_of_the_parts():
    base = pytest.importorskip("sklearn.base")
    from gp.sklearn import GPRegressor

    reference = Reference(["decay", "offsets"], "labels")
    model, new = reference.model(), table(5, 9)
    given = GPRegressor(model.K, s=model.s, prior_mean=list(model.prior_mean), optimize=False)
    fitted = [each.fit(reference.x, reference.y) for each in (base.clone(given), given)]
    expected = model.mean(new), np.sqrt(model.var(new, noise=True))
    model.params = 2 * model.params
    for each in fitted:
        assert_close(each.predict(new, return_std=True), expected)
