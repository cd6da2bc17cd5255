"""Which input columns a kernel or a basis sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gp._inputs.points import Layout

Columns = int | str | tuple[int | str, ...] | None


@dataclass(frozen=True)
class Inputs:
    """The input columns that a kernel sees."""

    positions: tuple[int, ...]  # among the model's columns
    names: tuple[str, ...] | None
    flat: bool  # given as (n,), not as (n, d)
    numbered: bool = False  # whether a position could be taken for a label

    @staticmethod
    @lru_cache
    def of(layout: Layout) -> "Inputs":
        positions = tuple(range(layout.n_columns))
        return Inputs(positions, layout.names, layout.ndim == 1, layout.numbered)

    def locate(self, columns: Columns) -> list[int]:
        """Where some columns, given by position or name, are among these."""
        count = len(self.positions)
        if columns is None:
            return list(range(count))
        found = []
        for column in columns if isinstance(columns, tuple) else (columns,):
            if isinstance(column, str):
                if column not in (self.names or ()):
                    have = f"the columns {list(self.names)}" if self.names else "no column names"
                    raise ValueError(f"columns= asks for column {column!r}, but x has {have}")
                column = (self.names or ()).index(column)
            elif not -count <= column < count:
                raise ValueError(f"columns= asks for column {column}, but x has {count}")
            elif (
                self.numbered
                and self.names
                and str(column) in set(self.names) - {self.names[column]}
            ):
                raise ValueError(
                    f"columns={column} could mean the column labelled {column}, or the one at that "
                    f"position. Give a label as text: '{column}' or {self.names[column]!r}"
                )
            found.append(column % count)
        if len(set(found)) < len(found):
            raise ValueError(f"columns names a column twice: {columns!r}")
        return found

    def select(self, columns: Columns) -> "Inputs":
        if columns is None:
            return self
        found = self.locate(columns)
        names = self.names and tuple(self.names[k] for k in found)
        return Inputs(
            tuple(self.positions[k] for k in found), names, not isinstance(columns, tuple)
        )


def as_columns(columns: int | str | Sequence[int | str] | None) -> Columns:
    """Validate a kernel's ``columns`` argument."""
    if columns is None:
        return None
    single = np.ndim(columns) == 0
    items = np.array([columns] if single else list(columns), dtype=object)  # type: ignore[arg-type]
    found = tuple(item.item() if isinstance(item, np.generic) else item for item in items)
    if not found or any(type(item) not in (int, str) for item in found):
        raise ValueError(f"columns must be positions or names, not {columns!r}")
    if len(set(found)) < len(found):
        raise ValueError(f"columns names a column twice: {columns!r}")
    return found[0] if single else found
