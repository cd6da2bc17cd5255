"""Running a job in one chosen way."""

from contextlib import contextmanager

import pytest

from gp._evaluate import direct
from gp._evaluate.traced import run
from gp._evaluate.traced.loop import Loop
from gp._evaluate.traced.replay import Replay

TRACED = ["replay", "loop"]


@contextmanager
def going(way):
    """Prefer "direct", "replay" or "loop". Gives the set of those that then really ran."""
    used = set()

    def watched(name, function):
        return lambda *args: used.add(name) or function(*args)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GP_COMPILE", "always" if way == "loop" else "never")
        patch.setattr(run, "_replay_pays", lambda *_: True)
        patch.setattr(run, "_FEWEST_PAIRS", 1)
        if way == "direct":
            patch.setattr(run, "run", lambda *_: None)
        patch.setattr(direct, "run", watched("direct", direct.run))
        patch.setattr(Replay, "__call__", watched("replay", Replay.__call__))
        patch.setattr(Loop, "__call__", watched("loop", Loop.__call__))
        yield used
