"""The bound as a pure function of the parameters, which is how fitting sees it."""

from dataclasses import dataclass, replace
from typing import ClassVar

from gp._backend.cpu import CPU
from gp._evaluate.tiles import KernelTiles
from gp._util.arrays import Array, Rows
from gp._util.cache import lazy
from gp.fitting.protocol import Likelihood, Survey
from gp.inference.likelihood import ExactLikelihood
from gp.inference.parts import Parts
from gp.inference.sparse.data import Stream
from gp.inference.sparse.inducing import choose
from gp.inference.sparse.posterior import SparsePosterior
from gp.kernels.base import Kernel

_EXACT_PAYS = 2.5  # rows per inducing point, up to which the exact likelihood is the cheaper
_MATRICES = 24  # of size M × M: for the choice, the factors, and sums that wait to be merged
# Of τ. From one greedy choice to the next, the bound moves by about ten times as much.
_RESOLUTION = 5e-4
_BOUND = "The log likelihood is a lower bound; log_lh_upper says how far below exact it can be."


@dataclass(frozen=True)
class SparseLikelihood:
    """At any parameters, the inducing points are the same: those that were given."""

    sample: ExactLikelihood  # the exact model of some rows
    stream: Stream
    candidates: Array
    count: int

    @property
    def n_rows(self) -> int:
        return len(self.stream.x)

    @property
    def cheap_rows(self) -> int:
        return self.sample.cheap_rows

    @property
    def caveat(self) -> str:
        return f"{_BOUND} {self.sample.caveat}".strip()

    def require_room(self) -> None:
        M = min(self.count, len(self.candidates))
        CPU.require(_MATRICES * M * M, f"A sparse GP of {M:,} inducing points", "Use fewer.")

    @lazy
    def _points(self) -> Array:
        self.require_room()
        return choose(self._tiles(self.sample.parts.kernel), self.candidates, self.count)

    def at(self, params: Array) -> SparsePosterior:
        return self._conditioned(self.sample.parts.at(params))

    def posterior(self) -> SparsePosterior:
        return self._conditioned(self.sample.parts)

    def _conditioned(self, parts: Parts) -> SparsePosterior:
        tiles = self._tiles(parts.kernel)
        return SparsePosterior(tiles, self._points, parts, self.stream, self.sample.data, self.at)

    def survey(self) -> Survey:
        return self.sample.survey()

    def subset(self, rows: Rows) -> Likelihood:
        sample = self.sample.subset(rows)
        if len(rows) <= _EXACT_PAYS * self.count:
            return sample
        return replace(self, sample=sample, stream=Stream.of(sample.data))

    def _tiles(self, kernel: Kernel) -> KernelTiles:
        return KernelTiles(kernel, self.sample.layout)


class GreedyLikelihood(SparseLikelihood):
    """Its points are those that suit the sample's kernel as it is, until it is asked for others."""

    is_bound: ClassVar[bool] = True

    def adapted(self, params: Array) -> "GreedyLikelihood":
        return replace(self, sample=replace(self.sample, parts=self.sample.parts.at(params)))

    def resolution(self, evaluation: SparsePosterior) -> float:
        return _RESOLUTION * evaluation.left_out
