"""Kernels that state one formula, from which every derivative follows."""

from collections.abc import Collection, Mapping
from typing import Any

from numpy.typing import ArrayLike

from gp._autodiff import Jet
from gp._autodiff.symbols import as_floats
from gp._evaluate.pairs import Pairs, PerColumn
from gp._inputs.columns import Inputs
from gp._util.arrays import Array
from gp.kernels import classic
from gp.kernels.base import Kernel
from gp.kernels.transition import Transition
from gp.parameters.declared import FromValues
from gp.parameters.roles import Role

AMPLITUDE = Role("amplitude", power=2)


class NativeKernel(Kernel):
    """A kernel whose ``K``, ``jacobian`` and ``hessian`` all come from its tiles."""

    def K(self, x1: ArrayLike, x2: ArrayLike, out: Array | None = None) -> Array:
        return self._as_written()._filled(x1, x2, 0, out)

    def jacobian(self, x1: ArrayLike, x2: ArrayLike, out: Array | None = None) -> Array:
        return self._as_written()._filled(x1, x2, 1, out)

    def hessian(self, x1: ArrayLike, x2: ArrayLike, out: Array | None = None) -> Array:
        return self._as_written()._filled(x1, x2, 2, out)

    def _as_written(self) -> Kernel:
        return self

    def _detached(self, done: dict[int, Kernel]) -> Kernel:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _parts=tuple([part._snapshot(done) for part in self._parts]))
        return twin


class ParametricKernel(FromValues, NativeKernel):
    """A kernel with declared `Parameter` attributes and a ``_covariance`` formula."""

    _by_formula = True
    _takes_labels = False
    _needs_numpy = False  # whether its formula takes nothing but NumPy's arrays

    # A kernel with a state-space form defines a method (lags, *parameters) that gives it.
    _state_space: Any = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # A subclass that overrides the matrices means its own to be used.
        if vars(cls).keys() & {"K", "jacobian", "hessian"}:
            cls._by_formula = False

    def _covariance(self, pairs: Pairs, /, *parameters: Any) -> Any:
        """The kernel on a tile. A parameter is a number, a jet or a `PerColumn`."""
        raise NotImplementedError

    def _tile(self, pairs: Pairs) -> Any:
        if not self._by_formula:
            return classic.tile(self, pairs)
        parameters = self._parameters(0 if pairs.moving else pairs.order, pairs.offsets)
        return self._covariance(pairs.select(self._columns), *parameters)

    @property
    def _traceable(self) -> bool:
        return self._by_formula and not self._needs_numpy

    def _numbers(self) -> Collection[str]:
        return self._declared

    def _transition(
        self, lags: Array, order: int, offsets: Mapping[int, int], points: Pairs | None = None
    ) -> Transition:
        if self._state_space is None or not self._by_formula:
            return super()._transition(lags, order, offsets)
        parameters = self._parameters(order, offsets)
        transition: Transition = self._state_space(
            lags, *(p.product() if isinstance(p, PerColumn) else p for p in parameters)
        )
        return transition

    def _parameters(self, order: int, offsets: Mapping[int, int]) -> list[Any]:
        """The arguments of a formula, as variables unless ``order`` is 0."""
        key = offsets[id(self)] if order else None
        parameters: list[Any] = []
        for value in self._values():
            if isinstance(value, tuple):
                parameters.append(PerColumn(as_floats(value), key, order))
            else:
                # As NumPy's floats, wild values overflow to inf where Python's would raise.
                number = as_floats(value)
                parameters.append(number if key is None else Jet.variable(number, key, order))
            if key is not None:
                key += len(value) if isinstance(value, tuple) else 1
        return parameters

    def _own_state(self) -> object:
        return (self._values(), self._columns) if self._by_formula else super()._own_state()

    def _as_written(self) -> Kernel:
        twin = self._detached({})
        vars(twin)["_by_formula"] = True
        return twin

    def _check(self, inputs: Inputs) -> None:
        seen = inputs.select(self._columns)
        if not self._takes_labels:
            seen.require_numbers(type(self).__name__)
        count = len(seen.positions)
        for name, value in zip(self._declared, self._values(), strict=True):
            if isinstance(value, tuple) and len(value) != count:
                raise ValueError(
                    f"{type(self).__name__} has {len(value)} values of {name}, one per column, "
                    f"but sees {count} input column(s)"
                )
