"""Sums, products and fixed multiples of kernels."""

import operator
from collections import Counter
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from gp._arrays import Array
from gp._inputs import read_scalar
from gp._inputs.columns import Inputs
from gp._names import read_params
from gp.kernels.base import Kernel
from gp.kernels.native import NativeKernel
from gp.kernels.pairs import Pairs
from gp.kernels.transition import Transition


class CompositeKernel(NativeKernel):
    """A kernel made of others, which keep their identity."""

    _symbol: ClassVar[str]
    _operation: ClassVar[Callable[[Any, Any], Any]]

    def __init__(self, *parts: Kernel, name: str | None = None, columns: Any = None) -> None:
        if not parts or not all(isinstance(part, Kernel) for part in parts):
            raise ValueError(f"{type(self).__name__} is made of kernels, not of {parts!r}")
        super().__init__(name=name, columns=columns)
        self._parts = parts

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
        done: list[tuple[Kernel, Array]] = []
        try:
            for leaf in self._leaves():
                old = np.array(leaf.params, dtype=float)
                leaf._assign(values[: len(old)])
                done.append((leaf, old))
                values = values[len(old) :]
        except BaseException:
            for leaf, old in done:
                leaf._assign(old)
            raise

    def __setattr__(self, name: str, value: Any) -> None:
        # `K.w = 3` would otherwise succeed and do nothing.
        if not name.startswith("_") and not hasattr(type(self), name):
            raise AttributeError(
                f"a composite kernel has no attribute {name!r}: set it on the part, or use "
                f"set_param with one of {', '.join(self.param_names)}"
            )
        super().__setattr__(name, value)

    def __getstate__(self) -> tuple[list[Kernel], dict[str, Any]]:
        # With the deepest parts first, copying or pickling a long sum does not recurse far.
        return list(self._walk())[:0:-1], vars(self)

    def __setstate__(self, state: tuple[list[Kernel], dict[str, Any]]) -> None:
        vars(self).update(state[1])

    def _tile(self, pairs: Pairs) -> Any:
        pairs = pairs.select(self._columns)
        return reduce(type(self)._operation, [part._tile(pairs) for part in self._parts])

    def _transition(self, lags: Array, order: int, offsets: Mapping[int, int]) -> Transition:
        join = Transition.plus if isinstance(self, SumKernel) else Transition.times
        return reduce(join, [part._transition(lags, order, offsets) for part in self._parts])

    def _check(self, inputs: Inputs) -> None:
        for part in self._parts:
            part._check(inputs.select(self._columns))

    def _constants(self) -> list[str]:
        return []

    def __repr__(self) -> str:
        uses = Counter(map(id, self._walk()))
        variables: dict[int, str] = {}

        def write(kernel: Kernel, precedence: int) -> str:
            if id(kernel) in variables:
                return variables[id(kernel)]
            text, binding = expression(kernel)
            if uses[id(kernel)] > 1:  # evaluating the text must share the part again
                variables[id(kernel)] = f"k{len(variables) + 1}"
                return f"({variables[id(kernel)]} := {text})"
            return text if binding >= precedence else f"({text})"

        def expression(kernel: Kernel) -> tuple[str, int]:
            if not isinstance(kernel, CompositeKernel):
                return repr(kernel), Kernel._precedence
            operands = kernel._constants()
            if kernel.columns is not None or len(operands) + len(kernel._parts) == 1:
                operands += [write(part, 0) for part in kernel._parts] + kernel._keywords()
                return f"{type(kernel).__name__}({', '.join(operands)})", Kernel._precedence
            for part in kernel._parts:
                operands.append(write(part, kernel._precedence + bool(operands)))
            text = f" {kernel._symbol} ".join(operands)
            if kernel.name:
                return f"({text}).named({kernel.name!r})", Kernel._precedence
            return text, kernel._precedence

        return write(self, 0)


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

    _symbol, _operation, _precedence = "+", operator.add, 1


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

    _symbol, _operation, _precedence = "*", operator.mul, 2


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

    _symbol, _operation, _precedence = "*", operator.mul, 2

    def __init__(
        self, factor: float, kernel: Kernel, *, name: str | None = None, columns: Any = None
    ) -> None:
        super().__init__(kernel, name=name, columns=columns)
        self._factor = read_scalar(factor, "a kernel's factor")

    @property
    def factor(self) -> float:
        """The fixed factor."""
        return self._factor

    def _tile(self, pairs: Pairs) -> Any:
        return self._factor * super()._tile(pairs)

    def _transition(self, lags: Array, order: int, offsets: Mapping[int, int]) -> Transition:
        return super()._transition(lags, order, offsets).scaled(self._factor)

    def _constants(self) -> list[str]:
        return [repr(self._factor)]
