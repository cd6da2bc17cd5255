"""Users' kernels and functions, whose results can change while no parameter does."""

import copy
import dis
import functools
import hashlib
import numbers
import pickle
import sys
import sysconfig
from collections.abc import Iterable
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

_PLAIN_DATA = (numbers.Number, str, tuple, list, set, dict, np.ndarray)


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


def fingerprint(callables: list[Any]) -> object:
    """A value that changes with anything that these can read.

    That is their attributes, their classes', and the variables that their functions capture or
    name as globals, to any depth. Files, memory maps and libraries count as constant.
    """
    if not callables:
        return None
    digest = hashlib.sha1(usedforsecurity=False)
    try:
        _Walker(SimpleNamespace(write=digest.update), protocol=5).dump(callables)
    except Exception:  # users' objects can raise anything; what cannot be compared may have changed
        return object()
    return digest.digest()


def pin_attributes(twin: Any) -> None:
    """Give the copy of a user's object its own copies of its plain data, and of its class's."""
    shared = {k: v for k, v in _class_attributes(type(twin)).items() if not k.startswith("_")}
    for name, value in (shared | vars(twin)).items():
        if isinstance(value, _PLAIN_DATA) and not isinstance(value, np.memmap):
            vars(twin)[name] = copy.copy(value)


class _Walker(pickle.Pickler):
    """Pickling already visits all that an object holds. Nothing reads the result back."""

    def reducer_override(self, value: Any) -> Any:
        if value is int:
            return NotImplemented
        if isinstance(value, FunctionType):
            return int, (id(value), hash(value.__code__)), _variables(value)
        if isinstance(value, type):
            return int, (id(value),), None if _is_library(value) else _class_attributes(value)
        if isinstance(value, MethodType):
            return int, (), (value.__func__, value.__self__)
        if isinstance(value, property):
            return int, (), (value.fget,)
        if isinstance(value, staticmethod | classmethod):
            return int, (), (value.__func__,)
        if isinstance(value, np.memmap) and not value.filename:
            return int, (), (np.asarray(value),)
        if not (isinstance(value, np.memmap) or hasattr(type(value), "__dask_keys__")):
            try:
                reduced = value.__reduce_ex__(5)
                if not isinstance(reduced, str):  # which is a name to import
                    return reduced
            except (TypeError, RuntimeError, pickle.PicklingError):  # a module, a lock, a file
                pass
        return int, (id(value),)


def _variables(function: FunctionType) -> list[Any]:
    cells = [_contents(cell) for cell in function.__closure__ or ()]
    found = [*cells, function.__defaults__, function.__kwdefaults__, vars(function)]
    if _is_installed(function.__globals__.get("__name__")):
        return found
    names, attributes = _names_in(function.__code__)
    found += [function.__globals__.get(name) for name in names]
    # Of a module, such as the program's settings, only what the function names.
    seen = set()
    for module in found:
        if isinstance(module, ModuleType) and module not in seen:
            seen.add(module)
            if not _is_installed(module.__name__):
                found += [vars(module).get(name) for name in attributes]
    return found


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # not assigned yet
        return None


@functools.lru_cache(maxsize=1024)
def _names_in(code: CodeType) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The globals that some code reads, and all its names, with those of the code nested in it."""
    names = [each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"]
    attributes = list(code.co_names)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            names += _names_in(inner)[0]
            attributes += _names_in(inner)[1]
    return tuple(dict.fromkeys(names)), tuple(dict.fromkeys(attributes))


def _class_attributes(kind: type) -> dict[str, Any]:
    """Those that a user wrote, in the class or in its bases."""
    own = [base for base in reversed(kind.__mro__) if not _is_library(base)]
    attributes = {name: value for base in own for name, value in vars(base).items()}
    ours = [vars(base) for base in kind.__mro__ if _is_ours(base)]
    return {name: v for name, v in attributes.items() if not _is_machinery(name, v, ours)}


def _is_machinery(name: str, value: Any, ours: Iterable[Any]) -> bool:
    """What Python or gp's base classes put into a class."""
    if callable(value):
        return False
    inherited = name.startswith("_") and any(name in each for each in ours)
    parameter = _is_ours(type(value)) and hasattr(value, "__set__")
    return inherited or parameter or name.startswith("__")


def _is_ours(kind: type) -> bool:
    return str(kind.__module__).partition(".")[0] == "gp"


def _is_library(kind: type) -> bool:
    """A subclass of one of gp's classes is a user's, even in an installed package."""
    return _is_ours(kind) or (
        _is_installed(kind.__module__) and not any(map(_is_ours, kind.__mro__))
    )


@functools.cache
def _is_installed(module: Any) -> bool:
    package = str(module).partition(".")[0]
    folders = sysconfig.get_path("purelib"), sysconfig.get_path("platlib")
    path = getattr(sys.modules.get(package), "__file__", None) or ""
    known = package in ("gp", "numpy", "scipy") or package in sys.stdlib_module_names
    return known or (package != "__main__" and path.startswith(folders))
