"""Ranking bases by their evidence (PRML 3.4)."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gp._inputs import read_scalar
from gp._util.arrays import read_only
from gp._util.errstate import never_trapping
from gp.bases import Basis
from gp.evidence.fitting import maximise_evidence
from gp.evidence.model import EvidenceApproximation
from gp.fitting import FitResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TIE = 1e-6  # in log evidence


class BasisComparison:
    """What `compare_bases` found. Printing it gives a table, the best first.

    Attributes
    ----------
    names : list of str
        The dict's keys, or descriptions of the bases. All attributes are in the order given.
    models : list of EvidenceApproximation
    results : list of FitResult
        How each model's α and β were chosen.
    log_evidence : ndarray of shape (k,)
    probability : ndarray of shape (k,)
        The posterior probability of each model, if all are equally probable beforehand.
    best : EvidenceApproximation
        The model with the highest evidence; in a tie, the first.
    """

    def __init__(
        self, names: list[str], models: list[EvidenceApproximation], results: list[FitResult]
    ) -> None:
        self.names, self.models, self.results = names, models, results
        self.log_evidence = read_only(np.array([result.log_lh for result in results]))
        odds = np.exp(self.log_evidence - self.log_evidence.max())
        self.probability = read_only(odds / odds.sum())
        self._ranks = 1 + (self.log_evidence > self.log_evidence[:, None] + _TIE).sum(axis=1)
        self._order = np.argsort(self._ranks, kind="stable").tolist()
        self.best = models[self._order[0]]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the log evidence of each model, and return the axes."""
        from gp.plotting.evidence import plot_evidence

        return plot_evidence(self, ax)

    def plot_fits(
        self, ax: "Axes | None" = None, xlim: Any = None, *, column: Any = None, at: Any = None
    ) -> "Axes":
        """Draw the data and every model's mean, the best in bold, and return the axes.

        The arguments are those of `GP.plot`. With several input columns, `column` is the one to
        draw along, and `at` says where to hold the others.
        """
        from gp.plotting.evidence import plot_fits

        return plot_fits(self, ax, xlim, column, at)

    def __repr__(self) -> str:
        rows = [["basis", "M", "alpha", "beta", "log evidence", "probability", ""]]
        rows += [self._row(k) for k in self._order]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join(
            "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), note]).rstrip()
            for name, *cells, note in rows
        )

    def _row(self, k: int) -> list[str]:
        result, rank = self.results[k], self._ranks[k]
        notes = []
        if np.count_nonzero(self._ranks == rank) > 1:
            notes.append("tied for best" if rank == 1 else f"tied for place {rank}")
        elif rank == 1:
            notes.append("best")
        limits = (f"{name} runs to infinity" for name in result.param_names)
        notes += [limit for limit in limits if limit in result.status]
        return [
            self.names[k],
            str(self.models[k]._data.basis.size),
            *(f"{value:.4g}" for value in result.params),
            f"{self.log_evidence[k]:.3f}",
            f"{self.probability[k]:.3f}",
            "; ".join(notes),
        ]


@never_trapping
def compare_bases(
    bases: Iterable[Any] | Mapping[Any, Any],
    x: ArrayLike,
    t: ArrayLike,
    alpha: float | None = None,
    beta: float | None = None,
) -> BasisComparison:
    r"""Rank bases by their evidence, which weighs fit against complexity without held-out data.

    .. math:: p(\mathcal{M}_i \mid t) = p(t \mid \mathcal{M}_i) / \sum_j p(t \mid \mathcal{M}_j)

    Parameters
    ----------
    bases : list or dict
        Anything that `EvidenceApproximation` takes as a basis. A dict's keys name them.
    x : array_like of shape (N,) or (N, d)
    t : array_like of shape (N,)
    alpha, beta : float, optional
        Values for every model. One that is not given is fitted for each.

    Returns
    -------
    BasisComparison

    Warns
    -----
    FitWarning
        If α or β runs to infinity in the best model. The table says so of the others.

    Examples
    --------
    >>> from gp import PolynomialBasis
    >>> x = np.linspace(-1, 1, 30)
    >>> t = 1 - 2 * x**2 + 0.1 * np.random.default_rng(0).standard_normal(30)
    >>> compare_bases([PolynomialBasis(k) for k in range(6)], x, t).best.basis
    PolynomialBasis(2)
    """
    if not isinstance(bases, Iterable) or isinstance(bases, str):
        raise ValueError(f"bases must be a list or a dict of bases, not {bases!r}")
    given = list(bases.values() if isinstance(bases, Mapping) else bases)
    if not given:
        raise ValueError("bases is empty: there is nothing to compare")
    names = list(map(str, bases)) if isinstance(bases, Mapping) else _names(given)
    precisions = {"alpha": alpha, "beta": beta}
    fixed = {name: read_scalar(v, name) for name, v in precisions.items() if v is not None}
    first = EvidenceApproximation(given[0], x, t, **fixed)
    models = [first.copy(deep=False) for _ in given]  # they share one copy of the data
    for model, basis in zip(models[1:], given[1:], strict=True):
        model.basis = basis
    results = [maximise_evidence(model, list(fixed)) for model in models]
    for model, result in zip(models, results, strict=True):
        model.params = result.params
    comparison = BasisComparison(names, models, results)
    best = comparison._order[0]
    results[best]._warn_unless_converged(f"The fit of the best basis, {names[best]},")
    return comparison


def _names(bases: list[Any]) -> list[str]:
    names = [_name(basis) for basis in bases]
    return [f"{name} [{k}]" if names.count(name) > 1 else name for k, name in enumerate(names)]


def _name(basis: Any) -> str:
    if isinstance(basis, list | tuple):
        return " + ".join(map(_name, basis))
    if basis is None or isinstance(basis, Basis):
        return str(basis or "x itself")
    return str(getattr(basis, "__name__", type(basis).__name__))
