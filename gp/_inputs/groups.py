"""A ``groups`` argument, and values that are given for each group."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gp._inputs import read_points
from gp._inputs.cells import convert_value
from gp._inputs.labels import as_label, distinct, in_order


def read_groups(groups: ArrayLike) -> tuple[Any, ...]:
    """The distinct labels, sorted."""
    cells = np.asarray(groups).ravel()
    if len(cells) and convert_value(cells[0])[1].name:  # dates, which x holds as days
        groups = read_points(groups, "groups")[0]
    labels = distinct(np.asarray(groups, dtype=object).ravel())
    if not labels or None in labels or np.ndim(groups) != 1:
        raise ValueError("groups must be a list of labels, text or numbers, with none missing")
    return in_order(labels)


def by_group(values: Any, groups: tuple[Any, ...], name: str) -> Any:
    """A dict or a Series as a list in the groups' order; anything else as it is."""
    if not hasattr(values, "items"):
        return values
    given = {as_label(label): value for label, value in values.items()}
    if given.keys() != set(groups):
        raise ValueError(f"{name} has the labels {list(given)}, not the groups {list(groups)}")
    return [given[label] for label in groups]


def shown(label: Any) -> str:
    return f"{label:.15g}" if isinstance(label, float) else str(label)
