"""All that fitting needs of a model."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

from gp._util.arrays import Array, Rows
from gp.parameters.names import Slot
from gp.parameters.roles import Role


class Evaluation(Protocol):
    """The log likelihood at one point, and its derivatives in the plain parameters, on demand."""

    @property
    def log_lh(self) -> float: ...

    @property
    def gradient(self) -> Array: ...

    @property
    def hessian(self) -> Array:
        """Raises MemoryError, or NotImplementedError, if it cannot be had."""

    @property
    def information(self) -> Array:
        """A cheap, positive semi-definite stand-in for −hessian. Ask before `gradient`."""

    @property
    def misfit(self) -> tuple[float, int]:
        """q and n, if scaling the whole covariance by c adds (q − q/c − n log c)/2 to `log_lh`."""

    def require_regular(self) -> None:
        """Raise a LinAlgError that says why, if `log_lh` is −inf."""


class LeastSquares(Protocol):
    """The means' parameters, with the covariance held. Rows are whitened, and free of the basis.

    Each method takes the model's whole ``params``.
    """

    target: Array  # (k,)
    n_spare_rows: int  # beyond those that the basis needs

    def curve(self, params: Array) -> Array:
        """The means, (k,)."""

    def jacobian(self, params: Array) -> Array:
        """Of `curve`, (p, k)."""

    def at(self, params: Array) -> Any:
        """An `Evaluation` with a value, a gradient and the information."""

    def residual(self, params: Array | None) -> Array:
        """y less the means, if any, for a periodogram; `under` a covariance, times its inverse."""

    def best_factor(self, params: Array) -> float:
        """The multiple of `curve` that is nearest to `target`."""

    def profiled(self) -> "LeastSquares":
        """With the curve always multiplied by its `best_factor`."""

    def subset(self, rows: Rows) -> "LeastSquares": ...

    def under(self, params: Array) -> "LeastSquares":
        """With the covariance at these parameters in place of white noise."""


@dataclass(frozen=True)
class Survey:
    """The data's own scales, and what each of the p parameters means for them."""

    x: Array  # (k, d): all the rows, or a sample of them
    residual: Array  # (k,): y less what the prior mean can explain
    roles: list[Role]
    columns: list[tuple[int, ...]]  # of x, for each length, period or location
    # (t, p): the covariance is a sum of terms, each proportional to some of the amplitudes'
    # variances; an entry is the exponent. Noise is a term, and so are known errors.
    terms: Array
    variances: Callable[[Array], Array]  # at given parameters, what each amplitude carries
    dated: tuple[bool, ...] = ()  # for each column of x
    column_names: tuple[str, ...] = ()
    row_counts: Array | None = None  # (p,): of these rows, those that each parameter acts on
    zero_mean: bool = False  # and no term of the kernel stands for an offset
    known_variance: float = 0.0  # the least that a row's known error adds
    most_variance: float = math.inf  # that a term can need, if the function has no units
    unclipped: float = 1.0  # y's mean square over `residual`'s, if that leaves out extremes
    unlike_outputs: float = 1.0  # the ratio of their deviations, if they share one noise level
    has_units: bool = True  # False if these are not the user's rows, but stand for them
    means: LeastSquares | None = None  # if the model has fitted means
    # At given parameters, the Jacobian (p, k) of the "mean" or of the "noise"'s log variance, with
    # a shift added to x.
    jacobian: Callable[[Array, str, Any], Array] | None = None
    # ``params`` whose means suit the data: first the best, and last where the user's values lead.
    seeds: tuple[Array, ...] = ()


class MarginalLikelihood(Protocol):
    """A model as a pure, picklable function of its parameters."""

    @property
    def n_rows(self) -> int: ...

    @property
    def cheap_rows(self) -> int:
        """As many rows as a wide search can afford."""

    @property
    def caveat(self) -> str:
        """What a reader of `log_lh` should know, if anything."""

    def at(self, params: Array) -> Evaluation: ...

    def require_room(self) -> None:
        """Raise a MemoryError, before any work, if an evaluation would not fit."""

    def survey(self) -> Survey: ...

    def subset(self, rows: Rows) -> "MarginalLikelihood":
        """The same model of some of the survey's rows."""


@runtime_checkable
class Adaptive(Protocol):
    """A likelihood that holds a choice, such as inducing points, made to suit some parameters."""

    is_bound: ClassVar[bool]  # a lower one on the exact value, so the higher choice is the better

    def adapted(self, params: Array) -> MarginalLikelihood:
        """The same, with the choice that the model itself makes at these parameters."""

    def resolution(self, evaluation: Any) -> float:
        """A gain from there that is not worth climbing for, as another choice would swamp it."""


@runtime_checkable
class Iterative(Protocol):
    """A likelihood whose value is itself found by steps, of which a search needs only the first."""

    def within(self, tolerance: float) -> MarginalLikelihood:
        """The same, but its values may be too low by about this much."""


@runtime_checkable
class Approximate(Protocol):
    """A likelihood that stands for an exact one which is out of reach.

    A lower bound also has ``in_patches``, and any other approximation ``predicts_well``.
    """

    is_bound: ClassVar[bool]

    @property
    def n_rows(self) -> int: ...

    @property
    def is_exact(self) -> bool:
        """Whether it happens to leave nothing out."""

    @property
    def advice(self) -> str:
        """What to use where it is too coarse."""

    def compared(self, size: int) -> tuple[MarginalLikelihood, MarginalLikelihood]:
        """The exact likelihood and this one, of at most so many rows, some in dense patches."""


class Fittable(Protocol):
    params: Array

    def _slots(self) -> list[Slot]: ...

    def _likelihood(self) -> MarginalLikelihood: ...

    def _callables(self) -> tuple[Any, Any]:
        """Wherever a user's code may be: the kernel, and the mean or the basis."""

    def _rows(self) -> tuple[Array, Array, Array | None] | None:
        """x, y and yerr, if repeated rows could mislead this model."""

    def _snapshot(self, rows: Rows | None = None) -> Self:
        """A copy that later changes do not reach, of some of the `_rows` or of all."""

    def _coefficients(self) -> tuple[list[str], Array, Array]:
        """The names, means and covariance of the prior mean's coefficients."""

    def _derived(self) -> dict[str, tuple[float, Array]]:
        """Correlations that follow from ``params``, each with its gradient in them."""

    def _remarks(self, rows: Rows | None) -> list[str]:
        """On outliers, for a fit's table. The model holds these of the user's rows, or all."""
