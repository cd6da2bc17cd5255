"""A fit's table, as text and as a data frame."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

_WIDTH = 88


class Row(NamedTuple):
    name: str
    value: float
    stderr: float  # NaN if there is none to be had
    lower: float
    upper: float
    note: str


def as_frame(rows: Sequence[Row]) -> Any:
    import pandas as pd  # type: ignore[import-untyped, unused-ignore]

    return pd.DataFrame(rows, columns=Row._fields).set_index("name").rename_axis("parameter")


def as_text(rows: Sequence[Row]) -> str:
    header, cells = ["parameter", "value"], [[row.name, _value(row)] for row in rows]
    if not all(math.isnan(row.stderr) for row in rows):
        header += ["std. error", "95% interval"]
        for line, row in zip(cells, rows, strict=True):
            if 0 < row.stderr < math.inf:
                line += [f"{row.stderr:.2g}", _span(row.lower, row.upper)]
            else:
                line += ["inf" if row.stderr == math.inf else "-", "-"]
    cells, notes = [header, *cells], ["", *(row.note for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:]), note]).rstrip()
        for line, note in zip(cells, notes, strict=True)
    )


def paragraph(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=indent, subsequent_indent=2 * indent, break_on_hyphens=False
    )


def _value(row: Row) -> str:
    """With five digits, or as many as its error bears."""
    ratio = abs(row.value) / row.stderr if 0 < row.stderr < math.inf else 0
    return _number(row.value, max(5, int(math.log10(ratio or 1)) + 3), ratio > 100)


def _span(low: float, high: float) -> str:
    """Both ends, with enough digits to tell them apart."""
    gap = (high - low) / max(abs(low), abs(high))
    digits = 2 + max(1, math.ceil(-math.log10(max(gap, 1e-12))))
    return " to ".join(_number(end, digits, gap < 0.04) for end in (low, high))


def _number(value: float, digits: int, precise: bool) -> str:
    """A precise one, such as a Julian date, is written out."""
    whole = len(f"{abs(value):.0f}") if precise and abs(value) < 1e10 else 0
    return f"{value:.{min(max(digits, whole), 15)}g}"
