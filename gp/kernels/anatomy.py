"""What each of a kernel's parameters does, for a fit to choose its starts and limits by."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from gp._evaluate.tiles import KernelTiles
from gp._inputs import Layout
from gp._inputs.columns import Inputs
from gp._util.arrays import Array
from gp.kernels.base import Kernel
from gp.kernels.composite import Algebra, fold
from gp.kernels.geometry import MappedKernel
from gp.parameters.dimensions import in_x, same, trial_values
from gp.parameters.roles import Role

# A formula may take its period as such, as a frequency, or in radians.
_PERIOD_UNITS = (0.5, 1.0, 2.0, math.pi, 2 * math.pi)

_TERMS = Algebra(
    add=lambda a, b: np.vstack([a, b]),
    # Not every pair of terms: these span the same space, and do not multiply.
    multiply=lambda a, b: np.vstack([a + b[0], a[0] + b[1:]]),
    scale=lambda a, _: a,
)


class Anatomy(NamedTuple):
    """See `gp.fitting.protocol.Survey`."""

    roles: list[Role]
    columns: list[tuple[int, ...]]
    terms: Array


def anatomy(root: Kernel, layout: Layout, x: Array | None = None) -> Anatomy:
    """``x`` is (k, d). With it, lengths on turned axes or on a sphere go by its extent."""
    p = len(root.params)
    roles: list[Role] = []
    columns: list[tuple[int, ...]] = []
    known: dict[int, Array] = {}

    def terms(kernel: Kernel, inputs: Inputs) -> Array:
        if id(kernel) not in known:
            own, whole = kernel._own_parameters(), True
            found, seen = list(own.values()), kernel._seen(inputs)
            probed: list[tuple[int, ...]] = [()] * len(own)
            if any(role.kind in ("unknown", "location") and not role.dimension for role in found):
                found, probed, whole = _probed(kernel, inputs, found)
            rows = [len(roles) + i for i, role in enumerate(found) if role.kind == "amplitude"]
            known[id(kernel)] = np.zeros((len(rows) + (not (whole and rows)), p))
            known[id(kernel)][range(len(rows)), rows] = 1
            roles.extend(found)
            for name, own_columns in zip(own, probed, strict=True):
                columns.append(own_columns or columns_of(name, seen))
        return known[id(kernel)]

    table = fold(root, _TERMS, terms, Inputs.of(layout))
    found = Anatomy(roles, columns, table)
    if x is not None:
        _adjust_mapped(found, root, layout, x)
    return found


def _adjust_mapped(found: Anatomy, root: Kernel, layout: Layout, x: Array) -> None:
    """Within `Kernel.rotated` or `Kernel.on_sphere`, a length belongs to both columns."""
    owners = [(id(leaf), name) for leaf in root._leaves() for name in leaf._own_parameters()]
    waiting = {i for i, role in enumerate(found.roles) if role.kind in ("length", "period")}
    for kernel, given in root._visits(Inputs.of(layout)):
        if isinstance(kernel, MappedKernel):
            pair, inside = kernel._pair(given), set(map(id, kernel._leaves()))
            for i in [i for i in waiting if owners[i][0] in inside]:
                per_column = owners[i][1].endswith("]")
                found.roles[i] = kernel._adjusted(found.roles[i], per_column, x[:, pair])
                found.columns[i] = tuple(pair)
                waiting.remove(i)


def columns_of(name: str, seen: Inputs) -> tuple[int, ...]:
    """Those of numbers that a part sees, or one of them for a parameter with a value per column."""
    index = name.rpartition("[")[2].removesuffix("]")
    numeric = tuple(seen.positions[k] for k in seen.locate(None))
    return (numeric[int(index)],) if index.isdigit() and int(index) < len(numeric) else numeric


def _probed(
    kernel: Kernel, inputs: Inputs, declared: list[Role]
) -> tuple[list[Role], list[tuple[int, ...]], bool]:
    """The roles of a user's parameters, and their columns where those show.

    Also, whether the amplitudes' terms add up to the whole kernel.
    """
    probe, p, d = kernel._snapshot({}), len(declared), len(inputs.positions)
    tiles, rng = KernelTiles(probe, inputs.as_layout()), np.random.default_rng(0)
    x = rng.uniform(0.1, 1, (12 + p, d)) / math.sqrt(d)
    theta, numeric = trial_values(declared, rng), np.isin(range(d), inputs.locate(None))
    for j in np.flatnonzero(~numeric).tolist():
        x[:, j] = np.arange(len(x)) % len(inputs.labels_of(j) or [0])
    low, high = np.array([(role.low, role.high) for role in declared]).T
    roles, nowhere = list(declared), list[tuple[int, ...]]([()] * p)

    def at(params: Array, left: Array = x, right: Array = x, order: int = 0) -> Array:
        probe._assign(np.clip(params, low, high))
        left, right = (left[:, 0], right[:, 0]) if inputs.flat else (left, right)
        return np.asarray(tiles.fill(left, right, order))

    def at_lag(params: Array, lag: float) -> Array:
        return at(params, x, x + lag * numeric).diagonal()

    def log_slopes(params: Array) -> Array:
        return at(params, order=1).reshape(p, -1) * params[:, None]

    try:
        with np.errstate(all="ignore"):
            K, J = at(theta).ravel(), log_slopes(theta)
            unknown = [i for i, role in enumerate(declared) if role.kind == "unknown"]
            powers = {i: _power(J[i], log_slopes(theta / (1 + np.eye(p)[i]))[i]) for i in unknown}
            amplitudes = [i for i in unknown if powers[i] and declared[i].positive]
            for i in amplitudes:
                roles[i] = Role("amplitude", powers[i])
            whole = same(sum(J[i] / powers[i] for i in amplitudes), K)
            found = in_x(lambda c: at(theta, c * x, c * x).ravel(), J, numeric, inputs.positions)
            if found is None:
                return roles, nowhere, whole
            totals = np.array([each.total for each in found])
            for i in (i for i in unknown if i not in amplitudes):
                if declared[i].positive:
                    others_long = theta * 1e6 ** (totals * (np.arange(p) != i))
                    roles[i] = _scale(totals[i], theta[i], partial(at_lag, others_long))
                elif J[i].any():
                    unit = found[i].dimension(columns_of("", inputs), powers[i] and 2 / powers[i])
                    roles[i] = replace(declared[i], dimension=unit)
            return roles, [each.columns for each in found], whole
    except (ValueError, LookupError):  # the kernel refuses the trial values
        return declared, nowhere, False


def _power(slope: Array, slope_at_half: Array) -> float:
    """An amplitude's, whose derivative keeps its shape when it changes; 0 for anything else."""
    power = float(np.log2(abs(slope).sum() / abs(slope_at_half).sum()).round(6))
    return power if same(slope_at_half * 2**power, slope) else 0.0


def _scale(dimension: float, value: float, at_lag: Callable[[float], Array]) -> Role:
    if dimension == 0:
        return Role("shape")
    power, peak = 1 / float(dimension), at_lag(0.0)
    for unit in _PERIOD_UNITS:
        lag = unit * value**power
        if same(at_lag(lag), peak, 1e-4) and not same(at_lag(0.37 * lag), peak, 1e-4):
            return Role("period", power, unit)
    return Role("length", power)
