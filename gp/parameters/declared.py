"""Parameters that a class declares: as attributes, or as the arguments of a formula."""

import inspect
import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from gp._util.arrays import Array, read_only
from gp.parameters.base import Part
from gp.parameters.names import read_entries, read_params
from gp.parameters.roles import Owner, Role, read_domain


@dataclass
class Parameter:
    """An attribute that is validated on assignment and listed in ``params``.

    A value per column is stored as a tuple, so that nothing can change it unchecked.
    """

    role: Role
    per_column: bool = False
    zero_ok: bool = False
    name: str = ""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, part: Any, owner: Any = None) -> Any:
        if part is None:
            return self
        value = vars(part)[self.name]
        return read_only(np.array(value)) if isinstance(value, tuple) else value

    def __set__(self, part: Any, value: Any) -> None:
        old = vars(part).get(self.name)
        if self.per_column and (isinstance(old, tuple) or np.ndim(value) > 0):
            values = read_entries(value, self.name, self.role).tolist()
            if isinstance(old, tuple) and np.ndim(value) == 0:
                values *= len(old)
            if not values or (isinstance(old, tuple) and len(values) != len(old)):
                count = f"{len(old)} values" if isinstance(old, tuple) else "some values"
                wanted = "one value per column" if self.role.owner == "kernel" else count
                raise ValueError(f"{self.name} takes {wanted}, not {len(values)}")
            value = tuple(values)
        vars(part)[self.name] = self.checked(value, several=self.per_column)

    def checked(self, value: Any, several: bool) -> Any:
        if several and isinstance(value, tuple):
            return tuple(self.checked(each, False) for each in value)
        return self.role.read(value, self.name, self.zero_ok)


class Declared(Part):
    """A part whose ``params`` are its `Parameter` attributes."""

    _declared: ClassVar[dict[str, Parameter]] = {}

    def __init_subclass__(cls) -> None:
        own = {name: item for name, item in vars(cls).items() if isinstance(item, Parameter)}
        cls._declared = cls._declared | own

    @property
    def params(self) -> Array:
        """A fresh array of the parameters' values, ``(p,)``. Assign it back whole."""
        flat: list[float] = []
        stored = vars(self)
        for name in self._declared:
            flat += value if type(value := stored[name]) is tuple else (value,)
        return np.array(flat)

    @params.setter
    def params(self, params: ArrayLike) -> None:
        self._assign(read_params(params, self))

    def _assign(self, values: Array) -> None:
        flat, stored, changed = iter(values.tolist()), vars(self), {}
        for name, declared in self._declared.items():
            if type(old := stored[name]) is tuple:
                changed[name] = new = tuple(islice(flat, len(old)))
                declared.checked((min(new), max(new)), True)
            else:
                changed[name] = declared.checked(next(flat), False)
        stored.update(changed)

    def _values(self) -> list[Any]:
        stored = vars(self)
        return [stored[name] for name in self._declared]

    def _own_parameters(self) -> dict[str, Role]:
        found = {}
        for (name, declared), value in zip(self._declared.items(), self._values(), strict=True):
            many = isinstance(value, tuple)
            names = [f"{name}[{k}]" for k in range(len(value))] if many else [name]
            found.update(dict.fromkeys(names, declared.role))
        return found


class Formula(Declared):
    """A part whose parameters are the arguments of its ``formula`` that follow the points."""

    domains: ClassVar[Mapping[str, Any]] = {}
    formula: Any

    _owner: ClassVar[Owner]
    _signature: ClassVar[inspect.Signature] = inspect.Signature()

    def __init_subclass__(cls) -> None:
        # The class that names an owner is the one that users subclass.
        base = next((each for each in cls.__mro__[::-1] if "_owner" in vars(each)), cls)
        if base is not cls:
            cls._declare(base)
        super().__init_subclass__()

    @classmethod
    def _declare(cls, base: Any) -> None:
        if cls.formula is base.formula:
            return
        leading = len(inspect.signature(base.formula).parameters) - 1
        arguments = list(inspect.signature(cls.formula).parameters.values())[leading:]
        names = [each.name for each in arguments]
        if unknown := vars(cls).get("domains", {}).keys() - names:
            raise ValueError(f"domains names {sorted(unknown)}, but the parameters are {names}")
        cls._declared, usual = {}, "real" if cls._owner == "mean" else "positive"
        for i, each in enumerate(arguments):
            if each.kind is not each.POSITIONAL_OR_KEYWORD or hasattr(base, each.name):
                raise TypeError(f"a formula cannot have {str(each)!r} as a parameter")
            role = read_domain(cls.domains.get(each.name, usual), each.name, cls._owner)
            cls._declared[each.name] = Parameter(role, per_column=True, name=each.name)
            setattr(cls, each.name, cls._declared[each.name])
            if each.default is each.empty:
                arguments[i] = each.replace(default=_default(role))
        cls._signature = inspect.Signature(arguments)

    def __init__(
        self, *values: Any, name: str | None = None, columns: Any = None, **named_values: Any
    ) -> None:
        super().__init__(name=name, columns=columns)
        given = self._signature.bind(*values, **named_values)
        given.apply_defaults()
        for parameter, value in given.arguments.items():
            setattr(self, parameter, value)

    def _arguments(self) -> dict[str, Any]:
        if type(self).__init__ is not Formula.__init__:
            return super()._arguments()
        return {name: np.array(getattr(self, name)).tolist() for name in self._declared}


def _default(role: Role) -> float:
    """1, unless the domain rules that out."""
    if role.low < 1 < role.high:
        return 1.0
    middle = (role.low + role.high) / 2
    return middle if math.isfinite(middle) else role.low + 1 if middle > 0 else role.high - 1
