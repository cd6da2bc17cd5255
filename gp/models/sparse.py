"""Sparse Gaussian-process regression."""

import numbers
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike

from gp._backend.rows import fetch, sample_rows
from gp._inputs import Converted, Layout, read_count, read_points
from gp._util.arrays import Array
from gp._util.cache import cached, operation
from gp.bases.bound import as_table
from gp.fitting import FitResult, check, maximise
from gp.fitting.local.climb import PLAUSIBLE
from gp.inference.data import Data
from gp.inference.sparse.data import SAMPLE_ROWS, StreamedData
from gp.inference.sparse.inducing import FIRST_COUNT, MODEST_COUNT, larger_counts, n_candidates
from gp.inference.sparse.likelihood import GreedyLikelihood, SparseLikelihood
from gp.inference.sparse.posterior import SparsePosterior
from gp.kernels.base import Kernel
from gp.models.kernel_model import KernelModel
from gp.noise import Noise
from gp.solvers import Choice


class SparseGP(KernelModel):
    r"""Titsias's variational approximation to `GP`, in O(nM²) time and O(M²) memory.

    The data inform the function through its values at `M` inducing points :math:`z`. With

    .. math:: Q = K(x, z)\, K(z, z)^{-1} K(z, x),
              \qquad D = \operatorname{diag}(s^2 + \mathrm{yerr}^2),

    predictions are those of `GP` with :math:`Q + D` for :math:`C` and :math:`Q(x_o, x)` for
    :math:`K(x_o, x)`. The exact log likelihood lies between `log_lh` and `log_lh_upper`. With the
    data as inducing points, the two meet and the model equals `GP`. See :doc:`/large_data`.

    Parameters
    ----------
    K : Kernel
        The covariance function. It is not copied: changing it changes the model.
    x : array_like of shape (n,) or (n, d)
        The inputs. Like `y` and `yerr`, they may be a memory map or a Dask array, which is not
        copied, and whose contents must then stay as they are.
    y : array_like of shape (n,)
        The observations.
    s : float or noise object, default 0
        The noise, as for `GP`. The bound divides by :math:`D`, so without noise it is
        -inf and predictions raise a `~numpy.linalg.LinAlgError`; `fit` can start from there.
    inducing : int or array_like of shape (M,) or (M, d), optional
        The most points to choose, or the points themselves. Each chosen point is the one with the
        most variance left given those before it, among a fixed sample of the rows and the rows in
        their tails. The choice follows the kernel: it is made again whenever a parameter changes.
        By default, or with ``"auto"``, the count is 512, and `fit` raises it where that is too few,
        to at most 4,096.
    yerr, prior_mean : optional
        As for `GP`.

    Examples
    --------
    >>> import numpy as np
    >>> from gp import RBFKernel, SparseGP
    >>> x = np.linspace(0, 10, 50_000)
    >>> y = np.sin(x) + 0.1 * np.random.default_rng(0).standard_normal(50_000)
    >>> model = SparseGP(RBFKernel(h=1, w=2), x, y, s=0.1)
    >>> print(model.log_lh.round(1), model.log_lh_upper.round(1))
    44056.7 44056.7
    >>> model.mean([5]).round(3)
    array([-0.959])
    """

    _in_place = True
    _growing = False  # whether a fit may raise the count
    _data: StreamedData

    if TYPE_CHECKING:

        @cached
        def _posterior(self) -> SparsePosterior: ...

    def __init__(
        self,
        K: Kernel,
        x: ArrayLike | None = None,
        y: ArrayLike | None = None,
        s: float | Noise = 0,
        *,
        inducing: int | ArrayLike | None = None,
        yerr: ArrayLike | None = None,
        prior_mean: Any = None,
    ) -> None:
        self._inducing: int | Array = 1
        self._inducing_layout: Layout | None = None
        super().__init__(K, x, y, s, yerr, prior_mean)
        self.inducing = inducing

    @property
    def inducing(self) -> int | Array:
        """The count, or a read-only copy of the points, with dates as days.

        It can be set. None restores the default: 512, which `fit` may raise.
        """
        return self._inducing

    @inducing.setter
    def inducing(self, inducing: int | ArrayLike | None) -> None:
        if inducing is None or (isinstance(inducing, str) and inducing == "auto"):
            self._hold(FIRST_COUNT, None, growing=True)
        elif isinstance(inducing, str):
            raise ValueError(f'inducing must be a count, some points or "auto", not {inducing!r}')
        elif isinstance(inducing, numbers.Number):
            self._hold(read_count(inducing, "inducing", 1), None)
        elif self._layout is None:
            self._hold(*read_points(inducing, "inducing"))
        else:
            given = self._own_days(inducing, self._layout) or inducing
            points = self._layout.read(given, "inducing")
            self._K._check_points(points, self._layout)
            self._hold(points, self._layout)

    @cached
    def inducing_points(self) -> Array:
        """The points in use, ``(M,)`` or ``(M, d)``, with dates as days since 1970.

        A point that follows from the others to within rounding is left out, so there may be fewer
        than `inducing` asks for. No jitter is added.
        """
        return self._posterior.z.copy()

    @cached
    def log_lh(self) -> np.float64:
        r"""The lower bound on the log marginal likelihood (Titsias 2009), from one pass.

        .. math:: \log \mathcal{N}(y \mid \mu, Q + D) - \tau / 2,
                  \qquad \tau = \operatorname{tr} D^{-1} (K(x, x) - Q)

        A basis is integrated out as in `GP.log_lh`. The bound is -inf if the noise is too small to
        compute with.
        """
        return np.float64(self._posterior.log_lh)

    @cached
    def log_lh_upper(self) -> np.float64:
        r"""An upper bound on it (Titsias 2014), from the same pass; +inf where `log_lh` is -inf.

        .. math:: -\tfrac12 y^\top (Q + (1 + \tau) D)^{-1} y - \tfrac12 \log|Q + D|
                  - \tfrac n2 \log 2\pi

        It is cautious: the exact value is usually much nearer to `log_lh`.
        """
        return np.float64(self._posterior.log_lh_upper)

    @cached
    def dloglh_dtheta(self) -> Array:
        """The exact gradient of `log_lh` in `params` at fixed `inducing_points`, ``(p,)``."""
        return self._posterior.gradient.copy()

    @cached
    def d2loglh_dtheta2(self) -> Array:
        """The Hessian of `log_lh` at fixed `inducing_points`, ``(p, p)``.

        It is made of differences of the exact gradient, and costs `2p` gradients. It is good to
        about six digits, falling to two where the noise is 1e-4 of the signal.
        """
        return self._posterior.differenced(quickly=False)

    # ---- Private

    def _hold(self, inducing: int | Array, layout: Layout | None, growing: bool = False) -> None:
        if not np.size(inducing):
            raise ValueError("inducing must be a count, or hold at least one point")
        self._inducing, self._inducing_layout, self._growing = inducing, layout, growing
        self._forget()

    def _fit(self, fixed: Any, bounds: Any, priors: Any, restarts: Any, *rest: Any) -> FitResult:
        """Climb on with more points, for as long as they are too few and more of them pay."""
        fixed = list(fixed) if isinstance(fixed, Iterator) else fixed  # it is read more than once
        result = maximise(self, fixed, bounds, priors, restarts, *rest)
        count, growing = self._inducing, self._growing
        try:
            while growing and (shortfall := result._report.shortfall):
                trial = self._snapshot()
                growing = trial._grow(cast(int, count), shortfall)
                if trial._inducing == count:
                    break
                better = maximise(trial, fixed, bounds, priors, 0, *rest[:3])  # no other starts
                better.n_evaluations += result.n_evaluations
                if not (better.converged or better.log_lh > result.log_lh + PLAUSIBLE):
                    break
                result, count = better, trial._inducing
        except KeyboardInterrupt:
            self._take(result, count)
            raise
        result._warn()
        self._take(result, count)
        return result

    def _take(self, result: FitResult, count: int | Array) -> None:
        self._hold(count, self._inducing_layout, self._growing)
        self.params = result.params

    def _grow(self, count: int, shortfall: check.Shortfall) -> bool:
        """Take the least larger count that suffices, and a start for it; False if none does."""
        likelihood = cast(GreedyLikelihood, shortfall.target.likelihood)
        if counts := larger_counts(count, likelihood.n_rows):
            start = shortfall.climbed(likelihood.compared(check.ROWS)[0])
            # Rows from all over understate the length scales, and so overstate the count. Patches
            # do better, unless they are too small a share of the data to span a length scale.
            if check.ROWS < likelihood.n_rows <= SAMPLE_ROWS:
                start = start.climbed(likelihood.in_patches(check.ROWS)[0])
            self.params = start.params
        with suppress(MemoryError):
            for self._inducing in counts:
                if cast(GreedyLikelihood, self._likelihood()).suffices():
                    return True
        # Thousands of points that still fall short would only be slow.
        self._inducing = MODEST_COUNT if MODEST_COUNT in counts else count
        return False

    def _own_days(self, given: Any, layout: Layout) -> Converted | None:
        """Recognise points as the model hands them out: dates in days, and labels as codes.

        Other numbers are probably in another unit, and then lie far from the data.
        """
        converted = layout.in_days or layout.labels
        if not (converted and type(given) is np.ndarray and given.dtype == float):
            return None
        own = self._inducing, self._held("inducing_points")
        # Points that the model has need not be near a sample of the rows.
        if any(np.array_equal(given, each) for each in own):
            return Converted(read_points(given)[0], layout)
        if layout.labels:  # other codes could be taken for labels that are numbers
            return None
        points, (x,) = read_points(given, "inducing")[0], sample_rows([self.x], SAMPLE_ROWS)
        if points.shape[1:] != x.shape[1:] or not len(x):
            return None
        new, old = (as_table(each)[:, layout.in_days] for each in (points, x))
        near = abs(new - (old.min(axis=0) + old.max(axis=0)) / 2) <= 1.5 * np.ptp(old, axis=0)
        return Converted(points, layout) if near.all() else None

    def _rows(self) -> tuple[Array, Array, Array | None] | None:
        # With rows far beyond the inducing points, repeats cannot draw the noise down.
        few = self.x is not None and len(self.x) <= SAMPLE_ROWS
        return tuple(fetch([self.x, self.y, self.yerr], slice(None))) if few else None

    def _described_data(self) -> list[str]:
        given = self._inducing
        points = f"inducing={given}" if isinstance(given, int) else f"{len(given)} inducing points"
        return [*super()._described_data(), points]

    def _adopt(self, data: Data, *checked: str) -> None:
        if data.layout is not None and self._inducing_layout is not None:
            self._inducing_layout.check_same(data.layout, "x, to go with the inducing points,")
        super()._adopt(StreamedData.of(data), *checked)

    @operation
    def _likelihood(self, data: Data | None = None) -> SparseLikelihood:
        data = data or self._whole_data()
        assert isinstance(data, StreamedData)
        sample = self._exact_likelihood(data, Choice("dense"))
        rows, given = sample.data, self._inducing
        if not isinstance(given, int):
            # Without data the model is the prior, whatever the points.
            points = given.reshape(-1, *rows.x.shape[1:]) if len(rows.x) else rows.x
            return SparseLikelihood(sample, data.stream, points, len(points))
        size = n_candidates(given)
        candidates = rows.x[:size] if size <= SAMPLE_ROWS else sample_rows([data.x], size)[0]
        if len(candidates) < len(data.stream.x):
            candidates = np.concatenate([candidates, data.outlying])
        return GreedyLikelihood(sample, data.stream, candidates, given)
