"""Operators and methods for a class that answers NumPy's functions."""

from functools import partialmethod
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin


class ArrayMethods(NDArrayOperatorsMixin):
    """Makes ``a.sum()`` mean ``np.sum(a)``, as the base class makes ``-a`` mean ``np.negative``."""

    __slots__ = ()

    def _as_function(self, name: str, *args: Any, **options: Any) -> Any:
        return getattr(np, name)(self, *args, **options)

    sum = partialmethod(_as_function, "sum")
    mean = partialmethod(_as_function, "mean")
    prod = partialmethod(_as_function, "prod")
    max = partialmethod(_as_function, "max")
    min = partialmethod(_as_function, "min")
    any = partialmethod(_as_function, "any")
    all = partialmethod(_as_function, "all")
    clip = partialmethod(_as_function, "clip")
    dot = partialmethod(_as_function, "dot")
    ravel = flatten = partialmethod(_as_function, "ravel")
