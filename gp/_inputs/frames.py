"""Data frames and their labels. pandas is no dependency, so its types are told by their methods."""

from typing import Any

from gp._inputs.cells import describe


def is_frame(values: Any) -> bool:
    # Ask the class: a Series answers to its row labels as attributes.
    return hasattr(type(values), "columns") and hasattr(values, "to_numpy")


def is_row(values: Any, names: tuple[str, ...]) -> bool:
    """Tell a pandas row from a Series of points, which only a single column can have."""
    if not hasattr(values, "iloc"):
        return False
    return len(names) > 1 or (values.index.dtype.kind == "O" and names[0] in values.index)


def labels_of(frame: Any) -> tuple[str, ...]:
    return tuple(map(str, frame.columns))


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
    if missing := [label for label in wanted if label not in labels]:
        raise ValueError(f"{name} lacks the column(s) {missing}; it has {describe(list(labels))}")
    for label in wanted:
        if labels.count(label) > 1 or wanted.count(label) > 1:
            raise ValueError(
                f"{name} cannot be matched by column name, since several are called {label!r}"
            )
    return [labels.index(label) for label in wanted]


def column_labels(points: Any, names: tuple[str, ...]) -> tuple[str, ...]:
    """Those of a frame, or of one row of a frame with these names; other points have none."""
    if is_frame(points):
        return labels_of(points)
    return tuple(map(str, points.index)) if is_row(points, names) else ()
