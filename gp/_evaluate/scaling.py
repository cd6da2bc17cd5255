"""Dividing distances by a scale, in any units.

A jet keeps a derivative's number apart from the arrays that it multiplies. In very large or small
units, the high powers of a scale in second derivatives would leave float64's range on their own.
"""

from typing import Any

from gp._autodiff import value_of


def is_moderate(scale: Any) -> bool:
    return bool(1e-30 < abs(value_of(scale)) < 1e30)


def divided(distance: Any, scale: Any, factor: float = 1.0) -> Any:
    """factor · distance / scale."""
    if is_moderate(scale):
        return distance * (factor / scale)
    unit = 1 / float(abs(value_of(scale)))
    return (distance * unit) * (factor / (scale * unit))
