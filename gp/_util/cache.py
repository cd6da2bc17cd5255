"""Lazily cached properties that cannot go stale."""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, cast

from gp._util.arrays import read_only
from gp._util.errstate import never_trapping
from gp._util.seen import Seen, UserCode
from gp._util.user_code import user_code

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

# The model that is in the middle of an operation, and so has had its user code checked.
_checked: ContextVar[object] = ContextVar("checked", default=None)


class lazy(Generic[T]):
    """`functools.cached_property`, without the class-wide lock that it takes on Python 3.11."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, owner: Any, kind: Any = None) -> T:
        if owner is None:
            return self  # type: ignore[return-value]
        value = vars(owner)[self._compute.__name__] = self._compute(owner)
        return value


class Caching:
    """Holds a cache that is valid for as long as ``_state()`` and users' code stay the same.

    Comparing state on every read, where a dirty flag would be the usual way, is what notices a
    change made through a shared or nested kernel. Users' code costs more to compare, so that
    happens once in each `operation`, and not at all in a model that has none.
    """

    _cache: dict[str, Any]
    _cache_state: object = None
    _cache_seen = Seen()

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

    @lazy
    def _cache_code(self) -> UserCode | None:
        code = UserCode(*map(user_code, self._callables()))
        return code if any(code) else None

    def _held(self, name: str) -> Any:
        """A cached property if it takes no work, and otherwise None."""
        return self._cache.get(name) if self._state() == self._cache_state else None

    def _forget(self) -> None:
        self._cache, self._cache_state = {}, None
        vars(self).pop("_cache_code", None)

    def _data_changed(self) -> None:
        """For new data, which have just been tried with the mean or the basis as it is now."""
        self._forget()
        self._cache_seen = Seen.first(user_code(self._callables()[1]), self._inputs())

    def _follow(self, code: UserCode) -> None:
        """Drop whatever depends on users' code that has changed."""
        before = self._cache_seen
        now = before.again(code, self._inputs())
        renewed = (now.data, now.values) != (before.data, before.values)
        if renewed:
            self._renew_data()
        if renewed or now.kernel != before.kernel:
            self._forget()
            self._cache_seen = now._replace(side_effects=now.side_effects or None)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__setstate__(self.__getstate__())
        # It shares the data, and what they keep.
        twin._cache_seen = self._cache_seen._replace(side_effects=None)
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
        if not self._cache_code or _checked.get() is self:
            return compute(self, *args, **kwargs)
        self._follow(self._cache_code)
        token = _checked.set(self)
        try:
            return compute(self, *args, **kwargs)
        finally:
            _checked.reset(token)
            if self._cache_code:
                self._cache_seen = self._cache_seen.after_running(self._cache_code)

    return cast(F, run)


class cached(property, Generic[T]):
    """A read-only property of a `Caching` object, computed on first use; ``del`` drops it."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        name = compute.__name__

        def get(owner: Caching) -> Any:
            if (state := owner._state()) != owner._cache_state:
                owner._cache, owner._cache_state = {}, state
            cache = owner._cache
            if name not in cache:
                cache[name] = read_only(compute(owner))
            return cache[name]

        def drop(owner: Caching) -> None:
            if owner._cache_state is not None:
                owner._cache.pop(name, None)

        super().__init__(operation(get), None, drop)
        self.__doc__ = compute.__doc__

    if TYPE_CHECKING:

        def __get__(self, owner: Any, kind: Any = None, /) -> T: ...  # type: ignore[override]
