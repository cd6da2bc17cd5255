"""A `Form` as the text of a loop over rows and, a vector at a time, over columns."""

from gp._autodiff.graph import LEFT, RIGHT, SCALAR
from gp._evaluate.compiled.elementary import FUNCTIONS
from gp._evaluate.compiled.vectors import REAL, TRUTH, WHOLE, Code, Vector
from gp._evaluate.program import Form

# The loop takes rows first ≤ i < last of an (n, m) matrix, in which m is at least a vector long.
# Matrices have these distances from one to the next, and from row to row; the tables of values and
# of sums are contiguous, with a row for each node. It returns whether the results are in doubt.
NUMBERS = [
    "first",
    "last",
    "n",
    "m",
    "upper",
    "weights_plane",
    "weights_row",
    "out_plane",
    "out_row",
]
ARRAYS = ["scalars", "left", "right", "weights", "out", "row_sums", "column_sums"]

_FLUSH_TO_ZERO = 0x8000  # in the MXCSR register


def source(form: Form, lanes: int, x86: bool) -> str:
    """A module in LLVM's assembly language, with the function ``loop``."""
    code = _Writer(form, lanes).write(x86)
    parameters = [f"i64 %{name}" for name in NUMBERS] + [f"ptr %{name}" for name in ARRAYS]
    header = f"define i32 @loop({', '.join(parameters)}) nounwind alignstack(64) {{"
    return "\n".join([*code.declarations, header, *code.lines, "}"])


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
