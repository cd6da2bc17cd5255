"""What owns parameters: a model, and each of its parts."""

import copy
import inspect
import re
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gp._inputs.columns import Columns, as_columns
from gp._util.arrays import Array
from gp.parameters.names import Slot, resolve, with_value


class Parametric:
    """Something with named parameters."""

    params: Array

    @property
    def param_names(self) -> list[str]:
        """The names of ``params``, in order."""
        return [slot.name for slot in self._slots()]

    def get_param(self, name: str) -> Any:
        """The value of a parameter.

        Parameters
        ----------
        name : str
            One of `param_names`, or any unambiguous abbreviation of one. ``"w"`` gives all of
            ``w[0]``, ``w[1]``, ... as an array.

        Raises
        ------
        AttributeError
            If the name is unknown or ambiguous.
        """
        return np.array(self.params, dtype=float)[resolve(self._slots(), name)]

    def set_param(self, name: str, val: ArrayLike) -> None:
        """Change a parameter.

        Parameters
        ----------
        name : str
            As for `get_param`.
        val : float or array_like
            The new value. A bad one is a `ValueError` and changes nothing.
        """
        self._assign(with_value(self.params, self._slots(), name, val))

    def _slots(self) -> list[Slot]:
        """The name and role of each entry of ``params``."""
        raise NotImplementedError

    def _assign(self, values: Array) -> None:
        """Set ``params`` from finite values of the right number; if that fails, change nothing."""
        old = np.array(self.params, dtype=float)
        try:
            self.params = values.copy()
        except BaseException:
            self.params = old
            raise


def assign_all(owners: Sequence[Parametric], values: Array) -> None:
    """Share values out among several owners in order, to all of them or to none."""
    done: list[tuple[Parametric, Array]] = []
    try:
        for owner in owners:
            old = np.array(owner.params, dtype=float)
            owner._assign(values[: len(old)])
            done.append((owner, old))
            values = values[len(old) :]
    except BaseException:
        for owner, old in done:
            owner._assign(old)
        raise


class Part(Parametric):
    """A kernel, a mean or a noise: it may have a name, and may see only some input columns."""

    # Class-level defaults, as a subclass need not call __init__.
    _name: str | None = None
    _columns: Columns = None

    def __init__(self, *, name: str | None = None, columns: Any = None) -> None:
        self.name = name
        self._columns = as_columns(columns)

    @property
    def name(self) -> str | None:
        """The prefix of its parameters' names, among those of other parts."""
        return self._name

    @name.setter
    def name(self, name: str | None) -> None:
        if name is not None and not (isinstance(name, str) and name and "." not in name):
            raise ValueError(f"a name must be text without a dot, not {name!r}")
        self._name = name

    def named(self, name: str) -> Self:
        """Set `name` and return this same object, as in ``(a * b).named("season")``."""
        self.name = name
        return self

    @property
    def columns(self) -> Columns:
        """The input columns that it sees; None for all that hold numbers."""
        return self._columns

    def copy(self) -> Self:
        """An independent copy. A part that is used twice stays shared within it."""
        return copy.deepcopy(self)

    def __sklearn_clone__(self) -> Self:
        return self.copy()

    def __repr__(self) -> str:
        arguments = [f"{name}={value!r}" for name, value in self._arguments().items()]
        if not arguments and len(getattr(self, "params", ())):
            # A bare call would rebuild it with other values.
            arguments = [f"<params {np.asarray(self.params).tolist()}>"]
        return f"{type(self).__name__}({', '.join(arguments + self._keywords())})"

    def _arguments(self) -> dict[str, Any]:
        """The constructor's arguments, but for ``name`` and ``columns``."""
        names = [name for name in inspect.signature(type(self)).parameters if hasattr(self, name)]
        found = {name: getattr(self, name) for name in names if name not in ("name", "columns")}
        return {k: v.tolist() if hasattr(v, "tolist") else v for k, v in found.items()}

    def _keywords(self) -> list[str]:
        columns = list(self._columns) if isinstance(self._columns, tuple) else self._columns
        given = {"name": self._name, "columns": columns}
        return [f"{key}={value!r}" for key, value in given.items() if value is not None]

    def _default_label(self) -> str:
        stem = type(self).__name__.removesuffix("Kernel") or "kernel"
        return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", stem).lower()
