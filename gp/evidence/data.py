"""A basis and its data: all of a model that α and β do not affect."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gp._backend.cpu import CPU
from gp._backend.rows import all_gathered
from gp._inputs import Layout, read_observed
from gp._util.arrays import Array, blocks
from gp._util.cache import lazy
from gp.bases import FeatureMap, bind
from gp.bases.summary import Summary, block_height, summarise_all
from gp.evidence.decomposition import Decomposition
from gp.inference.data import Data


@dataclass(frozen=True, eq=False, kw_only=True)
class BasisData(Data):
    basis: FeatureMap
    x: Array
    layout: Layout
    y: Array

    @property
    def t(self) -> Array:
        return self.y

    def check_lengths(self, *names: str) -> None:
        super().check_lengths("t")

    @lazy
    def summary(self) -> Summary:
        self.check_lengths()
        require_room(len(self.t), self.basis.size)
        return summarise_all(self.basis, self.x, self.t)

    @lazy
    def decomposition(self) -> Decomposition:
        return Decomposition(self.summary)

    def in_memory(self, job: str) -> tuple[Array, Array]:
        """x and t, for a result that has a row for each of theirs."""
        self.check_lengths()
        x, t = all_gathered([self.x, self.t], job)
        return x, t

    def map(self, function: Callable[[Array], Array], points: Array, *row_shape: int) -> Array:
        """A function of the rows of the design, which exists only one block at a time."""
        results = np.empty((len(points), *row_shape))
        for rows in blocks(len(points), block_height(self.basis.size)):
            results[rows] = function(self.basis.design(points[rows]))
        return results


def read_data(basis: Any, old: BasisData | None, **given: Any) -> BasisData:
    """With a new ``x``, a new ``t``, or both. Until t follows, a new x may differ in length."""
    for name, values in given.items():
        if values is None:
            raise ValueError(f"{name} is None, but the model needs both x and t")
    new = read_observed(given.get("x"), given.get("t"), in_place=True, y_name="t", old=old)
    indexes = {name: new.indexes[name] for name in given}
    changes: dict[str, Any] = {"indexes": {**old.indexes, **indexes} if old else indexes}
    if new.x is not None and new.layout is not None:
        changes.update(basis=bind(basis, new.x, new.layout), x=new.x, layout=new.layout)
    if "t" in given:
        changes.update(y=new.y, y_label=new.y_label, y_unit=new.y_unit)
    data = replace(old, **changes) if old else BasisData(**changes)
    if "t" in given:
        data.check_lengths()
    return data


def require_room(n: int, size: int) -> None:
    """For a summary and its decomposition."""
    job = f"A basis of {size:,} functions on {n:,} points"
    CPU.require(8 * min(n, size) * size, job, "Use fewer functions.")
