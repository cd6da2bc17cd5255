"""Running a kernel once on symbols, to learn the `Program` for a kind of job.

A program is kept by the kernel's structure, and takes the values of its parameters when it runs. A
user's formula can read anything, so its value is traced afresh for each job, and is part of the
key. What a program keeps of the formula can therefore never be out of date.
"""

import operator
from collections.abc import Hashable, Mapping
from functools import lru_cache, reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gp._autodiff import Jet, Partial, as_jet, overflow
from gp._autodiff.graph import LEFT, PAIR, RIGHT, SCALAR, Graph, Untraceable
from gp._autodiff.symbols import Symbols
from gp._evaluate.jobs import Moving, matrices
from gp._evaluate.pairs import Pairs
from gp._evaluate.traced.program import Destinations, Program
from gp._inputs.columns import Inputs

if TYPE_CHECKING:
    from gp.kernels.base import Kernel

_MOST_BRANCHES = 32  # programs of one kernel, for the ways that its Python branches can go
_PLAIN = frozenset([type(None), bool, int, float, str])


class Request(NamedTuple):
    """What a program needs to know of a `Job`."""

    order: int
    moving: Moving
    depth: int
    upper: bool
    writes: bool
    rank: int | None  # of the weights' second term; None without weights
    V: int  # its number of columns
    U: int
    paired: bool = False  # whether each right point has partners of its own, given as the weights


class Tracer:
    """For one kernel, whose parameters may change but whose settings do not.

    ``structure`` is all of it but those numbers. ``is_ours`` says that it runs no code of a user's,
    and ``possible`` that every part has a formula.
    """

    def __init__(self, kernel: "Kernel", inputs: Inputs, offsets: Mapping[int, int]) -> None:
        self._kernel, self._inputs, self._offsets = kernel, inputs, offsets
        parts = {id(part): part for part in kernel._walk()}
        position = dict(zip(parts, range(len(parts)), strict=True))
        self._numbers: list[tuple[Any, str]] = []  # each is an attribute of a part
        self.is_ours, self.possible = True, True
        structure: list[Any] = [inputs]
        for part in parts.values():
            names = part._numbers()
            self._numbers += [(part, name) for name in names]
            structure += type(part), *[position[id(each)] for each in part._parts]
            for name, value in vars(part).items():
                if name in names:
                    structure.append(len(value) if type(value) is tuple else None)
                elif _is_plain(value):
                    structure += name, value
                elif name != "_parts":
                    self.is_ours = False
            self.is_ours &= type(part).__module__.startswith("gp.")
            self.possible &= part._traceable
        self.structure = tuple(structure)

    def find(self, request: Request, origin: Any) -> tuple[Program, list[Any]] | None:
        """The program for the present values, with its scalars; None if there is none."""
        if not self.possible:
            return None
        numbers: list[float] = []
        for part, name in self._numbers:
            value = vars(part)[name]
            numbers += value if type(value) is tuple else (value,)
        given = {"number": np.array(numbers), "origin": origin}
        formulas = None if self.is_ours else self._formulas(numbers)
        if not (self.is_ours or formulas):
            return None
        known = _programs(self.structure, formulas, request)
        for program in known:
            if (scalars := program.scalars(given)) is not None:
                break
        else:
            program = self._trace(request, numbers)
            known[:] = program, *known[: _MOST_BRANCHES - 1]
            scalars = program.scalars(given)
        return None if program.keys is None or scalars is None else (program, scalars)

    def _formulas(self, numbers: list[float]) -> Hashable:
        """All that the kernel's value is made of just now; None if it cannot be traced."""
        graph = Graph()
        try:
            value = _Symbolic(self, graph, numbers).on([0], [0], 0, None).value
            return tuple(graph.nodes), _node(graph, value)
        except Exception:  # users' code can raise anything, and will again if it is at fault
            return None

    def _trace(self, request: Request, numbers: list[float]) -> Program:
        graph = Graph()
        try:
            if not self.is_ours:
                _Symbolic(self, Graph(), numbers).require_pairwise()
            symbolic = _Symbolic(self, graph, numbers)
            jet = symbolic.on([0], [0], request.order, request.moving, request.paired)
            partials = matrices(jet, request.order, request.depth)
            build = _stores if request.writes else _sums
            outputs, factors = build(graph, partials, request)
            doubts = overflow.doubts(graph)
            if not self.is_ours:
                doubts += [~np.isfinite(Symbols(graph, node)) for _, node in outputs.stores]
            if doubts:  # those that need not be looked at for each pair come first
                doubts.sort(key=lambda each: graph.stages[each.nodes])
                outputs = outputs._replace(doubt=int(reduce(operator.or_, doubts).nodes))
        except Exception:
            return Program(graph, Destinations())
        return Program(graph, outputs, factors, np.array(list(partials), np.intp))


@lru_cache(maxsize=256)
def _programs(*key: Hashable) -> list[Program]:
    return []


def _is_plain(value: Any) -> bool:
    return type(value) in _PLAIN or (type(value) is tuple and all(map(_is_plain, value)))


class _Symbolic:
    """A copy of a kernel, with symbols for its numbers."""

    def __init__(self, tracer: Tracer, graph: Graph, numbers: list[float]) -> None:
        self.graph, self.inputs = graph, tracer._inputs
        twins: dict[int, Any] = {}
        self.kernel = tracer._kernel._snapshot(twins)
        self.offsets = {id(twins[key]): offset for key, offset in tracer._offsets.items()}
        symbols = (_input(graph, "number", k, SCALAR, each) for k, each in enumerate(numbers))
        for part, name in tracer._numbers:
            old = vars(part)[name]
            new = tuple([next(symbols) for _ in old]) if type(old) is tuple else next(symbols)
            vars(twins[id(part)])[name] = new

    def on(
        self, left: list[int], right: list[int], order: int, moving: Moving, paired: bool = False
    ) -> Jet:
        """On a tile of some symbolic points. A program is that of the two points numbered 0."""
        graph, d = self.graph, len(self.inputs.positions)

        def points(name: str, stage: int, which: list[int]) -> Symbols:
            nodes = [[graph.input(name, i * d + k, stage) for i in which] for k in range(d)]
            return Symbols(graph, nodes)

        first = points("weights", PAIR, left) if paired else points("left", LEFT, left)
        sides = first[:, :, None], points("right", RIGHT, right)[:, None]
        origin = points("origin", SCALAR, [0])[:, 0]
        pairs = Pairs(*sides, origin, self.inputs, order, self.offsets, moving)
        return as_jet(self.kernel._tile(pairs))

    def require_pairwise(self) -> None:
        """A formula that looks across the points of a tile must get real tiles."""
        whole = Symbols(self.graph, 0).like(self.on([0, 1], [0, 1, 2], 0, None).value)
        for i, j in (0, 0), (1, 2):
            alone = _node(self.graph, self.on([i], [j], 0, None).value)
            if np.broadcast_to(whole.nodes, (2, 3))[i, j] != alone:
                raise Untraceable("a pair's value depends on other points")


def _input(graph: Graph, *description: Any) -> Symbols:
    return Symbols(graph, graph.input(*description))


def _node(graph: Graph, value: Any) -> int:
    return graph.number(Symbols(graph, 0).like(value).nodes.item())


def _factored(graph: Graph, partial: Partial) -> tuple[int, int, int]:
    """A scalar, an outer factor that other derivatives tend to share, and the last factor."""
    one, terms = graph.constant(1), []

    def product(nodes: list[int]) -> int:
        return reduce(lambda a, b: graph.apply("multiply", a, b), nodes, one)

    for number, factors in partial:
        nodes = [_node(graph, each) for each in (number, *factors)]
        varying = [node for node in nodes if graph.stages[node] != SCALAR] or [one]
        scalar = product([node for node in nodes if graph.stages[node] == SCALAR])
        terms.append((scalar, product(varying[:-1]), varying[-1]))
    if len(terms) == 1:
        return terms[0]
    total = graph.constant(0)
    for scalar, outer, last in terms:
        total = graph.apply("add", total, product([outer, last, scalar]))
    return one, one, total


def _stores(
    graph: Graph, partials: dict[int, Partial], _: Request
) -> tuple[Destinations, list[int]]:
    stores = []
    for key, partial in partials.items():
        scalar, outer, last = (Symbols(graph, each) for each in _factored(graph, partial))
        stores.append((key, _node(graph, outer * last * scalar)))
    return Destinations(stores=tuple(stores)), []


def _sums(
    graph: Graph, partials: dict[int, Partial], request: Request
) -> tuple[Destinations, list[int]]:
    """A group of sums for the weights, and one for each column of V and of U."""
    along = [_input(graph, "V", k, RIGHT) for k in range(request.V)]
    across = [_input(graph, "U", k, LEFT) for k in range(request.U)]
    if request.rank is not None:
        terms = (
            _input(graph, "left factor", k, LEFT) * _input(graph, "right factor", k, RIGHT)
            for k in range(request.rank)
        )
        along.insert(0, reduce(operator.add, terms, _input(graph, "weights", 0, PAIR)))
    share = _input(graph, "share", 0, PAIR) if request.upper else 1.0
    groups = [_node(graph, each * share) for each in along + across]
    sums: list[list[tuple[int, int]]] = [[] for _ in groups]
    factors = []
    for partial in partials.values():
        scalar, outer, last = _factored(graph, partial)
        factors.append(scalar)
        for group, weights in zip(sums, groups, strict=True):
            group.append((graph.apply("multiply", weights, outer), last))
    flat, count = tuple(pair for group in sums for pair in group), len(along) * len(partials)
    return Destinations(row_sums=flat[:count], column_sums=flat[count:]), factors
