"""Kernels on turned axes and on a sphere."""

import mpmath as mp
import numpy as np
import pandas as pd
import pytest

import gp
from tests.strategies import assert_matrices_close, covariance, differentiate
from tests.support import ClassicRBF, assert_close, assert_matches_textbook, differences


class Cauchy(gp.FormulaKernel):
    def formula(self, x1, x2, h, w):
        return h**2 / (1 + (((x1 - x2) / w) ** 2).sum(axis=-1))


def turned(point, angle):
    z = mp.mpc(*point) * mp.expj(-angle)
    return [z.real, z.imag]


def in_space(point, radius):
    east, north = map(mp.radians, point)
    return [radius * mp.cos(north) * f(east) for f in (mp.cos, mp.sin)] + [radius * mp.sin(north)]


def assert_derivatives(K, entry, x1, x2):
    for order, method in enumerate([K, K.jacobian, K.hessian]):
        assert_matrices_close(method(x1, x2), differentiate(entry, K.params, x1, x2, order), 1e-10)


@pytest.mark.parametrize(
    "k",
    [
        *(gp.MaternKernel(1.3, [2, 0.7], nu) for nu in (0.5, 1.5, 2.5)),
        gp.GaussianKernel(1.3, [2, 0.7]) + gp.LinearKernel(0.5, columns=1),
        gp.CosineKernel(2, 1.7, columns=0) * gp.RBFKernel(1, 2, columns=1),
        gp.ExpSineSquaredKernel(1, 0.8, 3),
        gp.SHOKernel(1, 3, 2),
    ],
    ids=repr,
)
def test_a_rotated_kernel_is_the_kernel_of_turned_points(k):
    x = np.random.default_rng(0).uniform(-1, 1, (4, 2))

    def entry(a, b, theta):
        return covariance(k, turned(a, theta[-1]), turned(b, theta[-1]), theta[:-1])

    assert_derivatives(k.rotated(0.6), entry, x[:2], x[1:])


@pytest.mark.parametrize("k", [gp.MaternKernel(2, 300, 0.5), gp.RationalQuadraticKernel(1, 400, 2)])
def test_a_kernel_on_a_sphere_is_the_kernel_of_the_chord(k):
    x = np.array([[179.5, 10], [-179, 11], [20, 89], [-160, 88.5], [181, 9]])

    def entry(a, b, theta):
        return covariance(k, in_space(a, 6371), in_space(b, 6371), theta)

    assert_derivatives(k.on_sphere(), entry, x[:3], x[1:])


def test_a_pole_is_one_point_and_longitudes_wrap():
    K = gp.MaternKernel(w=1, nu=0.5).on_sphere()
    a, b = [[0, 90], [33, -90], [180, 5], [350, 0]], [[117, 90], [-5, -90], [-180, 5], [-10, 0]]
    assert_close(K(a, b), np.eye(4))


def test_far_from_the_origin_turning_keeps_the_digits_of_a_difference():
    K, x = gp.RBFKernel(w=[1, 0.3]).rotated(0.4), np.array([[0, 0], [0.5, 0.25]])
    assert_close(K(x + 2.0**40, x + 2.0**40), K(x, x), 1e-14)


def test_a_formula_gets_the_new_coordinates():
    x = np.random.default_rng(0).uniform(-1, 1, (5, 2))
    same = gp.RationalQuadraticKernel(2, np.array([1, 3]) / np.sqrt(2), 1)
    assert_close(Cauchy(2, [1, 3]).rotated(0.5)(x, x), same.rotated(0.5)(x, x))
    same = gp.RationalQuadraticKernel(2, 90 / np.sqrt(2), 1)
    assert_close(Cauchy(2, 90).on_sphere()(x, x), same.on_sphere()(x, x))
    gp.check_kernel(Cauchy(2, [1, 3]).rotated(0.5), x)


def test_the_columns_are_the_kernels_own_in_its_order():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(0, 2, (6, 3)), columns=["lat", "t", "lon"]).assign(site="a")
    x, time = frame[["lon", "lat"]].to_numpy(), gp.RBFKernel(columns="t")
    for w, change in ([1, 3], lambda k: k.rotated(0.5)), (200, lambda k: k.on_sphere()):
        expected = change(gp.MaternKernel(w=w))(x, x) * time(frame, frame)
        inner = change(gp.MaternKernel(w=w, columns=["lon", "lat"]))
        outer = gp.SumKernel(change(gp.MaternKernel(w=w)), columns=["lon", "lat"])
        for K in inner * time, time * outer:
            assert_close(K(frame, frame), expected)
            assert_close(eval(repr(K), vars(gp))(frame, frame), expected)


def test_turns_add_up_and_the_part_keeps_its_identity():
    k, x = gp.RBFKernel(w=[1, 3]), np.random.default_rng(0).uniform(0, 2, (4, 2))
    twice, once = k.rotated(0.2).rotated(0.5), k.rotated()
    k.w, once.angle = [2, 0.5], 0.7
    assert_close(twice(x, x), once(x, x))
    assert once.params.tolist() == [1, 2, 0.5, 0.7]


@pytest.mark.parametrize("K", [gp.MaternKernel(1, [2, 1]).rotated(1), gp.RBFKernel().on_sphere(60)])
def test_a_model_has_the_textbooks_answers_and_slopes(K):
    x = np.random.default_rng(0).uniform(0, 4, (30, 2))
    model, xo = gp.GP(K, x, np.sin(x.sum(axis=1)), 0.2), x[:3] + 0.1
    assert_matches_textbook(model, xo)
    expected = differences(lambda move: model.mean(xo + move), np.zeros(2)).T
    assert_close(model.dm_dx(xo), expected, 1e-7)


def test_a_fit_finds_a_direction_without_starting_values():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 5000, (150, 2)) + 4e6
    y = gp.GP(gp.MaternKernel(3, [3000, 500]).rotated(2.2)).sample(x, rng=rng).ravel()
    K = gp.MaternKernel(w=[1, 1]).rotated()
    result = gp.GP(K, x, y + 0.1 * rng.standard_normal(150)).fit()
    w = K.get_param("w")
    assert result.converged and abs((K.angle + np.pi / 2 * w.argmax()) % np.pi - 2.2) < 0.1
    assert 4 < w.max() / w.min() < 9


@pytest.mark.parametrize("centre", [(180, 0), (0, 90)])
@pytest.mark.parametrize("n", [20, 100])
def test_a_fit_is_the_same_across_the_date_line_and_at_a_pole(centre, n):
    from scipy.spatial.transform import Rotation

    rng = np.random.default_rng(0)
    x = rng.uniform(-0.5, 0.5, (n, 2))
    y = np.sin(6 * x[:, 0]) * np.cos(4 * x[:, 1]) + 0.05 * rng.standard_normal(n)
    turn = Rotation.from_euler("yz", [-centre[1], centre[0]], degrees=True)
    a, b, c = turn.apply(np.array([in_space(point, 1) for point in x], dtype=float)).T
    moved = np.degrees([np.arctan2(b, a), np.arcsin(c)]).T
    here, there = (gp.GP(gp.MaternKernel().on_sphere(), each, y).fit() for each in (x, moved))
    np.testing.assert_allclose(there.params, here.params, rtol=0.02)
    assert "different units" not in str(there)


def test_a_latitude_beyond_a_pole_is_refused():
    K, x = gp.MaternKernel().on_sphere(), pd.DataFrame({"lon": [0, 100], "lat": [0, 50]})
    for job in (
        lambda: K([[0, 0]], [[0, 90.001]]),
        lambda: gp.GP(K, x[["lat", "lon"]], [1, 2]),
        lambda: gp.GP(K, x, [1, 2]).mean([[0, -91]]),
        lambda: gp.SparseGP(K, x, [1, 2], 0.1).mean([[0, -91]]),
    ):
        with pytest.raises(ValueError, match="latitude lies from -90 to 90"):
            job()


@pytest.mark.parametrize(
    ("build", "d", "message"),
    [
        (lambda: gp.RBFKernel().rotated(), 1, "two columns, but .* sees 1"),
        (lambda: gp.RBFKernel().rotated(), 3, "two columns, but .* sees 3"),
        (lambda: gp.RBFKernel().on_sphere(), 3, "longitude and latitude, but .* sees 3"),
        (lambda: gp.RBFKernel(w=[1, 2]).on_sphere(), 2, "one length scale"),
        (lambda: gp.RBFKernel().on_sphere(-1), 2, "radius"),
        (lambda: gp.RBFKernel().rotated(np.nan), 2, "angle"),
        (lambda: gp.RBFKernel().on_sphere().rotated(), 2, "cannot follow"),
        (lambda: ClassicRBF().rotated(), 2, "FormulaKernel"),
    ],
)
def test_what_has_no_such_geometry_is_refused(build, d, message):
    with pytest.raises(ValueError, match=message):
        gp.GP(build(), np.ones((2, d)), [0, 1])


def mean_error(K, x, neighbours):
    """Of `NeighbourGP`'s log likelihood, for a row."""
    rng = np.random.default_rng(0)
    y = gp.GP(K).sample(x, rng=rng).ravel() + 0.05 * rng.standard_normal(len(x))
    near, exact = gp.NeighbourGP(K, x, y, 0.05, neighbours=neighbours), gp.GP(K, x, y, 0.05)
    return abs(near.log_lh - exact.log_lh) / len(x)


def test_neighbours_are_sought_along_the_turned_axes():
    x = np.random.default_rng(0).uniform(0, 1, (600, 2))
    assert mean_error(gp.MaternKernel(1, [2, 0.02], 1.5).rotated(0.8), x, 12) < 0.03


def test_neighbours_are_sought_across_a_pole():
    east, north = np.random.default_rng(0).uniform(-1, 1, (2, 600))
    x = np.c_[np.degrees(np.arctan2(north, east)), 90 - np.hypot(east, north)]
    x[::2, 0] %= 360  # two conventions for the same places
    assert mean_error(gp.MaternKernel(1, 40, 1.5).on_sphere(), x, 12) < 0.03


def test_a_rotated_term_is_a_component_under_its_own_name():
    x = np.random.default_rng(0).uniform(0, 3, (12, 2))
    ridge = gp.MaternKernel(w=[1, 2], name="ridge").rotated(0.4)
    model = gp.GP(ridge + gp.RBFKernel(), x, np.sin(x[:, 0]), s=0.1)
    expected = ridge(x, x) @ np.linalg.solve(model.K(x, x) + 0.01 * np.eye(12), model.y)
    np.testing.assert_allclose(model.mean(x, component="ridge"), expected, 1e-9)
