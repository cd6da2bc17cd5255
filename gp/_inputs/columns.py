"""Which input columns a kernel or a basis sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from gp._inputs.labels import Labels, tidied
from gp._inputs.points import Layout

Columns = int | str | tuple[int | str, ...] | None


@dataclass(frozen=True)
class Inputs:
    """The input columns that a kernel sees. Among them, None chooses those that hold numbers."""

    positions: tuple[int, ...]  # among the model's columns
    names: tuple[str, ...] | None
    flat: bool  # given as (n,), not as (n, d)
    numbered: bool = False  # whether a position could be taken for a name
    labels: Labels = ()  # as in `Layout`

    @staticmethod
    @lru_cache
    def of(layout: Layout) -> "Inputs":
        positions = tuple(range(layout.n_columns))
        return Inputs(positions, layout.names, layout.ndim == 1, layout.numbered, layout.labels)

    def as_layout(self) -> Layout:
        """That of an x with these columns alone."""
        d = len(self.positions)
        return Layout(2 - self.flat, d, self.names, (False,) * d, labels=self.labels)

    def labels_of(self, k: int) -> tuple[Any, ...] | None:
        return self.labels[k] if self.labels else None

    def locate(self, columns: Columns) -> list[int]:
        """Where some columns, given by position or name, are among these."""
        count = len(self.positions)
        if columns is None:
            return [k for k in range(count) if self.labels_of(k) is None]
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
        if columns is None and not self.labels:
            return self
        if not (found := self.locate(columns)):
            raise ValueError(
                "x has nothing but labels, which are skipped unless columns= asks for them. Add a "
                "column of numbers, or use a kernel or basis that takes labels, with columns="
            )
        names = self.names and tuple(self.names[k] for k in found)
        positions, labels = (
            tuple(self.positions[k] for k in found),
            tidied(map(self.labels_of, found)),
        )
        return Inputs(positions, names, isinstance(columns, int | str), labels=labels)

    def for_parts(self, columns: Columns) -> "Inputs":
        """What the parts of a sum or product choose among: without ``columns``, labels too."""
        return self if columns is None else self.select(columns)

    def require_numbers(self, user: str) -> None:
        """Raise a ValueError if any of these columns holds labels."""
        for k, own in enumerate(self.labels):
            if own is not None:
                column = repr(self.names[k]) if self.names else self.positions[k]
                raise ValueError(
                    f"{user} needs numbers, but column {column} holds labels. For an offset per "
                    "label, use IndicatorBasis"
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
