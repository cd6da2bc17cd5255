"""Parameters and settings under scikit-learn's nested names."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gp
from gp import MaternKernel, RBFKernel
from gp.sklearn import EvidenceRegressor, GPRegressor
from tests.support import ClassicRBF, assert_close, scattered

X = np.array([0.0, 0.4, 1.5])


class Polynomial(gp.FormulaKernel):
    def __init__(self, degree=2, **keywords):
        super().__init__(**keywords)
        self.degree, self._divisor = degree, 2.0**degree

    def formula(self, x1, x2, h):
        return h**2 * (1 + x1 * x2) ** self.degree / self._divisor


class Power(gp.Kernel):
    """Its constructor cannot be called again, as it does not keep h."""

    def __init__(self, h, power=1):
        self.params, self.power = np.array([h], dtype=float), power

    def K(self, x1, x2):
        return self.params[0] * np.outer(x1, x2) ** self.power


class Warped(gp.Kernel):
    def __init__(self, base):
        self.base = base

    params = property(lambda self: self.base.params, lambda self, new: self.base._assign(new))

    def K(self, x1, x2):
        return self.base(np.exp(x1), np.exp(x2))


def seasons(nu=2.5, period=7, w=1):
    shared = MaternKernel(nu=nu)
    season = (shared * gp.CosineKernel(period=period)).named("season")
    return RBFKernel(w=w, name="trend") + season + shared


@pytest.mark.parametrize(
    ("kernel", "changes", "expected"),
    [
        (MaternKernel(2, name="a"), {"nu": 0.5, "w": 3}, MaternKernel(2, 3, 0.5, name="a")),
        (MaternKernel(columns=[0, 1]), {"w": [1, 2]}, MaternKernel(w=[1, 2], columns=[0, 1])),
        (RBFKernel(2, [1, 2]), {"w": 3, "columns": 1}, RBFKernel(2, 3, columns=1)),
        (RBFKernel(2, [1, 2]), {"w": np.array([3, 4])}, RBFKernel(2, [3, 4])),
        (gp.PRMLKernel(), {"theta2": 0}, gp.PRMLKernel(1, 1, 0)),
        (2 * MaternKernel(), {"factor": 3, "nu": 1.5}, 3 * MaternKernel(nu=1.5)),
        (seasons(), {"trend__w": 2, "season__cosine__period": 3}, seasons(period=3, w=2)),
        (seasons(), {"nu": 0.5, "season__period": 3}, seasons(0.5, 3)),
        (RBFKernel() + RBFKernel(), {"rbf_2__h": 2}, RBFKernel() + RBFKernel(2)),
    ],
)
def test_setting_gives_the_kernel_that_the_constructor_would(kernel, changes, expected):
    model = clone(GPRegressor(kernel)).set_params(**{f"kernel__{k}": changes[k] for k in changes})
    assert repr(model.kernel) == repr(expected) != repr(kernel)
    assert kernel.set_params(**expected.get_params()) is kernel
    assert repr(kernel) == repr(expected)


def test_a_users_kernel_keeps_its_parameters_when_a_setting_changes():
    formula = Polynomial(h=3, name="mine").set_params(degree=3)
    assert_close(formula(X, X), 9 * (1 + np.outer(X, X)) ** 3 / 8)
    assert formula.get_params() == {"degree": 3, "h": 3, "name": "mine", "columns": None}
    assert_close(Power(2).set_params(power=2)(X, X), 2 * np.outer(X, X) ** 2)
    assert_close(Power(2).set_params(theta0=5)(X, X), 5 * np.outer(X, X))
    assert_close(ClassicRBF().set_params(theta1=2)(X, X), RBFKernel(1, 2)(X, X))
    warped = Warped(MaternKernel(2)).set_params(base__nu=0.5, base__w=3)
    assert_close(warped(X, X), MaternKernel(2, 3, 0.5)(np.exp(X), np.exp(X)))
    assert warped.set_params(base=RBFKernel(4, 5)).params.tolist() == [4, 5]


def test_names_follow_param_names_and_a_shared_part_is_listed_once():
    K = seasons()
    found = GPRegressor(K).get_params()
    values = [found["kernel__" + name.replace(".", "__")] for name in K.param_names]
    assert values == K.params.tolist()
    assert [name for name in found if name.endswith("nu")] == ["kernel__season__matern__nu"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"w": 2}, "ambiguous.*trend__w"),
        ({"trend__nu": 2}, "no 'trend__nu'.*season__matern__nu"),
        ({"trend": RBFKernel()}, "no 'trend'"),
        ({"nu": 2}, "nu must be"),
        ({"period": -1}, "period"),
        ({"period": [1, 2]}, "period"),
        ({"season__columns": 0.5}, "columns"),
    ],
)
def test_a_refused_value_changes_nothing(changes, message):
    K = seasons()
    with pytest.raises(ValueError, match=message):
        K.set_params(trend__h=5, **changes)
    assert repr(K) == repr(seasons())


def test_a_search_scores_each_setting_and_leaves_the_kernel_alone():
    def pipeline(kernel):
        return make_pipeline(StandardScaler(), GPRegressor(kernel, s=0.1, optimize=False))

    (x, y), K, folds = scattered(20, 1), seasons(), KFold(2, shuffle=True, random_state=0)
    grid = {"gpregressor__kernel": [K], "gpregressor__kernel__nu": [0.5, 1.5]}
    search = GridSearchCV(pipeline(K), grid, cv=folds).fit(x, y)
    scores = [cross_val_score(pipeline(seasons(nu)), x, y, cv=folds).mean() for nu in (0.5, 1.5)]
    assert_close(search.cv_results_["mean_test_score"], scores)
    assert repr(K) == repr(seasons())


@pytest.mark.parametrize("changes", [{"nu": 0.5}, {"factor": 3}, {"columns": 1}])
def test_a_model_notices_a_change_of_setting(changes):
    model = gp.GP(2 * MaternKernel(), *scattered(6, 2), 0.1)
    before = model.log_lh
    model.K.set_params(**changes)
    assert model.log_lh == gp.GP(model.K, model.x, model.y, 0.1).log_lh != before


def test_a_search_reaches_into_a_basis_and_leaves_it_alone():
    (x, y), basis = scattered(30, 1), gp.PolynomialBasis(1)
    model = EvidenceRegressor(basis, alpha=1, beta=100)
    search = GridSearchCV(model, {"basis__degree": [1, 3]}, cv=2).fit(x, x[:, 0] ** 3 + 0.1 * y)
    assert search.best_estimator_.get_params()["basis__degree"] == 3
    assert model.set_params(basis__degree=2).basis.degree == 2
    assert basis.degree == 1
    with pytest.raises(ValueError, match="no 'order'"):
        model.set_params(basis__order=2)
    with pytest.raises(ValueError, match="as kernel is None"):
        GPRegressor().set_params(kernel__nu=0.5)
