"""The fit/predict front of PRML 6.4."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gp._inputs import read_scalar
from gp._util.arrays import Array
from gp._util.errstate import never_trapping
from gp.gp import GP
from gp.kernels.base import Kernel
from gp.kernels.theta import ThetaKernel
from gp.models.base import Savable
from gp.models.signed_fit import maximised
from gp.parameters.names import read_params


class GPRegression(Savable):
    r"""Gaussian-process regression in the terms of PRML 6.4: a `GP` with :math:`\beta = 1/s^2`.

    .. math:: t \sim \mathcal{N}(0, C), \qquad C = k(X, X) + \beta^{-1} I

    Parameters
    ----------
    kernel : Kernel, or an object with ``theta``, ``bounds``, ``diag`` and ``__call__``
        The covariance function. It is not copied: changing its parameters changes the model.
    beta : float
        The precision of the noise.

    Examples
    --------
    >>> import numpy as np
    >>> from gp import GPRegression, PRMLKernel
    >>> X = np.linspace(0, 10, 40)[:, None]
    >>> t = np.sin(X[:, 0]) + 0.1 * np.random.default_rng(0).standard_normal(40)
    >>> model = GPRegression(PRMLKernel(1, 1, 1, 1), beta=1).fit(X, t, optimize_hparams=True)
    >>> model.kernel.theta.round(2), round(model.beta)
    (array([0.92, 0.31, 0.  , 0.  ]), 228)
    >>> mean, std = model.predict([[2.5], [5.0]], return_std=True)
    >>> mean.round(2), std.round(2)
    (array([ 0.54, -0.9 ]), array([0.07, 0.07]))
    """

    def __init__(self, kernel: Any, beta: float) -> None:
        self._model = GP(_adapted(kernel))
        self.beta = beta

    @property
    def kernel(self) -> Any:
        """The kernel, as it was given."""
        K = self._model.K
        return K.source if isinstance(K, ThetaKernel) else K

    @kernel.setter
    def kernel(self, kernel: Any) -> None:
        self._model.K = _adapted(kernel)

    @property
    def beta(self) -> float:
        """The precision of the noise."""
        return self._beta

    @beta.setter
    def beta(self, beta: float) -> None:
        self._beta = read_scalar(beta, "beta")
        self._model.s = self._beta**-0.5

    @property
    def X_train(self) -> Array | None:
        """The training inputs, ``(n,)`` or ``(n, d)`` as given; None before `fit`."""
        return self._model.x

    @property
    def t_train(self) -> Array | None:
        """The training targets, ``(n,)``; None before `fit`."""
        return self._model.y

    @property
    def Cinv(self) -> Array:
        """:math:`C^{-1}`, ``(n, n)``."""
        return self._fitted().inv_Kxx

    @property
    def log_lh(self) -> np.float64:
        """The log marginal likelihood (PRML 6.69)."""
        return self._fitted().log_lh

    @never_trapping
    def fit(self, X: ArrayLike, t: ArrayLike, optimize_hparams: bool = False) -> Self:
        """Condition on data, with the kernel as it is now. If that fails, nothing changes.

        Parameters
        ----------
        X : array_like of shape (n,) or (n, d)
        t : array_like of shape (n,)
        optimize_hparams : bool, default False
            First maximise `log_lh` over `beta` and the kernel's parameters, as `GP.fit` does,
            and update the kernel in place. Its parameters may start or end at 0.

        Returns
        -------
        GPRegression
            This model.
        """
        if X is None or t is None:
            raise ValueError("fit needs both X and t")
        model = GP(_adapted(self.kernel), X, t, self._model.s)
        if optimize_hparams:
            best = maximised(model)
            beta = read_scalar(best[-1] ** -2, "the fitted beta")
            model.params = best
            self._beta = beta
        else:
            _ = model.log_lh  # a kernel that cannot be evaluated fails here, not in predict
        self._model = model
        return self

    @never_trapping
    def predict(self, X: ArrayLike, return_std: bool = False) -> Array | tuple[Array, Array]:
        r"""The distribution of new targets (PRML 6.66 and 6.67).

        .. math:: m(x) = k^\top C^{-1} t, \qquad
                  \sigma^2(x) = k(x, x) + \beta^{-1} - k^\top C^{-1} k

        Parameters
        ----------
        X : array_like of shape (m,) or (m, d)
        return_std : bool, default False
            Also return :math:`\sigma`, which includes the noise.

        Returns
        -------
        mean : ndarray of shape (m,)
        std : ndarray of shape (m,)
            Only with ``return_std``.
        """
        model = self._fitted()
        mean = model.mean(X)
        return (mean, np.sqrt(model.var(X, noise=True))) if return_std else mean

    def __repr__(self) -> str:
        settings = [repr(self.kernel), *self._model._described_data(), f"beta={self._beta:.6g}"]
        return f"<GPRegression: {', '.join(settings)}>"

    def _fitted(self) -> GP:
        if self._model.x is None:
            raise ValueError("there are no training data yet: call fit(X, t) first")
        return self._model


@never_trapping
def cost_and_grad(
    beta: float,
    theta: ArrayLike,
    kernel: Any,
    X: ArrayLike,
    t: ArrayLike,
    return_grad: bool = False,
) -> float | tuple[float, Array]:
    r"""The negative log marginal likelihood (PRML 6.69) and its gradient (6.70).

    .. math:: \tfrac12 \log|C| + \tfrac12 t^\top C^{-1} t + \tfrac n2 \log 2\pi

    Parameters
    ----------
    beta : float
        The precision of the noise.
    theta : array_like of shape (p,)
        The kernel's parameters.
    kernel : Kernel, or an object with ``theta``
        As for `GPRegression`. It is left unchanged.
    X : array_like of shape (n,) or (n, d)
    t : array_like of shape (n,)
    return_grad : bool, default False
        Also return the gradient.

    Returns
    -------
    cost : float
        +inf where :math:`C` is singular.
    grad : ndarray of shape (1 + p,)
        In `beta` and then `theta`; only with ``return_grad``.

    Examples
    --------
    >>> from gp import PRMLKernel
    >>> cost, grad = cost_and_grad(1, [1, 1, 0, 0], PRMLKernel(), [0], [2], return_grad=True)
    >>> round(cost, 4), grad.round(2) + 0
    (2.2655, array([ 0.25, -0.25,  0.  , -0.25,  0.  ]))
    """
    K, s = _adapted(kernel).copy(), read_scalar(beta, "beta") ** -0.5
    K._assign(read_params(theta, K))
    model = GP(K, X, t, s)
    cost = -float(model.log_lh)
    if not return_grad:
        return cost
    slopes = model.dloglh_dtheta
    return cost, np.append(slopes[-1] * s**3 / 2, -slopes[:-1])  # ds/dβ = −s³/2


def _adapted(kernel: Any) -> Kernel:
    return kernel if isinstance(kernel, Kernel) else ThetaKernel(kernel)
