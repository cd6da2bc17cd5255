"""A user's formula and its derivatives, however large the numbers on the way.

It runs in float64 first. A derivative is a product of factors, which neither overflows nor loses
more than a negligible amount to underflow while no factor is large. If one is, as in a steep
sigmoid, the formula runs again on `Wide` numbers. On `Symbols`, it runs once, and `doubts`
send any job that meets a large number back here.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gp._autodiff.graph import Graph
from gp._autodiff.jet import Jet, Operand, as_jet, value_of
from gp._autodiff.partials import ONE, Factor, Numeric, Products, scaled, sum_of_products, watcher
from gp._autodiff.symbols import Symbols
from gp._autodiff.wide import narrow, widen

# The cube of this is in range, as the second derivative of a quotient needs, with room to spare.
_LARGE = 1e60

_GROWING = frozenset(["exp", "exp2", "expm1", "sinh", "cosh", "power"])


def evaluate(formula: Callable[..., Any], arguments: Callable[[], Sequence[Any]]) -> Any:
    """``formula(*arguments())``. The arguments are made afresh, as a formula may write to them."""
    given, check = arguments(), _RangeCheck()
    if given and isinstance(points := value_of(given[0]), Symbols):
        start, result = len(points.graph.nodes), formula(*given)
        points.graph.formulas += range(start, len(points.graph.nodes))
        return result
    token = watcher.set(check)
    try:
        # A branch that np.where discards may divide by zero.
        with np.errstate(over="raise", divide="ignore", invalid="ignore"):
            result = formula(*given)
            if check.passes(result):
                return result
    except FloatingPointError:
        pass
    finally:
        watcher.reset(token)
    with np.errstate(all="ignore"):
        return _narrowed(formula(*map(_widened, arguments())))


def doubts(graph: Graph) -> list[Any]:
    """Truths that hold wherever users' formulas may have left float64's range unnoticed.

    An overflow ends as an infinity or a NaN, which shows, unless something divides by it. So it is
    enough to watch what is inverted, and what could multiply an underflow back into range.
    """
    found = []
    for node in graph.formulas:
        name, *args = graph.nodes[node]
        if name in _GROWING:
            found.append(abs(Symbols(graph, node)) > _LARGE)
        if name in ("divide", "power", "log"):
            size = abs(Symbols(graph, args[name == "divide"]))
            found.append((size > _LARGE) | (size < 1 / _LARGE) & (size > 0))
    return found


class _RangeCheck:
    """Checks each factor as it enters a derivative. It reads from a device once, at the end."""

    def __init__(self) -> None:
        self._last: Factor = None
        self._suspects: list[Numeric] = []  # squared norms of factors: large, or on a device

    def __call__(self, factor: Factor) -> None:
        on_host = isinstance(factor, float | np.ndarray)
        if factor is not self._last and not (on_host and _squares(factor) < _LARGE**2):
            # Infinities and NaN are harmless in a branch that is discarded.
            self._suspects.append(_squares(np.where(np.isfinite(factor), factor, 0.0)))
        self._last = factor

    def passes(self, result: Operand) -> bool:
        """Whether no factor was large, and those that are left in the result are finite."""
        if result is None:
            return True
        jet = as_jet(result)
        partials = [*jet.partials(1).values(), *jet.partials(2).values()] if self._suspects else []
        terms = [(jet.value,), *((c, *factors) for each in partials for c, factors in each)]
        left = {id(factor): factor for term in terms for factor in term}
        finite = sum(map(_squares, left.values())) < np.inf
        return bool(finite & (sum(self._suspects) < _LARGE**2))


def _squares(array: Numeric) -> Numeric:
    if isinstance(array, float):
        return array * array
    if type(array) is np.ndarray and array.ndim == 3:  # in memory, each column is a block
        array = array.transpose(2, 0, 1)
    return sum_of_products(array, array) if hasattr(array, "shape") else np.square(array).sum()


def _widened(argument: Operand) -> Operand:
    if isinstance(argument, Jet):
        return Jet(widen(argument.value), argument.first, argument.second)
    return widen(argument)


def _narrowed(result: Operand) -> Operand:
    if not isinstance(result, Jet):
        return narrow(result)
    products = Products()
    return result.mapped(
        lambda partial: scaled(ONE, narrow(products.evaluate(partial))), narrow(result.value)
    )
