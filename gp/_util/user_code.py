"""Users' kernels and functions, whose results can change while no parameter does."""

import array
import copy
import dis
import functools
import gc
import numbers
import sys
import sysconfig
import weakref
import zlib
from collections.abc import Collection, Iterable
from itertools import compress, islice
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_PLAIN_DATA = (numbers.Number, str, tuple, list, set, dict, np.ndarray)
_ATOMS = frozenset([type(None), bool, int, float, complex, str, bytes, np.float64, np.int64])

# A fingerprint is taken at every call, so it follows a bounded number of objects.
_MOST_VALUES, _MOST_ITEMS = 1000, 128
_BLOCK = 2**13  # entries of an array
_SAMPLE = np.linspace(0, 1, 500) ** 1.01  # uneven, so that no column of a table is passed over


def user_code(root: Any) -> list[Any]:
    """The callables that are not gp's own, in a kernel, a basis, a mean or a list of these."""
    waiting, found = [root], {}
    for each in waiting:
        if isinstance(each, tuple | list):
            waiting += each
        elif callable(each) and _is_ours(type(each)):
            waiting += vars(each).values()
        elif callable(each):
            found[id(each)] = each
    return list(found.values())


def values_at(functions: list[Any], points: Any) -> list[object]:
    """What means or bases give, to compare. This sees changes wherever they come from."""
    found: list[object] = []
    for function in functions:
        try:
            with np.errstate(all="ignore"):
                values = function(np.array(points))  # a copy, which it may write to
            found.append(np.asarray(getattr(values, "magnitude", values), float).tobytes())
        except Exception as error:  # which the model reports when it binds the function again
            found.append(type(error))
    return found


def fingerprint(callables: list[Any]) -> list[object]:
    """A list that changes with what these can read, nearest first.

    That is their attributes, their classes', and the variables that their functions capture or
    name as globals. Files, memory maps and libraries count as constant.
    """
    seen: dict[int, int] = {}
    waiting, found = list(callables), []
    for value in waiting:
        if type(value) in _ATOMS:
            found.append(value)
        elif id(value) in seen:
            found.append(seen[id(value)])
        else:
            seen[id(value)] = len(found)
            mark, held = _opened(value)
            found.append(mark)
            if len(waiting) < _MOST_VALUES:
                waiting += held
    return found


def pin_attributes(twin: Any) -> None:
    """Give the copy of a user's object its own copies of its plain data, and of its class's."""
    shared = {k: v for k, v in _class_attributes(type(twin)).items() if not k.startswith("_")}
    for name, value in (shared | vars(twin)).items():
        if isinstance(value, _PLAIN_DATA) and not isinstance(value, np.memmap):
            vars(twin)[name] = copy.copy(value)


def _opened(value: Any) -> tuple[Any, Iterable[Any]]:
    """A mark that stands for a value, and the values that it holds."""
    kind = type(value)
    if kind is dict:
        mark = _plain_items(value), _plain_items(value.values())
        return mark, [part for item in islice(value.items(), _MOST_ITEMS) for part in item]
    if kind is list and value and type(value[0]) is weakref.ref:  # pandas' record of its views
        return None, ()
    if kind is list or kind is tuple:
        return _plain_items(value), value[:: 1 + len(value) // _MOST_ITEMS]
    if kind is set or kind is frozenset:
        return _plain_items(value), islice(value, _MOST_ITEMS)
    if kind is FunctionType:
        return value.__code__, _variables(value)
    if issubclass(kind, ModuleType) or (kind is np.memmap and value.filename):
        return id(value), ()
    if issubclass(kind, type):
        return id(value), _class_attributes(value).values()
    if issubclass(kind, (np.ndarray, np.generic, array.array, bytearray)):
        return _entries(value)
    if _is_ours(kind) and hasattr(value, "__dict__"):  # a model's cache changes none of its results
        return id(value), [v for name, v in vars(value).items() if not name.startswith("_cache")]
    # The collector knows what any object holds, and asking it neither runs code nor copies data.
    held = gc.get_referents(value)
    return id(value), held[:: 1 + len(held) // _MOST_ITEMS]


def _plain_items(items: Collection[Any]) -> Any:
    """A long collection's numbers and texts, all of them. Its other items are only sampled."""
    if len(items) < _MOST_ITEMS:
        return len(items)
    return len(items), tuple(compress(items, map(_ATOMS.__contains__, map(type, items))))


def _entries(value: Any) -> tuple[Any, Iterable[Any]]:
    entries = np.asarray(value)
    mark: Any = entries.shape, entries.strides
    if entries.size > _BLOCK and _is_frozen(entries):
        mark, entries = (mark, id(value)), entries.flat[(_SAMPLE * (entries.size - 1)).astype(int)]
    if entries.dtype.hasobject:
        return mark, [entries.ravel().tolist()]
    checksum = 0
    flags: Any = ["external_loop", "buffered", "zerosize_ok"]
    for block in np.nditer(entries, flags, buffersize=_BLOCK):
        checksum = zlib.crc32(np.asarray(block).tobytes(), checksum)
    return (mark, checksum), getattr(value, "__dict__", {}).values()  # a mask, a unit


def _is_frozen(array: Any) -> bool:
    """Whether it is read-only, and no view of an array that is not."""
    while isinstance(array, np.ndarray) and not array.flags.writeable:
        array = array.base
    return not isinstance(array, np.ndarray)


def _variables(function: FunctionType) -> list[Any]:
    found = gc.get_referents(*function.__closure__ or ())
    found += filter(None, [function.__defaults__, function.__kwdefaults__, vars(function)])
    if _is_installed(function.__globals__.get("__name__")):
        return found
    names, imports, words = _names_in(function.__code__)
    found += [*map(function.__globals__.get, names), *map(sys.modules.get, imports)]
    # Of a module, such as the program's settings, only what the function names.
    seen = set()
    for module in found:
        if isinstance(module, ModuleType) and module not in seen:
            seen.add(module)
            if not _is_installed(module.__name__):
                found += map(vars(module).get, words)
    return found


@functools.lru_cache(maxsize=1024)
def _names_in(code: CodeType) -> tuple[tuple[str, ...], ...]:
    """The globals that code reads, the modules that it imports, and all its names and texts."""
    steps = list(dis.get_instructions(code))
    names = [each.argval for each in steps if each.opname == "LOAD_GLOBAL"]
    imports = [each.argval for each in steps if each.opname == "IMPORT_NAME"]
    words = [*code.co_names, *(each for each in code.co_consts if isinstance(each, str))]
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            for own, nested in zip((names, imports, words), _names_in(inner), strict=True):
                own += nested
    return tuple(tuple(dict.fromkeys(each)) for each in (names, imports, words))


def _class_attributes(kind: type) -> dict[str, Any]:
    """Those that a user wrote, in the class or in its bases."""
    return {
        name: vars(base)[name]
        for base in _users_bases(kind)
        for name in _written_in(base, tuple(vars(base)))
    }


@functools.lru_cache(maxsize=1024)
def _users_bases(kind: type) -> list[type]:
    """A subclass of one of gp's classes is a user's, even in an installed package."""
    return [
        base
        for base in reversed(kind.__mro__)
        if not _is_ours(base)
        and (not _is_installed(base.__module__) or any(map(_is_ours, base.__mro__)))
    ]


@functools.lru_cache(maxsize=1024)
def _written_in(kind: type, names: tuple[str, ...]) -> list[str]:
    """Without the names that Python or gp's base classes put into a class."""
    ours = {name for base in kind.__mro__ if _is_ours(base) for name in vars(base)}

    def is_machinery(name: str, value: Any) -> bool:
        inherited = name.startswith("_") and name in ours
        parameter = _is_ours(type(value)) and hasattr(value, "__set__")
        return not callable(value) and (inherited or parameter or name.startswith(("__", "_abc_")))

    return [name for name in names if not is_machinery(name, vars(kind)[name])]


def _is_ours(kind: type) -> bool:
    return str(kind.__module__).startswith("gp.")


@functools.cache
def _is_installed(module: Any) -> bool:
    package = str(module).partition(".")[0]
    folders = sysconfig.get_path("purelib"), sysconfig.get_path("platlib")
    path = getattr(sys.modules.get(package), "__file__", None) or ""
    known = package in ("gp", "numpy", "scipy") or package in sys.stdlib_module_names
    return known or (package != "__main__" and path.startswith(folders))
