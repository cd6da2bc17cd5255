"""Limits that keep the cost of loading in proportion to a file's size.

`save` holds a model to the same ones, so whatever it writes can be loaded.
"""

import math
from typing import Any

import numpy as np

from gp.storage.recipes import MODELS

MOST_PARTS = 1_000_000

_DEEPEST = 100
_SPARE_BYTES = 2**26
_MOST_USES = 16
_LONGEST_EMPTY_AXES = 2**20
_LONGEST_DTYPE = 9000  # NumPy reads no array whose header is over 10,000 characters

_MODEL_NAMES = [kind.__name__ for kind in MODELS]


class TooLarge(ValueError):
    """Past a limit, which is not the same as damaged."""


def check(records: list[Any], arrays: dict[str, Any]) -> None:
    """Raise `TooLarge` if some records stand for far more than they hold. Nothing is built."""
    for array in arrays.values():
        _check_array(array)
    sizes: list[int] = []  # of each record, with its parts written out wherever they are used
    in_models = 0
    spare = _SPARE_BYTES + _MOST_USES * sum(array.nbytes for array in arrays.values())
    for record in records:
        found = _references(list(record["fields"].values()))
        sizes.append(1 + sum(sizes[place] for tag, place in found if tag == "object"))
        if record.get("type") in _MODEL_NAMES:
            in_models += sizes[-1]
        check_parts(max(sizes[-1], in_models))
        if "type" in record:  # a built-in class may copy its arrays
            spare -= sum(arrays[name].nbytes for tag, name in found if tag != "object")
    if spare < 0:
        raise TooLarge(f"its arrays are used over {_MOST_USES} times each, on average")


def check_parts(count: int) -> None:
    if count > MOST_PARTS:
        raise TooLarge(f"it has over {MOST_PARTS:,} parts, counting a shared one at every use")


def _check_array(array: Any) -> None:
    if not array.nbytes and math.prod(filter(None, array.shape)) > _LONGEST_EMPTY_AXES:
        raise TooLarge(f"it has an empty array of shape {array.shape}")
    if array.dtype.names and len(repr(np.lib.format.dtype_to_descr(array.dtype))) > _LONGEST_DTYPE:
        raise TooLarge(f"it has an array of {len(array.dtype.names):,} named fields")


def _references(coded: Any, depth: int = 0) -> list[tuple[str, Any]]:
    """The objects and arrays that a coded value refers to, as tag and place."""
    if isinstance(coded, dict):
        ((tag, coded),) = coded.items()
        if tag in ("object", "array", "scalar"):
            return [(tag, coded)]
    if not isinstance(coded, list | dict):
        return []
    if depth > _DEEPEST:
        raise TooLarge(f"it has lists or dicts nested over {_DEEPEST} deep")
    items = coded if isinstance(coded, list) else [coded]
    return [found for item in items for found in _references(item, depth + 1)]
