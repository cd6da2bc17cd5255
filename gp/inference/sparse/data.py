"""Data that are only ever read a block at a time, and a sample of them that is held in memory."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

import numpy as np

from gp._backend.rows import added, over_rows, sample_rows
from gp._util.arrays import Array
from gp._util.cache import lazy
from gp.bases import FeatureMap
from gp.bases.summary import block_height, summarise_all
from gp.inference.data import Data
from gp.inference.observations import Observations, weighing_deviations
from gp.inference.sparse.inducing import n_candidates
from gp.inference.sparse.picking import outlying
from gp.means.prior_mean import PriorMean

T = TypeVar("T")

SAMPLE_ROWS = 2**14


@dataclass(frozen=True)
class Targets:
    """Gives the columns [H, y − the fixed mean] of a block, in the terms of some observations."""

    mean: PriorMean | None = None  # None if y already is those columns
    terms: Observations | None = None

    def __call__(self, x: Array, y: Array) -> Array:
        if not self.mean or self.terms is None:
            return y if y.ndim == 2 else y[:, None]
        mixed = self.terms.mixed(self.mean.matrix(x))
        return np.column_stack([mixed[:, 1:], y - mixed[:, 0]])

    def observations(self, x: Array, y: Array, yerr: Array | None) -> Observations:
        assert self.terms is not None
        columns = self(x, y)
        return replace(self.terms, x=x, y=columns[:, -1], yerr=yerr, basis=columns[:, :-1])


@dataclass(frozen=True)
class Stream:
    """All the rows, wherever they are."""

    x: Any
    y: Any
    yerr: Any
    targets: Targets

    @staticmethod
    def of(data: Observations) -> "Stream":
        return Stream(data.x, np.column_stack([data.basis, data.y]), data.yerr, Targets())

    def total(self, function: Callable[[Array, Array, Array | None], T], height: int) -> T:
        """The sum over all blocks of a function of their x, y and yerr."""
        total: T = over_rows(function, added, [self.x, self.y, self.yerr], height)
        return total


class StreamedData(Data):
    """Its `observations` are a sample of the rows, in terms that all the rows determine."""

    @staticmethod
    def of(data: Data) -> "StreamedData":
        return StreamedData(**{each.name: getattr(data, each.name) for each in fields(data)})

    @lazy
    def observations(self) -> Observations:
        self.check_lengths("y", "yerr")
        assert self.x is not None and self.y is not None and self.layout is not None
        x, y, yerr = sample_rows([self.x, self.y, self.yerr], SAMPLE_ROWS)
        whole = Observations.of(x, y, yerr, PriorMean(None, x, self.layout))
        if not self.mean:
            return whole
        self.mean.check_determined(len(self.y))
        # A rare group may be missing from the sample, so the basis is judged on a summary of all.
        design = _Columns(self.mean)
        rows = summarise_all(design, self.x, self.y).rows
        # The QR sums over a block's rows, and equal terms all round the same way.
        roundings = min(len(self.x), block_height(design.size))
        terms = Observations.under(
            rows[:, :-1], self.mean, x[:0], rows[:, -1], None, whole.size, roundings
        )
        if yerr is not None and yerr.any():
            # Wild rows with large errors shift that fit, and sums of squares about it would cancel.
            shift = _weighted_fit(Targets(self.mean, terms)(x, y), yerr)
            terms = replace(terms, fitted=terms.fitted + shift)
        return Targets(self.mean, terms).observations(x, y, yerr)

    @lazy
    def outlying(self) -> Array:
        """Rows in the tails, which the fewest candidates for inducing points miss."""
        return outlying(self.x, self.observations.x[: n_candidates(1)])

    @property
    def stream(self) -> Stream:
        terms = self.observations.take(np.arange(0))
        return Stream(self.x, self.y, self.yerr, Targets(self.mean, terms))


def _weighted_fit(columns: Array, yerr: Array) -> Array:
    """The coefficients of the last column on the others. No row counts for much more than most."""
    weighted = columns / weighing_deviations(yerr)[:, None]
    norms = np.linalg.norm(weighted[:, :-1], axis=0)
    norms += norms == 0
    return np.asarray(np.linalg.lstsq(weighted[:, :-1] / norms, weighted[:, -1])[0] / norms)


class _Columns(FeatureMap):
    """A prior mean's matrix, as a design."""

    def __init__(self, mean: PriorMean) -> None:
        self.mean, self.size = mean, 1 + mean.n_coefficients

    def _design(self, points: Array) -> Array:
        return self.mean.matrix(points)
