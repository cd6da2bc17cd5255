"""Running a job in one chosen way."""

from contextlib import contextmanager

import pytest

from gp._evaluate import direct, traced
from gp._evaluate.compiled.run import Loop
from gp._evaluate.replay import Replay

TRACED = ["replay", "loop"]


@contextmanager
def going(way):
    """Prefer "direct", "replay" or "loop". Gives the set of those that then really ran."""
    used = set()

    def watched(name, function):
        return lambda *args: used.add(name) or function(*args)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GP_COMPILE", "always" if way == "loop" else "never")
        patch.setattr(traced, "_replay_pays", lambda *_: True)
        patch.setattr(traced, "_FEWEST_PAIRS", 0)
        if way == "direct":
            patch.setattr(traced, "run", lambda *_: None)
        patch.setattr(direct, "run", watched("direct", direct.run))
        patch.setattr(Replay, "__call__", watched("replay", Replay.__call__))
        patch.setattr(Loop, "__call__", watched("loop", Loop.__call__))
        yield used
