"""Single numbers: parameters, settings and counts."""

import math
import numbers
from typing import Any

import numpy as np

from gp._inputs.cells import convert_value, describe, is_sequence


def read_scalar(value: Any, name: str, *, zero_ok: bool = False) -> float:
    """Read one finite, positive number; a duration becomes days."""
    number = float(value) if isinstance(value, float) else _single_number(value)
    if 0 < number < math.inf:
        return number
    if zero_ok and number == 0:
        return 0.0
    sign = "non-negative" if zero_ok else "positive"
    raise ValueError(f"{name} must be one finite, {sign} number, but is {describe(value)}")


def read_count(value: Any, name: str, least: int = 0) -> int:
    """Read a whole number."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, {least} or more, but is {value!r}")
    return int(value)


def _single_number(value: Any) -> float:
    """Give the one number or duration that `value` holds, or else NaN."""
    if is_sequence(value) and len(value) == 1:
        flat = np.ravel(value)
        value = flat[0] if flat.size == 1 else None
    number, meaning = convert_value(value)
    if meaning is None or meaning == "date" or np.asarray(value).dtype == bool:
        return math.nan
    return number
