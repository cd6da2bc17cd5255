"""Observations that are one of two labels."""

from dataclasses import replace
from typing import Any

import numpy as np

from gp._inputs.cells import describe
from gp._inputs.labels import KnownLabels
from gp._inputs.points import Converted, read


def read_classes(y: Any, known: tuple[Any, ...] | None) -> tuple[Converted, tuple[Any, ...]]:
    """Codes, 0 and 1, and the labels that they stand for: those ``known``, or else y's, sorted."""
    codes, layout, _ = read(y, "y", known=KnownLabels((known or (),), growing=known is None))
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
