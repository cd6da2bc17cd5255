"""Points, observations and their errors: one at a time, or as rows that belong together."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gp._backend.rows import computed, repeated
from gp._inputs.cells import describe, shape_of
from gp._inputs.frames import is_frame
from gp._inputs.order import check_order, indexes_of
from gp._inputs.points import Converted, Layout, Reading, read
from gp._inputs.stored import can_stay, check_not_negative, check_paired, read_stored
from gp._inputs.units import DATES, DURATION, physical
from gp._util.arrays import Array


class Observed(NamedTuple):
    x: Array | None
    layout: Layout | None
    y: Array | None
    yerr: Array | None
    y_label: str | None
    y_unit: str | None  # as a layout has for each column
    indexes: dict[str, Any]  # see `gp._inputs.order`


def read_points(x: Any, name: str = "x") -> tuple[Array, Layout]:
    """Read inputs as (n,) or (n, d), as given, and say how they were given; n may be 0."""
    return read(x, name, known=None)[:2]


def read_values(y: Any, name: str = "y", unit: str | None = None) -> Array:
    """Read one number per point, from a sequence, a single column or a scalar, as (n,).

    They are converted to ``unit``. Without one, a duration becomes days and a quantity is refused.
    """
    return _one_column(y, name).in_units([unit], name)


def read_classes(y: Any, known: tuple[Any, ...] | None) -> tuple[Converted, tuple[Any, ...]]:
    """Codes, 0 and 1, and the labels that they stand for: those ``known``, or else y's, sorted."""
    codes, layout, _ = read(y, "y", known=(known or (),), growing=known is None)
    if layout.n_columns != 1:
        raise ValueError(f"y must have shape (n,) or (n, 1), but has shape {codes.shape}")
    classes, codes = layout.labels_of(0) or (), codes.reshape(len(codes))
    if len(classes) == 1:
        raise ValueError(f"y holds only one class, {classes[0]!r}, and Bernoulli needs two")
    if len(classes) > 2:
        row = np.sort(np.unique(codes, return_index=True)[1])[2]
        raise ValueError(
            f"y holds {len(classes):,} classes, {describe(list(classes))}, and Bernoulli takes "
            f"two: row {row} brings a third. gp.sklearn.GPClassifier takes any number"
        )
    return Converted(codes, replace(layout, ndim=1, labels=())), classes


def read_table(values: Any, name: str, unit: str | None) -> Array:
    """`read_values` for any number of columns."""
    given = read(values, name)
    return given.in_units([unit] * given.layout.n_columns, name)


def read_deviations(yerr: Any, name: str = "yerr", unit: str | None = None) -> Array:
    """Read standard deviations as (n,): values, none of them negative."""
    array = _one_column(yerr, name).in_units([unit], name, spread=True)
    if not isinstance(yerr, Converted):
        check_not_negative(array, name)
    return array


def read_errors(
    yerr: Any, x: Array | None, in_place: bool = False, unit: str | None = None
) -> Array | None:
    """``yerr`` for the points x; a plain number is the same for all."""
    if yerr is None:
        return None
    stored = read_stored({"yerr": yerr})["yerr"] if in_place and can_stay(yerr) else yerr
    errors = read_deviations(stored, "yerr", unit)
    if x is None or len(errors) != 1 or not _is_scalar(yerr):
        return errors
    return repeated(errors[0], x) if in_place else read_deviations(errors.repeat(len(x)))


def read_new_errors(yerr: Any, xo: Any, unit: str | None) -> Any:
    """``yerr`` for new observations at xo, as a float or (m,)."""
    check_order(indexes_of({"xo": xo, "yerr": yerr}))
    errors = read_deviations(yerr, unit=physical(unit))
    return float(errors[0]) if _is_scalar(yerr) else errors


def read_observed(
    x: Any, y: Any, yerr: Any = None, in_place: bool = False, y_name: str = "y", old: Any = None
) -> Observed:
    """Read data, of which any part may be None. Their lengths and order are not yet compared.

    They keep the units of the ``old`` data that they replace, since the parameters are in those.
    ``in_place`` leaves a Dask array, or a memory map of any type of number, where it is, for
    `gp._backend.rows` to read.
    """
    given = _together({"x": x, y_name: y, "yerr": yerr}, in_place)
    x, y, yerr = given.values()
    points = layout = values = label = unit = None
    if x is not None:
        new = read(x, "x", known=None)
        points, layout = _keeping(_units_by_column(old and old.layout, new.layout), new, "x")
    if y is not None:
        values, found = _keeping([old and old.y_unit], _one_column(y, y_name), y_name)
        label, unit = found.names[0] if found.names else None, found.unit(0)
    errors = read_errors(yerr, points, in_place, unit)
    return Observed(points, layout, values, errors, label, unit, indexes_of(given))


def _units_by_column(old: Layout | None, new: Layout) -> list[str | None]:
    """The old unit of each new column. They are matched by name, or else by position."""
    if old is None:
        return [None] * new.n_columns
    if old.names and new.names and not set(old.names).isdisjoint(new.names):
        return [old.unit(old.names.index(n)) if n in old.names else None for n in new.names]
    return [old.unit(j) if old.n_columns == new.n_columns else None for j in range(new.n_columns)]


def _keeping(units: Sequence[str | None], new: Reading, name: str) -> tuple[Array, Layout]:
    """Convert to those of the units that are physical, or refuse."""
    found = [unit.name for unit in new.units]
    wanted = found.copy()
    for j, (old, given) in enumerate(zip(units, found, strict=True)):
        measured = given not in DATES and new.layout.labels_of(j) is None
        if old and measured and (physical(old) or (old == DURATION and physical(given))):
            wanted[j] = old
    if wanted == found:
        return new.array, new.layout
    return new.in_units(wanted, name), replace(new.layout, units=tuple(wanted))


def read_further(
    layout: Layout, y_unit: str | None, given: Mapping[str, Any]
) -> tuple[Array, Array, Array | None]:
    """Read x, y and perhaps yerr, by their arguments' names, in the terms of earlier data."""
    given = _together(given, False)
    (x_name, x), (y_name, y), *_ = given.items()
    points, values = layout.read(x, x_name), read_values(y, y_name, unit=y_unit)
    check_order(indexes_of(given))
    return points, values, read_errors(given.get("yerr"), points, unit=y_unit)


def _together(given: Mapping[str, Any], in_place: bool) -> dict[str, Any]:
    """Load or check lazy arguments at once: a source that they share may not repeat its order."""
    check_paired(given)
    staying = {name: each for name, each in given.items() if in_place and can_stay(each)}
    given = {**given, **read_stored(staying)} if staying else given
    return dict(zip(given, computed(list(given.values())), strict=True))


def _is_scalar(values: Any) -> bool:
    return not (isinstance(values, Converted) or is_frame(values) or shape_of(values))


def _one_column(values: Any, name: str) -> Reading:
    array, layout, _ = given = read(values, name)
    if layout.n_columns != 1:
        raise ValueError(f"{name} must have shape (n,) or (n, 1), but has shape {array.shape}")
    if layout.dated[0]:
        raise ValueError(f"{name} must hold numbers, but holds dates from row 0")
    return given if np.ndim(array) == 1 else given._replace(array=array[:, 0])
