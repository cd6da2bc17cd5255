"""A model as a flat list of JSON records, each referring only to earlier ones, and some arrays."""

import math
from itertools import islice
from typing import Any

import numpy as np

from gp._backend.rows import gathered, is_dask
from gp.kernels import Kernel
from gp.noise import Noise
from gp.storage import custom, limits, probes
from gp.storage.archive import as_damage
from gp.storage.recipes import MODELS, RECIPES

_COLLECTIONS = {kind.__name__: kind for kind in (tuple, set, frozenset)}
_BUILDERS = {kind.__name__: recipe.build for kind, recipe in RECIPES.items()}


class Encoder:
    """Collects `objects` and `arrays`. One that is used twice is stored once."""

    def __init__(self) -> None:
        self.objects: list[dict[str, Any]] = []
        self.arrays: dict[str, Any] = {}
        self._done: dict[int, tuple[Any, Any]] = {}  # holding each value keeps its id unique
        self._open: set[int] = set()

    def encode(self, value: Any, where: str) -> Any:
        """The JSON form of a value; `where` locates it in an error."""
        if type(value) is float and not math.isfinite(value):
            return {"float": repr(value)}
        if type(value) is complex:
            return {"complex": repr(value)}
        if value is None or type(value) in (bool, int, float, str):
            return value
        if id(value) in self._open:
            raise ValueError(f"cannot save {where}: it refers back to something that holds it")
        if id(value) not in self._done:
            self._open.add(id(value))
            self._done[id(value)] = value, self._compound(value, where)
            self._open.remove(id(value))
        return self._done[id(value)][1]

    def _compound(self, value: Any, where: str) -> Any:
        if is_dask(value):
            value = gathered(value, f"Saving {where}")
        kind = type(value)
        if kind is list or kind in _COLLECTIONS.values():
            items = [self.encode(item, f"{where}[{i}]") for i, item in enumerate(value)]
            return items if kind is list else {kind.__name__: items}
        if kind is dict:
            pairs = [
                [self.encode(key, f"a key of {where}"), self.encode(item, f"{where}[{key!r}]")]
                for key, item in value.items()
            ]
            return {"dict": pairs}
        is_scalar = isinstance(value, np.generic)
        if (is_scalar or kind in (np.ndarray, np.memmap)) and not value.dtype.hasobject:
            name = f"array_{len(self.arrays)}"
            self.arrays[name] = value
            return {"scalar" if is_scalar else "array": name}
        return self._object(value, where)

    def _object(self, value: Any, where: str) -> Any:
        kind, record = type(value), dict[str, Any]()
        if kind in RECIPES:
            record["type"], fields = kind.__name__, RECIPES[kind].describe(value)
        elif custom.is_custom(kind):
            record["class"], fields = custom.place_of(kind), custom.attributes(value)
            record["parameters"] = custom.parameters_of(kind)
        else:
            raise ValueError(f"cannot save {where}: {_why_not_saved(value)}")
        if isinstance(value, Kernel) and any(id(part) not in self._done for part in value._parts):
            parts = list(islice(value._walk(), limits.MOST_PARTS + 1))
            limits.check_parts(len(parts))
            # With the deepest parts first, a long sum does not recurse far.
            for part in parts[:0:-1]:
                self.encode(part, f"{where}'s {part.name or type(part).__name__}")
        record["fields"] = {k: self.encode(v, f"{where}.{k}") for k, v in fields.items()}
        self.objects.append(record)
        return {"object": len(self.objects) - 1}


def _why_not_saved(value: Any) -> str:
    kind = type(value)
    if isinstance(value, tuple(MODELS)):
        return "only gp's own model classes can be saved, not subclasses of them"
    if isinstance(value, Noise):
        return f"noise of your own must be a FormulaNoise, and {kind.__name__} is not"
    if callable(value) and hasattr(value, "theta"):
        return f"{kind.__name__}.__call__ must name its eval_gradient argument, to be a kernel"
    if callable(value):
        return (
            f"it is a function ({getattr(value, '__name__', kind.__name__)}), and a saved model "
            "holds no code. Use a built-in basis or a FormulaMean, and a method in a kernel"
        )
    return (
        f"it is of type {kind.__name__}, and only numbers, text, NumPy arrays of these, kernels, "
        "and lists, tuples, sets and dicts of these can be saved"
    )


def decode(records: Any, arrays: dict[str, Any], check_kernels: bool) -> Any:
    """Rebuild the objects in order, and give the last."""
    objects: list[Any] = []

    def value(coded: Any) -> Any:
        if isinstance(coded, list):
            return [value(item) for item in coded]
        if not isinstance(coded, dict):
            return coded
        ((tag, content),) = coded.items()
        match tag:
            case "object":
                return objects[content]
            case "array":
                return arrays[content]
            case "scalar":
                return arrays[content][()]
            case "float":
                return float(content)
            case "complex":
                return complex(content)
            case "dict":
                return dict(value(content))
        return _COLLECTIONS[tag](value(content))

    with as_damage():
        limits.check(records, arrays)
        names = [_name_in(record) for record in records]
    # What this program lacks is not damage, so it is looked for apart.
    classes = {name: _look_up(*name) for name in dict.fromkeys(names)}
    for name, record in zip(names, records, strict=True):
        probe = None
        with as_damage():
            fields = {key: value(coded) for key, coded in record["fields"].items()}
            maker = classes[name]
            objects.append(maker(**fields) if "type" in record else custom.restore(maker, fields))
            if "probe" in record and "type" not in record:
                probe = probes.Probe(**{k: value(coded) for k, coded in record["probe"].items()})
                probes.check_form(objects[-1], probe)
        # Before the model is built, which tries a formula on the data.
        if probe and check_kernels:
            probes.verify(objects[-1], probe)
    with as_damage():
        return objects[-1]


def _name_in(record: Any) -> tuple[str | None, str, tuple[str, ...]]:
    """The module (None if built in), name and declared parameters of a record's class."""
    if "type" in record:
        return None, str(record["type"]), ()
    module, qualname = map(str, record["class"])
    return module, qualname, tuple(map(str, record["parameters"]))


def _look_up(module: str | None, name: str, parameters: tuple[str, ...]) -> Any:
    if module is None:
        if name not in _BUILDERS:
            raise ValueError(f"it holds a {name}, which may come from a newer gp. Upgrade gp")
        return _BUILDERS[name]
    kind = custom.find(module, name)
    if (declared := custom.parameters_of(kind)) != list(parameters):
        raise ValueError(
            f"{name} was saved with the parameters {list(parameters)}, but the class of that name "
            f"now declares {declared}"
        )
    return kind
