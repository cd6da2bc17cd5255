"""Warnings that point at the user's own line."""

import inspect
import traceback
import warnings


def warn(message: str, category: type[Warning] = RuntimeWarning) -> None:
    frames = enumerate(traceback.walk_stack(inspect.currentframe()), 1)
    outside = (level for level, (frame, _) in frames if not _is_ours(frame.f_globals))
    warnings.warn(message, category, stacklevel=next(outside, 2))


def _is_ours(module: dict[str, str]) -> bool:
    return module.get("__name__", "").partition(".")[0] == "gp"
