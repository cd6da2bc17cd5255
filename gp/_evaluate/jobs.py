"""What each way of evaluating a kernel is asked for, and what it gives back."""

import math
from typing import Any, Literal, NamedTuple

from gp._autodiff import Jet, Partial

Moving = Literal["left", "both"] | None
"""Whether derivatives are in the points, and not in the parameters."""


class Weights(NamedTuple):
    """W = matrix + left rightᵀ, which is never formed whole."""

    matrix: Any  # (n, m), row-major
    left: Any = None  # (n, k)
    right: Any = None  # (m, k)


class Job(NamedTuple):
    """The matrices Dₖ, which are a kernel or its derivatives, and what to do with them.

    They are written to ``out`` or, without that, summed as `Sums` says. With ``upper``, both sides
    are the same points, and only the upper triangle is visited. Some finite entries below it may be
    written to ``out``, or read from the weights. The total is then half of the whole matrix's, U is
    V, and the whole matrix's product with it is the sum of the two.
    """

    left: Any  # (d, n)
    right: Any  # (d, m)
    upper: bool
    order: int
    moving: Moving
    depth: int  # how many; the second derivative in i and j is matrix i p + j, for i ≤ j
    out: Any = None  # (depth, n, m); zeros, unless the order is 0
    weights: Weights | None = None
    V: Any = None  # (m, k)
    U: Any = None  # (n, k)


class Sums(NamedTuple):
    """Each is None unless the job has what it needs."""

    total: Any = None  # Σᵢⱼ Wᵢⱼ Dₖᵢⱼ, (depth,)
    DV: Any = None  # Dₖ V, (depth, n, k)
    DU: Any = None  # Dₖᵀ U, (depth, m, k)


def matrices(jet: Jet, order: int, depth: int) -> dict[int, Partial]:
    """Those of a job that are not zero, in order."""
    if order == 0:
        return {0: [(1.0, (jet.value,))]}
    if order == 1:
        return dict(sorted(jet.first.items()))
    p = math.isqrt(depth)
    return {i * p + j: each for (i, j), each in sorted(jet.partials(2).items())}
