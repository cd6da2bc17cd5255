"""The solver interface on top of a `Process`."""

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from gp._backend.cpu import CPU
from gp._evaluate.tiles import KernelTiles
from gp._util.arrays import EPS, Array, Rows, blocks
from gp._util.cache import lazy
from gp.kernels.summands import kept_or_not
from gp.noise.diagonal import Diagonal
from gp.solvers.base import ExactSolver, Solver
from gp.solvers.choice import time_column
from gp.solvers.statespace.process import Filtered, Process, Smoothed, Step
from gp.solvers.statespace.timeline import Timeline
from gp.solvers.triangular import mirror, norm_estimate

_STEP = 1e-30  # relative; its square is far below rounding
# Shares of the prior variance: a pivot far above rounding, and the least that is above it.
_COARSE, _FINE = 1e-4, 16 * EPS
_MOST_DRIFT = 1e-3  # relative, of a posterior variance
_FEW_ROWS = 500  # up to which plain products with the kernel are affordable
_FEWEST_NEW = 2**15  # points that are predicted at once


class StateSpaceSolver(ExactSolver):
    """Exact, in time and memory that are linear in the number of points."""

    # Near singularity the filter keeps more digits than a Cholesky factor does. Going a little
    # further than the dense solver means that rounding cannot make it the first to give up.
    _most_condition = 2 / EPS

    def __init__(self, tiles: KernelTiles, diagonal: Diagonal, regular: bool = False) -> None:
        super().__init__(tiles, diagonal, regular)
        self._column = time_column(tiles.kernel, tiles.layout)
        self._timeline = Timeline.of(self.x, self._column)
        self._grouped = any(leaf._groups for leaf in tiles.kernel._leaves())
        self._process = self._along(tiles, self._timeline)
        self._noise = self._in_order(self.noise)
        self._prior_variance = self._process.prior_variance
        self._nothing = np.empty((len(self.x), 0))
        self._last: tuple[Array | None, Filtered] | None = None

    @lazy
    def variances(self) -> Array:
        prior = self._prior_variance
        prior = self._timeline.unsorted(prior) if np.ndim(prior) else prior
        return np.atleast_1d(prior + self.noise)[: len(self.x)]

    def _along(self, tiles: KernelTiles, timeline: Timeline, xo: Array | None = None) -> Process:
        """The process on the data's points and then any new ones."""
        if not self._grouped:
            return Process(tiles, timeline.lags, None)
        x = self.x if xo is None else np.concatenate([self.x, xo])
        return Process(tiles, timeline.lags, timeline.sorted(x))

    def _in_order(self, values: Any) -> Any:
        """One value for all points, or one for each in order of time."""
        return self._timeline.sorted(values) if np.ndim(values) else values

    def _times(self, points: Array) -> Array:
        return points if points.ndim == 1 else points[:, self._column]

    def _filter(self, V: Array) -> Filtered:
        filtered = self._process.filter(self._noise, self._timeline.sorted(V))
        self._require_stable(filtered.pivots)
        # A model whitens y and then asks about it again, which can start from the checkpoints.
        self._last = V if not V.flags.writeable else None, filtered._replace(white=self._nothing)
        return filtered

    def _require_stable(self, pivots: Array) -> None:
        """A pivot is at least the noise, unless rounding has built up in a lasting state."""
        if (pivots < self._noise / 2).any() and self.has_ample_noise():
            raise LinAlgError(
                f"Rounding errors have swamped the state-space solver: {self.tiles.kernel!r} "
                f"hardly fades over {len(self.x):,} points, and there is very little noise. "
                "Raise it, or use CosineKernel or ConstantKernel for a part that does not fade."
            )

    @property
    def _factor(self) -> Filtered:
        return self._last[1] if self._last else self._filter(self._nothing)

    def _smooth(self, Z: Array, order: int = 0) -> Smoothed:
        last = self._last
        known = (last[1] if last and last[0] is Z else self._filter(Z)).checkpoints
        return self._process.smooth(self._noise, self._timeline.sorted(Z), order, checkpoints=known)

    def _factorises(self) -> bool:
        self._require_finite(np.atleast_1d(self._prior_variance))
        return True  # as far as is known without a pass over the data

    def _ample_noise(self) -> float:
        # The dense bound would put ordinary noise on 10⁷ points through the costly test. This one
        # still keeps the condition number in the 2-norm, at most n / noise, well below 1/eps.
        return min(super()._ample_noise(), 100 * len(self.x) * EPS)

    def _least_pivot(self) -> float:
        return min(super()._least_pivot(), 64 * EPS)  # a step's rounding does not grow with n

    def drifts(self) -> bool:
        # Each step may add eps to a damped state's variance, or take it away. That stays hidden
        # only beside the noise, or beside the fresh variance of a kernel that fades.
        n, process = len(self.x), self._process
        for rows, h in process.each_h():
            h, noise = h * process.damped, np.broadcast_to(self._noise, n)[rows]
            variance = np.vecdot(h, h)
            needed = n * EPS * variance / _MOST_DRIFT - (noise if len(h) > 1 else noise.min()) / n
            if (needed > 0).any():
                carried = h @ process.across()
                if ((needed > 0) & (variance - np.vecdot(carried, carried) < needed)).any():
                    return True
        return False

    def _squared_pivots(self) -> Array:
        return self._timeline.unsorted(self._factor.pivots)

    def _scaled_norm(self, scale: Array) -> float:
        def multiply(v: Array) -> Array:
            V = v[:, None] / scale
            product = self._multiply(V)[0] + np.reshape(self.noise, (-1, 1)) * V
            return np.asarray(product / scale)[:, 0]

        return norm_estimate(multiply, len(self.x))

    def independent(self) -> tuple[Rows, Solver]:
        """From a coarse choice of rows, each round adds the least certain row of every gap.

        That is a pivoted factorisation's choice, made for all the gaps at once. Taking rows in
        order of time would extrapolate from each to the next, which magnifies rounding errors.
        """
        rows, noise = (
            np.argsort(self._times(self.x), kind="stable"),
            self._noise + np.zeros(len(self.x)),
        )
        prior, floor = np.broadcast_to(self._prior_variance, len(noise)), _FINE
        pivots = self._process.filter(noise, self._nothing, _COARSE).pivots
        first = (pivots > _COARSE * prior) | (noise > floor * prior / 2)
        kept, others = np.flatnonzero(first), np.flatnonzero(~first)  # positions in order of time
        while True:
            # In a tight cluster, the new rows of neighbouring gaps can follow from each other.
            process = self._regular_on(rows[kept])._process
            floor, pivots = self._least_floor(process, noise[kept], floor)
            kept = kept[pivots > floor * prior[kept]]
            given = self._regular_on(rows[kept])
            if not len(others):
                return rows[kept], given
            variances = given.variance(self.tiles, self.x[rows[others]]) + noise[others]
            unsure = variances > floor * prior[others]
            others, variances = others[unsure], variances[unsure] / prior[others[unsure]]
            gaps = np.searchsorted(kept, others)
            chosen = np.lexsort((-variances, gaps))[np.diff(gaps, prepend=-1) > 0]
            kept, others = np.insert(kept, gaps[chosen], others[chosen]), np.delete(others, chosen)

    def _least_floor(self, process: Process, noise: Array, floor: float) -> tuple[float, Array]:
        """The least ``floor``, from this one up, that a filter can accept; and its pivots."""
        while True:
            pivots = process.filter(noise, np.empty((len(noise), 0)), floor).pivots
            # A negative pivot measures the rounding errors.
            if (pivots >= -floor * process.prior_variance).all() or floor >= _COARSE:
                return floor, pivots
            floor *= 4

    def whiten(self, V: Array) -> Array:
        return self._filter(V).white

    def solve(self, V: Array) -> Array:
        return self._timeline.unsorted(self._smooth(V).solved)

    def log_det(self) -> float:
        return self._factor.log_det

    def inverse_diagonal(self) -> Array:
        return -2 * self._timeline.unsorted(self._smooth(self._nothing).d_noise)

    def gradient(self, Z: Array) -> Array:
        return self._gradient(self._smooth(Z, 1))

    def _gradient(self, smoothed: Smoothed) -> Array:
        d_noise = self._timeline.unsorted(smoothed.d_noise)
        return np.append(smoothed.gradient, self.diagonal.weighted_first(d_noise))

    def products(self, Z: Array) -> Array:
        return self._products(self.solve(Z))

    def gradient_and_whitened(self, Z: Array) -> tuple[Array, Array]:
        smoothed = self._smooth(Z, 1)
        products = self._products(self._timeline.unsorted(smoothed.solved[:, :1]))
        return self._gradient(smoothed), self.whiten(products[:, :, 0].T)

    def _products(self, A: Array) -> Array:
        return self._with_noise(self._multiply(A, self._steps), A)

    def _multiply(self, V: Array, steps: list[Step] | None = None) -> Array:
        products = self._process.multiply(self._timeline.sorted(V), steps)
        return self._timeline.unsorted(products.swapaxes(0, 1)).swapaxes(0, 1)

    @lazy
    def _steps(self) -> list[Step]:
        return [Step(key, _STEP * (v or 1)) for key, v in enumerate(self.tiles.kernel.params)]

    def require_hessian(self) -> None:
        """It takes no more memory than the gradient."""

    def hessian(self, Z: Array) -> Array:
        p, ordered = self.tiles.n_params, self._timeline.sorted(Z)
        steps, H = list(self._steps), np.zeros((self.n_params,) * 2)
        for key, slope in enumerate(self.diagonal.first, p):
            # A step that moves the largest variance by a share _STEP, if it moves any.
            size = np.max(self.noise, initial=0) / (abs(slope).max(initial=0) or np.inf)
            rate = self._in_order(slope if len(slope) == len(Z) else slope[0])
            steps.append(Step(key, _STEP * (size or 1.0), rate))
        for step in steps:
            stepped = self._process.smooth(self._noise, ordered, 2, step=step)
            H[step.key] = self._gradient(stepped).imag / step.size
        H[p:, p:] += self.diagonal.weighted_second(self._timeline.unsorted(stepped.d_noise.real))
        return (H + H.T) / 2

    def _merged(self, xo: Array) -> Timeline:
        """The data's times and then the new ones."""
        return Timeline(np.concatenate([self._times(self.x), self._times(xo)]), self._timeline)

    def _batches(self, xo: Array) -> list[slice]:
        """Each batch costs a pass over the data, so it has at least as many points as they have."""
        return blocks(len(xo), max(len(self.x), _FEWEST_NEW))

    def cross(self, part: KernelTiles, xo: Array, V: Array, order: int = 0) -> Array:
        if self._regular and len(self.x) <= _FEW_ROWS:
            # An interpolant's weights are huge, and a pass would add their rounding at every step.
            return np.asarray(part.apply(xo, self.x, V, order))
        (n, k), steps = V.shape, self._steps if order else None
        wanted = np.empty((len(self._steps) if order else 1, len(xo), k))
        for batch in self._batches(xo):
            timeline = self._merged(xo[batch])
            padded = timeline.sorted(np.concatenate([V, np.zeros((len(timeline.lags) - n, k))]))
            process = self._along(part, timeline, xo[batch])
            for i, product in enumerate(process.multiply(padded, steps)):
                wanted[i, batch] = timeline.unsorted(product)[n:]
        return wanted if order else wanted[0]

    def _included(self, part: KernelTiles) -> Array:
        """1 for each state, but 0 for those of the summands that ``part`` leaves out."""
        included: list[bool] = []
        for summand, kept in kept_or_not(self.tiles.kernel, part.kernel):
            included += [kept] * len(self.tiles.of(summand).transition(np.zeros(1), 0).h)
        return np.array(included, dtype=float)

    @lazy
    def _floor_back(self) -> float:
        """Of the filter that runs backwards. Without noise, a row may follow from later ones."""
        if self.has_ample_noise():
            return 0.0
        back, noise = self._process.mirrored(), np.broadcast_to(self._noise, len(self.x))[::-1]
        return self._least_floor(back, noise, _FINE)[0]

    def variance(self, part: KernelTiles, xo: Array) -> Array:
        variance = np.empty(len(xo))
        for batch in self._batches(xo):
            process, noise, places = self._unobserved(xo[batch])
            variance[batch] = process.variances(noise, self._included(part), self._floor_back)[
                places
            ]
        return variance

    def covariance(self, part: KernelTiles, xo: Array) -> Array:
        if not len(xo):
            return np.empty((0, 0))
        process, noise, places = self._unobserved(xo)
        covariance = mirror(process.covariance(noise, self._included(part), self._floor_back))
        return np.asarray(covariance[np.ix_(places, places)])

    def _unobserved(self, xo: Array) -> tuple[Process, Array, Rows]:
        """With new points of infinite noise: the process, the noise, and their ranks in time."""
        self._require_stable(self._factor.pivots)
        timeline, n = self._merged(xo), len(self.x)
        noise = np.full(n + len(xo), np.inf)
        noise[:n] = self.noise
        noise = timeline.sorted(noise)
        places: Any = timeline.unsorted(np.cumsum(noise == np.inf) - 1)[n:]
        return self._along(self.tiles, timeline, xo), noise, places

    def draws(self, part: KernelTiles, xo: Array, size: int, rng: np.random.Generator) -> Array:
        """A prior draw, less the prediction from that draw's own noisy data (Matheron's rule)."""
        n, timeline = len(self.x), self._merged(xo)
        process = self._along(self.tiles, timeline, xo)
        deviations = np.sqrt(self.noise).reshape(-1, 1)
        views = np.stack([np.ones(process.size), self._included(part)], 1)
        draws = np.empty((size, len(xo)))
        for block in blocks(size, max(4 * CPU.block_entries // (n + len(xo) + 1), 4)):
            k = block.stop - block.start
            seen = np.empty((n + len(xo), k, 2))
            for chunk, path in process.paths(k, rng):
                seen[chunk] = np.einsum("tkd,dv->tkv", path * process.h(chunk)[:, None], views)
            seen = timeline.unsorted(seen)
            y = seen[:n, :, 0] + deviations * rng.standard_normal((n, k))
            draws[block] = (seen[n:, :, 1] - self.cross(part, xo, self.solve(y))).T
        return draws
