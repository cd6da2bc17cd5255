"""Some values of each of a user's kernels, which show on loading whether its code has changed."""

import copy
import itertools
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from gp._backend.rows import sample_rows
from gp._evaluate.tiles import KernelTiles
from gp._inputs import Layout
from gp._inputs.columns import Inputs
from gp._util.arrays import Array
from gp.bases.bound import as_table
from gp.kernels import Kernel
from gp.kernels.theta import ThetaKernel
from gp.models.kernel_model import KernelModel
from gp.regression import GPRegression
from gp.storage import custom

_POINTS = 12  # in a set
_ROWS = 4 * _POINTS
_MOST_SETS = 64
_MOST_GUESSED_COLUMNS = 16

# At w = 1, d / w equals d * w. So the parameters are also tried at other values.
_FACTORS = (1.0, 0.875)

_LEAST_TOLERANCE = 1e-9  # of a set's largest value, as are the next two
_JUMP = 1e-3
_SINGLE_PRECISION = 1e-7
# The second moves single-precision values too, but a periodic kernel's curvature enters it.
_STRETCHES = (2e-8, 2e-6)
_MARGIN = 20


class Probe(NamedTuple):
    """A kernel's matrices on k sets of points. The field names are part of the file format."""

    x: Array  # (k, n) or (k, n, d), the columns that the kernel is given
    names: tuple[str, ...] | None  # of these columns
    factors: Array  # (k,), by which the parameters were multiplied
    values: Array  # (k, n, n)
    tolerances: Array  # (k,)


def take(model: Any) -> Iterator[tuple[Any, Probe]]:
    """Each of the user's kernels in a model, with a probe unless it cannot be evaluated."""
    model = model._model if isinstance(model, GPRegression) else model
    if not isinstance(model, KernelModel) or not any(map(_is_custom, _distinct(model.K))):
        return
    rows = None if model.x is None else as_table(sample_rows([model.x], _ROWS)[0])
    done = set()
    for layout in _guessed_layouts(model.K) if model._layout is None else [model._layout]:
        for source, inputs in _uses(model.K, Inputs.of(layout)):
            if id(source) not in done:
                table = np.empty((0, layout.n_columns)) if rows is None else rows
                sets = _point_sets(table[:, inputs.positions])
                if probe := _probe(source, sets[..., 0] if inputs.flat else sets, inputs.names):
                    done.add(id(source))
                    yield source, probe


def check_form(probe: Probe) -> None:
    k, n = probe.x.shape[:2]
    shapes = [each.shape for each in (probe.factors, probe.values, probe.tolerances)]
    if k > _MOST_SETS or n > _POINTS or shapes != [(k,), (k, n, n), (k,)]:
        raise ValueError(f"a probe's arrays have the shapes {[probe.x.shape, *shapes]}")


def verify(source: Any, probe: Probe) -> None:
    """Raise a ValueError unless the kernel still gives the probe's values."""
    changed = f"the code of {type(source).__name__} has changed since the model was saved"
    advice = "Restore it, or pass check_kernels=False to use the class as it is now"
    for x, factor, saved, tolerance in zip(
        probe.x, probe.factors, probe.values, probe.tolerances, strict=True
    ):
        try:
            values = _matrix(_variant(source, factor), x, probe.names)
        except Exception as error:
            raise ValueError(
                f"{changed}: it now fails with {type(error).__name__}: {error}. {advice}"
            ) from error
        if (wrong := ~np.isclose(values, saved, 0, tolerance, equal_nan=True)).any():
            i, j = np.argwhere(wrong)[0]
            where = "" if factor == 1 else f", at {factor:g} times its parameters"
            raise ValueError(
                f"{changed}: k({x[i].tolist()}, {x[j].tolist()}) was {saved[i, j]:.10g} and is "
                f"now {values[i, j]:.10g}{where}. {advice}"
            )


# ---- Where to look


def _is_custom(kernel: Kernel) -> bool:
    return custom.is_custom_kernel(type(_source(kernel)))


def _distinct(root: Kernel) -> Iterable[Kernel]:
    return {id(kernel): kernel for kernel in root._walk()}.values()


def _source(kernel: Kernel) -> Any:
    return kernel.source if isinstance(kernel, ThetaKernel) else kernel


def _uses(root: Kernel, inputs: Inputs) -> Iterator[tuple[Any, Inputs]]:
    """The user's kernels among the parts, and the columns that each is given at one use."""
    waiting, seen = [(root, inputs)], set()
    while waiting:
        kernel, inputs = waiting.pop()
        if id(kernel) in seen:
            continue
        seen.add(id(kernel))
        if _is_custom(kernel):
            yield _source(kernel), inputs.select(None) if kernel.columns is None else inputs
        else:
            with suppress(ValueError):  # a guessed layout may lack the columns
                waiting += [(part, inputs.for_parts(kernel.columns)) for part in kernel._parts]


def _guessed_layouts(root: Kernel) -> Iterator[Layout]:
    """Without data, only trying shows how many columns a formula was written for."""
    with suppress(ValueError):
        yield (simplest := root._simplest_layout())
        if simplest.names is None:
            for d in range(simplest.n_columns, _MOST_GUESSED_COLUMNS + 1):
                yield Layout(2, d, None, (False,) * d)


def _point_sets(rows: Array) -> Array:
    """Sets of points at the scales of some rows of x, (k, n, d)."""
    sets = list(np.resize(rows, (-(-len(rows) // _POINTS), _POINTS, rows.shape[1])))
    lags = np.exp(np.arange(1 - 2 * _POINTS, 1 + _POINTS)).reshape(3, _POINTS, 1)
    if not len(rows) or (rows == rows[0]).all():
        origin = rows[0] if len(rows) else np.zeros(rows.shape[1])
        return np.array([*sets, *(origin + lags)])
    # The rows may be too far apart to be correlated, so some points lie at every smaller lag.
    origin, low, high = rows[0], rows.min(axis=0), rows.max(axis=0)
    across = np.where(high - origin > origin - low, high, low) - origin
    directions = [across]
    if len(across) > 1:
        # A step in a column of labels would hide the rest, so the most varied also move alone.
        varied = np.argsort([-len(np.unique(column)) for column in rows.T], kind="stable")[:3]
        directions += [across * (np.arange(len(across)) == j) for j in varied]
    for direction in directions:
        sets += list(origin + lags[:2] * direction)
    beyond = origin + np.linspace(-2, 3, _POINTS)[:, None] * across
    return np.array([*sets, beyond])


# ---- Evaluating


def _probe(source: Any, sets: Array, names: tuple[str, ...] | None) -> Probe | None:
    found = []
    for factor, x in itertools.product(_FACTORS, sets):
        with suppress(Exception):  # these points or parameters may be outside the kernel's domain
            kernel = _variant(source, factor)
            values = _matrix(kernel, x, names)
            size = abs(values[np.isfinite(values)]).max()
            errors = [_rounding(kernel, x, names, values, e, size) for e in _STRETCHES]
            found.append((x, factor, values, size, *errors))
    if not found:
        return None
    points, factors, matrices, sizes, fine, coarse = map(np.array, zip(*found, strict=True))
    # Nearly equal points all round alike, so one set may show no error by chance.
    least = max(np.quantile(fine, 0.75), min(coarse.max(), _SINGLE_PRECISION))
    shares = _LEAST_TOLERANCE + _MARGIN * np.maximum(fine, least)
    tolerances = shares * sizes + np.finfo(float).tiny
    return Probe(points, names, factors, matrices, tolerances)


def _rounding(
    kernel: Kernel, x: Array, names: Any, values: Array, stretch: float, size: float
) -> float:
    """The kernel's own rounding error over ``size``, by which another processor may differ.

    A second difference over a tiny stretch of x cancels the smooth part, and leaves that error.
    """
    with suppress(Exception), np.errstate(all="ignore"):
        wider, narrower = (_matrix(kernel, x * (1 + e), names) for e in (stretch, -stretch))
        errors = abs(wider - 2 * values + narrower) / size
        # A jump, as at a label or a threshold, is the same on every processor.
        return float(errors[errors < _JUMP].max(initial=0))
    return 0.0


def _variant(source: Any, factor: float) -> Kernel:
    """A copy with its parameters multiplied, since even evaluating a kernel may change it."""
    twin = custom.restore(type(source), copy.deepcopy(custom.attributes(source)))
    kernel = twin if isinstance(twin, Kernel) else ThetaKernel(twin)
    if factor != 1:
        kernel._assign(factor * np.array(kernel.params, dtype=float))
    return kernel


def _matrix(kernel: Kernel, x: Array, names: tuple[str, ...] | None) -> Array:
    d = as_table(x).shape[1]
    with np.errstate(all="ignore"):
        return KernelTiles(kernel, Layout(x.ndim, d, names, (False,) * d)).array(x, x)
