"""Values of a user's kernels, means and noise, which show on loading if their code has changed."""

import copy
import itertools
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from gp._backend.rows import sample_rows
from gp._evaluate.tiles import KernelTiles
from gp._inputs import Layout
from gp._inputs.columns import Inputs
from gp._util.arrays import EPS, Array
from gp.bases.bound import as_table
from gp.kernels import Kernel
from gp.kernels.theta import ThetaKernel
from gp.models.kernel_model import KernelModel
from gp.parameters.declared import Formula
from gp.parameters.pointwise import PointwiseFormula
from gp.parameters.roles import Role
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
# A function of one point sees the whole move, which at a Julian date is large beside any period.
_POINT_STRETCHES = (EPS, 2e-6)
_MARGIN = 20


class Probe(NamedTuple):
    """A part's values on k sets of points. The field names are part of the file format."""

    x: Array  # (k, n) or (k, n, d), the columns that the part is given
    names: tuple[str, ...] | None  # of these columns
    factors: Array  # (k,), by which the parameters were multiplied; see `_moved`
    values: Array  # (k, n, n) of a kernel, and (k, n) of a mean or a noise
    tolerances: Array  # (k,)


def take(model: Any) -> Iterator[tuple[Any, Probe]]:
    """Each of the user's parts in a model, with a probe unless it cannot be evaluated."""
    model = model._model if isinstance(model, GPRegression) else model
    if not isinstance(model, KernelModel):
        return
    _, means, noise = model._parts
    formulas = [part for part in (*means, noise) if isinstance(part, PointwiseFormula)]
    kinds = set(filter(custom.is_custom, {type(_source(each)) for each in model.K._walk()}))
    if not (formulas or kinds):
        return
    rows = None if model.x is None else as_table(sample_rows([model.x], _ROWS)[0])
    done = set()
    for layout in [model._layout] if model._layout else _guessed_layouts(model.K, formulas):
        table = np.empty((0, layout.n_columns)) if rows is None else rows
        uses: dict[int, tuple[Any, Inputs]] = {}  # one use of each part, with its columns
        with suppress(ValueError):  # a guessed layout may lack the columns
            for kernel, given in model.K._visits(Inputs.of(layout)):
                if type(source := _source(kernel)) in kinds:
                    inputs = given.select(None) if kernel.columns is None else given
                    uses.setdefault(id(source), (source, inputs))
        for formula in formulas:
            with suppress(ValueError):
                uses[id(formula)] = formula, Inputs.of(layout).select(formula.columns)
        for source, inputs in (use for key, use in uses.items() if key not in done):
            sets = _point_sets(table[:, inputs.positions])
            if probe := _probe(source, sets[..., 0] if inputs.flat else sets, inputs.names):
                done.add(id(source))
                yield source, probe


def check_form(source: Any, probe: Probe) -> None:
    k, n = probe.x.shape[:2]
    values = (k, n) if isinstance(source, PointwiseFormula) else (k, n, n)
    shapes = [each.shape for each in (probe.factors, probe.values, probe.tolerances)]
    if k > _MOST_SETS or n > _POINTS or shapes != [(k,), values, (k,)]:
        raise ValueError(f"a probe's arrays have the shapes {[probe.x.shape, *shapes]}")


def verify(source: Any, probe: Probe) -> None:
    """Raise a ValueError unless the part still gives the probe's values."""
    changed = f"the code of {type(source).__name__} has changed since the model was saved"
    advice = "Restore it, or pass check_kernels=False to use the class as it is now"
    for x, factor, saved, tolerance in zip(
        probe.x, probe.factors, probe.values, probe.tolerances, strict=True
    ):
        try:
            values = _values(_scaled_copy(source, factor), x, probe.names)
        except Exception as error:
            raise ValueError(
                f"{changed}: it now fails with {type(error).__name__}: {error}. {advice}"
            ) from error
        if (wrong := ~np.isclose(values, saved, 0, tolerance, equal_nan=True)).any():
            at = tuple(np.argwhere(wrong)[0])
            call = f"{'k' if at[1:] else 'formula'}({', '.join(str(x[i].tolist()) for i in at)})"
            where = "" if factor == 1 else f", at {factor:g} times its parameters"
            raise ValueError(
                f"{changed}: {call} was {saved[at]:.10g} and is now {values[at]:.10g}{where}. "
                f"{advice}"
            )


# ---- Where to look


def _source(kernel: Kernel) -> Any:
    return kernel.source if isinstance(kernel, ThetaKernel) else kernel


def _guessed_layouts(root: Kernel, formulas: list[PointwiseFormula]) -> Iterator[Layout]:
    """Without data, only trying shows how many columns a formula was written for."""
    with suppress(ValueError):
        yield (simplest := root._simplest_layout())
        if simplest.names is None:
            for d in range(simplest.n_columns, _MOST_GUESSED_COLUMNS + 1):
                yield Layout(2, d, None, (False,) * d)
    for formula in formulas:
        if names := tuple(map(str, np.ravel(np.array(formula.columns or (), object)))):
            yield Layout(2, len(names), names, (False,) * len(names))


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
    found, stretches = [], _POINT_STRETCHES if isinstance(source, PointwiseFormula) else _STRETCHES
    for factor, x in itertools.product(_FACTORS, sets):
        with suppress(Exception):  # these points or parameters may be outside the code's domain
            part = _scaled_copy(source, factor)
            values = _values(part, x, names)
            size = abs(values[np.isfinite(values)]).max()
            errors = [_rounding(part, x, names, values, e, size) for e in stretches]
            found.append((x, factor, values, size, *errors))
    if not found:
        return None
    points, factors, saved, sizes, fine, coarse = map(np.array, zip(*found, strict=True))
    # Nearly equal points all round alike, so one set may show no error by chance.
    least = max(np.quantile(fine, 0.75), min(coarse.max(), _SINGLE_PRECISION))
    shares = _LEAST_TOLERANCE + _MARGIN * np.maximum(fine, least)
    tolerances = shares * sizes + np.finfo(float).tiny
    return Probe(points, names, factors, saved, tolerances)


def _rounding(part: Any, x: Array, names: Any, values: Array, stretch: float, size: float) -> float:
    """The part's own rounding error over ``size``, by which another processor may differ.

    A second difference over a tiny stretch of x cancels the smooth part, and leaves that error.
    A stretch of one rounding error, as any rearranged formula may make, counts in full.
    """
    with suppress(Exception), np.errstate(all="ignore"):
        wider, narrower = (_values(part, x * (1 + e), names) for e in (stretch, -stretch))
        errors = abs(wider - narrower if stretch == EPS else wider - 2 * values + narrower) / size
        # A jump, as at a label or a threshold, is the same on every processor.
        return float(errors[errors < _JUMP].max(initial=0))
    return 0.0


def _scaled_copy(source: Any, factor: float) -> Any:
    """A copy with its parameters multiplied, since even evaluating a part may change it."""
    twin = custom.restore(type(source), copy.deepcopy(custom.attributes(source)))
    part = twin if isinstance(twin, Kernel | PointwiseFormula) else ThetaKernel(twin)
    if factor != 1 and isinstance(part, Formula):
        pairs = zip(part.params, part._own_parameters().values(), strict=True)
        part._assign(np.array([_moved(value, role, factor) for value, role in pairs]))
    elif factor != 1:
        part._assign(factor * np.array(part.params, dtype=float))
    return part


def _moved(value: float, role: Role, factor: float) -> float:
    """Another value in the domain, if one is at hand. This rule is part of the file format."""
    if value == 0:
        tried = [1 - factor, factor - 1]
    else:  # a multiple of an epoch would lie far from the data
        tried = [] if role.kind == "location" else [value * factor, value / factor]
    return next((each for each in tried if role.low <= each <= role.high), value)


def _values(part: Any, x: Array, names: tuple[str, ...] | None) -> Array:
    d = as_table(x).shape[1]
    with np.errstate(all="ignore"):
        if isinstance(part, PointwiseFormula):
            return np.array(part._evaluated(x, part.params))
        return KernelTiles(part, Layout(x.ndim, d, names, (False,) * d)).array(x, x)
