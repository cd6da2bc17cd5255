"""What the classes that answer NumPy's functions have in common."""

import math
from collections.abc import Iterable, Iterator
from functools import partialmethod, reduce
from typing import Any, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin


class ArrayMethods(NDArrayOperatorsMixin):
    """Makes ``a.sum()`` mean ``np.sum(a)``, as the base class makes ``-a`` mean ``np.negative``.

    A subclass has a ``shape``, and can be indexed.
    """

    __slots__ = ()
    __getitem__: Any

    @property
    def shape(self) -> tuple[int, ...]:
        raise NotImplementedError

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a single number has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Self]:
        return (self[i] for i in range(len(self)))

    def clip(self, min: Any = None, max: Any = None) -> Any:
        return np.clip(self, min, max)  # type: ignore[call-overload]

    def _as_function(self, name: str, *args: Any, **options: Any) -> Any:
        return getattr(np, name)(self, *args, **options)

    sum = partialmethod(_as_function, "sum")
    mean = partialmethod(_as_function, "mean")
    prod = partialmethod(_as_function, "prod")
    max = partialmethod(_as_function, "max")
    min = partialmethod(_as_function, "min")
    any = partialmethod(_as_function, "any")
    all = partialmethod(_as_function, "all")
    dot = partialmethod(_as_function, "dot")
    ravel = flatten = partialmethod(_as_function, "ravel")


def has_jet(kinds: Iterable[type]) -> bool:
    """Whether a function's arguments include a `Jet`, to which the other classes give way."""
    return any(hasattr(kind, "partials") for kind in kinds)


def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = a_min if min is None else min, a_max if max is None else max
    a = a.copy() if low is None and high is None else a
    a = a if low is None else np.maximum(a, low)
    return a if high is None else np.minimum(a, high)


def mean(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    total = a.sum(axis, keepdims=keepdims)
    return total / (a.size // total.size)


def polyval(p: Any, x: Any) -> Any:
    return reduce(lambda total, c: total * x + c, p, 0.0)
