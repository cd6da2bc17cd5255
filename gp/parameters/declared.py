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

_POSITIONAL, _KEYWORD = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY


@dataclass
class Parameter:
    """An attribute that is validated on assignment and listed in ``params``.

    A value per column is stored as a tuple, so that nothing can change it unchecked.
    """

    role: Role
    per_column: bool = False
    zero_ok: bool = False
    default: Any = 1.0
    name: str = ""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, part: Any, owner: Any = None) -> Any:
        if part is None:
            return self
        value = vars(part)[self.name]
        return read_only(np.array(value)) if isinstance(value, tuple) else value

    def __set__(self, part: Any, value: Any) -> None:
        old: Any = vars(part).get(self.name)
        several = isinstance(old, tuple)
        if not self.per_column or not (several or (type(value) is not float and np.ndim(value))):
            vars(part)[self.name] = self.checked(value)
            return
        values = read_entries(value, self.name, self.role).tolist()
        if several and np.ndim(value) == 0:
            values *= len(old)
        if not values or (several and len(values) != len(old)):
            count = f"{len(old)} values" if several else "some values"
            wanted = "one value per column" if self.role.owner == "kernel" else count
            raise ValueError(f"{self.name} takes {wanted}, not {len(values)}")
        vars(part)[self.name] = self.checked(tuple(values), several=True)

    def checked(self, value: Any, several: bool = False) -> Any:
        if several and isinstance(value, tuple):
            return tuple(map(self.checked, value))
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
        for value in self._values():
            flat += value if type(value) is tuple else (value,)
        return np.array(flat)

    @params.setter
    def params(self, params: ArrayLike) -> None:
        self._assign(read_params(params, self))

    def _assign(self, values: Array) -> None:
        flat, stored, changed = iter(values.tolist()), vars(self), {}
        for name, declared in self._declared.items():
            if type(old := stored[name]) is tuple:
                changed[name] = new = tuple(islice(flat, len(old)))
                declared.checked((min(new), max(new)), several=True)
            else:
                changed[name] = declared.checked(next(flat))
        stored.update(changed)

    def _values(self) -> list[Any]:
        return [*map(vars(self).__getitem__, self._declared)]

    def _own_parameters(self) -> dict[str, Role]:
        found = {}
        for (name, declared), value in zip(self._declared.items(), self._values(), strict=True):
            many = isinstance(value, tuple)
            names = [f"{name}[{k}]" for k in range(len(value))] if many else [name]
            found.update(dict.fromkeys(names, declared.role))
        return found


class _ConstructorSignature:
    """What `inspect.signature` gives for a class that keeps the constructor of `FromValues`."""

    def __get__(self, part: Any, kind: Any) -> Any:
        if part is not None or kind.__init__ is not FromValues.__init__ or not kind._declared:
            raise AttributeError("__signature__")
        keywords = [_argument(name, None, _KEYWORD) for name in ("name", "columns")]
        return inspect.Signature([*kind._signature.parameters.values(), *keywords])


def _argument(name: str, default: Any, kind: Any = _POSITIONAL) -> inspect.Parameter:
    return inspect.Parameter(name, kind, default=default)


class FromValues(Declared):
    """A part whose constructor takes its parameters, in the order of their declarations."""

    __signature__ = _ConstructorSignature()
    _signature: ClassVar[inspect.Signature]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        declared = cls._declared.values()
        cls._signature = inspect.Signature([_argument(p.name, p.default) for p in declared])

    def __init__(
        self, *values: Any, name: str | None = None, columns: Any = None, **named_values: Any
    ) -> None:
        super().__init__(name=name, columns=columns)
        try:
            given = self._signature.bind(*values, **named_values).arguments
        except TypeError as error:
            raise TypeError(f"{type(self).__name__}{self._signature}: {error}") from None
        for key, declared in self._declared.items():
            setattr(self, key, given.get(key, declared.default))


class Formula(FromValues):
    """A part whose parameters are the arguments of its ``formula`` that follow the points."""

    domains: ClassVar[Mapping[str, Any]] = {}
    formula: Any

    _owner: ClassVar[Owner]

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
        for each in arguments:
            if each.kind is not _POSITIONAL or hasattr(base, each.name):
                raise TypeError(f"a formula cannot have {str(each)!r} as a parameter")
            role = read_domain(cls.domains.get(each.name, usual), each.name, cls._owner)
            default = _default(role) if each.default is each.empty else each.default
            cls._declared[each.name] = Parameter(role, True, default=default, name=each.name)
            setattr(cls, each.name, cls._declared[each.name])


def _default(role: Role) -> float:
    """1, unless the domain rules that out."""
    if role.low < 1 < role.high:
        return 1.0
    middle = (role.low + role.high) / 2
    return middle if math.isfinite(middle) else role.low + 1 if middle > 0 else role.high - 1
