"""Independence from a host program's ``np.seterr``."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np

P = ParamSpec("P")
T = TypeVar("T")

_HARMLESS = frozenset(["ignore", "warn"])


def never_trapping(function: Callable[P, T]) -> Callable[P, T]:
    """Run a function with underflow ignored, and other floating-point errors at most warned of.

    Covariances underflow to 0 all the time, and results that are not finite are checked for.
    """

    @functools.wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        given = np.geterr()
        if given["under"] == "ignore" and _HARMLESS.issuperset(given.values()):
            return function(*args, **kwargs)
        modes: Any = {kind: "warn" for kind, mode in given.items() if mode != "ignore"}
        with np.errstate(**modes | {"under": "ignore"}):
            return function(*args, **kwargs)

    return run
