"""Whether a `Form` is replayed in NumPy or compiled.

The two round differently. So that a script gives the same digits on every run, the choice goes by
the work that has been asked for, and never by the clock or by what the disk's cache holds.
"""

import os
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from gp._evaluate.program import Form
from gp._evaluate.replay import Replay
from gp._util import jit
from gp._util.cache import lazy
from gp._util.threads import in_worker

if TYPE_CHECKING:
    from gp._evaluate.compiled.run import Loop

SETTING = "GP_COMPILE"

# All in pairs of points. Compiling takes about as long as replaying this many, whatever the form.
_REPAYS = 10_000_000
_EACH_CALL = 10_000
_LARGE_JOB = 2**17  # in a worker

_LONGEST = 2500  # steps in a loop, beyond which it would take seconds to compile


class Runner:
    def __init__(self, form: Form) -> None:
        self._form, self._work = form, 0

    def choose(self, pairs: int, width: int) -> "Loop | Replay":
        """What is to run a job on this many pairs, in rows of this length."""
        loop = self._loop if self._pays(pairs) else None
        return loop if loop and width >= loop.lanes else self._replay

    def _pays(self, pairs: int) -> bool:
        if not may_compile(pairs):
            return False
        if _setting() == "always" or in_worker():
            return True
        self._work += pairs + _EACH_CALL
        return self._work >= _REPAYS

    @lazy
    def _replay(self) -> Replay:
        return Replay(self._form)

    @lazy
    def _loop(self) -> "Loop | None":
        from gp._evaluate.compiled.elementary import FUNCTIONS
        from gp._evaluate.compiled.run import Loop

        steps, outputs = self._form.steps, self._form.outputs
        short = len(steps) + 2 * len(outputs.row_sums + outputs.column_sums) <= _LONGEST
        known = all(name in FUNCTIONS for _, name, _ in steps)
        return Loop(self._form) if short and known and jit.can_assemble() else None


def may_compile(pairs: int) -> bool:
    """Whether jobs of this size could ever be compiled here."""
    if (setting := _setting()) == "never" or not _has_llvm():
        return False
    # In a worker, the jobs that came before are an accident of scheduling.
    return setting == "always" or pairs >= _LARGE_JOB or not in_worker()


def _setting() -> str:
    setting = os.environ.get(SETTING) or "auto"
    if setting not in ("auto", "always", "never"):
        raise ValueError(
            f"the environment variable {SETTING} must be auto, always or never, not {setting!r}"
        )
    return setting


@cache
def _has_llvm() -> bool:
    """Without loading it."""
    return find_spec("llvmlite") is not None


@lru_cache(maxsize=1024)
def runner_for(form: Form) -> Runner:
    return Runner(form)
