"""Columns of text or of categories. A label is stored as its code: its place among the labels."""

import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import numpy.typing as npt

from gp._inputs.cells import convert_value, describe
from gp._inputs.dates import first_of
from gp._util.arrays import Array

# For each column, its labels in the order of their codes, or None. Empty if no column has any.
Labels = tuple[tuple[Any, ...] | None, ...]

# The types of pandas, polars and Arrow, by name.
_CATEGORIES = ("CategoricalDtype", "Categorical", "Enum", "DictionaryType")
_MISSING = ("NoneType", "NAType", "NaTType", "MaskedConstant")

_MONTH = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?)"
)
_NUMBER_OR_DATE = re.compile(
    r"^[\W_]*\d[\W\d_]*$"  # no letters: 1,200 or 12% or 31.12.2020
    r"|^\s*[-+]?([\d.,]+[ed][-+]\d+|[\d.,]+e\d+|nan|inf|infinity)\s*$"
    r"|^\s*(\d{4}[-/]\d|\d{4}\W?[qw]\d|\d+[-/.]\d+[-/.]\d|\d+:\d\d)"
    rf"|\d(st|nd|rd|th)?\W*{_MONTH}\W*\d|^\s*\d+\W+{_MONTH}\s*$|\b{_MONTH}\W+\d",
    re.IGNORECASE,
)


def of_columns(columns: Any, sources: Any, known: Labels | None, growing: bool) -> Labels:
    """The labels to read some columns with, which `as_array` made of ``sources``.

    They are those ``known`` or, for None, those of any column of text or categories. If they are
    ``growing``, further labels follow the known ones.
    """
    # A table of another width is refused for that, later.
    if known is None or len(known) not in (0, len(columns)):
        pairs = zip(columns, sources, strict=True)
        return tidied(_further(c, ()) if _holds_labels(c, s) else None for c, s in pairs)
    if not (known and growing):
        return known
    pairs = zip(known, columns, strict=True)
    return tuple(None if own is None else own + _further(column, own) for own, column in pairs)


def tidied(labels: Iterable[tuple[Any, ...] | None]) -> Labels:
    found = tuple(labels)
    return found if any(each is not None for each in found) else ()


def as_label(cell: Any) -> Any:
    """As text or a plain number, which a file can hold; None if it is missing."""
    cell = cell.item() if isinstance(cell, np.generic) else cell
    if type(cell).__name__ in _MISSING or (isinstance(cell, float) and not math.isfinite(cell)):
        return None
    if type(cell) in (bool, int, float):
        return cell
    text = cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell)
    return text if text.strip() else None


def in_order(labels: Iterable[Any]) -> tuple[Any, ...]:
    """Sorted, with numbers before text."""
    return tuple(sorted(labels, key=lambda label: (isinstance(label, str), label)))


def distinct(column: npt.NDArray[Any]) -> set[Any]:
    """Its labels, with None for any that are missing."""
    return set(map(as_label, set(_cells(column))))


def codes_of(column: npt.NDArray[Any], labels: tuple[Any, ...]) -> Array:
    """NaN for a label that is missing or not among ``labels``."""
    codes = {label: code for code, label in enumerate(labels)}
    return np.array([codes.get(cell, math.nan) for cell in _cells(column)], dtype=float)


def fault(cell: Any, labels: tuple[Any, ...]) -> str:
    """Describe a cell that has no code."""
    if (label := as_label(cell)) is None:
        return describe(cell)
    return f"{label!r}, which is not among those of the data: {describe(list(labels))}"


def why_not_labels(column: npt.NDArray[Any]) -> str:
    """For the end of an error about a column, if that is all text."""
    cells = column.tolist()
    if not all(isinstance(cell, str) for cell in cells):
        return ""
    for cell in filter(_NUMBER_OR_DATE.search, cells):
        return (
            f". Text is not taken for labels if some, like {cell!r}, resembles a number or a date; "
            "if they are labels, give them as pandas categories"
        )
    return ""


def _holds_labels(column: npt.NDArray[Any], source: Any) -> bool:
    kind = getattr(source, "dtype", getattr(source, "type", None))
    if type(getattr(kind, "pyarrow_dtype", kind)).__name__ in _CATEGORIES:
        # Dates and durations stay what they are.
        return column.dtype.kind not in "mM" and not convert_value(first_of(column))[1].name
    if column.dtype.kind not in "OSUT":
        return False
    if not len(column):
        return column.dtype.kind != "O" or "str" in str(kind).lower()
    cells = column.tolist()
    others = {kind for kind in set(map(type, cells)) if not issubclass(kind, str | bytes)}
    if others and any(as_label(cell) is not None for cell in cells if type(cell) in others):
        return False
    texts = {cell for cell in cells if type(cell) not in others}
    # One bad cell in a file turns a column into text, which kernels would then skip unnoticed.
    return bool(texts) and not any(_NUMBER_OR_DATE.search(as_label(text) or "") for text in texts)


def _cells(column: npt.NDArray[Any]) -> list[Any]:
    cells: list[Any] = column.tolist()
    return cells if set(map(type, cells)) <= {str, bool, int, float} else list(map(as_label, cells))


def _further(column: npt.NDArray[Any], known: tuple[Any, ...]) -> tuple[Any, ...]:
    return in_order(distinct(column) - {None, *known})
