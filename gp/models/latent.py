"""A Gaussian process that is observed through classes, counts, or numbers with outliers."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gp._backend.rows import computed
from gp._inputs import Converted, Layout, read_count
from gp._inputs.columns import Inputs
from gp._inputs.observed import read_classes
from gp._inputs.order import check_order, indexes_of
from gp._inputs.points import read
from gp._inputs.stored import check_paired
from gp._util.arrays import Array, Rows, read_only
from gp._util.cache import cached, operation
from gp._util.errstate import never_trapping
from gp.fitting.report import diagnosis
from gp.inference.data import Data
from gp.inference.latent.likelihood import LatentLikelihood, rough_values
from gp.inference.latent.prediction import LatentMixture
from gp.inference.likelihood import ExactLikelihood
from gp.inference.loo import LeaveOneOut
from gp.inference.observations import Observations
from gp.inference.parts import Parts
from gp.kernels.base import Kernel
from gp.kernels.groups import GroupKernel
from gp.likelihoods import Bernoulli, Likelihood, StudentT
from gp.means.prior_mean import describe, read_prior_mean
from gp.models.kernel_model import KernelModel
from gp.noise import GroupNoise
from gp.solvers import Choice

_OUTLYING = 5  # scales from the function: over 4 deviations of Gaussian noise, at the fitted scale
_PASSES = 5  # each likelihood takes several factorisations, so the filter pays on fewer rows


class LatentGP(KernelModel):
    r"""A Gaussian process :math:`f`, seen through observations that are not Gaussian.

    .. math:: f \sim \mathcal{GP}(\mu, K), \qquad y_i \sim p(y_i \mid f(x_i))

    `mean`, `var`, `cov` and `sample` are of this *latent* function: the log odds of a class, the
    log of an expected count, or the curve among outliers. `predict` is of observations. The
    posterior of :math:`f` is approximated by a Gaussian; see :doc:`/latent`.

    Parameters
    ----------
    K : Kernel
        The covariance of :math:`f`. It is not copied: changing it changes the model.
    x : array_like of shape (n,) or (n, d), or None
        The inputs, as for `GP`. Without data the model is the prior.
    y : array_like of shape (n,), or None
        Two labels, counts or numbers, as the likelihood takes them.
    likelihood : Bernoulli, Poisson, NegativeBinomial or StudentT
        Its parameters come last in `params`. Like `K`, it is not copied (but see `StudentT`).
    yerr : float or array_like of shape (n,), optional
        The known scale of each observation's error. Only `StudentT` takes it.
    prior_mean : optional
        :math:`\mu`, as for `GP`, on the scale of :math:`f`.
    solver : {"auto", "dense", "statespace"}, default "auto"
        As for `GP`, but ``"auto"`` picks the state-space solver from 300 rows.

    Examples
    --------
    >>> import numpy as np
    >>> import gp
    >>> x = np.linspace(0, 10, 100)
    >>> counts = np.random.default_rng(0).poisson(np.exp(1 + np.sin(x)))
    >>> model = gp.LatentGP(gp.RBFKernel(), x, counts, gp.Poisson(), prior_mean="constant")
    >>> found = model.fit().predict([1.5, 4.5])
    >>> found.mean.round(1), found.lower, found.upper
    (array([8.5, 1.7]), array([3., 0.]), array([15.,  5.]))
    """

    _classes: tuple[Any, ...] | None = None

    def __init__(
        self,
        K: Kernel,
        x: ArrayLike | None,
        y: ArrayLike | None,
        likelihood: Likelihood,
        *,
        yerr: ArrayLike | None = None,
        prior_mean: Any = None,
        solver: str = "auto",
    ) -> None:
        self._choice, self._data = Choice(solver), Data(prior_mean=read_prior_mean(prior_mean))
        self._noise = _read_likelihood(likelihood)
        self.K = K
        self.set_data(x, y, yerr)

    # ---- What can be set

    @property
    def likelihood(self) -> Any:
        """The likelihood. Another may take its place if it suits the same `y`."""
        return self._noise

    @likelihood.setter
    def likelihood(self, likelihood: Likelihood) -> None:
        new = _read_likelihood(likelihood)
        if self.y is not None and isinstance(new, Bernoulli) != isinstance(self._noise, Bernoulli):
            raise ValueError("only Bernoulli reads y as labels, so this needs a new LatentGP")
        self._try_parts(self._parts._replace(noise=new), self._data)
        self._noise = new
        self._forget()

    @property
    def s(self) -> Any:
        """Not available: the noise belongs to `likelihood`."""
        raise AttributeError("a LatentGP has no s: see model.likelihood")

    @s.setter
    def s(self, s: Any) -> None:
        raise AttributeError("a LatentGP has no s: set that of model.likelihood")

    @property
    def solver(self) -> str:
        """``"auto"``, ``"dense"`` or ``"statespace"``. Setting it drops the cache."""
        return self._choice.solver

    @solver.setter
    def solver(self, solver: str) -> None:
        Choice(solver).check(self._K, self._layout)
        self._choice = Choice(solver)
        self._forget()

    @property
    def y(self) -> Array | None:
        """The observations, ``(n,)``: a read-only copy. Labels are held as 0 and 1."""
        return self._data.y

    @y.setter
    def y(self, y: ArrayLike) -> None:
        indexes = self._indexes(y=y)
        check_order({name: indexes.get(name) for name in ("x", "y")})
        values, classes = self._coded(y)
        vars(KernelModel)["y"].fset(self, values)
        self._data, self._classes = replace(self._data, indexes=indexes), classes

    @property
    def classes(self) -> tuple[Any, ...] | None:
        """For `Bernoulli`, the two labels in sorted order. Probabilities are of the second."""
        return self._classes

    @never_trapping
    def set_data(
        self, x: ArrayLike | None, y: ArrayLike | None, yerr: ArrayLike | None = None
    ) -> None:
        """Replace the data together, as `GP.set_data` does."""
        check_paired({"x": x, "y": y, "yerr": yerr})
        x, y, yerr = computed([x, y, yerr])
        check_order(indexes := indexes_of({"x": x, "y": y, "yerr": yerr}))
        values, classes = self._coded(y)
        super().set_data(x, values, yerr)
        self._data, self._classes = replace(self._data, indexes=indexes), classes
        self._scale_each_output()

    @operation
    def append(self, x: ArrayLike, y: ArrayLike, yerr: ArrayLike | None = None) -> None:
        """Add points, as `GP.append` does. The posterior is then found afresh.

        Labels may come one at a time. Until a second has come, `classes` holds only the first,
        which counts as the second class unless it is False, 0 or negative.
        """
        if not isinstance(self.likelihood, Bernoulli):
            return self._append(x, y, yerr)
        check_order(indexes_of({"x": x, "y": y, "yerr": yerr}))
        known, (y,) = self._classes or (), computed([y])
        if len(known) == 2:
            return self._append(x, read_classes(y, known)[0], yerr)
        codes, classes = _first_classes(y, known)
        # Codes have no shape, so to an empty model `_append` would take them for a single row.
        add: Any = self.set_data if self.y is None and len(codes) != 1 else self._append
        add(x, codes, yerr)
        self._classes = classes or None
        if known and len(classes) == 2:  # the earlier rows take their label's place in the order
            values = np.array(self.y)
            values[: -len(codes)] = classes.index(known[0])
            self._adopt(replace(self._data, y=read_only(values)))

    # ---- The marginal likelihood

    @cached
    def log_lh(self) -> np.float64:
        r"""An approximation to the log marginal likelihood; -inf if the covariance is singular.

        For classes and counts it is Laplace's (RW 3.32). With :math:`\hat f` the posterior's mode,
        measured from the prior mean, and :math:`W` the curvature of :math:`-\log p(y \mid f)`:

        .. math:: \log p(y \mid \hat f) - \tfrac12 \hat f^\top K^{-1} \hat f
                  - \tfrac12 \log|I + WK|

        For `StudentT` it is a variational lower bound. A basis is integrated out, as for `GP`.
        """
        return np.float64(self._posterior.log_lh)

    @cached
    def dloglh_dtheta(self) -> Array:
        """The exact gradient of `log_lh` in `params`, ``(p,)``, the mode's movement included."""
        return np.array(self._posterior.gradient)

    @cached
    def d2loglh_dtheta2(self) -> Array:
        """The Hessian of `log_lh` in `params`, ``(p, p)``, by differences of the exact gradient.

        It is good to about six digits.
        """
        return np.asarray(self._posterior.differenced(quickly=False))

    @cached
    def outliers(self) -> Any:
        r"""For `StudentT`, the positions of the rows that it treats as outliers, in order.

        They lie over 5 scales :math:`\sqrt{s^2 + \mathrm{yerr}^2}` from `mean`. At ``nu=4``, such a
        row has under a fifth of the usual weight. Other likelihoods have none.
        """
        if not isinstance(self.likelihood, StudentT) or self.y is None:
            return np.empty(0, np.intp)
        posterior = self._posterior.predictor
        squares = posterior.solver.noise * np.exp(-posterior.inflations)
        return np.flatnonzero(posterior.residuals**2 > _OUTLYING**2 * squares)

    # ---- Predictions

    @operation
    def loo(self) -> LeaveOneOut:
        """Predict each observation from all the others, at the present parameters.

        A row's own term is taken out of the Gaussian posterior, which leaves its *cavity*
        distribution, and the other rows' terms stay as they are. The result describes observations,
        as `predict` does: for `Bernoulli`, ``mean`` is the probability of the second class. A row
        that alone determines a coefficient has an infinite variance and no mean.

        Returns
        -------
        LeaveOneOut
        """
        mixture, alone = self._left_out
        with np.errstate(divide="ignore"):
            found = np.array([*mixture.moments(), mixture.log_density(self._whole_data().y)])
        found[:, alone] = [[np.nan], [np.inf], [-np.inf]]
        return LeaveOneOut(found[0], found[1] ** 2, found[2])

    @operation
    def sample(
        self,
        xo: ArrayLike,
        size: int = 1,
        *,
        rng: Any = None,
        noise: bool = False,
        yerr: ArrayLike | None = None,
        component: Any = None,
    ) -> Array:
        """Latent functions drawn from the posterior, as by `GP.sample`, ``(size, m)``.

        With ``noise=True`` they are new observations: counts, numbers, or 0 and 1 for `classes`.
        """
        size, rng = read_count(size, "size"), np.random.default_rng(rng)
        draws = super().sample(xo, size, rng=rng, component=component)
        squares = self._squared_scales(xo, noise, yerr)
        if not noise:
            return draws
        if (ceiling := self.likelihood._ceiling(self.y)) < np.inf and component is None:
            # As in `predict`, a rate passes the ceiling only as far as at the trusted variance.
            mean, trusted = self.mean(xo), self.likelihood._trusted_variance
            narrow = mean + (draws - mean) * np.sqrt(trusted / np.maximum(self.var(xo), trusted))
            draws = np.minimum(draws, np.maximum(narrow, np.log(ceiling)))
        return np.asarray(self.likelihood._draw(draws, squares, rng))

    def __repr__(self) -> str:
        chosen = {} if self.solver == "auto" else {"solver": self.solver}
        settings = [repr(self._K), *self._described_data(), repr(self._noise)]
        settings += [f"{k}={describe(value)}" for k, value in (self._settings() | chosen).items()]
        return f"<{type(self).__name__}: {', '.join(settings)}>"

    # ---- Private

    def _predictive(self, xo: Any, noise: bool, yerr: Any, param_cov: Any = None) -> LatentMixture:
        return self._observed(xo, self.mean(xo), self.var(xo, param_cov=param_cov), noise, yerr)

    @cached
    def _left_out(self) -> tuple[Any, Any]:
        """The distribution of each observation given the others, and which rows have none."""
        data = self._whole_data()
        assert data.x is not None and data.layout is not None
        shifts, variances = self._posterior.predictor.cavities()
        x: Any = Converted(data.x, data.layout)
        mean, var = np.nan_to_num([self.mean(x) - shifts, variances])
        return self._observed(x, mean, var, True, data.yerr), np.isnan(variances)

    def _observed(self, xo: Any, mean: Array, var: Array, noise: bool, yerr: Any) -> LatentMixture:
        """The distribution of observations at some points, from that of f there."""
        likelihood = self.likelihood._snapshot()
        squares = np.zeros((1, len(mean))) + self._squared_scales(xo, noise, yerr)
        latent = np.ones(1), mean[None], var[None]
        return LatentMixture(*latent, (likelihood,), noise, squares, likelihood._ceiling(self.y))

    def _squared_scales(self, xo: Any, noise: bool, yerr: Any, *asked: Any) -> Any:
        """s² + yerr² of new observations. ``asked`` is what `_ask` gave, if that is known."""
        _check_errors(self._noise, yerr)
        return super()._added_variance(xo, noise, yerr, *(asked or self._ask(xo)))

    def _added_variance(self, xo: Any, noise: bool, yerr: Any, posterior: Any, query: Any) -> Any:
        squares = self._squared_scales(xo, noise, yerr, posterior, query)
        if noise and not isinstance(self.likelihood, StudentT):
            raise ValueError(
                f"var and cov are of the latent function, to which {self._noise!r} adds no noise: "
                "predict describes new observations"
            )
        return self.likelihood._scatter(0, 0, squares) if noise else 0.0

    def _remarks(self, rows: Rows | None) -> list[str]:
        return diagnosis.set_aside(self.outliers if rows is None else rows[self.outliers])

    def _rows(self) -> tuple[Array, Array, Array | None] | None:
        """Classes and counts repeat as a matter of course."""
        return super()._rows() if isinstance(self.likelihood, StudentT) else None

    def _coded(self, y: Any) -> tuple[Any, tuple[Any, ...] | None]:
        """y with codes in place of any labels, and those labels."""
        if y is None or isinstance(y, Converted) or not isinstance(self.likelihood, Bernoulli):
            return y, None
        codes, classes = read_classes(y, None)
        return codes, classes or None

    def _scale_each_output(self) -> None:
        """Outputs may be in different units, which one scale of noise cannot serve."""
        layout, old = self._layout, self.likelihood
        if layout is None or not (isinstance(old, StudentT) and old._s_is_default):
            return
        for leaf, given in self._K._uses(Inputs.of(layout)):
            if isinstance(leaf, GroupKernel) and leaf.correlation == "full":
                (column,) = leaf._seen(given).positions
                noise = GroupNoise(leaf.groups, old.s, columns=column)
                self.likelihood = StudentT(noise, old.nu)
                return

    def _try_parts(self, parts: Parts, data: Data) -> None:
        likelihood: Any = parts.noise
        _check_errors(likelihood, data.yerr)
        if data.y is not None:
            likelihood._check(data.y)
        if likelihood._whole and data.y_unit not in (None, ""):
            raise ValueError(f"{likelihood!r} takes y without a unit, but it is in {data.y_unit}")
        super()._try_parts(parts, data)

    def _check_kernel(self, K: Kernel, layout: Layout | None) -> None:
        super()._check_kernel(K, layout)
        self._choice.check(K, layout)

    @operation
    def _likelihood(self, data: Data | None = None) -> LatentLikelihood:
        data = data or self._whole_data()
        data.check_lengths("y", "yerr")
        assert data.x is not None and data.y is not None and data.layout is not None
        choice = self._choice.settled(self._K, data.layout, len(data.y), _PASSES)
        parts = self._parts.snapshot()
        rough = rough_values(parts, data.layout, data.x, data.y)
        observations = Observations.of(data.x, rough, data.yerr, data.mean)
        exact = ExactLikelihood(parts, data.layout, observations, choice, data.zero_mean)
        return LatentLikelihood(exact, data.y, rough)


def _first_classes(y: Any, known: tuple[Any, ...]) -> tuple[Converted, tuple[Any, ...]]:
    """As `read_classes`, where fewer than two labels are known and y need not bring another."""
    codes, layout, _ = read(y, "y", known=(known,), growing=True)
    seen = layout.labels_of(0) or ()
    if len(seen) != 1 or layout.n_columns != 1:
        return read_classes(y, read_classes(list(seen), None)[1] if known else None)
    is_first = isinstance(seen[0], Real) and seen[0] <= 0
    return Converted(np.full(len(codes), 1.0 - is_first), replace(layout, ndim=1, labels=())), seen


def _read_likelihood(likelihood: Any) -> Any:
    if not isinstance(likelihood, Likelihood):
        raise ValueError(
            "likelihood must be gp.Bernoulli(), gp.Poisson(), gp.NegativeBinomial() or "
            f"gp.StudentT(), not {likelihood!r}"
        )
    return likelihood


def _check_errors(likelihood: Any, yerr: Any) -> None:
    if yerr is not None and not isinstance(likelihood, StudentT):
        raise ValueError(f"yerr goes only with StudentT: {likelihood!r} sets its own scatter")
