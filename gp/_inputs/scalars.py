"""Single numbers: parameters, settings and counts."""

import math
import numbers
from typing import Any

import numpy as np

from gp._inputs import units
from gp._inputs.cells import as_array, convert_value, describe, is_sequence


def read_scalar(value: Any, name: str, *, zero_ok: bool = False) -> float:
    """Read one finite, positive number; a duration becomes days."""
    number = float(value) if isinstance(value, float) else read_real(value, name)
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


def read_real(value: Any, name: str, date_ok: bool = False) -> float:
    """Give the one number or duration that `value` holds, or else NaN."""
    if is_sequence(value) and len(value) == 1:
        array, unit = as_array(value, name)
        units.in_unit(0.0, unit, None, name)
        value = array.ravel()[0] if array.size == 1 else None
    number, unit = convert_value(value)
    if math.isnan(number) or unit.name in units.DATES:
        return number if date_ok else math.nan
    units.in_unit(number, unit, None, name)
    return math.nan if np.asarray(value).dtype == bool else number
