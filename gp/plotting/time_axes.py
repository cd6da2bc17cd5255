"""Dates and durations in the units of an axis, which pandas may have drawn on first.

pandas draws a regular series against the number of its months, say, and not in days. It notes the
frequency only on the axis that it drew on, though all that share that axis have the same units.
"""

# matplotlib.dates has no annotations.
# mypy: allow-untyped-calls

from collections.abc import Callable
from typing import Any

import matplotlib.dates as mdates
import numpy as np
from matplotlib.axis import Axis

from gp._util.arrays import Array

Placement = Callable[[Array], Any]  # from a column's values to what an axis takes

_MICROSECONDS_PER_DAY = 86_400e6
_DAY = np.timedelta64(1, "D")
_SAME_PHASE = 0.15  # of a period: the last working day of a month moves by a few days


def _as_dates(days: Any) -> Any:
    return np.round(days * _MICROSECONDS_PER_DAY).astype(np.int64).astype("datetime64[us]")


def date_text(days: float, zone: str | None) -> str:
    date = mdates.num2date(mdates.date2num(_as_dates(days)), zone)
    return f"{date:%Y-%m-%d %H:%M}".removesuffix(" 00:00")


def date_placement(axis: Axis, zone: str | None, data: Array) -> Placement:
    """Make an axis ready for dates, with ticks in their own zone unless pandas set them."""
    if (frequency := _frequency(axis)) is not None:
        return _period_placement(frequency, zone, data)
    # Dates would replace a converter that the axis has, and numbers pass through it.
    place = (lambda days: mdates.date2num(_as_dates(days))) if axis.have_units() else _as_dates
    if not axis.have_units():
        axis.axis_date(zone)
    locator = mdates.AutoDateLocator(zone, minticks=3, maxticks=8)
    axis.set_major_locator(locator)
    axis.set_major_formatter(mdates.ConciseDateFormatter(locator, zone))
    return place


def duration_placement(axis: Axis) -> Placement:
    """Days, unless pandas drew durations here, which it counts in the unit of their index."""
    formatter = axis.get_major_formatter()
    if type(formatter).__name__ != "TimeSeries_TimedeltaFormatter":
        return np.asarray
    unit: Any = getattr(formatter, "unit", "ns")  # before pandas 3, always nanoseconds
    return lambda days: days * (_DAY / np.timedelta64(1, unit))


def _frequency(axis: Axis) -> Any:
    if axis is not axis.axes.xaxis:
        return None
    shared = axis.axes.get_shared_x_axes().get_siblings(axis.axes)
    return next((vars(ax.xaxis)["freq"] for ax in shared if "freq" in vars(ax.xaxis)), None)


def _period_placement(frequency: Any, zone: str | None, data: Array) -> Placement:
    """pandas puts each date of a series at its period's number, wherever in the period it is."""
    data = np.unique(data)
    number, passed, length = _periods(data, frequency, zone)
    phases = passed / length
    one_in_each = len(data) > 0 and (length > _DAY).all() and (np.diff(number) > 0).all()
    is_regular = one_in_each and np.ptp(phases) < _SAME_PHASE

    def place(days: Array) -> Any:
        number, passed, length = _periods(days, frequency, zone)
        return number + passed / length - (np.interp(days, data, phases) if is_regular else 0)

    return place


def _periods(days: Array, frequency: Any, zone: str | None) -> tuple[Any, Any, Any]:
    """The number of each date's period, the time since it began, and the time between periods."""
    import pandas as pd  # type: ignore[import-untyped, unused-ignore]  # it made this axis

    local = pd.DatetimeIndex(_as_dates(days), tz="UTC").tz_convert(zone).tz_localize(None)
    dates = local.to_numpy()
    if frequency == "B":  # pandas has deprecated periods of working days
        start = np.busday_offset(dates.astype("datetime64[D]"), 0, roll="backward")
        number, end = np.busday_count("1970-01-01", start), np.busday_offset(start, 1)
    else:
        periods = pd.PeriodIndex(local, freq=frequency)
        periods = periods.asfreq(periods.freq.base, "start")  # 15 minutes count as 15, not 1
        number, start, end = periods.asi8, periods.start_time, (periods + 1).start_time
        start, end = start.to_numpy(), end.to_numpy()
    return number, dates - start, end - start
