"""Inputs as people have them, turned into checked, read-only float64 arrays."""

from gp._inputs.frames import column_labels, label_of
from gp._inputs.observed import (
    read_deviations,
    read_errors,
    read_further,
    read_new_errors,
    read_observed,
    read_points,
    read_table,
    read_values,
)
from gp._inputs.points import Converted, Layout
from gp._inputs.scalars import read_count, read_scalar

__all__ = [
    "Converted",
    "Layout",
    "column_labels",
    "label_of",
    "read_count",
    "read_deviations",
    "read_errors",
    "read_further",
    "read_new_errors",
    "read_observed",
    "read_points",
    "read_scalar",
    "read_table",
    "read_values",
]
