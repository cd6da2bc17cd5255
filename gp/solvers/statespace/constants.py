"""Telling the compiler which entries of A are zero, and so how large the state is.

With that known, LLVM unrolls the loops over the state, drops the products with zero, and keeps the
small matrices in registers. The same loops also run on a pattern that is a plain array.
"""

# Numba's extension interface has next to no annotations.
# mypy: disable-error-code="no-untyped-call, attr-defined, call-arg"

from typing import Any

import numba
import numpy as np
from numba import extending, types
from numba.core import cgutils


class _ConstantType(types.Opaque):
    def __init__(self, rows: list[list[int]]) -> None:
        super().__init__(f"Constant({rows})")
        self.rows = rows


extending.register_model(_ConstantType)(extending.models.OpaqueModel)
extending.unbox(_ConstantType)(lambda _, __, c: extending.NativeValue(c.context.get_dummy_value()))


class Constant:
    """A pattern that is part of a loop's signature: each one gets its own compiled code."""

    def __init__(self, pattern: Any) -> None:
        self.entries = pattern
        self._numba_type_ = _ConstantType(pattern.tolist())


# These two bodies run only under NUMBA_DISABLE_JIT; the overloads below replace them.


def table(pattern: Any) -> Any:
    """The pattern as an array."""
    return getattr(pattern, "entries", pattern)


def workspace(pattern: Any, like: Any) -> Any:
    """An empty (D, D) matrix of ``like``'s type, which must not be returned."""
    return np.empty(table(pattern).shape, like.dtype)


def _table(pattern: Any) -> Any:
    if not isinstance(pattern, _ConstantType):
        return lambda pattern: pattern
    known = np.array(pattern.rows)
    return lambda pattern: known


def _workspace(pattern: Any, like: Any) -> Any:
    if not isinstance(pattern, _ConstantType):
        return lambda pattern, like: np.empty(pattern.shape, like.dtype)
    D = len(pattern.rows)
    return lambda pattern, like: numba.carray(_on_stack(pattern, like), (D, D))


def _reserve(_: Any, pattern: Any, like: Any) -> Any:
    def generate(context: Any, builder: Any, *_: Any) -> Any:
        entry = context.get_data_type(like.dtype)
        return cgutils.alloca_once(builder, entry, len(pattern.rows) ** 2)

    return types.CPointer(like.dtype)(pattern, like), generate


_on_stack = extending.intrinsic(_reserve)
extending.overload(table, inline="always", strict=False)(_table)
# Inlining is essential here: the memory must be on the stack of the loop that uses it.
extending.overload(workspace, inline="always", strict=False)(_workspace)
