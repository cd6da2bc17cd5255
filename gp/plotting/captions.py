"""Words on a picture that say what it shows."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from gp.plotting.view import View

_LINES = 2  # more would leave the top of a figure
_SHARE = 0.8  # of the axes' width: a layout may yet narrow them, and a title may stand at the left


def caption(ax: Axes, view: View) -> None:
    """Say where a slice lies, unless the axes have a title. What does not fit is counted."""
    if not view.held or ax.get_title():
        return
    room = _SHARE * ax.bbox.width * 72 / ax.figure.dpi
    parts = {column.position: column.describe(at) for column, at in view.held.items()}
    chosen = [part for position, part in parts.items() if position in view.chosen]
    others = f"other columns at {'0' if view.x is None else 'their medians'}"
    fitting = sum(map(len, _wrapped(chosen, room)[:_LINES]))
    summaries = [
        list(parts.values()),
        [*chosen, others],
        *([*chosen[:k], f"and {len(parts) - k} more"] for k in range(fitting, 0, -1)),
    ]
    wrapped = (_wrapped(summary, room) for summary in summaries)
    lines = next((each for each in wrapped if len(each) <= _LINES), [[f"{len(parts)} held"]])
    text = ",\n".join(", ".join(line) for line in lines)
    ax.set_title(text.replace("$", r"\$"), fontsize="small")


def explain_points(ax: Axes, meaning: str | None, color: Any) -> None:
    """Say what points are, if they are not the data. A legend would be replaced by the user's."""
    text = f"points: {meaning}"
    if meaning is None or any(each.get_text() == text for each in ax.texts):
        return
    ax.annotate(
        text,
        (1, 0),
        xycoords="axes fraction",
        xytext=(-4, 4),
        textcoords="offset points",
        ha="right",
        va="bottom",
        fontsize="small",
        color=color,
        bbox={"facecolor": ax.get_facecolor(), "alpha": 0.85, "linewidth": 0, "pad": 1.5},
        in_layout=False,
    )


def _width(text: str) -> float:
    font = FontProperties(size="small")
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]


def _shortened(text: str, room: float) -> str:
    """Without as much of its middle as does not fit."""
    text = text.replace("\n", " ")
    if (width := _width(text)) <= room:
        return text
    keep = max(int(len(text) * room / width / 2) - 1, 1)
    return f"{text[:keep]}…{text[-keep:]}"


def _wrapped(parts: list[str], room: float) -> list[list[str]]:
    """The parts on each line, up to the first line too many."""
    lines: list[list[str]] = []
    for part in (_shortened(each, room) for each in parts):
        if lines and _width(", ".join([*lines[-1], part])) <= room:
            lines[-1].append(part)
        else:
            lines.append([part])
        if len(lines) > _LINES:
            break
    return lines
