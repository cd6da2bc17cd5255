"""The small factorisations and products, compiled to work on 16 groups at a time.

This file's text is compiled by `gp._util.jit`. `algebra` has the same operations in NumPy.
"""

# mypy: ignore-errors

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16


@intrinsic
def less_dot(_, W, target, a, a_step, b, b_step, count):
    """W[target] −= Σₖ W[a + k a_step] W[b + k b_step], for rows of `LANES` numbers.

    It is written in vectors, since Numba would not keep the sum in registers.
    """

    def write(context, builder, signature, arguments):
        W, target, a, a_step, b, b_step, count = arguments
        data = context.make_array(signature.args[0])(context, builder, W).data
        rows = builder.bitcast(data, ir.VectorType(ir.DoubleType(), LANES).as_pointer())

        def load(row):
            return builder.load(builder.gep(rows, [row]), align=8)

        total = cgutils.alloca_once_value(builder, load(target))
        with cgutils.for_range(builder, count) as loop:
            left = load(builder.add(a, builder.mul(loop.index, a_step)))
            right = load(builder.add(b, builder.mul(loop.index, b_step)))
            builder.store(builder.fsub(builder.load(total), builder.fmul(left, right)), total)
        builder.store(builder.load(total), builder.gep(rows, [target]), align=8)

    return types.void(W, *[types.intp] * 6), write


def elementwise(adding):
    """(out, i, left, j, right, k): `LANES` products from these positions in memory, into out."""

    def write(context, builder, signature, arguments):
        def place(k):
            data = context.make_array(signature.args[k])(context, builder, arguments[k]).data
            vector = ir.VectorType(ir.DoubleType(), LANES).as_pointer()
            return builder.bitcast(builder.gep(data, [arguments[k + 1]]), vector)

        term = builder.fmul(builder.load(place(2), align=8), builder.load(place(4), align=8))
        if adding:
            term = builder.fadd(builder.load(place(0), align=8), term)
        builder.store(term, place(0), align=8)

    @intrinsic
    def typed(_, out, i, left, j, right, k):
        return types.void(out, types.intp, left, types.intp, right, types.intp), write

    return typed


product, add_product = elementwise(adding=False), elementwise(adding=True)


def multiply(A, v, out):
    """See `algebra.multiply`. ``out`` starts as zeros."""
    K, H, M, B = A.shape
    for k in range(K):
        for h in range(H):
            for a in range(M):
                c = a + h if a + h < M else a + h - M
                for b in range(0, B, LANES):
                    entry = ((k * H + h) * M + a) * B + b
                    add_product(out, (k * M + a) * B + b, A, entry, v, c * B + b)
                    if 0 < 2 * h < M:
                        add_product(out, (k * M + c) * B + b, A, entry, v, a * B + b)


def solve(A, V, least, dropped):
    """See `algebra.solve`. V becomes the result."""
    (H, M, B), m = A.shape, V.shape[1]
    # L is packed by rows, with the inverses of its diagonal. One right-hand side follows it.
    side = m * (m + 1) // 2
    memory = np.empty((side + m + 1) * LANES)
    skip = (8 - memory.ctypes.data // 8 % 8) % 8  # to the start of a cache line
    W, one = memory[np.intp(skip) :], np.ones(LANES)
    for first in range(0, B, LANES):
        for i in range(m):
            row = i * (i + 1) // 2
            for j in range(i + 1):
                entry = (i - j) * M + j if i - j < H else (M - i + j) * M + i
                product(W, (row + j) * LANES, A, entry * B + first, one, 0)
        for j in range(m):
            row = j * (j + 1) // 2
            less_dot(W, row + j, row, 1, row, 1, j)
            for b in range(LANES):
                pivot = W[(row + j) * LANES + b]
                kept = pivot > least * A[0, j, first + b]
                W[(row + j) * LANES + b] = 1 / np.sqrt(pivot) if kept else 0.0
                dropped[first + b] |= not kept
            for i in range(j + 1, m):
                below = i * (i + 1) // 2
                less_dot(W, below + j, below, 1, row, 1, j)
                product(W, (below + j) * LANES, W, (below + j) * LANES, W, (row + j) * LANES)
        for k in range(len(V)):
            for j in range(m):
                row, own = j * (j + 1) // 2, (side + j) * LANES
                product(W, own, V, (k * m + j) * B + first, one, 0)
                less_dot(W, side + j, side, 1, row, 1, j)
                product(W, own, W, own, W, (row + j) * LANES)
            for j in range(m - 1, -1, -1):
                row, own = j * (j + 1) // 2, (side + j) * LANES
                product(W, own, W, own, W, (row + j) * LANES)
                product(V, (k * m + j) * B + first, W, own, one, 0)
                for i in range(j):
                    less_dot(W, side + i, row + i, 0, side + j, 0, 1)
