"""Lazily cached properties that cannot go stale."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from gp._arrays import read_only

T = TypeVar("T")


class Caching:
    """Holds a cache that is valid for as long as ``_state()`` stays the same.

    Comparing state on every read, where a dirty flag would be the usual way, is what notices a
    change made through a shared or nested kernel.
    """

    _cache: dict[str, Any]
    _cache_state: object = None

    def _state(self) -> object:
        raise NotImplementedError

    def _valid_cache(self) -> dict[str, Any]:
        state = self._state()
        if state != self._cache_state:
            self._cache, self._cache_state = {}, state
        return self._cache

    def _forget(self) -> None:
        self._cache, self._cache_state = {}, None

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if not key.startswith("_cache")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({key: read_only(value) for key, value in state.items()})


class cached(property, Generic[T]):
    """A read-only property of a `Caching` object, computed on first use; ``del`` drops it."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        name = compute.__name__

        def get(owner: Caching) -> Any:
            cache = owner._valid_cache()
            if name not in cache:
                cache[name] = read_only(compute(owner))
            return cache[name]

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
