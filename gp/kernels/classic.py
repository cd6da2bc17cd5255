"""The adapter for kernels that give whole matrices: ``K``, ``jacobian`` and ``hessian``."""

import contextlib
import copy
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING, Any

import numpy as np

from gp._autodiff import Jet
from gp._autodiff.partials import ONE, scaled
from gp._evaluate.pairs import Pairs
from gp._util.arrays import Array

if TYPE_CHECKING:
    from gp.kernels.base import Kernel


def tile(kernel: "Kernel", pairs: Pairs) -> Any:
    if pairs.moving:
        raise ValueError(
            f"{type(kernel).__name__} gives no derivatives in x, so it has no slopes; "
            "write it as a FormulaKernel"
        )
    value = _matrices(kernel, "K", 0, pairs)
    if pairs.order == 0:
        return value
    offset = pairs.offsets[id(kernel)]
    J = _matrices(kernel, "jacobian", 1, pairs)
    jet = Jet(value, {offset + i: scaled(ONE, J[i]) for i in range(len(J))}, None)
    if pairs.order == 2:
        H = _matrices(kernel, "hessian", 2, pairs)
        jet.second = {
            (offset + i, offset + j): scaled(ONE, H[i, j])
            for i, j in combinations_with_replacement(range(len(J)), 2)
        }
    return jet


def parameter_names(kernel: "Kernel") -> list[str]:
    """The constructor's names, if attributes of those names follow ``params``; else theta0, …"""
    # Equal values, such as defaults of 1, would not tell which attribute is which entry.
    values, probe = np.array(kernel.params, dtype=float), copy.deepcopy(kernel)
    nudges = 1e-9 * np.arange(1, len(values) + 1)
    with contextlib.suppress(Exception):  # the setter may refuse, as on a limit
        probe._assign(np.where(values == 0, nudges, values * (1 - nudges)))
    named = {v: name for name, v in probe._arguments().items() if isinstance(v, float)}
    names = [named[value] for value in probe.params if value in named]
    return names if len(set(names)) == len(values) else [f"theta{i}" for i in range(len(values))]


def _matrices(kernel: "Kernel", method: str, order: int, pairs: Pairs) -> Array:
    x1, x2 = (
        np.array(side.ravel() if pairs.inputs.flat else side.reshape(len(side), -1).T, order="C")
        for side in (pairs.left, pairs.right)
    )
    # A copy, as the kernel may reuse its array while a tile still needs it.
    result = np.array(getattr(kernel, method)(x1, x2), dtype=float)
    shape = (len(kernel.params),) * order + pairs.shape
    if result.shape != shape:
        raise ValueError(
            f"{type(kernel).__name__}.{method} returned shape {result.shape}, not {shape}"
        )
    return result
