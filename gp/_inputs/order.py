"""Rows are paired by position, so their labels must not say otherwise."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np


def indexes_of(given: Mapping[str, Any]) -> dict[str, Any]:
    """The pandas index that labels the rows of each argument, or None."""
    return {name: _index_of(values) for name, values in given.items()}


def _index_of(values: Any) -> Any:
    kind = type(values)
    if hasattr(kind, "iloc") and hasattr(kind, "index"):
        return values.index
    if hasattr(kind, "variable"):  # xarray
        return values.indexes.get(values.dims[0]) if values.ndim else None
    # An index of dates, say, labels itself.
    return values if hasattr(kind, "get_indexer") and values.dtype.kind not in "iuf" else None


def disagreement(indexes: Mapping[str, Any]) -> str | None:
    """Describe how two of the indexes contradict each other, if any do."""
    known = [(name, index) for name, index in indexes.items() if index is not None]
    for (first, a), (second, b) in itertools.combinations(known, 2):
        if len(a) == len(b) and not a.equals(b) and (row := _contradiction(a, b)) is not None:
            return (
                f"{first} and {second} have their row labels in different orders: row {row} is "
                f"{a[row]} in {first} but {b[row]} in {second}. Put them in one order, as with "
                f"{second}.loc[{first}.index], or pair them by position with {second}.to_numpy()"
            )
    return None


def check_order(indexes: Mapping[str, Any]) -> None:
    if problem := disagreement(indexes):
        raise ValueError(problem)


def _contradiction(a: Any, b: Any) -> int | None:
    """The first row whose labels differ, unless the difference is one that users mean.

    They mean labels that have nothing in common, a lag, and a fresh 0, 1, … beside the labels that
    a filter left.
    """
    codes, labels = a.append(b).factorize(use_na_sentinel=False)
    left, right = codes.reshape(2, -1)
    counts = np.array([np.bincount(side, minlength=len(labels)) for side in (left, right)])
    if (counts[0] != counts[1]).any():
        if _is_counting(a) or _is_counting(b):
            return None
        rows = np.empty(counts.shape, int)
        rows[0, left] = rows[1, right] = np.arange(len(a))
        lags = (rows[0] - rows[1])[(counts == 1).all(axis=0)]
        if len(np.unique(lags)) < 2:
            return None
    return next(iter(np.flatnonzero(left != right).tolist()), None)


def _is_counting(index: Any) -> bool:
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))
