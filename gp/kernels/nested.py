"""A kernel's parameters and settings under scikit-learn's nested names, such as ``trend__w``."""

import inspect
from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gp.kernels import naming
from gp.parameters.names import abbreviates

if TYPE_CHECKING:
    from gp.kernels.base import Kernel

_VARIADIC = inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD


class Entry(NamedTuple):
    owner: "Kernel"
    setting: str
    value: Any
    paths: list[tuple[str, ...]]  # the names that lead to it, for each use of its owner


def entries(root: "Kernel", deep: bool = True) -> dict[str, Entry]:
    """By full name. ``deep`` includes those of a kernel that a user's kernel was built from."""
    uses, owners = defaultdict(list), {}
    for kernel, path in naming.paths(root):
        if kernel is root or kernel.name or not kernel._parts:
            uses[id(kernel)].append(path)
            owners[id(kernel)] = kernel
    alone, found = naming.is_alone(root), dict[str, Entry]()
    for key, kernel in owners.items():
        for setting, value in kernel._nested_settings().items():
            paths = [(*path, setting) for path in uses[key]]
            bare = kernel is root or (alone and setting not in found)
            name = setting if bare else "__".join(paths[0])
            found[name] = Entry(kernel, setting, value, paths)
            if deep and hasattr(type(value), "_nested_settings"):
                for inner, entry in entries(value).items():
                    routes = [(*path, *rest) for path in paths for rest in entry.paths]
                    found[f"{name}__{inner}"] = entry._replace(paths=routes)
    return found


def assign(root: "Kernel", values: Mapping[str, Any]) -> None:
    """Change the kernels that own these entries, in place."""
    known, changes, owners = entries(root), defaultdict[int, dict[str, Any]](dict), {}
    for name, value in values.items():
        entry = _find(known, name)
        changes[id(entry.owner)][entry.setting] = value
        owners[id(entry.owner)] = entry.owner
    for key, owner in owners.items():
        owner._change_settings(changes[key])


def _find(known: dict[str, Entry], name: str) -> Entry:
    if name in known:
        return known[name]
    words = name.split("__")
    matches = [
        full
        for full, entry in known.items()
        if entry.setting == words[-1] and any(abbreviates(words, path) for path in entry.paths)
    ]
    if not matches:
        raise ValueError(f"the kernel has no {name!r} to set; it has {', '.join(known)}")
    if len(matches) > 1:
        raise ValueError(f"{name!r} is ambiguous: it could mean {', '.join(matches)}")
    return known[matches[0]]


def configure_leaf(leaf: "Kernel", changes: dict[str, Any]) -> None:
    old = parameters(leaf)
    # A new number of length scales is the constructor's business too.
    settings = {
        name: value
        for name, value in changes.items()
        if name not in old or np.shape(value) != np.shape(old[name])
    }
    if settings and settings.keys() | _named_arguments(leaf) <= leaf._arguments().keys():
        _rebuild(leaf, settings)
    else:
        for name, value in settings.items():
            if name in old and not hasattr(leaf, name):
                leaf.set_param(name, value)
            else:
                setattr(leaf, name, value)
    for name in changes.keys() - settings.keys():
        leaf.set_param(name, changes[name])


def _rebuild(leaf: "Kernel", settings: dict[str, Any]) -> None:
    """Have the constructor check the settings, and work out again whatever follows from them."""
    old, arguments = parameters(leaf), leaf._arguments()
    before, after = type(leaf)(**arguments), type(leaf)(**arguments | settings)
    starts = parameters(before)
    for name, value in parameters(after).items():
        if value == starts.get(name):  # the settings have no say in it
            after.set_param(name, old[name])
    vars(leaf).update(vars(after), _name=leaf._name, _columns=leaf._columns)


def parameters(leaf: "Kernel") -> dict[str, Any]:
    """Each is a number, or a list with one for each column."""
    found: dict[str, Any] = {}
    for name, value in zip(leaf._own_parameters(), np.asarray(leaf.params).tolist(), strict=True):
        stem, indexed, _ = name.partition("[")
        found[stem] = [*found.get(stem, []), value] if indexed else value
    return found


def _named_arguments(leaf: "Kernel") -> set[str]:
    arguments = inspect.signature(type(leaf)).parameters.values()
    named = {each.name for each in arguments if each.kind not in _VARIADIC}
    return named - {"name", "columns"}
