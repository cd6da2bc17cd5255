"""What holds for every kernel, and after any sequence of edits."""

import contextlib
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from gp import GP
from tests.strategies import kernel_trees
from tests.support import ask, assert_close, assert_matches_textbook, differences, scattered

VALUES = st.floats(0.5, 2)
QUESTIONS = [
    *("log_lh", "dloglh_dtheta", "d2loglh_dtheta2", "Kxx", "Kxx_J", "Lxx", "inv_Kxx", "inv_Kxx_y"),
    *("mean", "var", "cov", "dm_dtheta", "Kxox", "mean_coef", "mean_coef_cov", "loo"),
]


@st.composite
def models(draw, sizes):
    """A model whose noise keeps it well conditioned, and three new points."""
    d = draw(st.integers(1, 3))
    K, (x, y) = draw(kernel_trees(d)), scattered(draw(sizes), d, draw(st.integers(0, 99)))
    s = draw(VALUES) * np.sqrt(K.diag(x).max())
    return GP(K, x, y, s), scattered(3, d, seed=100)[0]


@given(models(st.sampled_from([2, 9, 64, 70])))
def test_any_model_agrees_with_the_textbook_and_with_scipy(drawn):
    model, xo = drawn
    assert_matches_textbook(model, xo)
    assert_close(model.log_lh, stats.multivariate_normal(cov=model.Kxx).logpdf(model.y))


@given(models(st.integers(2, 6)), st.integers(0, 99))
def test_any_objective_has_the_slope_and_curvature_of_its_values(drawn, seed):
    f = drawn[0].objective()
    direction = np.random.default_rng(seed).uniform(-1, 1, (1, len(f.x0)))
    for value, derivative in ((f.fun, f.jac), (f.jac, f.hess)):
        exact = derivative(f.x0)
        along = differences(lambda t, value=value: value(f.x0 + t @ direction), np.zeros(1), 1e-4)
        assert abs(direction @ exact - along).max() <= 1e-7 * abs(exact).max()


@given(models(st.integers(2, 20)))
def test_the_order_of_the_rows_does_not_matter(drawn):
    model, xo = drawn
    backwards = GP(model.K, model.x[::-1], model.y[::-1], model.s)
    for name in ("log_lh", "dloglh_dtheta", "d2loglh_dtheta2", "mean", "cov"):
        assert_close(ask(backwards, name, xo), ask(model, name, xo))


class Edits:
    """Each method changes a model in one way, and keeps a separate record of its data and noise."""

    def __init__(self, draw):
        self.draw, self.s, self.yerr, self.prior_mean = draw, 1.0, None, None
        self.extended = False
        self.x, self.y = scattered(5, 2)
        self.model = GP(draw(kernel_trees(2, max_leaves=3)), self.x, self.y, self.s)

    def _parameter(self):
        return self.draw(st.sampled_from(self.model.K.param_names)), self.draw(VALUES)

    def _data(self):
        self.x, self.y = scattered(self.draw(st.integers(1, 6)), 2, self.draw(st.integers(0, 9)))
        return self.x, self.y

    def noise(self):
        self.model.s = self.s = self.draw(VALUES)

    def all_params(self):
        self.model.params = params = self.model.params * 1.1
        self.s = params[-1]

    def by_name(self):
        self.model.set_param(*self._parameter())

    def through_a_part(self):
        part = self.model.K
        while hasattr(part, "parts"):
            part = self.draw(st.sampled_from(part.parts))
        part.params = part.params * self.draw(VALUES)

    def through_a_shallow_copy(self):
        self.model.copy(deep=False).set_param(*self._parameter())

    def of_a_deep_copy(self):
        self.model.copy().set_param(*self._parameter())

    def kernel(self):
        self.model.K = self.draw(kernel_trees(2, max_leaves=2))

    def x_then_y(self):
        self.model.x, self.model.y = self._data()
        self.errors()

    def errors(self):
        self.yerr = np.linspace(0, 1, len(self.x)) if self.draw(st.booleans()) else None
        self.model.yerr = self.yerr

    def mean(self):
        means = [None, 2.0, "constant", [1.0, "constant"]]
        self.model.prior_mean = self.prior_mean = self.draw(st.sampled_from(means))

    def appended(self):
        x, y = scattered(self.draw(st.integers(0, 3)), 2, self.draw(st.integers(10, 19)))
        self.model.append(x, y, None if self.yerr is None else 0.5)
        self.x, self.y, self.extended = np.vstack([self.x, x]), np.append(self.y, y), True
        if self.yerr is not None:
            self.yerr = np.append(self.yerr, [0.5] * len(y))

    def appended_to_a_shallow_copy(self):
        self.model.copy(deep=False).append([0, 0], 1, None if self.yerr is None else 0.5)

    def refused_point(self):
        with pytest.raises(ValueError, match="yerr"):
            self.model.append([0, 0], 1, 0.5 if self.yerr is None else None)

    def only_x(self):
        self.model.x = self.x = self.x / 2

    def only_y(self):
        self.model.y = self.y = self.y + 1

    def data(self):
        self.model.set_data(*self._data())
        self.yerr = None

    def refused(self):
        with contextlib.suppress(ValueError):
            self.model.params = np.append(self.model.K.params * 2, -1)

    def dropped(self):
        delattr(self.model, self.draw(st.sampled_from(["Kxx", "Lxx", "log_lh"])))

    def pickled(self):
        self.model = pickle.loads(pickle.dumps(self.model))


@given(st.data())
def test_an_edited_model_always_equals_one_freshly_built(data):
    edits, xo = Edits(data.draw), scattered(2, 2, seed=100)[0]
    names = [name for name in vars(Edits) if not name.startswith("_")]
    questions = data.draw(st.lists(st.sampled_from(QUESTIONS), min_size=2, max_size=4, unique=True))
    for name in data.draw(st.lists(st.sampled_from(names), min_size=4, max_size=10)):
        getattr(edits, name)()
        fresh = GP(edits.model.K.copy(), edits.x, edits.y, edits.s, yerr=edits.yerr)
        fresh.prior_mean = edits.prior_mean
        tolerance = 1e-8 if edits.extended else 0  # an extended factor rounds differently
        for question in questions:
            actual, expected = (ask(each, question, xo) for each in (edits.model, fresh))
            assert_allclose(actual, expected, rtol=tolerance, atol=tolerance / 1000)
