"""Rows are paired by position, so their labels must not say otherwise."""

import itertools
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np


class RowLabels(NamedTuple):
    labels: Any  # a pandas index
    # An index that is itself an argument may have been computed, as by ``index / 365.25``, and
    # share some values with the labels by chance.
    certain: bool = True


def indexes_of(given: Mapping[str, Any]) -> dict[str, RowLabels | None]:
    """What labels the rows of each argument, if anything does."""
    return {name: _index_of(values) for name, values in given.items()}


def _index_of(values: Any) -> RowLabels | None:
    kind = type(values)
    if hasattr(kind, "iloc") and hasattr(kind, "index"):
        return RowLabels(values.index)
    if hasattr(kind, "variable") and values.ndim and values.dims[0] in values.indexes:  # xarray
        return RowLabels(values.indexes[values.dims[0]])
    if hasattr(kind, "get_indexer"):
        return RowLabels(values, values.dtype.kind not in "iuf" and values.is_unique)
    return None


def disagreement(indexes: Mapping[str, RowLabels | None], order_only: bool = False) -> str | None:
    """Describe how two of the indexes contradict each other, if any do.

    With ``order_only``, only the same labels in another order count.
    """
    known = [(name, *index) for name, index in indexes.items() if index is not None]
    for (first, a, a_certain), (second, b, b_certain) in itertools.combinations(known, 2):
        if len(a) != len(b) or a.equals(b):
            continue
        left, right = _codes(a, b)
        if np.array_equal(left, right):
            continue
        if np.array_equal(np.sort(left), np.sort(right)):
            fault = "their row labels in different orders"
            advice = f"Put them in one order, as with {second}.loc[{first}.index]"
        elif order_only or not (a_certain and b_certain) or _differ_on_purpose(a, b):
            continue
        else:
            fault = "different row labels, as if other rows were dropped from each"
            advice = f"Keep those that both have, as with {first}.align({second}, 'inner', axis=0)"
        row = int(np.argmax(left != right))
        return (
            f"{first} and {second} have {fault}: row {row} is {a[row]} in {first} but {b[row]} in "
            f"{second}. {advice}, or pair them by position with {second}.to_numpy()"
        )
    return None


def check_order(indexes: Mapping[str, RowLabels | None], order_only: bool = False) -> None:
    if problem := disagreement(indexes, order_only):
        raise ValueError(problem)


def _codes(a: Any, b: Any, sort: bool = False) -> Any:
    """The labels of both, (2, n), numbered in sorted order or else as they first appear."""
    return a.append(b).factorize(sort=sort, use_na_sentinel=False)[0].reshape(2, -1)


def _differ_on_purpose(a: Any, b: Any) -> bool:
    """A fresh 0, 1, … beside the labels that a filter left, no label in common, or a lag."""
    return _is_counting(a) or _is_counting(b) or not np.isin(*_codes(a, b)).any() or _is_lag(a, b)


def _is_counting(index: Any) -> bool:
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))


def _is_lag(a: Any, b: Any) -> bool:
    """A constant difference in value or, as for months and working days, in steps."""
    steps = [_codes(a, b), _codes(b, a)]
    with suppress(TypeError):  # labels that cannot be sorted
        steps.append(_codes(a, b, sort=True))
    with suppress(TypeError, ValueError, OverflowError):  # or subtracted
        gaps = np.asarray(b - a)
        if np.allclose(gaps, gaps[0], 1e-6, 0) if gaps.dtype == float else (gaps == gaps[0]).all():
            return True
    return any(not np.ptp(left - right) for left, right in steps)
