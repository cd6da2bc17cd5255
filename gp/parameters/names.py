"""Finding parameters by their names and by abbreviations of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gp._inputs import read_points, read_values
from gp._inputs.frames import match_labels
from gp._util.arrays import Array
from gp.parameters.roles import Role


@dataclass(frozen=True)
class Slot:
    """One entry of ``params``."""

    name: str
    paths: tuple[tuple[str, ...], ...]  # the names that lead to it, for each use of its kernel
    role: Role


def covered(slots: Sequence[Slot], name: str) -> list[int]:
    """The positions of all the parameters that a name matches."""
    exact = [i for i, slot in enumerate(slots) if slot.name == name]
    words = str(name).split(".")
    found = exact or [
        i for i, slot in enumerate(slots) if any(abbreviates(words, path) for path in slot.paths)
    ]
    if not found:
        names = ", ".join(slot.name for slot in slots)
        raise AttributeError(f"no parameter is called {name!r}; the parameters are {names}")
    return found


def resolve(slots: Sequence[Slot], name: str) -> int | list[int]:
    """The position of one parameter, or the positions of one that has a value per column."""
    found = covered(slots, name)
    if len({without_index(slots[i].name) for i in found}) > 1:
        names = ", ".join(slots[i].name for i in found)
        raise AttributeError(f"{name!r} is ambiguous: it could mean {names}")
    per_column = slots[found[0]].name.endswith("]") and not name.endswith("]")
    return found if per_column else found[0]


def read_params(params: Any, owner: Any) -> Array:
    """New values for all of a kernel's or model's ``params``; a Series goes by their names."""
    plain = type(params) is np.ndarray and params.dtype == float and params.ndim == 1
    # An optimiser sets them thousands of times, and reading takes as long as a small likelihood.
    values = params.copy() if plain and np.isfinite(params).all() else read_values(params, "params")
    labels = tuple(map(str, params.index)) if hasattr(params, "iloc") else ()
    if labels and not set(labels).isdisjoint(owner.param_names):
        values = values[match_labels(labels, tuple(owner.param_names), "params")]
    if len(values) != len(owner.params):
        names = owner.param_names
        raise ValueError(
            f"params takes {len(names)} values ({', '.join(names)}), not {len(values)}"
        )
    return values


def read_param_cov(given: ArrayLike, p: int) -> Array:
    """A covariance of p parameters, with zeros for those of infinite variance."""
    cov = np.array(given, dtype=float)
    if cov.shape != (p, p):
        raise ValueError(f"param_cov must have shape {(p, p)}, but has shape {cov.shape}")
    lost = cov.diagonal() == np.inf
    cov[lost], cov[:, lost] = 0, 0
    if not np.isfinite(cov).all() or (cov.diagonal() < 0).any():
        raise ValueError("param_cov must hold no NaN and no negative variance")
    return cov


def read_entries(value: ArrayLike, name: str, role: Role) -> Array:
    """One or more values of a parameter. Those of a location may be dates."""
    if role.kind == "location" and (points := read_points(value, name))[1].dated == (True,):
        return points[0].ravel()
    return read_values(value, name)


def with_value(params: Array, slots: Sequence[Slot], name: str, value: ArrayLike) -> Array:
    """A copy of ``params`` in which the named parameter has a new value."""
    where = np.atleast_1d(resolve(slots, name))
    values = read_entries(value, name, slots[where[0]].role)
    if len(values) not in (1, len(where)):
        raise ValueError(f"{name} takes {len(where)} value(s), not {len(values)}")
    changed = np.array(params, dtype=float)
    changed[where] = values
    return changed


def abbreviates(words: list[str], path: tuple[str, ...]) -> bool:
    remaining = iter(path)
    return all(any(word in (step, without_index(step)) for step in remaining) for word in words)


def without_index(name: str) -> str:
    return name.rpartition("[")[0] if name.endswith("]") else name
