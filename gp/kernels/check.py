"""A test of any kernel against itself."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from gp._evaluate.tiles import KernelTiles
from gp._inputs import Layout, read_points
from gp._util.arrays import Array
from gp._util.errstate import never_trapping
from gp.kernels.base import Kernel
from gp.kernels.groups import GroupKernel


@never_trapping
def check_kernel(kernel: Kernel, x: ArrayLike | None = None) -> None:
    """Test that a kernel is a covariance function and that its derivatives are its own.

    It checks symmetry, positive semi-definiteness and ``diag``, and compares ``jacobian`` and
    ``hessian`` (if defined) with extrapolated differences. The two point sets differ in size,
    which exposes a transposed result, and share some points. The kernel is left unchanged.

    Parameters
    ----------
    kernel : Kernel
        The kernel, at the parameter values to test.
    x : array_like of shape (n,) or (n, d), optional
        At least three typical points. By default they are random, between 0 and 3, with as few
        columns as the kernel accepts.

    Raises
    ------
    AssertionError
        Naming the property that fails.

    Examples
    --------
    >>> from gp import CosineKernel, MaternKernel
    >>> check_kernel(MaternKernel(w=[1, 2]) * CosineKernel(columns=0))
    """
    kernel = kernel.copy()
    points, layout = _typical_points(kernel) if x is None else read_points(x)
    if len(points) < 3:
        raise ValueError("x must have at least three points")
    x1, x2 = points[: 2 * len(points) // 3][:12], points[len(points) // 3 - 1 :][:17]

    def evaluate(order: int, a: Array = x1, b: Array = x2) -> Array:
        try:
            result = np.asarray(KernelTiles(kernel, layout).fill(a, b, order))
        except ValueError as error:
            raise AssertionError(str(error)) from error
        _require(np.isfinite(result).all(), f"{('K', 'jacobian', 'hessian')[order]} is not finite")
        return result

    mirrored = evaluate(0, x2, x1).T
    square = evaluate(0, points, points)
    size = abs(square).max()
    _require(abs(evaluate(0) - mirrored).max() <= 1e-10 * size, "K is not symmetric")
    lowest = np.linalg.eigvalsh(square)[0]
    _require(
        lowest >= -1e-10 * size, f"K is not positive semi-definite: it has eigenvalue {lowest:.3g}"
    )
    own = type(kernel).diag is not Kernel.diag
    diagonal = kernel.diag(points) if own else KernelTiles(kernel, layout).diagonal(points)
    _require(
        np.shape(diagonal) == (len(points),)
        and abs(diagonal - square.diagonal()).max() <= 1e-10 * size,
        "diag is not the diagonal of K",
    )
    _check_derivative(kernel, lambda: evaluate(0), evaluate(1), "jacobian")
    try:
        hessian = evaluate(2)
    except NotImplementedError:
        return
    if not kernel._parts and kernel.columns is None and not kernel._groups:
        # Models read one triangle only; the method itself must agree with that.
        whole = kernel.hessian(*(np.delete(a, layout.labelled, -1) for a in (x1, x2)))
        _require(
            abs(whole - hessian).max(initial=0) <= 1e-10 * abs(hessian).max(initial=0),
            "hessian is not symmetric",
        )
    _check_derivative(kernel, lambda: evaluate(1), hessian, "hessian")


def _check_derivative(
    kernel: Kernel, function: Callable[[], Array], claimed: Array, what: str
) -> None:
    start = np.array(kernel.params, dtype=float)
    here = function()
    for i, name in enumerate(kernel.param_names):
        scale = abs(start[i]) or 1.0

        def slope(step: float, i: int = i) -> Array:
            # One-sided, since a parameter may sit at zero; the error is of order step⁴.
            total = -25 * here
            for k, weight in enumerate((48, -36, 16, -3), 1):
                kernel.params = start + k * step * np.eye(len(start))[i]
                total = total + weight * function()
            return total / (12 * step)

        # No one step suits every kernel: a short period needs a small one.
        error = np.min([abs(slope(scale * 10.0**-k) - claimed[i]) for k in range(2, 8)], axis=0)
        allowed = 1e-6 * _peak(claimed[i]) + 1e-11 * _peak(here) / scale
        _require((error <= allowed).all(), f"{what} is wrong in {name}, by {error.max():.3g}")


def _peak(matrices: Array) -> Array:
    return np.asarray(abs(matrices).max(axis=(-2, -1), keepdims=True))


def _typical_points(kernel: Kernel) -> tuple[Array, Layout]:
    """Random points with the fewest columns on which the kernel can be evaluated."""
    simplest, errors = kernel._simplest_layout(), []
    # Only trying tells whether a user's kernel expects an axis of columns, and how long.
    for layout in (simplest, *(Layout(2, d, None, (False,) * d) for d in range(2, 17))):
        shape = (24, layout.n_columns)[: layout.ndim]
        points = np.random.default_rng(0).uniform(0, 3, shape)
        try:
            tiles = KernelTiles(kernel, layout)
            for leaf, given in kernel._uses(tiles.inputs):
                if isinstance(leaf, GroupKernel):
                    column = leaf._seen(given).positions[0]
                    points.reshape(24, -1)[:, column] = np.resize(leaf._codes(given), 24)
            tiles.fill(points[:3], points[:2])
        except (ValueError, IndexError) as error:
            errors.append(error)
        else:
            return points, layout
    raise AssertionError(f"K fails on random points: {errors[0]}")


def _require(holds: object, complaint: str) -> None:
    if not holds:
        raise AssertionError(complaint)
