"""A `Form` as a loop over rows and, a vector at a time, over columns: its text, and calling it."""

import ctypes
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from gp._autodiff.graph import LEFT, RIGHT, SCALAR
from gp._evaluate.traced.elementary import FUNCTIONS
from gp._evaluate.traced.program import Form
from gp._evaluate.traced.vectors import REAL, TRUTH, WHOLE, Code, Vector
from gp._util import jit, threads
from gp._util.arrays import Array

# The loop takes rows first ≤ i < last of an (n, m) matrix, in which m is at least a vector long.
# Matrices have these distances from one to the next, and from row to row; the tables of values and
# of sums are contiguous, with a row for each node. It returns whether the results are in doubt.
_NUMBERS = ["first", "last", "n", "m", "upper"]
_NUMBERS += ["weights_plane", "weights_row", "out_plane", "out_row"]
_ARRAYS = ["weights", "out", "scalars", "left", "right", "row_sums", "column_sums"]
_SIGNATURE = ctypes.CFUNCTYPE(
    ctypes.c_int32, *[ctypes.c_int64] * len(_NUMBERS), *[ctypes.c_void_p] * len(_ARRAYS)
)

MOST_LANES = 16
_LONGEST = 2500  # steps in a loop, beyond which it would take seconds to compile
_WORK_FOR_A_THREAD = 5_000_000  # steps times pairs: a few times what it costs to start one
_FLUSH_TO_ZERO = 0x8000  # in the MXCSR register


@lru_cache(maxsize=1024)
def loop_for(form: Form) -> "Loop | None":
    """None if the form is too long, or uses a function that loops lack."""
    length = len(form.steps) + 2 * len(form.outputs.row_sums + form.outputs.column_sums)
    known = all(name in FUNCTIONS for _, name, _ in form.steps)
    return Loop(form) if known and length <= _LONGEST and jit.can_assemble() else None


class Loop:
    def __init__(self, form: Form) -> None:
        triple, _, features = jit.processor()
        # Two registers' worth, so that one can advance while the other waits for a result.
        self._form, lanes = form, MOST_LANES if "+avx512f" in features else 8
        code = _Writer(form, lanes).write(x86=triple.startswith("x86_64"))
        parameters = [f"i64 %{name}" for name in _NUMBERS] + [f"ptr %{name}" for name in _ARRAYS]
        header = f"define i32 @loop({', '.join(parameters)}) nounwind alignstack(64) {{"
        text = "\n".join([*code.declarations, header, *code.lines, "}"])
        self._call = _SIGNATURE(jit.assembled(text, "loop"))

    def __call__(
        self, values: list[Any], shape: tuple[int, int], upper: bool, weights: Any, out: Any
    ) -> tuple[Array, Array] | None:
        """The sums along rows, (·, n), and along columns, (·, m).

        ``values`` are from `Program.points`; ``weights`` and ``out`` are (·, n, m) or None. The
        result is None if it is in doubt, or if an array is not laid out as the loop needs.
        """
        (n, m), form = shape, self._form
        numbers, matrices = [n, m, upper], []
        for each in weights, out:
            if each is not None and not (each.shape[1:] == shape and _has_plain_rows(each)):
                return None
            numbers += (0, 0) if each is None else (each.strides[0] // 8, each.strides[1] // 8)
            matrices.append(0 if each is None else each.ctypes.data)
        # The tables share one array, as finding an address takes longer than a small job's loop.
        (scalars, left, right), sums = form.given, form.outputs
        sizes = len(scalars), len(left) * n, len(right) * m, len(sums.row_sums) * n
        starts = [0, *accumulate(sizes)]
        given = [[values[k] for k in scalars], *[values[k] for k in left + right]]
        tables = np.zeros(starts[4] + len(sums.column_sums) * m)
        np.concatenate(given, out=tables[: starts[3]])
        address = tables.ctypes.data
        arguments = *numbers, *matrices, *[address + 8 * start for start in starts]
        # Idle BLAS threads hold the other cores for a while after each call, and of all the jobs
        # only a product with new points is not usually among such calls. Threads take whole rows,
        # so their number changes no digit.
        alone = weights is None and out is None and not sums.column_sums
        most = alone * n * m * len(form.steps) // _WORK_FOR_A_THREAD
        doubts = threads.over_range(lambda *span: self._call(*span, *arguments), n, most)
        rows, columns = tables[starts[3] : starts[4]], tables[starts[4] :]
        return None if any(doubts) else (rows.reshape(-1, n), columns.reshape(-1, m))


def _has_plain_rows(array: Any) -> bool:
    return bool(array.dtype == np.float64 and array.flags.aligned and array.strides[2] == 8)


class _Writer:
    def __init__(self, form: Form, lanes: int) -> None:
        self.form, self.code = form, Code(lanes)
        self.values: dict[int, Vector] = {}

    def write(self, x86: bool) -> Code:
        code, add, outputs = self.code, self.code.lines.append, self.form.outputs
        sums = [self.variable(f"sum{k}") for k in range(len(outputs.row_sums))]
        add("entry:")
        if x86:  # where an operation with a subnormal result takes a hundred times as long
            self.set_mode(_FLUSH_TO_ZERO)
        self.read(SCALAR, "scalars", "1", "0")
        add("br label %row")

        add("row:")
        add("%i = phi i64 [%first, %entry], [%next_i, %row_end]")
        self.read(LEFT, "left", "%n", "%i")
        start = code.emit("mul i64 %i, %upper")
        add("br label %pairs")

        add("pairs:")
        add(f"%wanted = phi i64 [{start}, %row], [%next_j, %pairs]")
        phis = len(code.lines)
        totals, doubt = self.pairs(sums)
        for old, new in [*zip(sums, totals, strict=True), (self.variable("doubt", TRUTH), doubt)]:
            phi = f"phi {code.type(old.kind)} [zeroinitializer, %row], [{new.name}, %pairs]"
            code.lines.insert(phis, f"{old.name} = {phi}")
        add(f"%next_j = add i64 %wanted, {code.lanes}")
        add(f"br i1 {code.emit('icmp slt i64 %next_j, %m')}, label %pairs, label %row_end")

        add("row_end:")
        for k, total in enumerate(totals):
            name = f"vector.reduce.fadd.v{code.lanes}f64"
            number = code.call(REAL, name, "double 0.0", str(total), flags="reassoc")
            add(f"store double {number}, ptr {self.address('row_sums', k, '%n', '%i')}")
        doubted = code.call(TRUTH, f"vector.reduce.or.v{code.lanes}i1", str(doubt))
        add("%next_i = add i64 %i, 1")
        finished = code.emit(f"or i1 {doubted}, {code.emit('icmp sge i64 %next_i, %last')}")
        add(f"br i1 {finished}, label %exit, label %row")

        add("exit:")
        if x86:
            self.set_mode(None)
        add(f"ret i32 {code.emit(f'zext i1 {doubted} to i32')}")
        return code

    def pairs(self, sums: list[Vector]) -> tuple[list[Vector], Vector]:
        """One vector of a row. Gives the new sums, and the doubt so far."""
        code, values, outputs = self.code, self.values, self.form.outputs
        # The last vector is moved back to end with the row. Lanes before those wanted are stored
        # again, which does no harm, but are left out of sums.
        latest = code.emit(f"sub i64 %m, {code.lanes}")
        j = code.call(WHOLE, "smin.i64", "i64 %wanted", f"i64 {latest}")
        ramp = Vector(code, f"<{', '.join(f'i64 {k}' for k in range(code.lanes))}>", WHOLE)
        columns = code.spread(j, WHOLE) + ramp
        wanted = columns >= code.spread("%wanted", WHOLE)

        def place(array: str, k: int) -> str:
            offset = code.emit(f"add i64 {code.emit(f'mul i64 %i, %{array}_row')}, {j}")
            return self.address(array, k, f"%{array}_plane", offset)

        self.read(RIGHT, "right", "%m", j)
        for node, name, k in self.form.inputs:
            if name == "weights":
                values[node] = self.load(place("weights", k))
            else:
                values[node] = (columns == code.spread("%i", WHOLE)).select(0.5, 1.0)
        for node, name, args in self.form.steps:
            values[node] = FUNCTIONS[name](*(values[arg] for arg in args))

        def added(pair: tuple[int, int], total: Vector) -> Vector:
            return wanted.select(values[pair[0]], 0.0).times_plus(values[pair[1]], total)  # type: ignore[no-any-return]

        for k, node in outputs.stores:
            code.lines.append(f"store {values[node]}, ptr {place('out', k)}, align 8")
        for k, pair in enumerate(outputs.column_sums):
            address = self.address("column_sums", k, "%m", j)
            code.lines.append(f"store {added(pair, self.load(address))}, ptr {address}, align 8")
        doubt = self.variable("doubt", TRUTH)
        for each in code.doubts + ([] if outputs.doubt is None else [values[outputs.doubt]]):
            doubt = doubt | each
        return list(map(added, outputs.row_sums, sums)), doubt

    def variable(self, name: str, kind: str = REAL) -> Vector:
        return Vector(self.code, f"%{name}", kind)

    def address(self, array: str, k: int, distance: str, offset: str) -> str:
        emit = self.code.emit
        position = emit(f"add i64 {emit(f'mul i64 {k}, {distance}')}, {offset}")
        return emit(f"getelementptr double, ptr %{array}, i64 {position}")

    def load(self, address: str) -> Vector:
        return Vector(self.code, self.code.emit(f"load {self.code.type()}, ptr {address}, align 8"))

    def read(self, stage: int, table: str, length: str, offset: str) -> None:
        """The values that NumPy has prepared, in which truths are 0 and 1."""
        for k, node in enumerate(self.form.given[stage]):
            address = self.address(table, k, length, offset)
            if stage == RIGHT:
                value = self.load(address)
            else:
                value = self.code.spread(self.code.emit(f"load double, ptr {address}"))
            self.values[node] = value != 0 if node in self.form.truths else value

    def set_mode(self, flag: int | None) -> None:
        """Add a flag to the processor's floating-point mode, or restore the mode."""
        code, add = self.code, self.code.lines.append
        for name in ("stmxcsr", "ldmxcsr"):
            code.declarations[f"declare void @llvm.x86.sse.{name}(ptr)"] = None
        if flag:
            add("%mode = alloca i32")
            add("call void @llvm.x86.sse.stmxcsr(ptr %mode)")
        old = code.emit("load i32, ptr %mode")
        add(f"store i32 {code.emit(f'or i32 {old}, {flag or 0}')}, ptr %mode")
        add("call void @llvm.x86.sse.ldmxcsr(ptr %mode)")
