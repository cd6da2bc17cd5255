"""Kernels that state one formula, from which every derivative follows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from gp._autodiff import Jet
from gp._evaluate.pairs import Pairs, PerColumn
from gp._evaluate.transition import Transition
from gp._inputs import read_scalar, read_values
from gp._inputs.columns import Inputs
from gp._util.arrays import Array, read_only
from gp.kernels import classic
from gp.kernels.base import Kernel
from gp.parameters.names import Role, read_params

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
        vars(twin).update(vars(self), _parts=tuple(part._snapshot(done) for part in self._parts))
        return twin


@dataclass
class Parameter:
    """An attribute of a kernel that is validated on assignment and listed in ``params``.

    A value per column is stored as a tuple, so that nothing can change it unchecked.
    """

    role: Role
    per_column: bool = False
    zero_ok: bool = False
    name: str = ""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, kernel: Any, owner: Any = None) -> Any:
        if kernel is None:
            return self
        value = vars(kernel)[self.name]
        return read_only(np.array(value)) if isinstance(value, tuple) else value

    def __set__(self, kernel: Any, value: Any) -> None:
        old = vars(kernel).get(self.name)
        if self.per_column and (isinstance(old, tuple) or np.ndim(value) > 0):
            values = read_values(value, self.name).tolist()
            if isinstance(old, tuple) and np.ndim(value) == 0:
                values *= len(old)
            if not values or (isinstance(old, tuple) and len(values) != len(old)):
                raise ValueError(f"{self.name} takes one value per column, not {len(values)}")
            value = tuple(values)
        vars(kernel)[self.name] = self.checked(value, several=self.per_column)

    def checked(self, value: Any, several: bool) -> Any:
        if several and isinstance(value, tuple):
            return tuple(self.checked(each, False) for each in value)
        return read_scalar(value, self.name, zero_ok=self.zero_ok)


class ParametricKernel(NativeKernel):
    """A kernel with declared `Parameter` attributes and a ``_covariance`` formula."""

    _declared: ClassVar[dict[str, Parameter]] = {}
    _by_formula = True
    _takes_labels = False

    # A kernel with a state-space form defines a method (lags, *parameters) that gives it.
    _state_space: Any = None

    def __init_subclass__(cls) -> None:
        own = {name: item for name, item in vars(cls).items() if isinstance(item, Parameter)}
        cls._declared = cls._declared | own
        # A subclass that overrides the matrices means its own to be used.
        if vars(cls).keys() & {"K", "jacobian", "hessian"}:
            cls._by_formula = False

    def _covariance(self, pairs: Pairs, /, *parameters: Any) -> Any:
        """The kernel on a tile. A parameter is a number, a jet or a `PerColumn`."""
        raise NotImplementedError

    @property
    def params(self) -> Array:
        """A fresh array of the parameters' values, ``(p,)``. Assign it back whole."""
        flat: list[float] = []
        for value in self._values():
            flat += value if isinstance(value, tuple) else (value,)
        return np.array(flat)

    @params.setter
    def params(self, params: ArrayLike) -> None:
        self._assign(read_params(params, self))

    def _assign(self, values: Array) -> None:
        flat, changed = values.tolist(), {}
        for (name, declared), old in zip(self._declared.items(), self._values(), strict=True):
            count = len(old) if isinstance(old, tuple) else 1
            new, flat = flat[:count], flat[count:]
            declared.checked(min(new), False)
            changed[name] = tuple(new) if isinstance(old, tuple) else new[0]
        vars(self).update(changed)

    def _values(self) -> list[Any]:
        stored = vars(self)
        return [stored[name] for name in self._declared]

    def _tile(self, pairs: Pairs) -> Any:
        if not self._by_formula:
            return classic.tile(self, pairs)
        parameters = self._parameters(0 if pairs.moving else pairs.order, pairs.offsets)
        return self._covariance(pairs.select(self._columns), *parameters)

    def _transition(self, lags: Array, order: int, offsets: Mapping[int, int]) -> Transition:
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
                parameters.append(PerColumn(np.array(value), key, order))
            else:
                # As NumPy's floats, wild values overflow to inf where Python's would raise.
                number = np.float64(value)
                parameters.append(number if key is None else Jet.variable(number, key, order))
            if key is not None:
                key += len(value) if isinstance(value, tuple) else 1
        return parameters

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

    def _own_parameters(self) -> dict[str, Role]:
        found = {}
        for (name, declared), value in zip(self._declared.items(), self._values(), strict=True):
            many = isinstance(value, tuple)
            names = [f"{name}[{k}]" for k in range(len(value))] if many else [name]
            found.update(dict.fromkeys(names, declared.role))
        return found
