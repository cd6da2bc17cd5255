"""Bayesian linear regression with the evidence approximation."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gp._backend.cpu import CPU
from gp._inputs import read_count, read_further
from gp._util.arrays import Array
from gp._util.cache import cached, operation
from gp.evidence import validation
from gp.evidence.base import BasisModel
from gp.evidence.decomposition import outer
from gp.evidence.fitting import maximise_evidence
from gp.evidence.kernel import equivalent_gp
from gp.fitting import FitResult, Objective
from gp.gp import GP
from gp.inference.loo import LeaveOneOut
from gp.parameters.names import read_param_cov

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from matplotlib.axes import Axes


class EvidenceApproximation(BasisModel):
    r"""Bayesian linear regression that can choose its own precisions (PRML 3.3–3.5, 7.2).

    .. math:: t = \Phi w + \varepsilon, \qquad w \sim \mathcal{N}(0, \alpha^{-1} I), \qquad
              \varepsilon \sim \mathcal{N}(0, \beta^{-1} I)

    The first result takes one pass over the `N` points, in blocks, and never forms
    :math:`\Phi^\top\Phi`. After it, the evidence at other α and β costs :math:`O(M)`, for `M`
    basis functions. `M` may exceed `N`, and columns may repeat. Properties are cached, read-only
    and never stale.

    Parameters
    ----------
    basis : Basis, function, list or None
        A built-in basis; a function from `x` to ``(N, M)`` that treats each point on its own; a
        list of these, side by side; or None if `x` is the design matrix.
    x : array_like of shape (N,) or (N, d)
        The inputs: numbers, or dates, which count in days. Like `t`, they may be a memory map or a
        Dask array, which is not copied; see :doc:`/large_data`.
    t : array_like of shape (N,)
        The targets.
    alpha : float or array_like of shape (M,), default 1
        The precision (inverse variance) of the weights. An array gives each weight its own, and
        `fit` then :ref:`prunes <relevance>` the weights that the data do not need.
    beta : float, default 1
        The precision of the noise.

    Examples
    --------
    >>> from gp import PolynomialBasis
    >>> x = np.linspace(0, 10, 40)
    >>> t = 1 + 2 * x + 0.1 * np.random.default_rng(0).standard_normal(40)
    >>> model = EvidenceApproximation(PolynomialBasis(1), x, t)
    >>> result = model.fit()
    >>> model.mN.round(1)
    array([1., 2.])
    >>> model = EvidenceApproximation(None, np.c_[np.ones(40), np.cos(9 * x), x], t, np.ones(3))
    >>> result = model.fit()
    >>> model.relevant
    array([0, 2])
    """

    # ---- The posterior of the weights

    @cached
    def Phi(self) -> Array:
        """The design matrix, ``(N, M)``. Other results take it a block at a time."""
        self._data.check_lengths()
        CPU.require(len(self.x) * self._size, "Phi", "No other property or method needs it.")
        return self._data.map(np.asarray, self._data.in_memory("Phi")[0], self._size)

    @cached
    def mN(self) -> Array:
        r"""The mean of the weights, :math:`m_N = \beta S_N \Phi^\top t` (PRML 3.53), ``(M,)``."""
        return self._posterior.weights

    @cached
    def relevant(self) -> NDArray[np.intp]:
        """The positions of the weights whose α is finite. The others are exactly 0."""
        return np.flatnonzero(self._alphas() < np.inf)

    @cached
    def SN(self) -> Array:
        """The covariance of the weights, the inverse of `SN_inv`, ``(M, M)``."""
        CPU.require(6 * self._size**2, "SN", "var and sample do without it.")
        return outer(self._posterior.root(np.eye(self._size)))

    @cached
    def SN_inv(self) -> Array:
        r""":math:`A = \alpha I + \beta \Phi^\top \Phi` (PRML 3.54), ``(M, M)``."""
        CPU.require(3 * self._size**2, "SN_inv", "var and sample do without it.")
        A = self._beta * outer(self._data.summary.rows[:, :-1].T)
        A[np.diag_indices(self._size)] += self._alphas()
        return A

    @cached
    def gamma(self) -> np.float64:
        r"""The number of weights that the data determine (PRML 3.91).

        .. math:: \gamma = \sum_i \lambda_i / (\alpha + \lambda_i)

        The :math:`\lambda_i` are the eigenvalues of :math:`\beta \Phi^\top \Phi`. With an α per
        weight it is :math:`\sum_i (1 - \alpha_i S_{N,ii})` (PRML 7.89).
        """
        return np.float64(self._evidence.gamma)

    # ---- The evidence

    @cached
    def log_evidence(self) -> np.float64:
        r"""The log density of `t`, with the weights integrated out (PRML 3.86).

        .. math:: \tfrac M2 \log\alpha + \tfrac N2 \log\beta - \tfrac\beta2 \|t - \Phi m_N\|^2
                  - \tfrac\alpha2 m_N^\top m_N - \tfrac12 \log|A| - \tfrac N2 \log 2\pi
        """
        return np.float64(self._evidence.log_lh)

    @cached
    def log_lh(self) -> np.float64:
        """`log_evidence`, by the name that every model has for it."""
        return self.log_evidence

    @cached
    def dloglh_dtheta(self) -> Array:
        r"""The gradient of `log_evidence` in `params`, and 0 for a pruned weight. With one α:

        .. math:: \tfrac12 \left(\gamma/\alpha - m_N^\top m_N,\;
                  (N - \gamma)/\beta - \|t - \Phi m_N\|^2\right)
        """
        return self._evidence.gradient

    @cached
    def d2loglh_dtheta2(self) -> Array:
        """The exact Hessian of `log_evidence` in `params`, ``(p, p)``."""
        return self._evidence.hessian

    @operation
    def fit(
        self,
        fixed: str | Iterable[str] = (),
        bounds: Mapping[str, tuple[Any, Any]] | None = None,
        priors: Mapping[str, Any] | str | None = "auto",
        restarts: int | None = None,
        rng: Any = 0,
        progress: bool | None = None,
        executor: "Executor | None" = None,
        *,
        method: str = "global",
        max_iter: int = 1000,
        tol: float = 1e-10,
    ) -> FitResult:
        r"""Maximise the evidence, plus any log priors, and leave the model at the best point.

        For a given α/β the best β has a closed form, so one scan of that ratio finds every
        maximum, whatever the start and the units. With your `priors`, the scan supplies a start for
        the search that `GP.fit` uses.

        With an α per weight, it starts from no weights, and adds, re-estimates and prunes them
        until no single α can gain (Tipping and Faul's sequential algorithm, PRML 7.2.2). That
        maximum may be one of several.

        Parameters
        ----------
        fixed, bounds : optional
            As for `objective`.
        priors : "auto", None or dict, default "auto"
            ``"auto"`` is the evidence alone, with one exception. With an α per weight and under 8
            rows for each precision that stays finite, :ref:`cross-validation bounds β
            <few-rows-for-ard>`. None is always the evidence alone, and a dict adds your priors.
        restarts : int, optional
            0 goes to the maximum that lies uphill from the present values. With an α per weight,
            `k` > 0 also tries `k` random changes to the best set of weights.
        rng, progress, executor : optional
            As for `GP.fit`. Only `restarts` and the search with priors have a use for them.
        method : {"global", "fixed-point"}, default "global"
            The second re-estimates from the present values (PRML 3.92 and 3.95), and so finds a
            local maximum of the evidence alone.

            .. math:: \alpha \leftarrow \gamma / m_N^\top m_N, \qquad
                      \beta \leftarrow (N - \gamma) / \|t - \Phi m_N\|^2
        max_iter : int, default 1000
            The most steps of re-estimation, or rounds of the sequential algorithm.
        tol : float, default 1e-10
            Re-estimation ends when α and β both change by less than this fraction.

        Returns
        -------
        FitResult
            Its `history` has the start, and then α and β after each step.

        Warns
        -----
        FitWarning
            At `max_iter`, or if the evidence is highest as α or β runs to infinity. That one ends
            large and finite, and the warning names the best finite maximum, if there is one.
        """
        search = restarts, rng, progress, executor
        result = maximise_evidence(self, fixed, bounds, priors, *search, method, max_iter, tol)
        result._warn()
        self.params = result.params
        return result

    def objective(
        self,
        fixed: str | Iterable[str] = (),
        bounds: Mapping[str, tuple[Any, Any]] | None = None,
        priors: Mapping[str, Any] | str | None = None,
    ) -> Objective:
        """As `GP.objective`. A pruned weight stays pruned, since its α has no logarithm."""
        names = [fixed] if isinstance(fixed, str) else [*(() if fixed is None else fixed)]
        pruned = np.array(self.param_names)[self.params == np.inf].tolist()
        return super().objective(names + pruned, bounds, priors)

    # ---- New points

    @operation
    def mean(self, xo: ArrayLike) -> Array:
        r"""The posterior mean of the function, :math:`\phi(x_o)^\top m_N` (PRML 3.58).

        `xo` is as for `GP.mean`, or rows of the design if `basis` is None. The result is ``(m,)``.
        """
        return self._functions(self._layout.read(xo, stored=self.x), self.mN[:, None])[:, 0]

    @operation
    def var(
        self,
        xo: ArrayLike,
        *,
        noise: bool = False,
        yerr: ArrayLike | None = None,
        param_cov: ArrayLike | None = None,
    ) -> Array:
        r"""The posterior variance of the function, :math:`\phi(x_o)^\top S_N \phi(x_o)`.

        It is ``(m,)`` and never negative. `noise` adds 1/β, for new observations (PRML 3.59).
        `yerr` and `param_cov` are as for `GP.var`.
        """
        points, added = self._points_and_noise(xo, noise, yerr)
        variance = self._data.map(self._posterior.variance, points)
        variance += added
        if self._jackknife:
            variance += self._jackknife.variance(points, noise)
        if param_cov is not None:
            cov, params = read_param_cov(param_cov, len(self.params)), self.params
            finite = np.flatnonzero(params < np.inf)
            slopes = self._posterior.slopes()
            # The weights depend on the ratios α/β alone.
            slopes = np.vstack([slopes, -slopes.sum(axis=0)]) / params[finite, None]
            moves = self._functions(points, slopes.T)
            variance += np.maximum((moves @ cov[np.ix_(finite, finite)] * moves).sum(axis=1), 0)
        return variance

    @operation
    def cov(self, xo: ArrayLike, *, noise: bool = False, yerr: ArrayLike | None = None) -> Array:
        r"""The posterior covariance of the function, :math:`\Phi_o S_N \Phi_o^\top` (PRML 3.63).

        It is ``(m, m)``. `noise` adds 1/β to the diagonal, with the square of any `yerr`.
        """
        points, added = self._points_and_noise(xo, noise, yerr)
        m = len(points)
        CPU.require(m * (2 * m + 5 * self._size), f"cov at {m:,} points", "var gives its diagonal.")
        covariance = outer(self._posterior.root(self._data.basis.design(points)))
        covariance[np.diag_indices(m)] += added
        return covariance

    @operation
    def sample(
        self,
        xo: ArrayLike,
        size: int = 1,
        *,
        rng: Any = None,
        noise: bool = False,
        yerr: ArrayLike | None = None,
    ) -> Array:
        """Functions drawn from the posterior. One seed gives the same functions at any `xo`.

        The arguments are those of `GP.sample`, except ``component``. It is ``(size, m)``.
        """
        size, rng = read_count(size, "size"), np.random.default_rng(rng)
        points, added = self._points_and_noise(xo, noise, yerr)
        CPU.require(size * (2 * len(points) + 4 * self._size), "This sample", "Draw it in parts.")
        draws = self._functions(points, self._posterior.draws(size, rng).T).T
        if noise:
            draws += np.sqrt(added) * rng.standard_normal(draws.shape)
        return draws

    # ---- Checking and converting

    @operation
    def loo(self) -> LeaveOneOut:
        r"""Predict each target from all the others, in closed form, at the present α and β.

        With the leverage :math:`h_i = \beta \phi_i^\top S_N \phi_i`, the mean is
        :math:`t_i - (t_i - \phi_i^\top m_N) / (1 - h_i)` and the variance
        :math:`1 / \beta(1 - h_i)`.

        Returns
        -------
        LeaveOneOut
            `mean`, `var` (noise included) and `log_density`, each ``(N,)``.
        """
        return validation.leave_one_out(self._data, self._posterior)

    @operation
    def cross_validate(
        self,
        alphas: ArrayLike,
        betas: ArrayLike,
        folds: int = 5,
        holdout: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> validation.CrossValidation:
        """Score every pair of α and β on held-out points. The model does not change.

        One decomposition for each fold serves the whole grid. Each α is shared by all the weights.

        Parameters
        ----------
        alphas, betas : array_like
            The positive values to try.
        folds : int, default 5
            Row `i` belongs to fold ``i % folds``, so sorted data are interpolated and the result
            is the same on every run.
        holdout : (x, t), optional
            Train on all the model's data and score these points, in place of folds.

        Returns
        -------
        CrossValidation
        """
        grid = validation.read_grid(alphas, "alphas"), validation.read_grid(betas, "betas")
        if holdout is None:
            return validation.by_folds(self._data, read_count(folds, "folds", 2), *grid)
        if not isinstance(holdout, tuple | list) or len(holdout) != 2:
            raise ValueError("holdout must be a pair (x, t)")
        given = {"the x of holdout": holdout[0], "the t of holdout": holdout[1]}
        x, t, _ = read_further(self._layout, self._data.y_unit, given)
        return validation.by_holdout(self._data, x, t, *grid)

    @operation
    def to_gp(self) -> GP:
        r"""The `GP` with the same evidence and predictions (PRML 6.54).

        Its kernel is :math:`h^2 \phi(x)^\top \phi(x')` with :math:`h = \alpha^{-1/2}`, and its
        noise is :math:`s = \beta^{-1/2}`. Later changes to either model leave the other alone.
        With an α per weight, each :math:`\phi_i` is divided by :math:`\sqrt{\alpha_i}`, and `h`
        is 1.

        A `GP` works with :math:`\Phi\Phi^\top`, which squares the condition number. It can lose
        digits, or be singular, where this model is not, as with raw powers of a large `x`.
        """
        alpha = self._alphas() if self._per_weight else self._alpha
        return equivalent_gp(self._basis, self._data, alpha, self._beta)

    @operation
    def plot(
        self,
        ax: "Axes | None" = None,
        xlim: Any = None,
        color: Any = "k",
        markercolor: Any = "r",
        **options: Any,
    ) -> "Axes":
        """Draw the mean, a band of one standard deviation, and the data, and return the axes.

        The arguments are those of `GP.plot`, except ``component``. ``noise=True`` gives the
        predictive band of new observations. Where weights are pruned, the band is wider than `var`,
        as it also counts :ref:`the choice of them <ard-intervals>`, at the cost of five fits.
        """
        from gp.plotting.posterior import plot_posterior

        shown, unbounded = self, np.full(self._size + 1, np.inf)
        if len(self.relevant) < self._size and len(self.t):
            shown = self._with_jackknife(np.zeros_like(unbounded), unbounded)
        return plot_posterior(shown, self._layout, ax, xlim, color, markercolor, **options)

    def __repr__(self) -> str:
        alpha = (
            f"{np.isfinite(self._alpha).sum()} relevant"
            if self._per_weight
            else f"alpha={self._alpha:.4g}"
        )
        sizes = f"N={len(self.x)}, M={self._size}"
        return f"<EvidenceApproximation: {sizes}, {alpha}, beta={self._beta:.4g}>"

    def _points_and_noise(
        self, xo: ArrayLike, noise: bool, yerr: ArrayLike | None
    ) -> tuple[Array, float | Array]:
        """New points, and the variance that observing them adds."""
        points = self._layout.read(xo, stored=self.x)
        return points, self._noise_variance(xo, points, noise, yerr)

    def _functions(self, points: Array, weights: Array) -> Array:
        return self._data.map(lambda rows: CPU.matmul(rows, weights), points, weights.shape[1])
