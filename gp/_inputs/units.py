"""What a column's numbers stand for: plain numbers, durations, dates or a physical unit.

astropy, pint and xarray are not dependencies, so their types are recognised by their attributes.
"""

import contextlib
import importlib
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gp._util.arrays import Array

# These names are stored in files, as is that of any physical unit.
NUMBER, DURATION = "", "duration"
NAIVE, UTC, ZONED = "naive date", "UTC date", "zoned date"
DATES = (NAIVE, UTC, ZONED)

_NOUNS = {
    NUMBER: "plain numbers",
    DURATION: "durations",
    NAIVE: "dates without a time zone",
    ZONED: "dates with a time zone",
}
_WITHOUT_UNITS = ("builtins", "numpy", "pandas", "polars", "pyarrow")


class Unit(NamedTuple):
    name: str
    own: Any = None  # the library's object, which can convert
    # A table's column or an xarray only carries a note of its unit, which arithmetic loses. Plain
    # numbers beside it are therefore no sign of a mistake.
    binding: bool = False


PLAIN = Unit(NUMBER)


def physical(name: str | None) -> str | None:
    """The name if it is that of a physical unit, and otherwise None."""
    return None if name in _NOUNS or name in DATES else name


def may_have_unit(kind: type) -> bool:
    return str(kind.__module__).partition(".")[0] not in _WITHOUT_UNITS and not hasattr(
        kind, "iloc"
    )


def split(values: Any) -> tuple[Any, Unit]:
    """Values without their unit, masks kept, and that unit."""
    if not may_have_unit(type(values)):
        return values, PLAIN
    if hasattr(type(values), "variable"):  # xarray
        bare, unit = split(values.data)
        return bare, unit if unit.name else _named(values.attrs.get("units"), False)
    own = getattr(values, "unit", None)
    own = getattr(values, "units", None) if own is None else own
    if own is not None and hasattr(values, "magnitude"):  # pint
        return _quantity(values.magnitude, own)
    if own is not None and hasattr(values, "to_value"):  # astropy, unyt
        return _quantity(values.value, own)
    return values, _named(own, False)


def _quantity(bare: Any, own: Any) -> tuple[Any, Unit]:
    """A ratio, such as a percentage, is a plain number. An angle is not."""
    with contextlib.suppress(TypeError, ValueError, AttributeError):
        one = 1.0 * own
        if hasattr(one, "to_root_units"):  # pint
            is_ratio = str(one.to_root_units().units) in ("", "dimensionless")
        else:
            is_ratio = not one.decompose().unit.bases
        if is_ratio and not float((0.0 * own).to("")):  # decibels are no multiple
            factor = float(one.to(""))
            return bare if factor == 1 else bare * factor, Unit(NUMBER, one / factor)
    return bare, _named(own, True)


def _named(own: Any, binding: bool) -> Unit:
    return (
        PLAIN if own is None or str(own) in ("", "dimensionless") else Unit(str(own), own, binding)
    )


def in_unit(values: Any, unit: Unit, wanted: str | None, name: str, spread: bool = False) -> Any:
    """Floats that came in one unit, in another; None is for where no unit is known.

    A ``spread`` is a difference of values, to which no offset applies.
    """
    got = unit.name
    # The second is how astropy and pint name differences of magnitudes and of temperatures.
    if got == wanted or (
        spread and wanted and got in (wanted.partition("(")[0], f"delta_{wanted}")
    ):
        return values
    if got in DATES or wanted in DATES:
        # Dates without a zone count as UTC, so only with another zone can they mean two things.
        if {got, wanted} != {NAIVE, ZONED}:
            return values
        advice = "Give both a zone, as with pandas' tz_localize, or neither"
    elif wanted is not None and DURATION in (got, wanted):
        advice = "Give both as durations, or both as numbers in one unit"
    elif not physical(got) or not (wanted or unit.binding):
        if wanted and unit.own is not None:  # a ratio, beside a table's column of percentages
            with contextlib.suppress(TypeError, ValueError, AttributeError):
                return values * unit.own.to(wanted).value
        return values
    elif not wanted:
        raise ValueError(
            f"{name} has the unit {got}, but no unit is known to convert it to. Give plain numbers "
            "in the units of the data"
        )
    else:
        with contextlib.suppress(TypeError, ValueError, AttributeError):
            if not (spread and _convert(np.zeros(1), unit, wanted).any()):
                return _convert(values, unit, wanted)
        advice = "It cannot be converted here: give it in that unit"
        advice += " or, to have names of units read, install pint" * isinstance(unit.own, str)
    raise ValueError(f"{name} must hold {_noun(wanted)}, but holds {_noun(got)}. {advice}")


def _convert(values: Any, unit: Unit, wanted: str) -> Array:
    for own, target in _readings(unit, wanted):
        with contextlib.suppress(TypeError, ValueError, AttributeError):
            found = (np.asarray(values) * own).to(target)
            return np.array(found.magnitude if hasattr(found, "magnitude") else found.value, float)
    raise ValueError


def _readings(unit: Unit, wanted: str) -> Iterator[tuple[Any, Any]]:
    """Both units in one library's terms. xarray has only their names, so any library may help."""
    if unit.own is None:  # values that are already held, and can only be compared
        return
    yield unit.own, wanted
    for library in "pint", "astropy.units":
        with contextlib.suppress(Exception):  # not installed, or one of many errors of parsing
            parse = importlib.import_module(library).Unit
            yield parse(_singular(unit.name)), parse(_singular(wanted))


def _singular(name: str) -> str:
    """For astropy, which knows "meter" but not "metres"."""
    spelled = name.replace("metre", "meter")
    return re.sub(r"(meter|gram|second|minute|hour|day|year|degree)s\b", r"\1", spelled)


def _noun(name: Any) -> str:
    return _NOUNS.get(name) or f"values in {name}"
