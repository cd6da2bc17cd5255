"""Random kernel trees, and an evaluator that shares no mathematics with the package."""

import math
from functools import partial
from itertools import combinations_with_replacement

import mpmath as mp
import numpy as np
from hypothesis import strategies as st

import gp
from gp.kernels import ProductKernel, ScaledKernel, SumKernel

_VALUES = st.integers(50, 200).map(lambda k: k / 100)
_SCALE_PER_COLUMN = [gp.RBFKernel, gp.GaussianKernel, gp.MaternKernel, gp.RationalQuadraticKernel]
_OTHERS = [gp.PeriodicKernel, gp.ExpSineSquaredKernel, gp.CosineKernel]
_OTHERS += [gp.SHOKernel, gp.ConstantKernel, gp.LinearKernel, gp.PRMLKernel]
_SERIES = [partial(gp.MaternKernel, nu=nu) for nu in (0.5, 1.5, 2.5, 3.5)]
_SERIES += [gp.SHOKernel, gp.SHOKernel, gp.CosineKernel, gp.ConstantKernel]


@st.composite
def kernel_trees(draw, n_columns, max_leaves=4):
    """A built-in kernel, or sums, products and multiples of them, on ``n_columns`` columns.

    Parameters lie between 0.5 and 2. Parts may be shared, and may see only some columns.
    """
    made = []  # (kernel, the number of columns that it is given)

    def tree(width, leaves):
        reusable = [kernel for kernel, given in made if given == width]
        if leaves == 1 and reusable and draw(st.integers(0, 3)) == 3:
            return reusable[draw(st.integers(0, len(reusable) - 1))]
        column = st.integers(0, width - 1)
        columns = draw(st.none() | st.none() | column | st.lists(column, min_size=1, unique=True))
        seen = width if columns is None else np.size(columns)
        if leaves == 1:
            kernel = draw(_leaves(seen, columns))
        else:
            left = draw(st.integers(1, leaves - 1))
            kind = draw(st.sampled_from([SumKernel, ProductKernel]))
            kernel = kind(tree(seen, left), tree(seen, leaves - left), columns=columns)
        made.append((kernel, width))
        return draw(_VALUES) * kernel if draw(st.integers(0, 4)) == 4 else kernel

    return tree(n_columns, draw(st.integers(1, max_leaves)))


@st.composite
def series_kernels(draw, max_leaves=3):
    """A tree of the kernels that have a state-space form, with oscillators of every kind."""
    made = []

    def leaf():
        kind = draw(st.sampled_from(_SERIES))
        if made and draw(st.integers(0, 4)) == 4:
            return made[draw(st.integers(0, len(made) - 1))]
        kernel = kind()
        kernel.params = [draw(_VALUES) for _ in kernel.params]
        if kind is gp.SHOKernel:
            kernel.q = draw(st.sampled_from([2.5, 0.2, 0.5, 0.5005, 0.498, 40]))
        made.append(kernel)
        return kernel

    def tree(leaves):
        if leaves == 1:
            kernel = leaf()
        else:
            left = draw(st.integers(1, leaves - 1))
            kernel = draw(st.sampled_from([SumKernel, ProductKernel]))(
                tree(left), tree(leaves - left)
            )
        return draw(_VALUES) * kernel if draw(st.integers(0, 4)) == 4 else kernel

    return tree(draw(st.integers(1, max_leaves)))


@st.composite
def _leaves(draw, width, columns):
    kind = draw(st.sampled_from(_SCALE_PER_COLUMN + _OTHERS))
    settings = {"columns": columns}
    if kind in _SCALE_PER_COLUMN and draw(st.booleans()):
        settings["w"] = [1.0] * width
    if kind is gp.MaternKernel:
        settings["nu"] = draw(st.sampled_from([0.5, 1.5, 2.5, 3.5]))
    kernel = kind(**settings)
    kernel.params = [draw(_VALUES) for _ in kernel.params]
    return kernel


def reference(kernel, x1, x2, order=0):
    """K (n, m), its Jacobian (p, n, m) or Hessian (p, p, n, m), in mpmath: for a few points."""
    return differentiate(
        lambda a, b, theta: covariance(kernel, a, b, theta), kernel.params, x1, x2, order
    )


def differentiate(function, params, x1, x2, order):
    """Central differences of ``function(a, b, theta)`` in theta, with digits to spare."""
    with mp.workdps(160):
        step = mp.mpf(10) ** -40
        x1, x2 = ([list(map(mp.mpf, np.ravel(row).tolist())) for row in x] for x in (x1, x2))

        def derivative(theta, indices):
            if not indices:
                return np.array([[function(a, b, theta) for b in x2] for a in x1], dtype=object)
            up, down = list(theta), list(theta)
            up[indices[0]] += step
            down[indices[0]] -= step
            return (derivative(up, indices[1:]) - derivative(down, indices[1:])) / (2 * step)

        out = np.empty((len(params),) * order + (len(x1), len(x2)))
        start = [mp.mpf(float(value)) for value in params]
        for indices in combinations_with_replacement(range(len(params)), order):
            out[indices] = out[indices[::-1]] = derivative(start, indices).astype(float)
    return np.where(abs(out) < 1e-55, 0.0, out)  # what is left of an exact zero


def covariance(kernel, a, b, theta):
    """One entry of K in mpmath: points are lists, and ``theta`` replaces ``kernel.params``."""
    remaining, own = iter(theta), {}

    def visit(part, a, b):
        if part.columns is not None:
            a, b = ([point[k] for k in np.ravel(part.columns)] for point in (a, b))
        if isinstance(part, SumKernel | ProductKernel | ScaledKernel):
            values = [visit(each, a, b) for each in part.parts]
            if isinstance(part, SumKernel):
                return sum(values)
            return math.prod(values) * getattr(part, "factor", 1)
        if id(part) not in own:
            own[id(part)] = [next(remaining) for _ in part.params]
        return _leaf_covariance(part, a, b, own[id(part)])

    return visit(kernel, a, b)


def _leaf_covariance(kernel, a, b, theta):
    delta = [u - v for u, v in zip(a, b, strict=True)]
    kind, h2 = type(kernel), theta[0] ** 2
    if kind is gp.ConstantKernel:
        return h2
    if kind is gp.LinearKernel:
        return h2 * mp.fdot(a, b)
    if kind is gp.PRMLKernel:
        smooth = mp.exp(-theta[1] * mp.fdot(delta, delta) / 2)
        return theta[0] * smooth + theta[2] + theta[3] * mp.fdot(a, b)
    if kind is gp.CosineKernel:
        return h2 * math.prod(mp.cos(2 * mp.pi * d / theta[1]) for d in delta)
    if kind is gp.SHOKernel:
        return h2 * math.prod(_oscillation(2 * mp.pi * abs(d) / theta[1], theta[2]) for d in delta)
    if kind in (gp.PeriodicKernel, gp.ExpSineSquaredKernel):
        rate = (0.5 if kind is gp.PeriodicKernel else mp.pi) / theta[2]
        return h2 * mp.exp(-2 * sum(mp.sin(rate * d) ** 2 for d in delta) / theta[1] ** 2)

    w = theta[1 : 1 + len(a)] if np.ndim(kernel.w) else [theta[1]] * len(a)
    r2 = sum((d / scale) ** 2 for d, scale in zip(delta, w, strict=True))
    if kind is gp.RBFKernel:
        return h2 * mp.exp(-r2 / 2)
    if kind is gp.GaussianKernel:
        return h2 * mp.exp(-r2 / 2) / math.prod(mp.sqrt(2 * mp.pi) * scale for scale in w)
    if kind is gp.RationalQuadraticKernel:
        return h2 * (1 + r2 / (2 * theta[-1])) ** -theta[-1]
    # RW 4.16
    p, z, f = int(kernel.nu), mp.sqrt(2 * kernel.nu * r2), math.factorial
    series = sum(f(p + i) // (f(i) * f(p - i)) * (2 * z) ** (p - i) for i in range(p + 1))
    return h2 * mp.exp(-z) * series * f(p) / f(2 * p)


def _oscillation(t, q):
    eta = 1 / (2 * q)
    phase = mp.sqrt(1 - eta**2) * t  # imaginary below q = 1/2
    return mp.re(mp.exp(-eta * t) * (mp.cos(phase) + eta * t * mp.sinc(phase)))


def assert_matrices_close(actual, expected, rtol=1e-11):
    """Each (n, m) matrix of a stack agrees relative to its own largest entry."""
    assert actual.shape == expected.shape
    size = abs(expected).max(axis=(-2, -1), keepdims=True)
    size = np.where(size == 0, abs(expected).max(), size)
    np.testing.assert_array_less(abs(actual - expected), rtol * size + 1e-300 + 0 * expected)
