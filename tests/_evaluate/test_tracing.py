"""A replay and a compiled loop give what calling the kernel gives, or leave the job to that."""

import math

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import gp
from gp._evaluate.tiles import KernelTiles, Weights
from gp._inputs import read_points
from tests._backend.gpu.kernels import KERNELS
from tests._evaluate.ways import TRACED, going
from tests.kernels.test_formula import kernel_of
from tests.kernels.test_overflow import CURVES
from tests.strategies import assert_matrices_close, kernel_trees
from tests.support import assert_close, scattered

X = np.linspace(0, 3, 19)


def operations(kernel, x1, x2):
    """Each gives its result, and the size of the terms that this is a sum of."""
    tiles, rng = KernelTiles(kernel, read_points(x1)[1]), np.random.default_rng(0)
    n, m = len(x1), len(x1 if x2 is None else x2)
    V, U = rng.normal(size=(m, 2)), rng.normal(size=(n, 1))
    W = Weights(rng.normal(size=(n, m)), U, V[:, :1])
    visited = np.triu if x2 is None else np.asarray

    def both():
        sums = tiles.contract_and_apply(x1, x2, W, V, U)
        return np.column_stack(
            [each.reshape(tiles.n_params, -1) for each in sums if each is not None]
        )

    return {
        "fill": (0, lambda: visited(tiles.fill(x1, x2))),
        "jacobian": (1, lambda: visited(tiles.fill(x1, x2, 1))),
        "apply": (0, lambda: tiles.apply(x1, x2, V)),
        "both": (1, both),
        "second": (2, lambda: tiles.contract(x1, x2, W, 2)),
    }


def assert_same_in_every_way(kernel, x1, x2, names):
    """Gives the ways that ran, for each that was asked for."""
    jobs, ran = operations(kernel, x1, x2), {way: set() for way in TRACED}
    for order, job in map(jobs.get, names):
        with going("direct"):
            expected = job()
            whole = (kernel.K, kernel.jacobian, kernel.hessian)[order](x1, x1 if x2 is None else x2)
        size = abs(whole).max(axis=(-2, -1)) + 1e-3 * abs(whole).max()
        for way in TRACED:
            with going(way) as used:
                error = abs(job() - expected)
            assert (error.reshape(*size.shape, -1).max(axis=-1) <= 2e-12 * size).all()
            ran[way] |= used
    return ran


@settings(max_examples=settings().max_examples * 3 // 4)
@given(
    data=st.data(),
    d=st.integers(1, 3),
    offset=st.sampled_from([0, 2_460_000.5]),
    shape=st.sampled_from([(16, None), (83, None), (1, 17), (70, 33)]),
    name=st.sampled_from(["fill", "jacobian", "apply", "both", "second"]),
)
def test_random_trees_agree_to_rounding(data, d, offset, shape, name):
    kernel = data.draw(kernel_trees(d, max_leaves=3))
    # The series of several critically damped oscillators are too long to compile.
    assume(all(getattr(leaf, "q", None) != 0.5 for leaf in kernel._leaves()))
    x1, x2 = (n and offset + scattered(n, d, seed=n)[0] for n in shape)
    assert assert_same_in_every_way(kernel, x1, x2, [name]) == {way: {way} for way in TRACED}


@pytest.mark.parametrize("name", sorted(KERNELS.keys() - {"accumulated"}))
def test_all_that_a_formula_can_do_is_traced(name):
    ran = assert_same_in_every_way(KERNELS[name], scattered(21, 2)[0], None, ["both"])
    assert ran == {way: {way} for way in TRACED}


@pytest.mark.parametrize("way", TRACED)
@pytest.mark.parametrize("target", [np.inf, -np.inf, np.nan, 3.0])
def test_only_an_infinity_is_close_to_an_infinity(way, target):
    class Marked(gp.FormulaKernel):
        def formula(self, x1, x2, h):
            return h * np.isclose(np.where(x1 == x2, np.inf, x1 + x2), target)

    sums = np.where(np.eye(len(X)), np.inf, X[:, None] + X)
    with going(way) as used:
        found = KernelTiles(Marked(h=2), read_points(X)[1]).fill(X, X.copy())
    assert used == {way}
    assert (found == 2 * np.isclose(sums, target)).all()


def test_tiles_of_every_shape_are_put_together():
    x = scattered(700, 1)[0]
    for x1, x2 in (x, None), (x[:150], x), (x, x[:17]):
        assert_same_in_every_way(gp.MaternKernel() + gp.ConstantKernel(), x1, x2, ["fill", "both"])


@pytest.mark.parametrize("way", TRACED)
def test_slopes_agree(way):
    kernel = gp.MaternKernel(1, [1, 2]) * gp.CosineKernel(1, 5) + KERNELS["norm"]
    model, xo = gp.GP(kernel, *scattered(30, 2), s=0.2), scattered(5, 2, seed=1)[0]
    for slopes in (model.dm_dx, model.dvar_dx):
        with going("direct"):
            expected = slopes(xo)
        with going(way) as used:
            assert_close(slopes(xo), expected, 1e-11)
        assert used == {way}


@pytest.mark.parametrize("way", TRACED)
def test_a_formula_follows_whatever_it_reads(way, tmp_path):
    captured, file = {"rate": 2.0}, tmp_path / "height"

    class Reader(gp.FormulaKernel):
        power = 2

        def formula(self, x1, x2, w):
            decay = captured["rate"] * abs(x1 - x2) ** self.power / w
            return float(file.read_text()) * self.w * np.exp(-decay)

    kernel = Reader()
    for height, rate, power, w in (3, 2, 2, 1), (4, 2, 2, 1), (4, 1, 2, 1), (4, 5, 1.2, 7):
        file.write_text(str(height))
        captured["rate"], Reader.power, kernel.w = rate, power, w
        with going(way) as used:
            assert_close(
                kernel(X, X), height * w * np.exp(-rate * abs(X - X[:, None]) ** power / w)
            )
        assert used == {way}


@pytest.mark.parametrize("way", TRACED)
def test_a_branch_on_a_parameter_is_taken_anew(way):
    kernel = kernel_of(lambda _, a, b, w: w * a * b if w > 2 else np.exp(-w * (a - b) ** 2), 1)
    for w in (1, 3, 0.5, 2, 4):
        kernel.w = w
        expected = np.outer(X, X) if w > 2 else -(d := (X - X[:, None]) ** 2) * np.exp(-w * d)
        with going(way) as used:
            assert_close(kernel.jacobian(X, X)[0], expected)
        assert used == {way}


def test_kernels_that_differ_only_in_a_setting_or_in_sharing_are_told_apart():
    part, x = gp.MaternKernel(1, 2), scattered(20, 2)[0]
    kernels = [part * part, part * part.copy(), 2 * part, 3 * part, gp.MaternKernel(1, 2, nu=1.5)]
    kernels += [part, gp.MaternKernel(1, 2, columns=0), gp.MaternKernel(1, [2, 2])]
    with going("direct"):
        expected = [kernel.jacobian(x, x) for kernel in kernels]
    for kernel, matrices in zip(kernels, expected, strict=True):
        assert_matrices_close(kernel.jacobian(x, x), matrices)


def through_a_buffer(self, a, b, h):
    r = np.empty((len(a), b.shape[1]))
    np.abs(a - b, out=r)
    return h * np.where(r < 1, 1 - r, 0)


UNTRACEABLE = {
    "a plain array as the output": through_a_buffer,
    "bits of a whole number": lambda _, a, b, h: h * (2 * (a > b) + (a > 1) & 1),
    "a branch on the points": lambda _, a, b, h: h * (a * b if (a >= 0).all() else 0),
    "a plain number": lambda _, a, b, h: math.exp(h) * a * b,
    "a mask": lambda _, a, b, h: h * (a * b)[a * b > -1].reshape(len(a), -1),
    "a table": lambda _, a, b, h: h * np.interp(a - b, [0, 1], [1, 0]),
    "an identity": lambda _, a, b, h: h * np.eye(len(a), b.shape[1]),
    "a mean over points": lambda _, a, b, h: h * (a - a.mean()) * b,
}


@pytest.mark.parametrize("name", UNTRACEABLE)
def test_what_cannot_be_traced_is_called_on_the_points(name):
    with going("loop") as used:
        found = (kernel_of(UNTRACEABLE[name], 2) + gp.ConstantKernel())(X, X)
    assert_close(found, UNTRACEABLE[name](None, X[:, None], X[None], 2.0) + 1)
    assert used == {"direct"}


def test_a_function_that_the_loop_lacks_is_replayed():
    with going("loop") as used:
        found = kernel_of(lambda _, a, b, h: np.arctan(h * a * b), 2)(X, X)
    assert_close(found, np.arctan(2 * np.outer(X, X)))
    assert used == {"replay"}


@pytest.mark.parametrize("name", CURVES)
def test_a_loop_gives_way_where_a_formula_overflows(name):
    kernel = kernel_of(lambda _, a, b, at: CURVES[name](np, a + b - at), 1.0)
    for z in (-800, -400, -260, 2, 260, 400, 705, 800):
        with going("direct"):
            expected = kernel.jacobian([z], X)
        with going("loop"):
            np.testing.assert_allclose(kernel.jacobian([z], X), expected, 1e-10, 1e-10)


def test_an_array_with_any_strides_can_take_the_result():
    with going("loop"):
        for out in (
            np.empty((19, 19)).T,
            np.empty((19, 38))[::-1, ::2],
            np.empty((19, 30))[::-1, :19],
        ):
            assert gp.RBFKernel()(X, X, out) is out
            assert_close(out, np.exp(-((X - X[:, None]) ** 2) / 2))


@pytest.mark.parametrize("way", TRACED)
def test_a_covariance_is_exactly_symmetric(way):
    kernel = gp.PeriodicKernel() * gp.RationalQuadraticKernel() + gp.SHOKernel() + gp.LinearKernel()
    with going(way):
        K = kernel(X + 2_460_000, X + 2_460_000)
    assert (K == K.T).all()


@pytest.mark.parametrize("way", TRACED)
def test_sums_that_meet_a_division_by_zero_are_done_again(way):
    kernel = kernel_of(lambda _, a, b, w: 1 - np.exp(-w / abs(a - b)), 2)
    d = abs(X - X[:, None])[~np.eye(len(X), dtype=bool)]
    with going(way):
        found = KernelTiles(kernel, read_points(X)[1]).contract(X, X, Weights(np.ones((19, 19))))
    assert_close(found, [(np.exp(-2 / d) / d).sum()])


def test_a_replay_that_gives_way_leaves_nothing_below_the_diagonal():
    def formula(self, a, b, h):
        growth = np.exp(h * np.minimum(a, b))
        return growth / (1 + growth)

    x = 800.0 * (np.arange(150) >= 50)
    with going("replay"):
        assert np.isfinite(KernelTiles(kernel_of(formula, 1), read_points(x)[1]).fill(x)).all()
