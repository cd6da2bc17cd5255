"""Tables and rows, and the labels of their columns.

pandas, polars, Arrow, astropy and xarray are no dependencies, so types are told by their methods.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from gp._inputs.cells import describe


def _given_labels(table: Any) -> Any:
    """Those of a table's columns, or None if it is no table."""
    kind = type(table)  # ask the class: a Series answers to its row labels as attributes
    if hasattr(kind, "column_names"):  # Arrow
        return table.column_names
    if hasattr(kind, "itercols"):  # astropy
        return table.colnames
    if hasattr(kind, "variable"):  # xarray
        return table.indexes.get(table.dims[1]) if getattr(table, "ndim", 0) == 2 else None
    return table.columns if hasattr(kind, "columns") and hasattr(table, "to_numpy") else None


def is_frame(values: Any) -> bool:
    return _given_labels(values) is not None


def labels_of(frame: Any) -> tuple[str, ...]:
    return tuple(map(str, _given_labels(frame)))


def is_numbered(frame: Any) -> bool:
    """Whether some labels are integers, which could be taken for positions."""
    return any(hasattr(label, "__index__") for label in _given_labels(frame))


def column_of(frame: Any, j: int) -> Any:
    if hasattr(type(frame), "column_names"):
        return frame.column(j)
    if hasattr(type(frame), "itercols"):
        return frame.columns[j]
    return getattr(frame, "iloc", frame)[:, j]


def label_of(values: Any) -> str | None:
    """Return the name of a Series or of a frame's only column, if there is one."""
    if is_frame(values):
        labels = labels_of(values)
        return labels[0] if len(labels) == 1 else None
    # Other things have a `name` too: a Dask array's is a hash.
    label = getattr(values, "name", None) if hasattr(values, "to_numpy") else None
    return None if label is None else str(label) or None


def match_labels(labels: tuple[str, ...], wanted: tuple[str, ...], name: str) -> list[int]:
    """Find the position of each wanted column among `labels`."""
    if labels == wanted:
        return list(range(len(labels)))
    positions = {label: j for j, label in enumerate(labels)}
    if missing := [label for label in wanted if label not in positions]:
        raise ValueError(f"{name} lacks the column(s) {missing}; it has {describe(list(labels))}")
    counts = Counter(labels) | Counter(wanted)
    if repeated := [label for label in wanted if counts[label] > 1]:
        raise ValueError(
            f"{name} cannot be matched by column name, since several are called {repeated[0]!r}"
        )
    return [positions[label] for label in wanted]


# ---- Rows

_ROW_MARKS = ("iloc", "variable", "_fields", "as_void")


def _can_be_labelled(kind: type) -> bool:
    return any(hasattr(kind, mark) for mark in _ROW_MARKS)


def _row_labels(row: Any, names: tuple[str, ...]) -> tuple[str, ...]:
    """Those of a Series, an xarray, a named tuple or astropy's row, unless they say nothing."""
    if not _can_be_labelled(type(row)) or getattr(row, "ndim", 1) != 1:
        return ()
    if hasattr(type(row), "variable"):
        given = row.indexes.get(row.dims[0], ())
    else:
        given = row.index if hasattr(row, "iloc") else getattr(row, "_fields", None) or row.colnames
    labels = tuple(map(str, given))
    if not set(labels).isdisjoint(names):
        return labels
    counting = labels == tuple(map(str, range(len(labels))))
    return () if counting or (names and isinstance(row, tuple)) else labels


def is_row(values: Any, names: tuple[str, ...]) -> bool:
    """Tell one labelled row from a Series of points, which only a single column can have."""
    if is_frame(values):
        return False
    if hasattr(values, "iloc") and len(names) == 1:
        return bool(values.index.dtype.kind == "O" and names[0] in values.index)
    labels = _row_labels(values, names)
    return bool(labels) and (len(names) > 1 or names[0] in labels)


def _has_labelled_rows(values: Any) -> bool:
    return isinstance(values, list | tuple) and any(map(_can_be_labelled, set(map(type, values))))


def matched_rows(
    values: Any, names: tuple[str, ...] | None, name: str
) -> tuple[Any, tuple[str, ...] | None]:
    """A list of labelled rows in the order of `names`, or else of the first, with those labels.

    Anything else is returned as it is, with None.
    """
    if names and is_row(values, names):
        values = [values]
    if not _has_labelled_rows(values):
        return values, None
    wanted = names or next(filter(None, (_row_labels(row, ()) for row in values)), ())

    def matched(row: Any) -> Any:
        if not (labels := _row_labels(row, wanted)) or not (names or len(labels) == len(wanted)):
            return row
        cells = list(row)
        return [cells[k] for k in match_labels(labels, wanted, name)]

    return list(map(matched, values)), wanted or None


def column_labels(points: Any, names: tuple[str, ...]) -> list[Sequence[str]]:
    """Those of a frame or of one row, as a list of one, or those of each in a list of rows."""
    if is_frame(points):
        return [labels_of(points)]
    rows = [points] if is_row(points, names) else points if _has_labelled_rows(points) else []
    return [_row_labels(row, names) or names for row in rows]
