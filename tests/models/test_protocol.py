"""What every model promises, asked of each in the same words."""

import copy
import inspect
import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.stats import norm

import gp
from gp.models.base import Model
from tests.support import assert_close, differences, noisy_sine

X, Y = noisy_sine(40)
XO = np.array([0.3, 2.2, 4.1, 4.3, 7.7])
BASIS = gp.GaussianBasis(np.linspace(0, 10, 6), 1.5)


def kernel():
    return gp.MaternKernel(0.9, 1.7)


MODELS = {
    "dense": lambda: gp.GP(kernel(), X, Y, s=0.3, solver="dense"),
    "state space": lambda: gp.GP(kernel(), X, Y, s=0.3, solver="statespace"),
    "sparse": lambda: gp.SparseGP(kernel(), X, Y, s=0.3, inducing=X[::2]),
    "neighbours": lambda: gp.NeighbourGP(kernel(), X, Y, s=0.3, neighbours=12),
    "classes": lambda: gp.LatentGP(kernel(), X, Y + 0.5 * np.cos(9 * X) > 0, gp.Bernoulli()),
    "counts": lambda: gp.LatentGP(kernel(), X, np.rint(np.exp(1 + Y)), gp.Poisson()),
    "outliers": lambda: gp.LatentGP(kernel(), X, Y, gp.StudentT(0.3)),
    "one alpha": lambda: gp.EvidenceApproximation(BASIS, X, Y, 2, beta=9),
    "many alphas": lambda: gp.EvidenceApproximation(BASIS, X, Y, np.linspace(1, 3, 7), beta=9),
}


@pytest.fixture(params=MODELS)
def build(request):
    return MODELS[request.param]


@pytest.fixture
def model(build):
    return build()


def answers(model):
    found = model.predict(XO)
    parts = model.params, model.log_lh, model.dloglh_dtheta, model.mean(XO), model.var(XO)
    return np.hstack([*parts, found.mean, found.lower, found.upper])


def test_every_public_model_is_in_the_list():
    public = [getattr(gp, name) for name in gp.__all__]
    models = {each for each in public if inspect.isclass(each) and issubclass(each, Model)}
    assert {type(build()) for build in MODELS.values()} == models


@pytest.mark.parametrize("name", ["fit", "objective", "var", "cov", "sample", "predict", "save"])
def test_methods_take_the_arguments_of_the_exact_model(model, name):
    def arguments(kind):
        # A linear model has no kernel, and so no components.
        return [a for a in inspect.signature(getattr(kind, name)).parameters if a != "component"]

    assert arguments(type(model))[: len(arguments(gp.GP))] == arguments(gp.GP)


# The exact GP's methods that a model lacks, as the manual's table of models has them.
SLOPES = {"dm_dx", "dvar_dx", "slope_var"}
LACKING = {
    gp.GP: set(),
    gp.NeighbourGP: SLOPES,  # its mean jumps where the neighbours change
    gp.LatentGP: SLOPES,
    gp.SparseGP: {"loo", "append", *SLOPES},  # its rows may be on disk, and are never copied
    gp.EvidenceApproximation: {"append", *SLOPES},
}


def test_no_model_lacks_a_method_by_accident(model):
    lacking = {name for name in ("loo", "append", *SLOPES) if not hasattr(model, name)}
    assert lacking == LACKING[type(model)]


@pytest.mark.parametrize("name", ["dense", "neighbours", "classes", "counts", "outliers"])
def test_appending_rows_gives_the_model_of_them_all(name):
    whole, model = MODELS[name](), MODELS[name]()
    y = np.array(whole.classes)[whole.y.astype(int)] if name == "classes" else whole.y
    model.set_data(X[:30], y[:30])
    assert model.log_lh != whole.log_lh
    model.append(X[30:], y[30:])
    assert_close(answers(model), answers(whole), 1e-8)
    assert_close(model.loo(), whole.loo(), 1e-8)


def test_parameters_are_read_and_set_by_name(model):
    start = model.params
    assert len(set(model.param_names)) == len(start)
    for k, name in enumerate(model.param_names):
        assert model.get_param(name) == start[k]
        model.set_param(name, 2 * start[k])
    assert (model.params == 2 * start).all()
    with pytest.raises(AttributeError, match="nothing"):
        model.get_param("nothing")


def test_writing_to_an_answer_does_not_reach_the_model(model):
    before = answers(model)
    for array in model.params, model.mean(XO), model.var(XO):
        array += 1
    for array in model.x, model.y, model.dloglh_dtheta, model.d2loglh_dtheta2:
        assert not array.flags.writeable
    assert_close(answers(model), before)


def test_derivatives_are_those_of_the_likelihood(model):
    start, gradient, hessian = model.params, model.dloglh_dtheta, model.d2loglh_dtheta2

    def both(params):
        model.params = params
        return np.append(model.log_lh, model.dloglh_dtheta)

    slopes = differences(both, start)
    assert_close(gradient, slopes[:, 0], 1e-6)
    assert_close(hessian, slopes[:, 1:], 1e-5)


def test_answers_follow_new_parameters_and_data(build):
    used, fresh = build(), build()
    before = answers(used)
    for each in used, fresh:
        each.params = 1.3 * each.params
    assert_close(answers(used), answers(fresh), 1e-8)
    assert used.log_lh != before[len(used.params)]
    fresh = build()
    fresh.params = used.params
    for each in used, fresh:
        each.set_data(each.x[:30], each.y[:30])
    assert_close(answers(used), answers(fresh), 1e-8)


def test_a_failed_assignment_changes_nothing(model):
    before, moved = answers(model), 2 * model.params
    attempts = [
        lambda: setattr(model, "params", moved[:-1]),
        lambda: setattr(model, "params", [*moved[:-1], -1]),
        lambda: setattr(model, "params", [*moved[:-1], np.nan]),
        lambda: setattr(model, "x", np.full(len(X), np.inf)),
        lambda: setattr(model, "y", model.y[:-1]),
        lambda: model.set_param(model.param_names[-1], -1),
        lambda: model.set_data(X + 1, model.y[:-1]),
        lambda: model.set_data(X + 1, np.append(model.y[:-1], np.nan)),
        lambda: model.fit(bounds={model.param_names[0]: (2, 1)}),
    ]
    for attempt in attempts:
        with pytest.raises(ValueError):
            attempt()
        assert_close(answers(model.copy()), before, 1e-8)
        assert_close(answers(model), before, 1e-8)


def test_variances_covariances_and_draws_agree(model):
    mean, cov = model.mean(XO), model.cov(XO)
    assert mean.shape == (5,)
    assert_close(cov, cov.T)
    assert_close(np.diag(cov), model.var(XO), 1e-8)
    draws = model.sample(XO, 4000, rng=0)
    assert draws.shape == (4000, 5)
    assert (draws == model.sample(XO, 4000, rng=0)).all()
    white = np.linalg.solve(np.linalg.cholesky(cov), (draws - mean).T)
    assert abs(white.mean(axis=1)).max() < 0.1
    assert abs(np.cov(white) - np.eye(5)).max() < 0.1


def test_there_may_be_no_new_points(model):
    assert model.mean([]).shape == model.var([]).shape == model.predict([]).mean.shape == (0,)
    assert model.cov([]).shape == (0, 0)
    assert model.sample([], 2).shape == (2, 0)


def test_intervals_hold_the_mean_and_widen_with_the_level(model):
    narrow, wide = (model.predict(XO, level=level, noise=False) for level in (0.8, 0.99))
    ordered = [wide.lower, narrow.lower, narrow.mean, narrow.upper, wide.upper]
    assert (np.diff(ordered, axis=0) > 0).all()
    assert (model.predict(XO).std > narrow.std).all()
    if not isinstance(model, gp.LatentGP):  # whose predictions go through a link
        assert_close(narrow.upper, norm.ppf(0.9, model.mean(XO), np.sqrt(model.var(XO))))


def test_the_objective_is_minus_the_likelihood_and_changes_nothing_until_applied(model):
    f, start = model.objective(), model.params
    assert_close(f.fun(f.x0), -model.log_lh, 1e-8)
    u = f.x0 + 0.05
    assert_close(f.jac(u), differences(f.fun, u), 1e-6)
    assert (model.params == start).all()
    f.apply(u)
    assert_close(model.params, f.params(u))


def test_a_fit_climbs_keeps_what_is_fixed_and_leaves_the_model_at_its_result(model):
    before, name = model.log_lh, model.param_names[0]
    held = model.get_param(name)
    result = model.fit(fixed=[name], priors=None, restarts=0)
    assert (model.params == result.params).all()
    assert model.get_param(name) == held
    assert result.log_lh > before
    assert_close(model.log_lh, result.log_lh, 1e-8)
    assert name in str(result)
    predicted = result.predict(XO).mean
    model.params = 2 * model.params
    assert (result.predict(XO).mean == predicted).all()


@pytest.mark.parametrize("way", ["copy", "deepcopy", "pickle", "save"])
def test_a_copy_gives_the_same_answers_and_is_independent(model, way, path):
    before = answers(model)
    other = {
        "copy": model.copy,
        "deepcopy": lambda: copy.deepcopy(model),
        "pickle": lambda: pickle.loads(pickle.dumps(model)),
        "save": lambda: model.save(path) or gp.load(path),
    }[way]()
    assert type(other) is type(model)
    assert (other.param_names, repr(other)) == (model.param_names, repr(model))
    assert_close(answers(other), before, 1e-8)
    other.params = 2 * other.params
    assert_close(answers(model), before)


def test_the_repr_names_the_class_and_the_number_of_rows(model):
    assert type(model).__name__ in repr(model)
    assert str(len(X)) in repr(model)


def test_the_plot_draws_the_prediction_on_the_given_axes(model):
    ax = Figure().subplots()
    assert model.plot(ax) is ax
    x, y = max(ax.lines, key=lambda line: len(line.get_xdata())).get_data()
    assert_close(y, model.predict(x, noise=False).mean, 1e-8)
