"""The part of a graph that a job needs, sorted by how often each step has to run."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gp._autodiff.graph import LEFT, PAIR, RIGHT, SCALAR, Graph, function

Step = tuple[int, str, tuple[int, ...]]
"""A node, the name of its function, and its arguments."""

# On single numbers, operators take a tenth of the time of NumPy's functions.
_QUICKER: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "power": operator.pow,
    "negative": operator.neg,
    "absolute": abs,
    "less": operator.lt,
    "greater": operator.gt,
    "logical_or": operator.or_,
    "logical_and": operator.and_,
    "minimum": lambda a, b: a if a < b or a != a else b,
    "maximum": lambda a, b: a if a > b or a != a else b,
}


class Destinations(NamedTuple):
    """What becomes of the values at each pair of points."""

    stores: tuple[tuple[int, int], ...] = ()  # a matrix of ``out``, and the node to write to it
    row_sums: tuple[tuple[int, int], ...] = ()  # two nodes, whose product is summed along rows
    column_sums: tuple[tuple[int, int], ...] = ()
    doubt: int | None = None  # a node that is true where the results may be wrong

    def nodes(self) -> set[int]:
        found = {node for pair in self.row_sums + self.column_sums for node in pair}
        found.update(node for _, node in self.stores)
        return found if self.doubt is None else found | {self.doubt}


class Form(NamedTuple):
    """The work for each pair of points. It holds no value of a parameter or a constant."""

    given: tuple[tuple[int, ...], ...]  # the scalars, left and right values that it starts from
    inputs: tuple[tuple[int, str, int], ...]  # a node; "weights" and which, or "share" and 0
    steps: tuple[Step, ...]
    truths: frozenset[int]
    outputs: Destinations


class Program:
    """Steps for the parameters, for each left point, for each right point, and for each pair.

    NumPy takes the first three here, and leaves the `Form` to a replay or a compiled loop. The
    ``factors`` are scalars by which the caller has yet to multiply the sums. ``keys`` are the
    matrices that are not zero, in the order of each group of sums; without them, the kernel could
    not be traced, and the program only tells where that is so.
    """

    def __init__(
        self, graph: Graph, outputs: Destinations, factors: Sequence[int] = (), keys: Any = None
    ) -> None:
        needed = outputs.nodes().union(factors, graph.guards)
        steps: list[list[Step]] = [[], [], [], []]
        inputs: list[list[tuple[int, str, int]]] = [[], [], [], []]
        for node in range(len(graph.nodes) - 1, -1, -1):
            name, *args = graph.nodes[node]
            if node in needed and name == "input":
                inputs[graph.stages[node]].append((node, args[0], args[1]))
            elif node in needed and name != "constant":
                steps[graph.stages[node]].append((node, name, tuple(args)))
                needed.update(args)
        steps = [each[::-1] for each in steps]
        used = sorted(outputs.nodes().union(*(args for _, _, args in steps[PAIR])))
        given = [tuple(n for n in used if graph.stages[n] == stage) for stage in range(PAIR)]
        truths = frozenset(graph.truths.intersection(used))
        self.form = Form(tuple(given), tuple(inputs[PAIR]), tuple(steps[PAIR]), truths, outputs)
        self.factors, self.keys = factors, keys
        self.engines: dict[bool, Any] = {}  # for its form, by whether they are compiled
        self._guards = list(graph.guards.items())
        self._start = [graph.constants.get(node) for node in range(len(graph.nodes))]
        self._inputs = inputs
        self._calls = [
            [(node, _function(name, stage), getter(args)) for node, name, args in steps[stage]]
            for stage in range(PAIR)
        ]

    def scalars(self, given: dict[str, Any]) -> list[Any] | None:
        """A list by node, with the scalars filled in; None if a branch would go another way."""
        values = self._advance(self._start.copy(), SCALAR, given)
        for node, outcome in self._guards:
            if bool(values[node]) is not outcome:
                return None
        return values

    def points(self, scalars: list[Any], left: dict[str, Any], right: dict[str, Any]) -> list[Any]:
        """The same, with an array for each node that depends on one of the points."""
        return self._advance(self._advance(scalars.copy(), LEFT, left), RIGHT, right)

    def _advance(self, values: list[Any], stage: int, given: dict[str, Any]) -> list[Any]:
        for node, name, k in self._inputs[stage]:
            values[node] = given[name][k]
        for node, call, arguments in self._calls[stage]:
            values[node] = call(*arguments(values))
        return values


def _function(name: str, stage: int) -> Callable[..., Any]:
    return _QUICKER[name] if stage == SCALAR and name in _QUICKER else function(name)


def getter(nodes: Sequence[int]) -> Callable[[list[Any]], Any]:
    """What picks these entries from a list, as a sequence even if there is only one."""
    return operator.itemgetter(*nodes if len(nodes) > 1 else [slice(nodes[0], nodes[0] + 1)])
