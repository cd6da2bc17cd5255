"""A model and its data, as they appear on a line or a plane through the inputs."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gp._backend.rows import sample_rows
from gp._inputs import read_scalar
from gp._util.arrays import Array, Rows
from gp.plotting.residuals import MOST_ROWS, ShownData, left_out
from gp.plotting.text import y_name
from gp.plotting.view import View, as_given, grouped


class Points(NamedTuple):
    """What stands for some rows of the data in a picture."""

    rows: Rows
    values: Array
    meaning: str | None  # for the reader, unless the values are y itself


@dataclass(frozen=True)
class Section:
    """A model, or a component of it, as a function of the columns that a view runs along."""

    model: Any
    data: ShownData | None
    view: View
    component: Any = None
    noise: bool = False
    yerr: float | None = None

    def __post_init__(self) -> None:
        if self.yerr is not None:  # refused without noise, even where no band is drawn
            yerr = read_scalar(self.yerr, "yerr", zero_ok=True)
            if not self.noise:
                self.model._noise_variance(np.empty(0), False, yerr)

    @property
    def _part(self) -> dict[str, Any]:
        return {} if self.component is None else {"component": self.component}

    @property
    def name(self) -> str | None:
        """Of the quantity that is drawn."""
        return y_name(self.model)

    def title(self, show: str) -> str:
        """Of a map's colour bar."""
        quantity = "mean" if show == "mean" else "standard deviation"
        return quantity if self.name is None else f"{quantity} of {self.name}"

    def rims(self, values: Array) -> Any:
        """The colours round a map's points."""
        return "w"

    def mark_points(self, ax: Any, rows: Rows, across: Any, up: Any, color: Any) -> None:
        """Add whatever sets some of the drawn rows apart."""

    def frame(self, ax: Any, mean: Array) -> None:
        """Change a curve's vertical limits, if those that hold everything would not do."""

    def mark_map(self, ax: Any, x: Any, y: Any, values: Array) -> None:
        """Add any lines that help to read a map of the mean."""

    def mean(self, *values: Array) -> Array:
        return np.asarray(self.model.mean(self.view.points(*values), **self._part))

    def deviation(self, *values: Array) -> Array:
        options = self._part | {"noise": self.noise, "yerr": self.yerr}
        return np.asarray(np.sqrt(self.model.var(self.view.points(*values), **options)))

    def band(self, values: Array, mean: Array, nstd: float) -> tuple[Array, Array]:
        margin = nstd * self.deviation(values)
        return mean - margin, mean + margin

    def draws(self, values: Array, size: int, rng: Any) -> Array:
        return np.asarray(self.model.sample(self.view.points(values), size, rng=rng, **self._part))

    def points(self, rows: Rows) -> Points:
        """y itself or, if part of the model is not shown, the mean plus leave-one-out residuals.

        Ordinary residuals would not do: the unseen part can absorb noise, which would then seem to
        lie on a smooth curve.
        """
        data, view = self.data, self.view
        assert data is not None
        rows, on_view = self.of_this_output(rows)
        if not len(rows) or (self.component is None and on_view):
            return Points(rows, np.asarray(data.y[rows], dtype=float), None)
        if len(rows) > MOST_ROWS:
            rows = np.sort(sample_rows([rows], MOST_ROWS)[0]).astype(np.intp)
        x = np.asarray(data.x[rows], dtype=float)
        shown = self.mean(*view.coordinates(x))
        if (offsets := self._offsets(x, shown)) is not None:
            return Points(rows, data.y[rows] - offsets[0], offsets[1])
        values = shown + left_out(self.model, data, rows, as_given(x, view.layout))
        known = np.isfinite(values)
        return Points(rows[known], values[known], "mean + leave-one-out residuals")

    def of_this_output(self, rows: Rows) -> tuple[Rows, bool]:
        """Those of the rows that belong in the picture, and whether no other column is held."""
        assert self.data is not None
        # Another output may be in other units, so its rows have no place in this one's picture.
        held, own = self.view.held, grouped(self.model, self.view.layout, outputs=True)
        for column in (column for column in held if column.position in own):
            rows = rows[column.of(self.data.x)[rows] == held[column]]
        return rows, {column.position for column in held} <= own

    def _offsets(self, x: Array, shown: Array) -> tuple[Array, str | None] | None:
        """Each row's offset and a note for the reader, if the held columns add nothing else."""
        held = [column.position for column in self.view.held]
        additive = self.view.classes.issuperset(held) or self.view.unseen.issuperset(held)
        if self.component is not None or not additive:
            return None
        fitted = self.model.mean(as_given(x, self.view.layout))
        _, first, group = np.unique(x[:, held], axis=0, return_index=True, return_inverse=True)
        offsets: Array = fitted - shown
        varying = abs(offsets - offsets[first][group.ravel()]).max()
        unseen = max(1e-6 * np.ptp(shown), 1e-12 * abs(fitted).max())
        if varying > unseen:
            return None
        whose = "their groups'" if 2 * len(first) <= len(x) else "the held columns'"
        return offsets, f"data, less {whose} offsets" if offsets.any() else None
