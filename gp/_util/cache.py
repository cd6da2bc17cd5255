"""Lazily cached properties that cannot go stale."""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar, cast

import numpy as np

from gp._util.arrays import read_only
from gp._util.errstate import never_trapping
from gp._util.user_code import fingerprint, user_code, values_at

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

_PROBE_ROWS = 32  # on which a mean or a basis is compared with what it gave before

# The model that is in the middle of an operation, and so has had its user code checked.
_checked: ContextVar[object] = ContextVar("checked", default=None)


class _UserCode(NamedTuple):
    """Something about each of the two places where a model can hold users' code."""

    kernel: Any = None
    data: Any = None  # a mean or a basis


class Caching:
    """Holds a cache that is valid for as long as ``_state()`` and users' code stay the same.

    Comparing state on every read, where a dirty flag would be the usual way, is what notices a
    change made through a shared or nested kernel. Users' code costs more to compare, so that
    happens once in each `operation`, and not at all in a model that has none.
    """

    _cache: dict[str, Any]
    _cache_state: object = None
    _cache_code: _UserCode | tuple[()] | None = None  # () if there is none; None until sought
    _cache_prints = _UserCode([], [])
    _cache_side_effects: bool | None = None  # whether users' code has any; None until it has run
    _cache_rows: Any = None
    _cache_values: object = None

    def _state(self) -> object:
        raise NotImplementedError

    def _callables(self) -> tuple[Any, Any]:
        """The kernel, and the mean or the basis."""
        raise NotImplementedError

    def _inputs(self) -> Any:
        """The rows of x, or None."""
        return vars(self)["_data"].x

    def _renew_data(self) -> None:
        """Drop what the data keep of the values of the mean or the basis."""
        raise NotImplementedError

    def _valid_cache(self) -> dict[str, Any]:
        state = self._state()
        if state != self._cache_state:
            self._cache, self._cache_state = {}, state
        return self._cache

    def _held(self, name: str) -> Any:
        """A cached property if it takes no work, and otherwise None."""
        return self._valid_cache().get(name)

    def _forget(self) -> None:
        self._cache, self._cache_state, self._cache_code = {}, None, None

    def _data_changed(self) -> None:
        """For new data, which have just been tried with the mean or the basis as it is now."""
        self._forget()
        functions = user_code(self._callables()[1])
        self._cache_rows = self._cache_side_effects = None
        before, self._cache_values = fingerprint(functions), self._values_of(functions)
        # A function that changes its own fingerprint, as by counting calls, goes by its values.
        self._cache_prints = _UserCode([], before if before == fingerprint(functions) else None)

    def _prints(self) -> _UserCode:
        kernel, data = self._user_code() or ([], [])
        by_values = self._cache_prints.data is None
        return _UserCode(fingerprint(kernel), None if by_values else fingerprint(data))

    def _values_of(self, functions: list[Any]) -> object:
        if not functions or (x := self._inputs()) is None or not len(x):
            return None
        if self._cache_rows is None:
            rows = np.linspace(0, len(x) - 1, min(len(x), _PROBE_ROWS)).astype(int)
            self._cache_rows = np.asarray(x[rows], float)
        return values_at(functions, self._cache_rows)

    def _user_code(self) -> _UserCode | tuple[()]:
        if self._cache_code is None:
            code = _UserCode(*map(user_code, self._callables()))
            self._cache_code = code if any(code) else ()
        return self._cache_code

    def _follow_user_code(self) -> None:
        code = _UserCode(*self._user_code())
        # Values show a change from any source, and a fingerprint one that touches few rows.
        now, values = self._prints(), self._values_of(code.data)
        renewed = (now.data, values) != (self._cache_prints.data, self._cache_values)
        if renewed:
            self._renew_data()
        if renewed or now.kernel != self._cache_prints.kernel:
            self._forget()
            self._cache_code, self._cache_prints, self._cache_values = code, now, values
            self._cache_side_effects = self._cache_side_effects or None

    def _excuse_side_effects(self) -> None:
        """What the code changes by running, such as a count of its calls, is no reason to redo."""
        if self._cache_side_effects is not False:
            before, self._cache_prints = self._cache_prints, self._prints()
            self._cache_side_effects = self._cache_side_effects or before != self._cache_prints

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__setstate__(self.__getstate__())
        # It shares the data, and what they keep.
        twin._cache_prints, twin._cache_values = self._cache_prints, self._cache_values
        twin._cache_rows = self._cache_rows
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if not key.startswith("_cache")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({key: read_only(value) for key, value in state.items()})


def operation(method: F) -> F:
    """A method that computes: it follows changes to users' code, and is `never_trapping`."""
    compute = never_trapping(method)

    @functools.wraps(method)
    def run(self: Caching, /, *args: Any, **kwargs: Any) -> Any:
        if not self._user_code() or _checked.get() is self:
            return compute(self, *args, **kwargs)
        self._follow_user_code()
        token = _checked.set(self)
        try:
            return compute(self, *args, **kwargs)
        finally:
            _checked.reset(token)
            self._excuse_side_effects()

    return cast(F, run)


class cached(property, Generic[T]):
    """A read-only property of a `Caching` object, computed on first use; ``del`` drops it."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        name, safely = compute.__name__, never_trapping(compute)

        def look_up(owner: Caching) -> Any:
            cache = owner._valid_cache()
            if name not in cache:
                cache[name] = read_only(safely(owner))
            return cache[name]

        checked = operation(look_up)

        def get(owner: Caching) -> Any:
            return checked(owner) if owner._user_code() else look_up(owner)

        def drop(owner: Caching) -> None:
            owner._valid_cache().pop(name, None)

        super().__init__(get, None, drop)
        self.__doc__ = compute.__doc__

    if TYPE_CHECKING:

        def __get__(self, owner: Any, kind: Any = None, /) -> T: ...  # type: ignore[override]


class lazy(Generic[T]):
    """`functools.cached_property`, without the class-wide lock that it takes on Python 3.11."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, owner: Any, kind: Any = None) -> T:
        if owner is None:
            return self  # type: ignore[return-value]
        value = vars(owner)[self._compute.__name__] = self._compute(owner)
        return value
