"""Users' own kernels, means and noise, stored as a class's name and an instance's attributes."""

import inspect
import sys
from types import MemberDescriptorType
from typing import Any

from gp._util.warn import warn
from gp.kernels import Kernel
from gp.parameters.declared import Declared
from gp.parameters.pointwise import PointwiseFormula


def is_custom(kind: type) -> bool:
    """Only these classes may be named by a file, so that it cannot set up any other object."""
    if str(kind.__module__).partition(".")[0] == "gp" and _is_importable(kind):
        return False
    call = inspect.getattr_static(kind, "__call__", None)
    takes_theta = inspect.isfunction(call) and "eval_gradient" in inspect.signature(call).parameters
    return issubclass(kind, Kernel | PointwiseFormula) or takes_theta


def place_of(kind: type) -> list[str]:
    """The module and qualified name by which `find` gives this class."""
    module, qualname = kind.__module__, kind.__qualname__
    if "<locals>" in qualname and find(module, qualname) is not kind:
        raise ValueError(
            f"cannot save a {qualname}: a later class has the same name, and would be "
            "loaded in its place. Define the class once, outside any function"
        )
    return [module, qualname]


def attributes(part: Any) -> dict[str, Any]:
    state: Any = object.__getstate__(part)
    in_dict, in_slots = state if isinstance(state, tuple) else (state, None)
    return {**(in_dict or {}), **(in_slots or {})}


def find(module: str, qualname: str) -> type:
    """The class that a file means, among those that are defined."""
    namesakes = list(filter(is_custom, _classes_called(qualname.rpartition(".")[2])))
    exact = [k for k in namesakes if (k.__module__, k.__qualname__) == (module, qualname)]
    # Running a notebook's cell again leaves the old class alive, but no longer under its name.
    found = exact or namesakes
    found = [kind for kind in found if _is_importable(kind)] or found
    places = sorted({f"{kind.__module__}.{kind.__qualname__}" for kind in found})
    if len(places) != 1:
        others = f" Several others have that name: {', '.join(places)}." if places else ""
        raise ValueError(
            f"it needs the class {module}.{qualname}, which is not defined.{others} Define "
            "or import it first: loading imports nothing"
        )
    # Classes move between a script and a module all the time; other namesakes may be strangers.
    if not exact and "__main__" not in (module, found[-1].__module__):
        warn(f"{module}.{qualname} is not defined, so {places[0]} is used instead", UserWarning)
    return found[-1]


def restore(kind: type, saved: dict[str, Any]) -> Any:
    """An instance with these attributes. Its constructor, whose needs are unknown, is not run."""
    part: Any = object.__new__(kind)
    for name, value in saved.items():
        if isinstance(slot := inspect.getattr_static(kind, name, None), MemberDescriptorType):
            slot.__set__(part, value)
        else:
            vars(part)[name] = value
    if isinstance(part, Declared):
        for name, parameter in part._declared.items():
            parameter.checked(saved[name], parameter.per_column)
    return part


def parameters_of(kind: type) -> list[str]:
    """The parameters that a class declares. A classic kernel declares none."""
    return sorted(kind._declared) if issubclass(kind, Declared) else []


def _classes_called(name: str) -> list[type]:
    """Among all that are defined so far. Subclasses come in the order of their definition."""
    classes: list[type] = [object]
    for kind in classes:  # a class with several bases has only one __base__
        subclasses: list[type] = type.__subclasses__(kind)
        classes += [each for each in subclasses if each.__base__ is kind]
    return [kind for kind in classes if kind.__name__ == name]


def _is_importable(kind: type) -> bool:
    owner: Any = sys.modules.get(kind.__module__)
    for name in kind.__qualname__.split("."):
        owner = inspect.getattr_static(owner, name, None)  # a lazy module must not import
    return owner is kind
