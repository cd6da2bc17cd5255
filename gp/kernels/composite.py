"""Sums, products and fixed multiples of kernels."""

import operator
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gp._evaluate.pairs import Pairs
from gp._inputs import read_scalar
from gp._inputs.columns import Inputs
from gp._util.arrays import Array
from gp.kernels.base import Kernel
from gp.kernels.native import NativeKernel
from gp.kernels.recursion import Recursive, finish
from gp.kernels.transition import Transition
from gp.parameters.base import assign_all
from gp.parameters.names import read_params


class Algebra(NamedTuple):
    """How the parts' values of some kind combine. Both operations must be associative."""

    add: Callable[[Any, Any], Any]
    multiply: Callable[[Any, Any], Any]
    scale: Callable[[Any, float], Any]


_VALUES = Algebra(operator.add, operator.mul, operator.mul)
_TRANSITIONS = Algebra(Transition.plus, Transition.times, Transition.scaled)


class CompositeKernel(NativeKernel):
    """A kernel made of others, which keep their identity."""

    _symbol: ClassVar[str]
    _multiplies: ClassVar[bool] = False
    _height = 0  # the most levels of parts below it

    def __init__(self, *parts: Kernel, name: str | None = None, columns: Any = None) -> None:
        if not parts or not all(isinstance(part, Kernel) for part in parts):
            raise ValueError(f"{type(self).__name__} is made of kernels, not of {parts!r}")
        super().__init__(name=name, columns=columns)
        self._parts = parts
        self._height = 1 + max(getattr(part, "_height", 0) for part in parts)

    @property
    def parts(self) -> tuple[Kernel, ...]:
        """The kernels that this one is made of."""
        return self._parts

    @property
    def params(self) -> Array:
        """The parts' parameters from left to right, ``(p,)``; a part used twice counts once."""
        return np.concatenate([leaf.params for leaf in self._leaves()], dtype=float)

    @params.setter
    def params(self, params: ArrayLike) -> None:
        self._assign(read_params(params, self))

    def _assign(self, values: Array) -> None:
        assign_all(self._leaves(), values)

    def __setattr__(self, name: str, value: Any) -> None:
        # `K.w = 3` would otherwise succeed and do nothing.
        if not name.startswith("_") and not hasattr(type(self), name):
            raise AttributeError(
                f"a composite kernel has no attribute {name!r}: set it on the part, or use "
                f"set_param with one of {', '.join(self.param_names)}"
            )
        super().__setattr__(name, value)

    def __getstate__(self) -> tuple[list[Kernel], dict[str, Any]]:
        # With the lowest parts first, copying or pickling a long sum does not recurse far. Each
        # sum lists those of its last 2ᵏ levels, where 2ᵏ divides its height, which makes n log n.
        floor, below = self._height & (self._height - 1), list(self._parts)
        near: dict[int, CompositeKernel] = {}
        while below:
            part = below.pop()
            if isinstance(part, CompositeKernel) and part._height > floor and id(part) not in near:
                near[id(part)] = part
                below += part._parts
        return [*sorted(near.values(), key=lambda part: part._height)], vars(self)

    def __setstate__(self, state: tuple[list[Kernel], dict[str, Any]]) -> None:
        vars(self).update(state[1])

    def _snapshot(self, done: dict[int, Kernel]) -> Kernel:
        if id(self) not in done:
            for kernel in reversed(self._walk()):  # so each one's parts are done before it
                Kernel._snapshot(kernel, done)
        return done[id(self)]

    def _own_state(self) -> object:
        return self._columns

    def _tile(self, pairs: Pairs) -> Any:
        return fold(self, _VALUES, lambda leaf, seen: leaf._tile(seen), pairs)

    def _transition(
        self, lags: Array, order: int, offsets: Mapping[int, int], points: Pairs | None = None
    ) -> Transition:
        found: Transition = fold(
            self, _TRANSITIONS, lambda leaf, at: leaf._transition(lags, order, offsets, at), points
        )
        return found

    def _check(self, inputs: Inputs) -> None:
        for kernel, given in self._visits(inputs):
            if isinstance(kernel, CompositeKernel):
                kernel._check_own(given)
            else:
                kernel._check(given)

    def _check_own(self, inputs: Inputs) -> None:
        """What `_check` asks of it, beyond its parts."""

    def _for_parts(self, given: Any) -> Any:
        """What its parts get, of the `Pairs` or `Inputs` that it gets."""
        return given.for_parts(self._columns)

    def _suffix(self) -> str:
        """The call that makes it from its first part, if it is made so."""
        return ""

    def _operands(self) -> Iterator[Kernel]:
        """The parts, with a sum within a sum, or a product within a product, spelled out."""
        waiting = list(reversed(self._parts))
        while waiting:
            part = waiting.pop()
            if type(part) is type(self) and len(part._parts) > 1 and part._columns is None:
                waiting += reversed(part._parts)
            else:
                yield part

    def _constants(self) -> list[str]:
        return []

    def __repr__(self) -> str:
        uses = Counter(map(id, self._walk()))
        variables: dict[int, str] = {}

        def write(kernel: Kernel, precedence: int) -> Recursive[str]:
            if id(kernel) in variables:
                return variables[id(kernel)]
            text, binding = yield from expression(kernel)
            if uses[id(kernel)] > 1:  # evaluating the text must share the part again
                variables[id(kernel)] = f"k{len(variables) + 1}"
                return f"({variables[id(kernel)]} := {text})"
            return text if binding >= precedence else f"({text})"

        def expression(kernel: Kernel) -> Recursive[tuple[str, int]]:
            if not isinstance(kernel, CompositeKernel):
                return repr(kernel), Kernel._precedence
            if suffix := kernel._suffix():
                text = (yield write(kernel._parts[0], Kernel._precedence)) + suffix
                if kernel.columns is not None:
                    return (
                        f"SumKernel({', '.join([text, *kernel._keywords()])})",
                        Kernel._precedence,
                    )
                return text + f".named({kernel.name!r})" * bool(kernel.name), Kernel._precedence
            operands = kernel._constants()
            as_call = kernel.columns is not None or len(operands) + len(kernel._parts) == 1
            for part in kernel._parts:
                precedence = 0 if as_call else kernel._precedence + bool(operands)
                operands.append((yield write(part, precedence)))
            if as_call:
                arguments = ", ".join(operands + kernel._keywords())
                return f"{type(kernel).__name__}({arguments})", Kernel._precedence
            text = f" {kernel._symbol} ".join(operands)
            if kernel.name:
                return f"({text}).named({kernel.name!r})", Kernel._precedence
            return text, kernel._precedence

        return finish(write(self, 0))


class SumKernel(CompositeKernel):
    r"""The sum :math:`k_1 + k_2 + \dots`, which ``k1 + k2`` builds.

    Parameters
    ----------
    *parts : Kernel
        The summands. They are not copied: changing one changes the sum.
    name, columns : optional
        See `Kernel`. The parts choose their own columns among these.

    Examples
    --------
    >>> from gp import MaternKernel, RBFKernel
    >>> trend = RBFKernel(name="trend")
    >>> K = trend + MaternKernel()
    >>> trend.w = 3
    >>> K.param_names, K.params
    (['trend.h', 'trend.w', 'matern.h', 'matern.w'], array([1., 3., 1., 1.]))
    """

    _symbol, _precedence = "+", 1


class ProductKernel(CompositeKernel):
    r"""The product :math:`k_1 k_2 \cdots`, which ``k1 * k2`` builds.

    Parameters
    ----------
    *parts : Kernel
        The factors. They are not copied: changing one changes the product.
    name, columns : optional
        See `Kernel`. The parts choose their own columns among these.

    Examples
    --------
    >>> from gp import CosineKernel, RBFKernel
    >>> season = (RBFKernel() * CosineKernel(period=7)).named("season")
    >>> float(season.get_param("season.period"))
    7.0
    """

    _symbol, _precedence, _multiplies = "*", 2, True


class ScaledKernel(CompositeKernel):
    """The multiple :math:`c\\,k`, which ``c * k`` builds.

    Parameters
    ----------
    factor : float
        :math:`c > 0`. It is fixed, and not among ``params``.
    kernel : Kernel
        :math:`k`.
    name, columns : optional
        See `Kernel`.
    """

    _symbol, _precedence = "*", 2

    def __init__(
        self, factor: float, kernel: Kernel, *, name: str | None = None, columns: Any = None
    ) -> None:
        super().__init__(kernel, name=name, columns=columns)
        self._factor = read_scalar(factor, "a kernel's factor")

    @property
    def factor(self) -> float:
        """The fixed factor."""
        return self._factor

    def _constants(self) -> list[str]:
        return [repr(self._factor)]

    def _numbers(self) -> tuple[str]:
        return ("_factor",)

    def _own_state(self) -> object:
        return self._columns, self._factor

    def _nested_settings(self) -> dict[str, Any]:
        return {"factor": self._factor} | super()._nested_settings()

    def _change_settings(self, changes: dict[str, Any]) -> None:
        self._factor = read_scalar(changes.pop("factor", self._factor), "a kernel's factor")
        super()._change_settings(changes)


def fold(
    root: Kernel, algebra: Algebra, of_leaf: Callable[[Kernel, Any], Any], given: Any = None
) -> Any:
    """The leaves' values, from left to right, combined as the kernel combines the leaves.

    Each leaf comes with its share of ``given``, the `Pairs` or `Inputs` that the root gets.
    """
    if isinstance(root, CompositeKernel):
        return finish(_folded(root, algebra, of_leaf, given))
    return of_leaf(root, given)


def _folded(
    kernel: CompositeKernel, algebra: Algebra, of_leaf: Callable[[Kernel, Any], Any], given: Any
) -> Recursive[Any]:
    seen = given and kernel._for_parts(given)
    join = algebra.multiply if kernel._multiplies else algebra.add
    runs: list[Any] = []
    for count, part in enumerate(kernel._operands(), 1):
        if isinstance(part, CompositeKernel):
            value = yield _folded(part, algebra, of_leaf, seen)
        else:
            value = of_leaf(part, seen)
        # Joining runs of equal length passes each derivative through log n steps, and not n.
        while count % 2 == 0:
            value, count = join(runs.pop(), value), count // 2
        runs.append(value)
    total = reduce(join, runs)
    return algebra.scale(total, kernel.factor) if isinstance(kernel, ScaledKernel) else total
