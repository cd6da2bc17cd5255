"""Users' names, shown as they were written."""

from typing import Any

from matplotlib.axis import Axis

_ZERO_WIDTH_SPACE = "\u200b"


def plain(name: Any) -> str:
    """Text that matplotlib neither reads as mathematics nor leaves out of a legend."""
    text = str(name)
    if text.count("$") > 1 or r"\$" in text:
        text = text.replace("$", r"\$")
    return _ZERO_WIDTH_SPACE + text if text.startswith("_") else text


def name_axis(axis: Axis, name: str | None) -> None:
    """Label an axis, unless it has a label already."""
    if name is not None and not axis.get_label_text():
        axis.set_label_text(plain(name).removeprefix(_ZERO_WIDTH_SPACE))


def y_name(model: Any) -> str | None:
    """What the observations were called, if the model keeps that."""
    return getattr(getattr(model, "_data", None), "y_label", None)
