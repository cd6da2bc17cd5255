"""Arrays that record in a `Graph` what NumPy is asked to do with them.

Formulas and jets run on them unchanged. Whatever they cannot record raises an exception.
"""

import math
from collections.abc import Callable
from functools import cache, partial, partialmethod
from typing import Any

import numpy as np

from gp._autodiff.graph import PREDICATES, Graph, Untraceable, function
from gp._util.array_methods import ArrayMethods, clip, has_jet, mean, polyval

_MOST_CONSTANTS = 1000  # in one array

_BITWISE = {f"bitwise_{name}": f"logical_{name}" for name in ("and", "or", "xor")}
_BITWISE["invert"] = "logical_not"
_SYNONYMS = {"fabs": "absolute", "float_power": "power"}


class Symbols(ArrayMethods):
    """An array of nodes. Views share them, as NumPy's share numbers."""

    __slots__ = ("graph", "nodes")

    def __init__(self, graph: Graph, nodes: Any) -> None:
        self.graph, self.nodes = graph, np.asarray(nodes, np.intp)

    def like(self, other: Any) -> "Symbols":
        """Numbers or arrays as constants of the same graph."""
        if isinstance(other, Symbols) and other.graph is self.graph:
            return other
        if isinstance(other, float | int):
            return Symbols(self.graph, self.graph.constant(other))
        array = np.asarray(other)
        if array.dtype.kind not in "bif" or array.size > _MOST_CONSTANTS:
            raise Untraceable(f"an array of {array.size} {array.dtype}")
        return Symbols(self.graph, np.reshape([*map(self.graph.constant, array.flat)], array.shape))

    def each(self, name: str, *operands: Any) -> "Symbols":
        """A function of the operands, entry by entry."""
        arrays, apply = [self.like(each).nodes for each in operands], self.graph.apply
        if all(array.size == 1 for array in arrays):  # the usual case, at a third of the cost
            node = apply(name, *[array.item() for array in arrays])
            return Symbols(self.graph, np.array(node, ndmin=max(each.ndim for each in arrays)))
        return Symbols(self.graph, np.frompyfunc(partial(apply, name), len(arrays), 1)(*arrays))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        (target,) = options.pop("out", (None,))
        if has_jet(map(type, (*inputs, target))):
            return NotImplemented
        name = ufunc.__name__
        if method != "__call__" or options or function(name) is not ufunc:
            raise Untraceable(f"{name}.{method}")
        if not isinstance(target, Symbols | None):  # whose other names would miss the change
            raise Untraceable("a plain array cannot hold symbols")
        if name in _FUNCTIONS:
            result = _FUNCTIONS[name](*map(self.like, inputs))
        elif name in _BITWISE and all(self.like(each).dtype == bool for each in inputs):
            result = self.each(_BITWISE[name], *inputs)
        elif (name := _SYNONYMS.get(name, name)) in PREDICATES or _is_real(name):
            result = self.each(name, *inputs)
        else:
            raise Untraceable(name)
        if target is None:
            return result
        target[...] = result
        return target

    def __array_function__(
        self, called: Callable[..., Any], types: Any, args: Any, options: Any
    ) -> Any:
        if has_jet(types):
            return NotImplemented
        name = called.__name__
        if name in ("shape", "ndim", "size"):
            return called(self.nodes, *args[1:], **options)
        if name in _REARRANGEMENTS:
            return Symbols(self.graph, called(self.nodes, *args[1:], **options))
        if name in _JOINS:
            parts = [self.like(each).nodes for each in args[0]]
            return Symbols(self.graph, called(parts, *args[1:], **options))
        if name not in _FUNCTIONS:
            raise Untraceable(name)
        first = args[0] if name == "polyval" else self.like(args[0])
        return _FUNCTIONS[name](first, *args[1:], **options)

    def _in_place(self, ufunc: np.ufunc, other: Any) -> Any:
        """As in NumPy, `*=` changes an array but rebinds a number."""
        return ufunc(self, other, out=self) if self.ndim else ufunc(self, other)

    __iadd__: Any = partialmethod(_in_place, np.add)
    __isub__: Any = partialmethod(_in_place, np.subtract)
    __imul__: Any = partialmethod(_in_place, np.multiply)
    __itruediv__: Any = partialmethod(_in_place, np.divide)
    __ipow__: Any = partialmethod(_in_place, np.power)
    __imod__: Any = partialmethod(_in_place, np.remainder)

    def __array__(self, *args: Any, **options: Any) -> Any:
        raise Untraceable("a symbol has no value")

    __float__ = __int__ = __array__

    def __bool__(self) -> bool:
        return self.graph.decide(self.nodes.item())

    def __round__(self) -> int:
        whole = round(float(self.graph.values[self.nodes.item()]))
        bool(np.rint(self) == whole)  # which leaves a guard
        return whole

    def __getitem__(self, index: Any) -> "Symbols":
        return Symbols(self.graph, self.nodes[index])

    def __setitem__(self, index: Any, new: Any) -> None:
        if isinstance(index, Symbols):
            if np.ndim(new) or index.shape != self.shape:
                raise Untraceable("an assignment through a mask")
            index, new = ..., np.where(index, new, self)
        self.nodes[index] = self.like(new).astype(self.dtype).nodes

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(bool if self.graph.truths.issuperset(self.nodes.flat) else float)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.nodes.shape

    @property
    def T(self) -> "Symbols":
        return Symbols(self.graph, self.nodes.T)

    def astype(self, dtype: Any) -> "Symbols":
        if np.dtype(dtype) == bool:
            return self.each("logical_or", self, False)
        if np.dtype(dtype) != float:
            raise Untraceable(f"a conversion to {dtype}")
        return self.each("multiply", self, 1.0)

    def tolist(self) -> list["Symbols"]:
        return list(self)

    def _rearranged(self, name: str, *args: Any, **options: Any) -> "Symbols":
        return Symbols(self.graph, getattr(self.nodes, name)(*args, **options))

    copy = partialmethod(_rearranged, "copy")
    reshape = partialmethod(_rearranged, "reshape")
    transpose = partialmethod(_rearranged, "transpose")


def as_floats(values: Any) -> Any:
    """A number as NumPy's float, or a tuple of numbers as an array; symbols likewise."""
    if not isinstance(values, tuple):
        return values if isinstance(values, Symbols) else np.float64(values)
    return np.stack(values) if isinstance(values[0], Symbols) else np.array(values)


@cache
def _is_real(name: str) -> bool:
    ufunc: Any = function(name)
    return ufunc.signature is None and f"{'d' * ufunc.nin}->d" in ufunc.types


def _reduction(name: str, dtype: type) -> Callable[..., Symbols]:
    def run(a: Symbols, axis: Any = None, *, keepdims: bool = False) -> Symbols:
        join = np.frompyfunc(partial(a.graph.apply, name), 2, 1, identity=None)
        nodes = a.astype(dtype).nodes.astype(object)
        return Symbols(a.graph, join.reduce(nodes, axis, keepdims=keepdims))

    return run


def _matmul(a: Symbols, b: Any) -> Any:
    b = a.like(b)
    if a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise Untraceable("shapes that do not match")
    if b.ndim == 1:
        return (a * b).sum(-1)
    return (a[..., None] * (b if a.ndim == 1 else b[..., None, :, :])).sum(-2)


def _dot(a: Symbols, b: Any) -> Any:
    if np.ndim(b) > 2:
        raise Untraceable("a product of stacks")
    return _matmul(a, b)


def _norm(a: Symbols, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord not in (None, 1, 2) or not isinstance(axis, int):
        raise Untraceable("a norm other than that of vectors")
    total = (abs(a) if ord == 1 else a * a).sum(axis, keepdims=keepdims)
    return total if ord == 1 else np.sqrt(total)


def _sinc(a: Symbols) -> Any:
    angle = math.pi * np.where(a == 0, 1e-20, a)
    return np.sin(angle) / angle


def _isclose(a: Symbols, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    """An infinite `b` makes the tolerance infinite, yet only an equal `a` is close to it."""
    b = a.like(b)
    return (abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b) | (a == b)


def _filled(value: float, a: Symbols, dtype: Any = None) -> Symbols:
    return a.like(np.full(a.shape, value)).astype(a.dtype if dtype is None else dtype)


_REARRANGEMENTS = {"reshape", "ravel", "transpose", "moveaxis", "expand_dims", "broadcast_to"}
_JOINS = {"stack", "hstack", "vstack", "column_stack", "concatenate"}

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "positive": Symbols.copy,
    "copy": Symbols.copy,
    "square": lambda a: a * a,
    "reciprocal": lambda a: 1 / a,
    "where": lambda condition, a, b: condition.each("where", condition, a, b),
    "clip": clip,
    "sinc": _sinc,
    "isclose": _isclose,
    "sum": _reduction("add", float),
    "prod": _reduction("multiply", float),
    "min": _reduction("minimum", float),
    "max": _reduction("maximum", float),
    "any": _reduction("logical_or", bool),
    "all": _reduction("logical_and", bool),
    "mean": mean,
    "norm": _norm,
    "matmul": _matmul,
    "dot": _dot,
    "polyval": polyval,
    "zeros_like": partial(_filled, 0.0),
    "ones_like": partial(_filled, 1.0),
}
