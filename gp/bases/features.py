"""The bases' formulas. Points run along the last axis, which makes Φ column-major, for LAPACK."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from typing import Any

import numpy as np

from gp._inputs.labels import in_order
from gp._util.arrays import Array
from gp._util.cache import lazy


class Features(ABC):
    """Some functions of x, (d, N)."""

    count: int

    @abstractmethod
    def fill(self, x: Array, out: Array) -> None:
        """Write the values into out, (count, N)."""

    @abstractmethod
    def slope(self, x: Array, values: Array, j: int) -> Array:
        """The derivatives of the values in x[j]."""

    @abstractmethod
    def names(self, columns: list[str]) -> list[str]:
        """What to call each function, given the names of x's columns."""


class Bumps(Features):
    def __init__(self, centers: Array, widths: Array) -> None:
        self.centers, self.widths, self.count = centers, widths, len(centers)

    def _offsets(self, x: Array, j: int, out: Array | None = None) -> Array:
        offsets: Array = np.subtract(x[j], self.centers[:, j, None], out=out)
        offsets *= 1 / self.widths[j]
        return offsets

    def fill(self, x: Array, out: Array) -> None:
        np.square(self._offsets(x, 0, out), out=out)
        for j in range(1, len(x)):
            out += self._offsets(x, j) ** 2
        out *= -0.5
        np.exp(out, out=out)

    def slope(self, x: Array, values: Array, j: int) -> Array:
        return np.asarray(-self._offsets(x, j) / self.widths[j] * values)

    def names(self, columns: list[str]) -> list[str]:
        return [f"bump[{k}]" for k in range(self.count)]


class Monomials(Features):
    """Each term is an earlier one times a column: x₀²x₁ is x₀² times column 1."""

    def __init__(self, d: int, degree: int) -> None:
        self.d, self.degree = d, degree
        self.count = math.comb(d + degree, d) - 1

    @lazy
    def _terms(self) -> list[tuple[int | None, int]]:
        """The row of each term's earlier one, or None for 1, and its column."""
        terms: list[tuple[int | None, int]] = [(None, j) for j in range(self.d)]
        for row, (_, last) in enumerate(terms):
            if len(terms) >= self.count:
                break
            terms += [(row, j) for j in range(last, self.d)]
        return terms[: self.count]

    def fill(self, x: Array, out: Array) -> None:
        for row, (earlier, j) in enumerate(self._terms):
            np.multiply(1.0 if earlier is None else out[earlier], x[j], out=out[row])

    def slope(self, x: Array, values: Array, j: int) -> Array:
        slopes = np.zeros_like(values)
        for row, (earlier, last) in enumerate(self._terms):
            if earlier is not None:
                slopes[row] = slopes[earlier] * x[last]
            if last == j:
                slopes[row] += 1.0 if earlier is None else values[earlier]
        return slopes

    def names(self, columns: list[str]) -> list[str]:
        powers: list[Counter[int]] = []
        for earlier, j in self._terms:
            powers.append(Counter([j]) if earlier is None else powers[earlier] + Counter([j]))
        return [
            "*".join(columns[j] + f"^{k}" * (k > 1) for j, k in term.items()) for term in powers
        ]


class Waves(Features):
    def __init__(self, periods: Array, harmonics: int) -> None:
        self.periods, self.harmonics = periods[:, None], harmonics
        self.count = 2 * harmonics * len(periods)

    def _pairs(self, values: Array) -> Array:
        return values.reshape(len(self.periods), self.harmonics, 2, values.shape[1])

    def fill(self, x: Array, out: Array) -> None:
        # The remainder is exact, so the phase keeps its digits however many periods have passed.
        first = turn = np.exp(2j * np.pi * (np.fmod(x, self.periods) / self.periods))
        for pair in self._pairs(out).swapaxes(0, 1):
            pair[:, 0], pair[:, 1] = turn.imag, turn.real
            turn = turn * first

    def slope(self, x: Array, values: Array, j: int) -> Array:
        slopes = np.zeros_like(values)
        rates = 2 * np.pi * np.arange(1, self.harmonics + 1) / self.periods[j]
        self._pairs(slopes)[j] = (
            self._pairs(values)[j, :, ::-1] * np.outer(rates, [1, -1])[..., None]
        )
        return slopes

    def names(self, columns: list[str]) -> list[str]:
        return [
            f"{wave}{k}({column}/{period:g})"
            for column, period in zip(columns, self.periods.flat, strict=True)
            for k in range(1, self.harmonics + 1)
            for wave in ("sin", "cos")
        ]


class Levels(Features):
    def __init__(self, levels: Array, labels: list[tuple[Any, ...] | None]) -> None:
        self.labels, self.count = labels, len(levels)
        # Labels that were appended have the last codes, wherever they sort.
        ranks = levels.copy()
        for j, own in enumerate(labels):
            if own is not None:
                rank = {label: k for k, label in enumerate(in_order(own))}
                ranks[:, j] = [rank[own[int(code)]] for code in levels[:, j]]
        self.levels = levels[np.lexsort(ranks.T[::-1])]

    def _shown(self, level: Array) -> list[Any]:
        pairs = zip(level.tolist(), self.labels, strict=True)
        return [value if own is None else own[int(value)] for value, own in pairs]

    def fill(self, x: Array, out: Array) -> None:
        matches = (self.levels[:, :, None] == x).all(axis=1)
        if not (seen := matches.any(axis=0)).all():
            level = self._shown(x[:, seen.argmin()])
            value = level if len(level) > 1 else level[0]
            raise ValueError(
                f"IndicatorBasis has no column for {value!r}: it is not in the training x"
            )
        out[:] = matches

    def slope(self, x: Array, values: Array, j: int) -> Array:
        return np.zeros_like(values)

    def names(self, columns: list[str]) -> list[str]:
        return [
            ",".join(
                f"{column}={value:{'.15g' if isinstance(value, float) else ''}}"
                for column, value in zip(columns, self._shown(row), strict=True)
            )
            for row in self.levels
        ]
