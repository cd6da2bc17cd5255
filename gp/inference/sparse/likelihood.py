"""The bound as a pure function of the parameters, which is how fitting sees it."""

from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from gp._backend.cpu import CPU
from gp._backend.rows import fetch
from gp._evaluate.tiles import KernelTiles
from gp._util.arrays import Array, Rows
from gp._util.cache import lazy
from gp.fitting.local.climb import COARSE
from gp.fitting.protocol import MarginalLikelihood
from gp.inference.approximation import Approximation
from gp.inference.parts import Parts
from gp.inference.sparse.data import Stream
from gp.inference.sparse.inducing import MODEST_COUNT, choose
from gp.inference.sparse.picking import patches, with_patches
from gp.inference.sparse.posterior import SparsePosterior

_EXACT_PAYS = 2.5  # rows per inducing point, up to which the exact likelihood is the cheaper
_MATRICES = 24  # of size M × M: for the choice, the factors, and sums that wait to be merged
# Of τ. From one greedy choice to the next, the bound moves by about ten times as much.
_RESOLUTION = 5e-4
_TRIAL_ROWS = 1024
_BOUND = "The log likelihood is a lower bound; log_lh_upper says how far below exact it can be."


@dataclass(frozen=True)
class SparseLikelihood(Approximation[SparsePosterior]):
    """At any parameters, the inducing points are the same: those that were given."""

    is_bound: ClassVar[bool] = True

    stream: Stream
    candidates: Array
    count: int
    # For each kernel's parameters. All the likelihoods that derive from this one share them.
    choices: dict[bytes, Array] = field(default_factory=dict, compare=False)

    @property
    def n_rows(self) -> int:
        return len(self.stream.x)

    @property
    def caveat(self) -> str:
        return f"{_BOUND} {self.exact.caveat}".strip()

    def require_room(self) -> None:
        M = min(self.count, len(self.candidates))
        CPU.require(_MATRICES * M * M, f"A sparse GP of {M:,} inducing points", "Use fewer.")

    @lazy
    def _choice(self) -> Array:
        tiles = KernelTiles(self.exact.parts.kernel, self.exact.layout)
        if (key := tiles.kernel.params.tobytes()) not in self.choices:
            self.require_room()
            self.choices[key] = choose(tiles, self.candidates, self.count)
        return self.choices[key]

    def _conditioned(self, parts: Parts) -> SparsePosterior:
        return SparsePosterior(self._choice, parts, self.exact.layout, self.stream, self.exact.data)

    def subset(self, rows: Rows) -> MarginalLikelihood:
        exact = self.exact.subset(rows)
        if len(rows) <= _EXACT_PAYS * self.count:
            return exact
        return replace(self, exact=exact, stream=Stream.of(exact.data))

    @property
    def advice(self) -> str:
        return (
            "Use gp.NeighbourGP, which suits rough functions, short scales and many columns, or "
            f"gp.GP if it can take the rows, or raise inducing above {self.count:,}"
        )

    def compared(self, size: int) -> tuple[MarginalLikelihood, MarginalLikelihood]:
        return self._compared_on(with_patches(self.stream.x, self.exact.data.x, size))

    def in_patches(self, size: int) -> tuple[MarginalLikelihood, MarginalLikelihood]:
        return self._compared_on(patches(self.stream.x, self.exact.data.x, size))

    def _compared_on(self, rows: Rows) -> tuple[MarginalLikelihood, MarginalLikelihood]:
        stream = self.stream
        data = stream.targets.observations(*fetch([stream.x, stream.y, stream.yerr], rows))
        exact = replace(self.exact, data=data.determined())
        return exact, replace(self, exact=exact, stream=Stream.of(exact.data))


class GreedyLikelihood(SparseLikelihood):
    """Its points are those that suit the sample's kernel as it is, until it is asked for others."""

    @property
    def is_exact(self) -> bool:
        return self.count >= self.n_rows

    def suffices(self) -> bool:
        """Whether τ, as the sample's last rows tell it, is too small to bias the noise."""
        data = self.exact.data
        rows = data.take(np.arange(len(data.y))[-_TRIAL_ROWS:])
        left_out = replace(self, stream=Stream.of(rows)).posterior().left_out
        return bool(left_out / len(rows.y) < self.n_rows**-0.5)

    def resolution(self, evaluation: SparsePosterior) -> float:
        # With thousands of points, the last digits of a maximum would take minutes.
        return max(_RESOLUTION * evaluation.left_out, COARSE * (len(evaluation.z) > MODEST_COUNT))
