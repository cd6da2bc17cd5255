"""Compiling a `Form`, and calling the result."""

import ctypes
from typing import Any

import numpy as np

from gp._evaluate.compiled import loop
from gp._evaluate.program import Arrays, Form
from gp._util import jit, threads

_SIGNATURE = ctypes.CFUNCTYPE(
    ctypes.c_int32, *[ctypes.c_int64] * len(loop.NUMBERS), *[ctypes.c_void_p] * len(loop.ARRAYS)
)

_WORK_FOR_A_THREAD = 5_000_000  # steps times pairs: a few times what it costs to start one


class Loop:
    def __init__(self, form: Form) -> None:
        triple, _, features = jit.processor()
        # Two registers' worth, so that one can advance while the other waits for a result.
        self.lanes = 16 if "+avx512f" in features else 8
        text = loop.source(form, self.lanes, x86=triple.startswith("x86_64"))
        self._form, self._call = form, _SIGNATURE(jit.assembled(text, "loop"))

    def __call__(self, arrays: Arrays) -> bool:
        """False if the results are in doubt, or an array is not laid out as the loop needs."""
        (n, m), values, form = arrays.shape, arrays.values, self._form
        arguments, matrices = [n, m, arrays.upper], (arrays.weights, arrays.out)
        for each in matrices:
            if each is not None and not (each.shape[1:] == (n, m) and _has_plain_rows(each)):
                return False
            arguments += (0, 0) if each is None else (each.strides[0] // 8, each.strides[1] // 8)
        tables = [np.array([values[node] for node in each], float) for each in form.given]
        if any(len(each) and each.shape[1] != k for each, k in [(tables[1], n), (tables[2], m)]):
            return False
        for each in (*tables, *matrices, arrays.row_sums, arrays.column_sums):
            arguments.append(0 if each is None else each.ctypes.data)
        # Idle BLAS threads hold the other cores for a while after each call, and of all the jobs
        # only a product with new points is not usually among such calls. Threads take whole rows,
        # so their number changes no digit.
        alone = arrays.weights is None and arrays.out is None and not form.outputs.column_sums
        most = alone * n * m * len(form.steps) // _WORK_FOR_A_THREAD
        return not any(threads.over_range(lambda *rows: self._call(*rows, *arguments), n, most))


def _has_plain_rows(array: Any) -> bool:
    return bool(array.dtype == np.float64 and array.flags.aligned and array.strides[2] == 8)
