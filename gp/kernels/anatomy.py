"""What each of a kernel's parameters does, for a fit to choose its starts and limits by."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gp._evaluate.tiles import KernelTiles
from gp._inputs import Layout
from gp._inputs.columns import Inputs
from gp._util.arrays import Array
from gp.kernels.base import Kernel
from gp.kernels.composite import Algebra, fold
from gp.parameters.roles import UNKNOWN, Role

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


def anatomy(root: Kernel, layout: Layout) -> Anatomy:
    p = len(root.params)
    roles: list[Role] = []
    columns: list[tuple[int, ...]] = []
    known: dict[int, Array] = {}

    def terms(kernel: Kernel, inputs: Inputs) -> Array:
        if id(kernel) not in known:
            own, whole = kernel._own_parameters(), True
            found = list(own.values())
            if UNKNOWN in found:
                found, whole = _probed(kernel, inputs)
            rows = [len(roles) + i for i, role in enumerate(found) if role.kind == "amplitude"]
            known[id(kernel)] = np.zeros((len(rows) + (not (whole and rows)), p))
            known[id(kernel)][range(len(rows)), rows] = 1
            roles.extend(found)
            seen = inputs.select(kernel.columns)
            columns.extend(_columns_of(name, seen.positions) for name in own)
        return known[id(kernel)]

    table = fold(root, _TERMS, terms, Inputs.of(layout))
    return Anatomy(roles, columns, table)


def _columns_of(name: str, positions: tuple[int, ...]) -> tuple[int, ...]:
    index = name.rpartition("[")[2].removesuffix("]")
    return (
        (positions[int(index)],) if index.isdigit() and int(index) < len(positions) else positions
    )


def _probed(kernel: Kernel, inputs: Inputs) -> tuple[list[Role], bool]:
    """The roles of a user's parameters, by dimensional analysis on a few points.

    Also, whether the amplitudes' terms add up to the whole kernel.
    """
    probe, p, d = kernel._snapshot({}), len(kernel.params), len(inputs.positions)
    tiles = KernelTiles(probe, inputs.as_layout())
    rng = np.random.default_rng(0)
    x = rng.uniform(0.1, 1, (12 + p, d)[: tiles.layout.ndim]) / math.sqrt(d)
    theta = rng.uniform(0.6, 0.9, p)

    def at(params: Array, other: Array = x, stretch: float = 1.0, order: int = 0) -> Array:
        probe._assign(params)
        return np.asarray(tiles.fill(stretch * x, stretch * other, order))

    def at_lag(params: Array, lag: float) -> Array:
        return at(params, x + lag).diagonal()

    def log_slopes(params: Array) -> Array:
        return at(params, order=1).reshape(p, -1) * params[:, None]

    try:
        with np.errstate(all="ignore"):
            K, J = at(theta).ravel(), log_slopes(theta)
            roles = [_amplitude(J[i], log_slopes(theta / (1 + np.eye(p)[i]))[i]) for i in range(p)]
            whole = _same(sum(J[i] / r.power for i, r in enumerate(roles) if r != UNKNOWN), K)
            # Stretching x by c is undone by multiplying each θᵢ by c to the power of its dimension.
            shrinking = (at(theta, stretch=1 - 1e-5) - at(theta, stretch=1 + 1e-5)).ravel() / 2e-5
            dimensions = np.round(2 * np.linalg.lstsq(J.T, shrinking)[0]) / 2
            if not _same(dimensions @ J, shrinking):
                return roles, whole
            for i in np.flatnonzero([role == UNKNOWN for role in roles]):
                others_long = theta * 1e6 ** (dimensions * (np.arange(p) != i))
                roles[i] = _scale(dimensions[i], theta[i], partial(at_lag, others_long))
            return roles, whole
    except ValueError:  # the kernel refuses the trial values
        return [UNKNOWN] * p, False


def _amplitude(slope: Array, slope_at_half: Array) -> Role:
    """An amplitude's derivative keeps its shape when it changes."""
    power = float(np.log2(abs(slope).sum() / abs(slope_at_half).sum()).round(6))
    homogeneous = power != 0 and _same(slope_at_half * 2**power, slope)
    return Role("amplitude", power) if homogeneous else UNKNOWN


def _scale(dimension: float, value: float, at_lag: Callable[[float], Array]) -> Role:
    if dimension == 0:
        return Role("shape")
    power, peak = 1 / float(dimension), at_lag(0.0)
    for unit in _PERIOD_UNITS:
        lag = unit * value**power
        if _same(at_lag(lag), peak, 1e-4) and not _same(at_lag(0.37 * lag), peak, 1e-4):
            return Role("period", power, unit)
    return Role("length", power)


def _same(a: Array | float, b: Array, tolerance: float = 1e-6) -> bool:
    return bool(abs(a - b).max() <= tolerance * abs(b).max())
