"""Exact Gaussian-process regression."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gp._inputs import Layout, column_labels
from gp._inputs.cells import shape_of
from gp._inputs.frames import is_frame, is_row
from gp._util.arrays import Array
from gp._util.cache import cached, operation
from gp._util.warn import warn
from gp.inference.data import Data
from gp.inference.exact import Posterior
from gp.inference.likelihood import ExactLikelihood
from gp.inference.loo import LeaveOneOut
from gp.inference.prediction import Query
from gp.inference.slopes import Slopes
from gp.kernels.base import Kernel
from gp.models.kernel_model import KernelModel
from gp.noise import Noise
from gp.solvers import Choice, DenseSolver


class GP(KernelModel):
    r"""Gaussian-process regression: :math:`y = f(x) + \varepsilon`.

    The function :math:`f` has covariance `K` and the noise has standard deviation `s`, so that

    .. math:: y \sim \mathcal{N}(\mu(x), C),
              \qquad C = K(x, x) + \operatorname{diag}(s^2 + \mathrm{yerr}^2).

    Properties are computed on first use and cached until the data or a parameter changes, by
    whatever route. Cached arrays are read-only, and ``del model.Kxx`` drops one. Below, `n` is
    the number of data points, `m` of new points, `d` of input columns and `p` of parameters.

    Parameters
    ----------
    K : Kernel
        The covariance function. It is not copied: changing it changes the model.
    x : array_like of shape (n,) or (n, d), optional
        The inputs: numbers, or dates, which count in days. Without data the model is the prior.
    y : array_like of shape (n,), optional
        The observations.
    s : float, GroupNoise, VaryingNoise or FormulaNoise, default 0
        The standard deviation of the noise: one for all points, or an object that gives each point
        its own. Like `K`, an object is not copied.
    yerr : float or array_like of shape (n,), optional
        The known standard deviation of each observation, in the units of `y`; `s` comes on top.
    prior_mean : optional
        :math:`\mu`, zero by default. A *fixed* mean is a number, or a function of `x` that returns
        ``(n,)``. A *basis* has coefficients, which are integrated out under a flat prior (RW 2.7)
        and shown as `mean_coef`: ``"constant"``, ``"linear"`` for the columns ``[1, x]``, one of
        the bases such as `FourierBasis`, or a function that returns ``(n, M)``. A `FormulaMean` has
        parameters, which are fitted with the kernel's. A list is the sum of its items. Functions
        get points as a float array, with dates in days. There may be up to 2,000 coefficients.
    solver : {"auto", "dense", "statespace"}, default "auto"
        Both solvers are exact. ``"dense"`` takes any kernel, in O(n³) time and O(n²) memory.
        ``"statespace"`` is O(n), for sums and products of `MaternKernel`, `SHOKernel`,
        `CosineKernel` and `ConstantKernel` that see one input column, and needs Numba. Other
        columns may feed the mean and the noise. ``"auto"`` picks it where it can, above 1,500 rows.
    device : {"cpu", "cuda"}, default "cpu"
        ``"cuda"`` runs the dense solver on an NVIDIA GPU, in float64, and needs PyTorch. Arguments
        and results are NumPy arrays on either. See :doc:`/gpu`.

    Examples
    --------
    >>> import numpy as np
    >>> from gp import GP, RBFKernel
    >>> x = np.linspace(0, 10, 40)
    >>> y = np.sin(x) + 0.1 * np.random.default_rng(0).standard_normal(40)
    >>> model = GP(RBFKernel(h=1, w=1), x, y, s=0.1)
    >>> print(model.log_lh.round(4), model.dloglh_dtheta.round(2))
    16.604 [  -9.56   19.95 -144.38]
    >>> model.mean([5]).round(4)
    array([-0.903])
    >>> model.K.w = 2
    >>> model.mean([5]).round(4)
    array([-0.9155])
    """

    if TYPE_CHECKING:

        @cached
        def _posterior(self) -> Posterior: ...
        def _at(self, xo: ArrayLike) -> tuple[Posterior, Data, Array]: ...
        def _ask(self, xo: ArrayLike, component: Any = None) -> tuple[Posterior, Query]: ...

    def __init__(
        self,
        K: Kernel,
        x: ArrayLike | None = None,
        y: ArrayLike | None = None,
        s: float | Noise = 0,
        *,
        yerr: ArrayLike | None = None,
        prior_mean: Any = None,
        solver: str = "auto",
        device: str = "cpu",
    ) -> None:
        self._choice = Choice(solver, device)
        super().__init__(K, x, y, s, yerr, prior_mean)

    @property
    def solver(self) -> str:
        """``"auto"``, ``"dense"`` or ``"statespace"``. Setting it drops the cache."""
        return self._choice.solver

    @solver.setter
    def solver(self, solver: str) -> None:
        self._choose(replace(self._choice, solver=solver))

    @property
    def device(self) -> str:
        """``"cpu"`` or ``"cuda"``. Setting it drops the cache.

        A model that was pickled with ``"cuda"`` opens anywhere, and computes without a GPU after
        ``model.device = "cpu"``.
        """
        return self._choice.device

    @device.setter
    def device(self, device: str) -> None:
        self._choose(replace(self._choice, device=device))

    @operation
    def append(self, x: ArrayLike, y: ArrayLike, yerr: ArrayLike | None = None) -> None:
        """Add points. A factor that is already computed is extended, in O(n²) per point.

        Parameters
        ----------
        x : array_like of shape (k,) or (k, d)
            The new inputs, read as `xo` is in `mean`, but they may bring new labels.
        y : array_like of shape (k,)
        yerr : float or array_like of shape (k,), optional
            Required if, and only if, the model has `yerr`.
        """
        before = self._held("_posterior")
        self._append(x, y, yerr)
        if before is not None and self.y is not None and 0 < len(before.data.y) < len(self.y):
            self._posterior.solver.extending(before.solver)

    # ---- Cached matrices

    @cached
    def Kxx(self) -> Array:
        """:math:`C`, noise included, ``(n, n)``."""
        return self._dense.matrix()

    @cached
    def Kxx_J(self) -> Array:
        """The derivatives of :math:`K(x, x)` in the kernel's `k` parameters, ``(k, n, n)``."""
        return self._dense.tiles.array(self._dense.x, self._dense.x, order=1)

    @cached
    def Kxx_H(self) -> Array:
        """The second derivatives of :math:`K(x, x)`, ``(k, k, n, n)``."""
        return self._dense.tiles.array(self._dense.x, self._dense.x, order=2)

    @cached
    def Lxx(self) -> Array:
        r"""The lower Cholesky factor :math:`L` of :math:`C = LL^\top`, ``(n, n)``.

        If :math:`C` is numerically singular, this, `inv_Kxx` and `inv_Kxx_y` raise a
        `~numpy.linalg.LinAlgError` that names the cause and an `s` that would do.
        """
        self._posterior.require_regular()
        return self._dense.factor()

    @cached
    def inv_Kxx(self) -> Array:
        """:math:`C^{-1}`, ``(n, n)``."""
        self._posterior.require_regular()
        return self._dense.inverse()

    @cached
    def inv_Kxx_y(self) -> Array:
        r""":math:`a = C^{-1} (y - \mu(x))`, ``(n,)``."""
        self._posterior.require_regular()
        return self._posterior.weights[:, 0].copy()

    # ---- The marginal likelihood

    @cached
    def log_lh(self) -> np.float64:
        r"""The log marginal likelihood (RW 5.8); -inf if :math:`C` is numerically singular.

        .. math:: \log p(y) = -\tfrac12 y^\top C^{-1} y - \tfrac12 \log|C| - \tfrac n2 \log 2\pi

        Here :math:`y` is measured from the prior mean. With a basis :math:`H` of :math:`M` columns,
        :math:`\tfrac M2 \log 2\pi - \tfrac12 \log|H^\top C^{-1} H|` is added (RW 2.45), and the
        value compares only models with the same basis.
        """
        return np.float64(self._posterior.log_lh)

    @cached
    def dloglh_dtheta(self) -> Array:
        r"""The gradient of `log_lh` in `params` (RW 5.9), ``(p,)``; NaN if :math:`C` is singular.

        .. math:: g_i = \tfrac12 \operatorname{tr}(W C_i), \qquad W = aa^\top - C^{-1}

        A subscript on :math:`C` is a derivative, and :math:`a = C^{-1}y`.
        """
        return self._posterior.gradient.copy()

    @cached
    def d2loglh_dtheta2(self) -> Array:
        r"""The exact Hessian of `log_lh` in `params`, ``(p, p)``; NaN if :math:`C` is singular.

        .. math:: H_{ij} = \tfrac12 \operatorname{tr}(W C_{ij})
                  + \tfrac12 \operatorname{tr}(C^{-1} C_i C^{-1} C_j) - (C_i a)^\top C^{-1} (C_j a)
        """
        return self._posterior.hessian.copy()

    @cached
    def lh(self) -> np.float64:
        """The marginal likelihood, the exponential of `log_lh`.

        A few hundred points take it out of float64's range. It and its derivatives then warn.
        """
        return np.float64(self._times_lh(np.ones(1), "lh", "log_lh")[0])

    @cached
    def dlh_dtheta(self) -> Array:
        r"""The gradient of `lh`, :math:`\mathrm{lh} \cdot g`, ``(p,)``."""
        return self._times_lh(self.dloglh_dtheta, "dlh_dtheta", "dloglh_dtheta")

    @cached
    def d2lh_dtheta2(self) -> Array:
        r"""The Hessian of `lh`, :math:`\mathrm{lh} \cdot (H + gg^\top)`, ``(p, p)``."""
        H, g = self.d2loglh_dtheta2, self.dloglh_dtheta
        return self._times_lh(H + np.outer(g, g), "d2lh_dtheta2", "d2loglh_dtheta2")

    # ---- New points

    @operation
    def Kxoxo(self, xo: ArrayLike) -> Array:
        """The noise-free prior covariance of new points, :math:`K(x_o, x_o)`, ``(m, m)``."""
        posterior, _, points = self._at(xo)
        return posterior.tiles.array(points, points)

    @operation
    def Kxxo(self, xo: ArrayLike) -> Array:
        """The covariance of the data with new points, :math:`K(x, x_o)`, ``(n, m)``."""
        posterior, _, points = self._at(xo)
        return posterior.tiles.array(posterior.data.x, points)

    @operation
    def Kxox(self, xo: ArrayLike) -> Array:
        """The covariance of new points with the data, :math:`K(x_o, x)`, ``(m, n)``."""
        posterior, _, points = self._at(xo)
        return posterior.tiles.array(points, posterior.data.x)

    @operation
    def dm_dtheta(self, xo: ArrayLike) -> Array:
        r"""The derivatives of `mean` in `params`, the noise's included.

        .. math:: \mu_i(x_o) + K_i(x_o, x)\, a - K(x_o, x)\, C^{-1} (C_i\, a + \mu_i(x))

        Parameters
        ----------
        xo : array_like of shape (m,) or (m, d)
            New points, as for `mean`.

        Returns
        -------
        ndarray of shape (p, m)
        """
        return self._mean_gradient(xo)

    def dm_dx(self, xo: ArrayLike) -> Array:
        r"""The slope of `mean` in each input column: per unit of `x`, and per day for dates.

        It is exact, and so is that of a `prior_mean` function written as a `FormulaKernel` is.
        A kernel whose functions have no slope, such as Matérn ½, or a classic kernel, gets a
        `ValueError`.

        Parameters
        ----------
        xo : array_like of shape (m,) or (m, d)
            New points, as for `mean`.

        Returns
        -------
        ndarray shaped like `xo`
        """
        return self._slopes(xo, Slopes.of_mean)

    def dvar_dx(self, xo: ArrayLike) -> Array:
        r"""The slope of `var` in each input column.

        Parameters
        ----------
        xo : array_like of shape (m,) or (m, d)
            New points, as for `mean`.

        Returns
        -------
        ndarray shaped like `xo`
        """
        return self._slopes(xo, Slopes.of_variance)

    def slope_var(self, xo: ArrayLike) -> Array:
        r"""The posterior variance of the function's slope, whose mean is `dm_dx` (RW 9.1).

        .. math:: \partial \partial' k(x_o, x_o) - \partial K(x_o, x)\, C^{-1} \partial K(x, x_o)

        Parameters
        ----------
        xo : array_like of shape (m,) or (m, d)
            New points, as for `mean`.

        Returns
        -------
        ndarray shaped like `xo`
        """
        return self._slopes(xo, Slopes.variance)

    @operation
    def loo(self) -> LeaveOneOut:
        r"""Predict each observation from all the others, at the present parameters (RW 5.12).

        .. math:: \mu_i = y_i - a_i / (C^{-1})_{ii}, \qquad \sigma_i^2 = 1 / (C^{-1})_{ii}

        The prior mean's coefficients are estimated without the point too. A point that alone
        determines one has an infinite variance and no mean. A row that the data hold twice is
        predicted from its copy, so drop copies before you judge a model by this.

        Returns
        -------
        LeaveOneOut
        """
        return LeaveOneOut.of(self._whole_data().y, *self._posterior.leave_one_out())

    # ---- Private

    def _choose(self, choice: Choice) -> None:
        choice.check(self._K, self._layout)
        self._choice = choice
        self._forget()

    def _settings(self) -> dict[str, Any]:
        chosen = vars(self._choice).items() - vars(Choice()).items()
        return super()._settings() | dict(sorted(chosen))

    @operation
    def _likelihood(self, data: Data | None = None) -> ExactLikelihood:
        data = data or self._whole_data()
        assert data.layout is not None
        choice = self._choice.settled(self._K, data.layout, len(data.observations.y))
        return self._exact_likelihood(data, choice)

    def _check_kernel(self, K: Kernel, layout: Layout | None) -> None:
        super()._check_kernel(K, layout)
        self._choice.check(K, layout)

    @cached
    def _dense(self) -> DenseSolver:
        """For the n × n matrices, whichever solver does the rest."""
        solver = self._posterior.solver
        if isinstance(solver, DenseSolver):
            return solver
        return DenseSolver(solver.tiles, solver.diagonal)

    @operation
    def _slopes(self, xo: ArrayLike, which: Callable[[Slopes], Array]) -> Array:
        posterior, data, points = self._at(xo)
        slopes = which(Slopes(posterior.predictor, data.mean, points)).T.copy()
        slopes[:, data.layout.labelled if data.layout else []] = 0  # a mean may read the codes
        names = data.layout and data.layout.names
        if names and (labels := column_labels(xo, names)):
            # A frame's columns may come in another order than those of x, and among others.
            order = [[names.index(each) if each in names else -1 for each in row] for row in labels]
            padded = np.column_stack([slopes, np.zeros(len(slopes))])
            slopes = np.take_along_axis(padded, np.array(order), axis=1)
            return slopes[0] if is_row(xo, names) else slopes
        return slopes if is_frame(xo) else slopes.reshape(shape_of(xo) or (1,))

    def _times_lh(self, factor: Array, name: str, log_name: str) -> Array:
        with np.errstate(all="ignore"):
            lh = np.exp(self.log_lh)
            product: Array = lh * factor
        if np.isfinite(self.log_lh) and (
            lh < np.finfo(float).tiny or np.isinf(product).any() or np.isinf(lh)
        ):
            warn(
                f"{name} is outside the range of float64, as log_lh is {self.log_lh:.6g}: "
                f"use {log_name}"
            )
        return product
