"""Source that follows that of `recursions`, to fix the pattern of A, and so the state's size.

With that known, LLVM unrolls the loops over the state, drops the products with zero, and keeps the
small matrices in registers.
"""

# Numba's extension interface has next to no annotations.
# mypy: disable-error-code="no-untyped-call, attr-defined, call-arg"

from typing import Any

import numba
import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import extending, types

PATTERN, SIZE = np.zeros((0, 0), np.intp), 0  # `loops` sets them after this text


@numba.njit(inline="always")
def table(pattern: Any) -> Any:
    return PATTERN


# Inlining is essential here: the memory must be on the stack of the loop that uses it.
@numba.njit(inline="always")
def workspace(pattern: Any, like: Any) -> Any:
    return numba.carray(_on_stack(), (SIZE, SIZE), like.dtype)


@extending.intrinsic
def _on_stack(_: Any) -> Any:
    """Room for a matrix of complex numbers, or of real ones."""

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        with builder.goto_entry_block():
            room = builder.alloca(ir.DoubleType(), 2 * SIZE**2)
        return builder.bitcast(room, ir.IntType(8).as_pointer())

    return types.voidptr(), generate
