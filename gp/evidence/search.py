"""What a search for the precisions finds, whether the weights share one α or each has its own."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from gp._util.arrays import Array

ROUNDING = 1e-26  # a residual with this share of tᵀt is an exact fit

_LIMITS = (
    "alpha runs to infinity, where all the weights are zero and t is taken for noise",
    "beta runs to infinity, where the basis passes through every point",
)


class Found(NamedTuple):
    evidence: Any  # at the end
    history: list[Array]  # the parameters before each step
    status: str
    n_evaluations: int
    infinite: tuple[bool, bool] = (False, False)  # whether α, and β, stand in for infinity
    few_rows: bool = False  # for the evidence to judge β
    others: Sequence[Any] = ()  # the evidence at lower maxima, the highest first
    remarks: Sequence[str] = ()


def status_of(infinite: tuple[bool, bool]) -> str:
    reasons = [reason for reason, applies in zip(_LIMITS, infinite, strict=True) if applies]
    return (
        f"found that the evidence rises as {', and as '.join(reasons)}" if reasons else "converged"
    )
