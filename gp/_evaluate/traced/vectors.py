"""Vectors of numbers whose arithmetic writes itself down as LLVM's instructions.

No instruction allows LLVM to reorder or fuse arithmetic. So each rounds as NumPy's does, and a
formula that relies on an exact cancellation keeps it.
"""

import struct
from functools import partialmethod
from typing import Any

REAL, WHOLE, TRUTH = "double", "i64", "i1"


class Code:
    """The text of one function's body. An instruction that is asked for again is not repeated."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self.lines: list[str] = []
        self.declarations: dict[str, None] = {}
        self.doubts: list[Vector] = []  # true where a function's argument is beyond its range
        self._known: dict[str, str] = {}

    def emit(self, instruction: str) -> str:
        """The name of the instruction's result."""
        if instruction not in self._known:
            self._known[instruction] = f"%v{len(self._known)}"
            self.lines.append(f"{self._known[instruction]} = {instruction}")
        return self._known[instruction]

    def type(self, kind: str = REAL) -> str:
        return f"<{self.lanes} x {kind}>"

    def vector(self, value: Any, kind: str = REAL) -> "Vector":
        if isinstance(value, Vector):
            return value
        return Vector(self, f"splat ({kind} {hex(bits(value)) if kind == REAL else value})", kind)

    def spread(self, scalar: str, kind: str = REAL) -> "Vector":
        """A scalar in every lane."""
        whole = self.type(kind)
        first = self.emit(f"insertelement {whole} poison, {kind} {scalar}, i32 0")
        order = f"{self.type('i32')} zeroinitializer"
        return Vector(
            self, self.emit(f"shufflevector {whole} {first}, {whole} poison, {order}"), kind
        )

    def call(self, returned: str, name: str, *arguments: str, flags: str = "") -> str:
        """One of LLVM's own functions. Each argument is a type and a value."""
        types = (each[: each.find(">") + 1] or each.split()[0] for each in arguments)
        self.declarations[f"declare {returned} @llvm.{name}({', '.join(types)})"] = None
        return self.emit(f"call {flags} {returned} @llvm.{name}({', '.join(arguments)})")


class Vector:
    def __init__(self, code: Code, name: str, kind: str = REAL) -> None:
        self.code, self.name, self.kind = code, name, kind

    def __str__(self) -> str:
        return f"{self.code.type(self.kind)} {self.name}"

    def _new(self, instruction: str, kind: str | None = None) -> "Vector":
        return Vector(self.code, self.code.emit(instruction), kind or self.kind)

    def _binary(self, name: str, other: Any, swapped: bool = False) -> "Vector":
        a, b = (self, self.code.vector(other, self.kind))[:: -1 if swapped else 1]
        return self._new(f"{'f' * (self.kind == REAL)}{name} {a}, {b.name}")

    def _compared(self, test: str, other: Any) -> "Vector":
        """Whole numbers are compared without a sign."""
        test = f"fcmp o{test}" if self.kind == REAL else f"icmp {'u' * (test != 'eq')}{test}"
        return self._new(f"{test} {self}, {self.code.vector(other, self.kind).name}", TRUTH)

    __add__: Any = partialmethod(_binary, "add")
    __sub__: Any = partialmethod(_binary, "sub")
    __mul__: Any = partialmethod(_binary, "mul")
    __truediv__: Any = partialmethod(_binary, "div")
    __radd__: Any = partialmethod(_binary, "add", swapped=True)
    __rsub__: Any = partialmethod(_binary, "sub", swapped=True)
    __rmul__: Any = partialmethod(_binary, "mul", swapped=True)
    __rtruediv__: Any = partialmethod(_binary, "div", swapped=True)
    __and__: Any = partialmethod(_binary, "and")
    __or__: Any = partialmethod(_binary, "or")
    __xor__: Any = partialmethod(_binary, "xor")
    __lshift__: Any = partialmethod(_binary, "shl")
    __rshift__: Any = partialmethod(_binary, "lshr")
    __lt__: Any = partialmethod(_compared, "lt")
    __le__: Any = partialmethod(_compared, "le")
    __gt__: Any = partialmethod(_compared, "gt")
    __ge__: Any = partialmethod(_compared, "ge")
    __eq__: Any = partialmethod(_compared, "eq")

    def __ne__(self, other: Any) -> Any:
        return ~(self == other)

    def __invert__(self) -> Any:
        return self ^ "true"

    def __neg__(self) -> "Vector":
        return self._new(f"fneg {self}")

    def __abs__(self) -> "Vector":
        return self.through("fabs")

    def through(self, name: str, *others: Any) -> "Vector":
        """One of LLVM's functions of real numbers, such as ``sqrt``."""
        code, arguments = self.code, (str(self.code.vector(each)) for each in (self, *others))
        return Vector(code, code.call(code.type(), f"{name}.v{code.lanes}f64", *arguments))

    def times_plus(self, factor: Any, term: Any) -> "Vector":
        """self · factor + term, in one rounding where the processor can."""
        return self.through("fmuladd", factor, term)

    def select(self, a: Any, b: Any) -> "Vector":
        """``np.where(self, a, b)``."""
        kind = getattr(a, "kind", REAL)
        return self._new(f"select {self}, {self.code.vector(a)}, {self.code.vector(b)}", kind)

    def view(self, kind: str) -> "Vector":
        """The same bits as another kind of number."""
        return self._new(f"bitcast {self} to {self.code.type(kind)}", kind)


def bits(number: float) -> int:
    return int(struct.unpack("<Q", struct.pack("<d", number))[0])
