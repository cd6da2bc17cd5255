"""Following a search: the bar, and the best point so far."""

import math
import sys
import threading
from functools import cache
from typing import Any

from gp._util.arrays import Array
from gp.fitting.target import Target


@cache
def _bar_class() -> Any:
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        monitor_interval = 0  # no thread of its own

    # tqdm's own lock is multiprocessing's, whose making fixes the process's start method.
    Bar.set_lock(threading.RLock())
    return Bar


def progress_bar(progress: bool | None) -> Any:
    """A bar of plain text, which a notebook shows too."""
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    # None leaves it to tqdm, which then draws only on a terminal.
    unasked = False if in_notebook else None
    hidden = True if sys.stderr is None else unasked if progress is None else not progress
    delay = 0 if progress else 1
    return _bar_class()(
        desc="fit", unit=" steps", disable=hidden, delay=delay, leave=bool(progress)
    )


class Watcher:
    """Keeps the best parameters on the most data so far, and moves the bar."""

    def __init__(self, bar: Any) -> None:
        self.bar = bar
        self.best: Array | None = None
        self._rank = (0, 0.0)

    def __call__(self, target: Target, u: Array, value: float) -> None:
        rank = target.likelihood.n_rows, -value
        if value < math.inf and rank > self._rank:
            self.best, self._rank = target.params(u), rank
            self.bar.set_postfix_str(f"best {-value:.3f} on {rank[0]:,} points", refresh=False)
        self.bar.update()
