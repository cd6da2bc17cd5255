"""The bound as a pure function of the parameters, which is how fitting sees it."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from gp._backend.cpu import CPU
from gp._backend.rows import fetch
from gp._evaluate.tiles import KernelTiles
from gp._util.arrays import Array, Rows
from gp._util.cache import lazy
from gp.fitting.local.climb import COARSE
from gp.fitting.protocol import MarginalLikelihood, Survey
from gp.inference.likelihood import ExactLikelihood
from gp.inference.parts import Parts
from gp.inference.sparse.data import Stream
from gp.inference.sparse.inducing import MODEST_COUNT, choose
from gp.inference.sparse.picking import patches, with_patches
from gp.inference.sparse.posterior import SparsePosterior
from gp.kernels.base import Kernel

_EXACT_PAYS = 2.5  # rows per inducing point, up to which the exact likelihood is the cheaper
_MATRICES = 24  # of size M × M: for the choice, the factors, and sums that wait to be merged
# Of τ. From one greedy choice to the next, the bound moves by about ten times as much.
_RESOLUTION = 5e-4
_TRIAL_ROWS = 1024
_BOUND = "The log likelihood is a lower bound; log_lh_upper says how far below exact it can be."


@dataclass(frozen=True)
class SparseLikelihood:
    """At any parameters, the inducing points are the same: those that were given."""

    is_bound: ClassVar[bool] = True

    sample: ExactLikelihood  # the exact model of some rows
    stream: Stream
    candidates: Array
    count: int
    # Each climb starts where the last one ended.
    _last: dict[bytes, SparsePosterior] = field(default_factory=dict, init=False, compare=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_last": {}}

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
        if (found := self._last.get(params.tobytes())) is None:
            self._last.clear()
            found = self._last[params.tobytes()] = self._conditioned(self.sample.parts.at(params))
        return found

    def posterior(self) -> SparsePosterior:
        return self._conditioned(self.sample.parts)

    def _conditioned(self, parts: Parts) -> SparsePosterior:
        tiles = self._tiles(parts.kernel)
        return SparsePosterior(tiles, self._points, parts, self.stream, self.sample.data)

    def survey(self) -> Survey:
        return self.sample.survey()

    def subset(self, rows: Rows) -> MarginalLikelihood:
        sample = self.sample.subset(rows)
        if len(rows) <= _EXACT_PAYS * self.count:
            return sample
        return replace(self, sample=sample, stream=Stream.of(sample.data))

    @property
    def is_exact(self) -> bool:
        return False

    @property
    def advice(self) -> str:
        return (
            "Use gp.NeighbourGP, which suits rough functions, short scales and many columns, or "
            f"gp.GP if it can take the rows, or raise inducing above {self.count:,}"
        )

    def compared(self, size: int) -> tuple[MarginalLikelihood, "SparseLikelihood"]:
        return self._compared_on(with_patches(self.stream.x, self.sample.data.x, size))

    def in_patches(self, size: int) -> tuple[MarginalLikelihood, "SparseLikelihood"]:
        """As `compared`, on rows that lie as close together as in the data."""
        return self._compared_on(patches(self.stream.x, self.sample.data.x, size))

    def _compared_on(self, rows: Rows) -> tuple[MarginalLikelihood, "SparseLikelihood"]:
        stream, terms = self.stream, self.sample.data
        x, y, yerr = fetch([stream.x, stream.y, stream.yerr], rows)
        columns = stream.targets(x, y)
        data = replace(terms, x=x, y=columns[:, -1], yerr=yerr, basis=columns[:, :-1]).determined()
        exact = replace(self.sample, data=data)
        twin = replace(self, sample=exact, stream=Stream.of(data))
        vars(twin)["_points"] = self._points
        return exact, twin

    def _tiles(self, kernel: Kernel) -> KernelTiles:
        return KernelTiles(kernel, self.sample.layout)


class GreedyLikelihood(SparseLikelihood):
    """Its points are those that suit the sample's kernel as it is, until it is asked for others."""

    def adapted(self, params: Array) -> "GreedyLikelihood":
        if np.array_equal(params, self.sample.parts.params):
            return self
        self._last.clear()
        return replace(self, sample=replace(self.sample, parts=self.sample.parts.at(params)))

    @property
    def is_exact(self) -> bool:
        return self.count >= self.n_rows

    def suffices(self) -> bool:
        """Whether τ, as the sample's last rows tell it, is too small to bias the noise."""
        data = self.sample.data
        rows = data.take(np.arange(len(data.y))[-_TRIAL_ROWS:])
        left_out = replace(self, stream=Stream.of(rows)).posterior().left_out
        return bool(left_out / len(rows.y) < self.n_rows**-0.5)

    def resolution(self, evaluation: SparsePosterior) -> float:
        # With thousands of points, the last digits of a maximum would take minutes.
        return max(_RESOLUTION * evaluation.left_out, COARSE * (len(evaluation.z) > MODEST_COUNT))
