"""Gaussian-process regression from nearest neighbours."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gp._backend.rows import is_dask
from gp._inputs import read_count
from gp._inputs.observed import Observed
from gp._util.arrays import Array, Rows, blocks
from gp._util.cache import cached, operation
from gp.fitting.prediction import Mixture
from gp.fitting.report import diagnosis
from gp.inference.data import Data
from gp.inference.likelihood import ExactLikelihood
from gp.inference.loo import LeaveOneOut
from gp.inference.neighbours import NeighbourLikelihood, NeighbourPosterior
from gp.kernels.base import Kernel
from gp.models.kernel_model import KernelModel
from gp.noise import Noise
from gp.solvers import Choice
from gp.solvers.neighbours.search import Searches


class NeighbourGP(KernelModel):
    r"""Vecchia's approximation to `GP`, in time and memory that are linear in the rows.

    The rows are put in a fixed random order, and each is conditioned on `m` earlier
    rows :math:`N(i)`: the nearest, in the kernel's own length scales, and a few further away.

    .. math:: p(y) \approx \prod_i p(y_i \mid y_{N(i)})

    Each new point is predicted by an exact GP on `5m` rows, chosen likewise.
    With ``neighbours`` ≥ n − 1 the model equals `GP`. See :doc:`/large_data`.

    Parameters
    ----------
    K : Kernel
        The covariance function. It is not copied: changing it changes the model.
    x : array_like of shape (n,) or (n, d)
        The inputs. A Dask array is gathered, and the work then runs on Dask's scheduler.
    y : array_like of shape (n,)
        The observations.
    s : float or noise object, default 0
        The noise, as for `GP`.
    neighbours : int, default 30
        `m`. Time grows as m² to m³, and memory as `m`. The choice of neighbours follows the kernel:
        it is made again when the ratios of its length scales change.
    yerr, prior_mean : optional
        As for `GP`.

    Examples
    --------
    >>> import numpy as np
    >>> from gp import MaternKernel, NeighbourGP
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(0, 30, (5000, 2))
    >>> y = np.sin(x[:, 0]) * np.cos(x[:, 1]) + 0.1 * rng.standard_normal(5000)
    >>> model = NeighbourGP(MaternKernel(h=1, w=3), x, y, s=0.1)
    >>> model.mean([[14, 12.5]]).round(1)
    array([0.9])
    """

    _cache_searches: Searches | None = None  # which outlive changes of the parameters

    def __init__(
        self,
        K: Kernel,
        x: ArrayLike | None = None,
        y: ArrayLike | None = None,
        s: float | Noise = 0,
        *,
        neighbours: int = 30,
        yerr: ArrayLike | None = None,
        prior_mean: Any = None,
    ) -> None:
        self._on_dask = False
        self.neighbours = neighbours
        super().__init__(K, x, y, s, yerr, prior_mean)

    @property
    def neighbours(self) -> int:
        """How many earlier rows each row is conditioned on. It can be set."""
        return self._neighbours

    @neighbours.setter
    def neighbours(self, neighbours: int) -> None:
        self._neighbours = read_count(neighbours, "neighbours", 1)
        self._forget()

    @operation
    def append(self, x: ArrayLike, y: ArrayLike, yerr: ArrayLike | None = None) -> None:
        """Add points, as `GP.append` does. All the neighbours are then chosen afresh."""
        self._append(x, y, yerr)

    @cached
    def log_lh(self) -> np.float64:
        """The approximate log marginal likelihood; -inf if a row follows from its neighbours.

        A basis is integrated out as in `GP.log_lh`.
        """
        return np.float64(self._posterior.log_lh)

    @cached
    def dloglh_dtheta(self) -> Array:
        """The exact gradient of `log_lh` in `params`, with the neighbours held, ``(p,)``."""
        return np.array(self._posterior.gradient)

    @cached
    def d2loglh_dtheta2(self) -> Array:
        """The exact Hessian of `log_lh` in `params`, with the neighbours held, ``(p, p)``."""
        return np.array(self._posterior.hessian)

    @operation
    def loo(self) -> LeaveOneOut:
        """Predict each observation from its neighbours without itself, as a new point would be.

        It costs as much as `predict` at `x`. The prior mean's coefficients are those of all the
        rows, and a row that alone determines one has an infinite variance and no mean.

        Returns
        -------
        LeaveOneOut
        """
        posterior, y = self._posterior, self._whole_data().y
        if not isinstance(posterior, NeighbourPosterior):
            return LeaveOneOut.of(y, *posterior.leave_one_out())
        return LeaveOneOut.of(y, *posterior.predicted_from_others(np.arange(len(posterior.data.y))))

    # ---- Private

    def _remarks(self, rows: Rows | None) -> list[str]:
        """From the quicker leave-one-out, as `loo` can cost more than the fit."""
        residuals, variances = self._posterior.leave_one_out()
        return diagnosis.outliers(residuals / np.sqrt(variances), rows)

    def _predictive(self, xo: Any, noise: bool, yerr: Any, param_cov: Any = None) -> Mixture:
        """Block by block, so that the mean and the variance share each point's regression."""
        posterior, query = self._ask(xo)
        mean, variance = np.zeros((2, len(query.points)))
        variance += self._added_variance(xo, noise, yerr, posterior, query)
        predictor = posterior.predictor
        for block in blocks(len(mean), predictor._block):
            variance[block] += predictor.variance(query.take(block), param_cov)
            mean[block] = predictor.mean(query.take(block))
        return Mixture.single(mean, variance)

    def __copy__(self) -> Self:
        twin = super().__copy__()
        twin._cache_searches = self._cache_searches
        return twin

    def _settings(self) -> dict[str, Any]:
        return {"neighbours": self._neighbours} | super()._settings()

    def _read(self, x: Any, y: Any, yerr: Any) -> Observed:
        new = super()._read(x, y, yerr)
        self._on_dask = self._on_dask if x is None else is_dask(x)
        return new

    @operation
    def _likelihood(self, data: Data | None = None) -> NeighbourLikelihood | ExactLikelihood:
        exact = self._exact_likelihood(data or self._whole_data(), Choice("dense"))
        if exact.n_rows <= self._neighbours + 1:  # one factorisation then serves all the rows
            return exact
        known = self._cache_searches
        if known is None or known.x is not exact.data.x or known.count != self._neighbours:
            known = self._cache_searches = Searches(exact.data.x, self._neighbours)
        return NeighbourLikelihood(exact, known, self._on_dask)
