"""A model's data and prior mean, and the numbers that its likelihood needs of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from gp._backend.cpu import CPU
from gp._backend.rows import fetch, sample_rows
from gp._inputs import Layout
from gp._inputs.order import check_order, disagreement
from gp._util.arrays import EPS, Array, Rows, read_only
from gp._util.cache import lazy
from gp._util.warn import warn
from gp.means import FormulaMean
from gp.means.prior_mean import PriorMean, formulas_in, without_formulas

_MEDIAN_ROWS = 2**20  # beyond which a median is a sample's, as the rows may not fit in memory


@dataclass(frozen=True)
class Observations:
    """The data with the prior mean's bulk taken out. Only arrays, so that it always pickles.

    The user's basis H is replaced by one with orthogonal columns, H·``mixing``, and y by what a
    least-squares fit leaves of it. Neither changes the model, as ``mixing`` has determinant 1, and
    a trend over Julian dates then loses no digits.
    """

    x: Array
    y: Array  # (n,)
    yerr: Array | None
    basis: Array  # (n, M)
    mixing: Array  # (M, M)
    fitted: Array  # (M,), the coefficients of `basis` that were taken out of y
    size: float  # max|y|, as given
    to_given: Array  # (M, M), from coefficients of `basis` to those that the user sees
    free: Array | None = None  # see `pinned`

    @staticmethod
    def of(x: Array, y: Array, yerr: Array | None, prior_mean: PriorMean) -> "Observations":
        size = float(max(y.max(initial=0), -y.min(initial=0)))
        if not prior_mean:
            none = np.eye(0)
            return Observations(x, y, yerr, np.empty((len(y), 0)), none, np.empty(0), size, none)
        prior_mean.check_determined(len(y))
        entries = 4 * len(y) * (1 + prior_mean.n_coefficients)
        CPU.require(entries, "The basis of prior_mean", "Use fewer functions, or gp.SparseGP.")
        return Observations.under(prior_mean.matrix(x), prior_mean, x, y, yerr, size)

    @staticmethod
    def under(
        mean: Array,
        prior_mean: PriorMean,
        x: Array,
        y: Array,
        yerr: Array | None,
        size: float,
        roundings: int = 0,
    ) -> "Observations":
        """From a `PriorMean`'s matrix. Rotating its rows and y's alike keeps the coefficients.

        Such a rotation leaves up to ``roundings`` rounding errors in each entry.
        """
        basis, mixing, errors = _orthogonalised(mean[:, 1:], roundings, give_up=True)
        _check_independent(errors)
        y = y - mean[:, 0]
        fitted = np.einsum("ij,i->j", basis, y) / (basis * basis).sum(axis=0)
        y -= np.einsum("ij,j->i", basis, fitted)
        return Observations(x, y, yerr, basis, mixing, fitted, size, prior_mean.to_given() @ mixing)

    def mixed(self, mean: Array) -> Array:
        """A `PriorMean`'s matrix at new points, (..., 1 + M), in the terms of this basis."""
        basis = mean[..., 1:] @ self.mixing
        fixed = mean[..., 0] + basis @ self.fitted
        return np.concatenate([fixed[..., None], self.left_free(basis)], axis=-1)

    def pinned(self, known: Array, free: Array) -> "Observations":
        """With the coefficients confined to ``known`` plus the span of ``free``'s columns."""
        y, basis = self.y - self.basis @ known, self.basis @ free
        return replace(self, y=y, basis=basis, fitted=self.fitted + known, free=free)

    def left_free(self, matrix: Array) -> Array:
        return matrix if self.free is None else matrix @ self.free

    def take(self, rows: Rows) -> "Observations":
        yerr = None if self.yerr is None else self.yerr[rows]
        return replace(self, x=self.x[rows], y=self.y[rows], yerr=yerr, basis=self.basis[rows])

    def determined(self) -> "Observations":
        """For a likelihood only: without the basis columns that these rows cannot tell apart."""
        basis, _, errors = _orthogonalised(self.basis)
        return replace(self, basis=basis[:, errors < np.inf])


def weighing_deviations(yerr: Array) -> Array:
    """For a first fit, given some known errors. Other noise is likely, so no row stands out."""
    return np.asarray(np.hypot(yerr, np.median(yerr[yerr > 0])))


def _orthogonalised(
    H: Array, roundings: int = 0, give_up: bool = False
) -> tuple[Array, Array, Array]:
    """Gram–Schmidt: H·T, the unit triangular T, and each new column's relative rounding error.

    That error is infinite where nothing is left of the column. With ``give_up``, the first such
    column ends the work.
    """
    M = H.shape[1]
    basis, T = np.array(H, order="F"), np.eye(M)
    norms, errors = np.full((2, M), np.inf)
    for j in range(M):
        for _ in range(2 if j else 0):  # the second pass removes the rounding errors of the first
            T[:, j] -= T[:, :j] @ (basis[:, j] @ basis[:, :j] / norms[:j])
            basis[:, j] = H @ T[:, j]
        rounding, left = EPS * np.linalg.norm(abs(H) @ abs(T[:, j])), np.linalg.norm(basis[:, j])
        if left > (8 * M + roundings) * rounding:
            norms[j], errors[j] = left**2, rounding / left
        elif give_up:
            break
    return basis, T, errors


def _check_independent(errors: Array) -> None:
    if errors.max(initial=0) <= 1e-6:
        return
    column = f"column {errors.argmax()} of prior_mean's basis"
    shift = "Take powers of x about an origin near the data"
    if errors.max() == np.inf:
        raise ValueError(
            f"{column} is zero, or a combination of earlier ones, at these x, so its coefficient "
            "cannot be determined. Where two parts of the mean both have an offset, drop one (a "
            f"basis takes bias=False). {shift}"
        )
    warn(
        f"{column} is so nearly a combination of earlier ones that results have a relative error "
        f"of about {errors.max():.0e}. {shift}, or use fewer columns"
    )


@dataclass(frozen=True, eq=False)
class Data:
    """What the user gave, checked. The rows may disagree while x and y are being replaced."""

    x: Array | None = None
    layout: Layout | None = None
    y: Array | None = None
    yerr: Array | None = None
    prior_mean: Any = None
    y_label: str | None = None
    y_unit: str | None = None
    indexes: Mapping[str, Any] = field(default_factory=dict)  # the rows' labels, by argument

    def check_lengths(self, *names: str) -> None:
        if "y" in names and (self.x is None) != (self.y is None):
            missing = "x" if self.x is None else "y"
            raise ValueError(f"{missing} is missing: give x, then y, or both at once")
        n = 0 if self.x is None else len(self.x)
        for name in names:
            if (values := getattr(self, name)) is not None and len(values) != n:
                raise ValueError(
                    f"x has {n} rows but {name} has {len(values)}. To change the number of points, "
                    f"set x and then {name}, or use set_data"
                )
        check_order({name: self.indexes.get(name) for name in ("x", *names)})

    def followed_by(self, x: Array, y: Array, yerr: Array | None) -> "Data":
        Data(x, self.layout, y, yerr).check_lengths("y", "yerr")
        if self.y is None or not len(self.y):
            return replace(self, x=x, y=y, yerr=yerr, indexes={})
        if (self.yerr is None) != (yerr is None):
            have = "none" if self.yerr is None else "them"
            raise ValueError(f"yerr must be given for all points or none, and the model has {have}")

        def joined(old: Any, new: Any) -> Any:
            return None if old is None else read_only(np.concatenate([old, new]))

        x, y, yerr = joined(self.x, x), joined(self.y, y), joined(self.yerr, yerr)
        return replace(self, x=x, y=y, yerr=yerr, indexes={})

    def take(self, rows: Rows) -> Self:
        x, y, yerr = map(read_only, fetch([self.x, self.y, self.yerr], rows))
        return replace(self, x=x, y=y, yerr=yerr, indexes={})

    @lazy
    def median_error(self) -> float:
        if self.yerr is None or not len(self.yerr):
            return 0.0
        return float(np.median(sample_rows([self.yerr], _MEDIAN_ROWS)[0]))

    def or_none_of(self, layout: Layout) -> "Data":
        """For a model without data: no points, but of a known layout."""
        self.check_lengths("y", "yerr")
        return replace(self, x=layout.read([]), layout=layout, y=np.empty(0))

    @lazy
    def mean(self) -> PriorMean:
        assert self.x is not None and self.layout is not None
        return PriorMean(self.prior_mean, self.x, self.layout, self.y_unit)

    @property
    def zero_mean(self) -> bool:
        return self.prior_mean in (None, ())

    @lazy
    def formulas(self) -> tuple[FormulaMean, ...]:
        return formulas_in(self.prior_mean)

    def with_formulas(self, formulas: tuple[FormulaMean, ...]) -> Self:
        """With copies in the place of its own. What it keeps does not depend on them."""
        if not formulas:
            return self
        twin = object.__new__(type(self))
        prior_mean = (*without_formulas(self.prior_mean), *formulas)
        vars(twin).update(vars(self), prior_mean=prior_mean, formulas=formulas)
        return twin

    @lazy
    def observations(self) -> Observations:
        self.check_lengths("y", "yerr")
        assert self.x is not None and self.y is not None
        return Observations.of(self.x, self.y, self.yerr, self.mean)

    def check_mean(self) -> None:
        """Try the prior mean now, if there are data enough, so that a bad one is never assigned."""
        if self.prior_mean is None or self.x is None or not len(self.x):
            return
        n, M = len(self.x), self.mean.n_coefficients
        lengths = {len(each) for each in (self.y, self.yerr) if each is not None}
        if n >= M and self.y is not None and lengths == {n} and not disagreement(self.indexes):
            _ = self.observations

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            vars(self)[name] = read_only(value)
