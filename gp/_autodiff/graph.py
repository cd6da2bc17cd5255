"""The record of a computation on one pair of points: a list of NumPy operations on numbers."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

# What a node depends on, as bits. One that depends on neither point is a single number.
SCALAR, LEFT, RIGHT, PAIR = range(4)

LOGICAL = frozenset(["logical_and", "logical_or", "logical_xor", "logical_not"])
PREDICATES = LOGICAL | {
    *("less", "less_equal", "greater", "greater_equal", "equal", "not_equal"),
    *("isnan", "isinf", "isfinite"),
}

# Beyond this, recording costs more than it saves, and a loop takes seconds to compile.
_MOST_NODES = 20_000

_ON_TRUTHS = {"add": "logical_or", "multiply": "logical_and"}  # as NumPy takes them
_SMALL_POWERS = frozenset(np.arange(-8, 8.5, 0.5).tolist())


class Untraceable(Exception):
    """The computation does something that a graph cannot record."""


@cache
def function(name: str) -> Callable[..., Any]:
    """What an operation's name stands for."""
    if name in vars(np):
        return vars(np)[name]  # type: ignore[no-any-return]
    from scipy import special

    return getattr(special, name)  # type: ignore[no-any-return]


class Graph:
    """Nodes are known by their positions, follow their arguments, and are never repeated.

    A node is ``("input", name, k)``, ``("constant", text)``, or a function's name and arguments.
    """

    def __init__(self) -> None:
        self.nodes: list[tuple[Any, ...]] = []
        self.stages: list[int] = []
        self.values: dict[int, Any] = {}  # of the scalars, at the inputs that are being traced
        self.constants: dict[int, Any] = {}
        self.truths: set[int] = set()  # the nodes that are true or false
        self.guards: dict[int, bool] = {}  # the graph holds only where these come out the same
        self.formulas: list[int] = []  # the nodes that users' code made
        self._known: dict[tuple[Any, ...], int] = {}

    def input(self, name: str, k: int, stage: int, value: float = np.nan) -> int:
        return self._node(("input", name, k), stage, np.float64(value))

    def constant(self, value: Any) -> int:
        truth = isinstance(value, bool | np.bool_)
        value = np.bool_(value) if truth else np.float64(value)
        node = self._node(("constant", str(value) if truth else value.hex()), SCALAR, value, truth)
        self.constants[node] = value
        return node

    def decide(self, node: int) -> bool:
        """Which way a Python branch on this node goes."""
        if self.stages[node] != SCALAR:
            raise Untraceable("a branch depends on the points")
        node = self._truth(node)
        self.guards[node] = bool(self.values[node])
        return self.guards[node]

    def apply(self, name: str, *args: int) -> int:
        """The node of a function of some others."""
        if name in LOGICAL:
            args = tuple(map(self._truth, args))
        elif name == "where":
            condition, a, b = self._truth(args[0]), *args[1:]
            if not (truth := a in self.truths and b in self.truths):
                a, b = self.number(a), self.number(b)
            if condition in self.constants or a == b:
                return a if self.constants.get(condition) else b
            return self._new(name, (condition, a, b), truth)
        elif name not in PREDICATES and self.truths.issuperset(args):
            if name not in _ON_TRUTHS:
                raise Untraceable(f"{name} of truth values")
            name = _ON_TRUTHS[name]
        else:
            args = tuple(map(self.number, args))
        if len(args) == 2 and (simpler := self._simplified(name, *args)) is not None:
            return simpler
        return self._new(name, args, name in PREDICATES)

    def number(self, node: int) -> int:
        if node not in self.truths:
            return node
        return self.apply("where", node, self.constant(1), self.constant(0))

    def _truth(self, node: int) -> int:
        return node if node in self.truths else self.apply("not_equal", node, self.constant(0))

    def _simplified(self, name: str, a: int, b: int) -> int | None:
        """Jets multiply by unit vectors and add zeros, which would otherwise fill the graph."""
        first, second = self.constants.get(a), self.constants.get(b)
        if second is None:
            if first is None or name not in ("add", "multiply", "logical_or", "logical_and"):
                return None
            a, b, second = b, a, first
        if name in ("add", "subtract", "logical_or") and second == 0:
            return a
        if name in ("multiply", "divide", "logical_and") and second == 1:
            return a
        if name in ("multiply", "logical_and") and second == 0:
            return b
        if name == "power" and second in _SMALL_POWERS and self.stages[a] != SCALAR:
            return self._power(a, float(second))
        return None

    def _power(self, base: int, exponent: float) -> int:
        if exponent < 0:
            return self._power(self.apply("divide", self.constant(1), base), -exponent)
        if exponent in (0, 0.5):
            return self.apply("sqrt", base) if exponent else self.constant(1)
        return self.apply("multiply", self._power(base, exponent - 1), base)

    def _new(self, name: str, args: tuple[int, ...], truth: bool) -> int:
        if (node := self._known.get((name, *args))) is not None:
            return node
        stage = SCALAR
        for arg in args:
            stage |= self.stages[arg]
        value = None if stage else function(name)(*[self.values[arg] for arg in args])[()]
        if not stage and all(arg in self.constants for arg in args):
            return self.constant(value)
        return self._node((name, *args), stage, value, truth)

    def _node(self, node: tuple[Any, ...], stage: int, value: Any, truth: bool = False) -> int:
        position = self._known.setdefault(node, len(self.nodes))
        if position == len(self.nodes):
            if position > _MOST_NODES:
                raise Untraceable("too many operations")
            self.nodes.append(node)
            self.stages.append(stage)
            if stage == SCALAR:
                self.values[position] = value
            if truth:
                self.truths.add(position)
        return position
