"""Bayesian linear regression with the evidence approximation."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gp._backend.cpu import CPU
from gp._inputs import (
    Converted,
    Layout,
    read_count,
    read_further,
    read_new_errors,
    read_observed,
    read_points,
    read_scalar,
    read_values,
)
from gp._inputs.order import indexes_of
from gp._util.arrays import Array
from gp._util.cache import cached, operation
from gp.bases import bind
from gp.evidence import validation
from gp.evidence.data import BasisData
from gp.evidence.decomposition import row_squares
from gp.evidence.fitting import PrecisionFit
from gp.evidence.kernel import BasisKernel
from gp.evidence.likelihood import SLOTS, Evidence, Spectrum
from gp.fitting import FitResult
from gp.fitting.constraints import Constraints
from gp.gp import GP
from gp.inference.loo import LeaveOneOut
from gp.kernels import LinearKernel
from gp.models.base import Model
from gp.parameters.names import Slot, read_param_cov, read_params
from gp.solvers.triangular import mirror

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from matplotlib.axes import Axes


class EvidenceApproximation(Model):
    r"""Bayesian linear regression that can choose its own precisions (PRML 3.3–3.5).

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
    alpha, beta : float, default 1
        The precisions (inverse variances) of the weights and of the noise.

    Examples
    --------
    >>> from gp import PolynomialBasis
    >>> x = np.linspace(0, 10, 40)
    >>> t = 1 + 2 * x + 0.1 * np.random.default_rng(0).standard_normal(40)
    >>> model = EvidenceApproximation(PolynomialBasis(1), x, t)
    >>> result = model.fit()
    >>> model.mN.round(1)
    array([1., 2.])
    """

    _data: BasisData

    def __init__(
        self, basis: Any, x: ArrayLike, t: ArrayLike, alpha: float = 1, beta: float = 1
    ) -> None:
        self._basis = tuple(basis) if isinstance(basis, list) else basis
        self.alpha, self.beta = alpha, beta
        self.set_data(x, t)

    # ---- What can be set

    @property
    def basis(self) -> Any:
        """The basis, as given; a list becomes a tuple."""
        return self._basis

    @basis.setter
    def basis(self, basis: Any) -> None:
        self._data = replace(self._data, basis=bind(basis, self.x, self._layout))
        self._basis = tuple(basis) if isinstance(basis, list) else basis
        self._data_changed()

    @property
    def x(self) -> Array:
        """The inputs, ``(N,)`` or ``(N, d)``: read-only, with dates as days since 1970.

        To change `N`, set `x` and then `t`, or use `set_data`.
        """
        return self._data.x

    @x.setter
    def x(self, x: ArrayLike) -> None:
        points, layout, *_ = read_observed(x, None, in_place=True, old=self._data)
        if points is None or layout is None:
            raise ValueError("x must hold points, but is None")
        basis = bind(self._basis, points, layout)
        indexes = {**self._data.indexes, **indexes_of({"x": x})}
        self._data = replace(self._data, basis=basis, x=points, layout=layout, indexes=indexes)
        self._data_changed()

    @property
    def t(self) -> Array:
        """The targets, ``(N,)``: read-only. `y` is another name for them."""
        return self._data.t

    @t.setter
    def t(self, t: ArrayLike) -> None:
        new = read_observed(None, t, in_place=True, y_name="t", old=self._data)
        if new.y is None:
            raise ValueError("t must hold numbers, but is None")
        indexes = {**self._data.indexes, "t": new.indexes["t"]}
        data = replace(self._data, t=new.y, y_label=new.y_label, y_unit=new.y_unit, indexes=indexes)
        data.check_lengths()
        self._data = data

    y = t

    @property
    def alpha(self) -> float:
        """The precision of the prior on each weight."""
        return np.float64(self._alpha)

    @alpha.setter
    def alpha(self, alpha: float) -> None:
        self._alpha = read_scalar(alpha, "alpha")

    @property
    def beta(self) -> float:
        """The precision of the noise."""
        return np.float64(self._beta)

    @beta.setter
    def beta(self, beta: float) -> None:
        self._beta = read_scalar(beta, "beta")

    @property
    def params(self) -> Array:
        """A fresh array of `alpha` and `beta`. Assign it whole."""
        return np.array([self._alpha, self._beta])

    @params.setter
    def params(self, params: ArrayLike) -> None:
        alpha, beta = read_params(params, self)
        self._alpha, self._beta = read_scalar(alpha, "alpha"), read_scalar(beta, "beta")

    def set_data(self, x: ArrayLike, t: ArrayLike) -> None:
        """Replace `x` and `t` together."""
        new = read_observed(x, t, in_place=True, y_name="t", old=vars(self).get("_data"))
        if new.x is None or new.layout is None or new.y is None:
            raise ValueError("the model needs both x and t")
        basis = bind(self._basis, new.x, new.layout)
        data = BasisData(basis, new.x, new.layout, new.y, new.y_label, new.y_unit, new.indexes)
        data.check_lengths()
        self._data = data
        self._data_changed()

    # ---- The posterior of the weights

    @cached
    def Phi(self) -> Array:
        """The design matrix, ``(N, M)``. Nothing else needs the whole of it."""
        self._data.check_lengths()
        CPU.require(len(self.x) * self._size, "Phi", "No other property or method needs it.")
        return self._data.map(np.asarray, self._data.in_memory("Phi")[0], self._size)

    @cached
    def mN(self) -> Array:
        r"""The mean of the weights, :math:`m_N = \beta S_N \Phi^\top t` (PRML 3.53), ``(M,)``."""
        return self._data.decomposition.weights(self._alpha / self._beta)

    @cached
    def SN(self) -> Array:
        """The covariance of the weights, the inverse of `SN_inv`, ``(M, M)``."""
        CPU.require(6 * self._size**2, "SN", "var and sample do without it.")
        return _outer(self._root(np.eye(self._size)))

    @cached
    def SN_inv(self) -> Array:
        r""":math:`A = \alpha I + \beta \Phi^\top \Phi` (PRML 3.54), ``(M, M)``."""
        CPU.require(3 * self._size**2, "SN_inv", "var and sample do without it.")
        A = self._beta * _outer(self._data.decomposition.summary.rows[:, :-1].T)
        A[np.diag_indices(self._size)] += self._alpha
        return A

    @cached
    def gamma(self) -> np.float64:
        r"""The number of weights that the data determine (PRML 3.91).

        .. math:: \gamma = \sum_i \lambda_i / (\alpha + \lambda_i)

        The :math:`\lambda_i` are the eigenvalues of :math:`\beta \Phi^\top \Phi`.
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
        r"""The gradient of `log_evidence` in (α, β), ``(2,)``.

        .. math:: \tfrac12 \left(\gamma/\alpha - m_N^\top m_N,\;
                  (N - \gamma)/\beta - \|t - \Phi m_N\|^2\right)
        """
        return self._evidence.gradient

    @cached
    def d2loglh_dtheta2(self) -> Array:
        """The exact Hessian of `log_evidence` in (α, β), ``(2, 2)``."""
        return self._evidence.hessian

    @operation
    def fit(
        self,
        fixed: str | Iterable[str] = (),
        bounds: Mapping[str, tuple[Any, Any]] | None = None,
        priors: Mapping[str, Any] | str | None = None,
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
        maximum, whatever the start and the units. With `priors`, the scan supplies a start for
        the search that `GP.fit` uses.

        Parameters
        ----------
        fixed, bounds, priors : optional
            As for `objective`.
        restarts : int, optional
            0 goes to the maximum that lies uphill from the present values.
        rng, progress, executor : optional
            As for `GP.fit`. Only the search with `priors` has a use for them.
        method : {"global", "fixed-point"}, default "global"
            The second re-estimates from the present values (PRML 3.92 and 3.95), and so finds a
            local maximum. It takes no `priors`.

            .. math:: \alpha \leftarrow \gamma / m_N^\top m_N, \qquad
                      \beta \leftarrow (N - \gamma) / \|t - \Phi m_N\|^2
        max_iter : int, default 1000
            The most steps of re-estimation.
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
        if method not in ("global", "fixed-point"):
            raise ValueError(f'method must be "global" or "fixed-point", not {method!r}')
        max_iter, tol = read_count(max_iter, "max_iter", 1), read_scalar(tol, "tol", zero_ok=True)
        local = restarts is not None and read_count(restarts, "restarts") == 0
        constraints = Constraints(SLOTS, fixed, bounds, priors)
        if method == "fixed-point" and constraints.priors:
            raise ValueError('method="fixed-point" takes no priors: use the default method')
        request = PrecisionFit(self, self._likelihood(), constraints)
        if constraints.priors:
            seeded = self.copy(deep=False)
            seeded.params = self.params if local else request.start_for_priors()
            held = [slot.name for slot in SLOTS if slot not in constraints.slots]
            result = Model.fit(seeded, held, bounds, priors, restarts, rng, progress, executor)
        else:
            result = (
                request.scan(local) if method == "global" else request.re_estimate(max_iter, tol)
            )
            result._warn_unless_converged()
        self.params = result.params
        return result

    # ---- New points

    @operation
    def mean(self, xo: ArrayLike) -> Array:
        r"""The posterior mean of the function, :math:`\phi(x_o)^\top m_N` (PRML 3.58).

        `xo` is as for `GP.mean`, or rows of the design if `basis` is None. The result is ``(m,)``.
        """
        return self._functions(self._layout.read(xo), self.mN[:, None])[:, 0]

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
        variance = self._data.map(lambda rows: row_squares(self._root(rows)), points)
        variance += added
        if param_cov is not None:
            # The weights depend on α/β alone.
            scale = np.array([1, -1]) / self.params
            spread = max(scale @ read_param_cov(param_cov, 2) @ scale, 0)
            slope = self._data.decomposition.weights_slope(self._alpha / self._beta)
            variance += spread * self._functions(points, slope[:, None])[:, 0] ** 2
        return variance

    @operation
    def cov(self, xo: ArrayLike, *, noise: bool = False, yerr: ArrayLike | None = None) -> Array:
        r"""The posterior covariance of the function, :math:`\Phi_o S_N \Phi_o^\top` (PRML 3.63).

        It is ``(m, m)``. `noise` adds 1/β to the diagonal, with the square of any `yerr`.
        """
        points, added = self._points_and_noise(xo, noise, yerr)
        m = len(points)
        CPU.require(m * (2 * m + 5 * self._size), f"cov at {m:,} points", "var gives its diagonal.")
        covariance = _outer(self._root(self._data.basis.design(points)))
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

        The arguments are those of `GP.sample`, but for ``component``. It is ``(size, m)``.
        """
        size, rng = read_count(size, "size"), np.random.default_rng(rng)
        points, added = self._points_and_noise(xo, noise, yerr)
        CPU.require(size * (2 * len(points) + 4 * self._size), "This sample", "Draw it in parts.")
        normal = rng.standard_normal((size, self._size))
        weights = self.mN + self._data.decomposition.deviations(normal, self._alpha, self._beta)
        draws = self._functions(points, weights.T).T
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
        return validation.leave_one_out(self._data, self._alpha, self._beta)

    @operation
    def cross_validate(
        self,
        alphas: ArrayLike,
        betas: ArrayLike,
        folds: int = 5,
        holdout: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> validation.CrossValidation:
        """Score every pair of α and β on held-out points. The model does not change.

        One decomposition for each fold serves the whole grid.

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
        grid = _read_precisions(alphas, "alphas"), _read_precisions(betas, "betas")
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

        A `GP` works with :math:`\Phi\Phi^\top`, which squares the condition number. It can lose
        digits, or be singular, where this model is not, as with raw powers of a large `x`.
        """
        h, (x, t) = self._alpha**-0.5, self._data.in_memory("to_gp")
        x = read_points(x)[0]  # for the kernel, which must not keep a memory map
        K = LinearKernel(h) if self._basis is None else BasisKernel(self._basis, x, self._layout, h)
        points: Any = Converted(x, self._layout)
        model = GP(K, points, t, s=self._beta**-0.5)
        # t has lost its name and unit.
        model._adopt(replace(model._data, y_label=self._data.y_label, y_unit=self._data.y_unit))
        return model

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

        The arguments are those of `GP.plot`, but for ``component``. ``noise=True`` gives the
        predictive band of new observations.
        """
        from gp.plotting.posterior import plot_posterior

        return plot_posterior(self, self._layout, ax, xlim, color, markercolor, **options)

    def __repr__(self) -> str:
        return (
            f"<EvidenceApproximation: N={len(self.x)}, M={self._size}, alpha={self._alpha:.4g}, "
            f"beta={self._beta:.4g}>"
        )

    # ---- Private

    @property
    def _layout(self) -> Layout:
        return self._data.layout

    @property
    def _size(self) -> int:
        return self._data.basis.size

    def _noise_level(self, points: Array) -> tuple[float, float]:
        return 1 / self._beta, 0.0

    def _state(self) -> object:
        return self._data, self._alpha, self._beta

    def _callables(self) -> tuple[Any, Any]:
        return None, self._basis

    def _renew_data(self) -> None:
        self._data = replace(self._data, basis=bind(self._basis, self.x, self._layout))

    def _slots(self) -> list[Slot]:
        return SLOTS

    @operation
    def _likelihood(self) -> Spectrum:
        return self._data.decomposition.spectrum

    @cached
    def _evidence(self) -> Evidence:
        return self._likelihood().at(self.params)

    def _fit_without_warning(self, fixed: Iterable[str]) -> FitResult:
        """`fit`, for a caller that fits many models and warns only about the one that it keeps."""
        constraints = Constraints(SLOTS, list(fixed), None, None)
        result = PrecisionFit(self, self._likelihood(), constraints).scan()
        self.params = result.params
        return result

    def _points_and_noise(
        self, xo: ArrayLike, noise: bool, yerr: ArrayLike | None
    ) -> tuple[Array, float | Array]:
        """New points, and the variance that observing them adds."""
        points, yerr = self._layout.read(xo), read_new_errors(yerr, xo, self._data.y_unit)
        return points, self._noise_variance(points, noise, yerr)

    def _root(self, design: Array) -> Array:
        return self._data.decomposition.root(design, self._alpha, self._beta)

    def _functions(self, points: Array, weights: Array) -> Array:
        return self._data.map(lambda rows: CPU.matmul(rows, weights), points, weights.shape[1])


def given_precisions(alpha: float | None, beta: float | None) -> dict[str, float]:
    """By name, those that are not None and so are held fixed."""
    return {name: v for name, v in {"alpha": alpha, "beta": beta}.items() if v is not None}


def _outer(root: Array) -> Array:
    """root rootᵀ, symmetric to the last bit."""
    return np.asarray(mirror(CPU.gram(root.T)))


def _read_precisions(given: ArrayLike, name: str) -> Array:
    values = read_values(given, name)
    if not len(values):
        raise ValueError(f"{name} is empty")
    for row in np.flatnonzero(values <= 0):
        raise ValueError(f"{name} must be positive, but row {row} is {values[row]}")
    return values
