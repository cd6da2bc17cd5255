"""What a linear model holds: a basis, data and precisions."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gp._inputs import Layout, read_scalar, read_values
from gp._util.arrays import Array, read_only
from gp._util.cache import cached, operation
from gp.bases import bind
from gp.evidence.data import BasisData, read_data
from gp.evidence.jackknife import Jackknife
from gp.evidence.likelihood import SLOTS, Evidence, Spectrum
from gp.evidence.posterior import PrunedPosterior, WeightPosterior
from gp.evidence.relevance import RelevanceEvidence, RelevanceLikelihood
from gp.models.base import Model
from gp.parameters.names import Slot, read_params

_PRUNED = np.finfo(float).max


class BasisModel(Model):
    """Everything that can be set, and the choice between one α and one for each weight."""

    _data: BasisData
    _jackknife: Jackknife | None = None

    def __init__(
        self, basis: Any, x: ArrayLike, t: ArrayLike, alpha: ArrayLike = 1, beta: float = 1
    ) -> None:
        self._basis = tuple(basis) if isinstance(basis, list) else basis
        self.alpha, self.beta = alpha, beta
        self.set_data(x, t)
        self._alphas()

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
        self._data = read_data(self._basis, self._data, x=x)
        self._data_changed()

    @property
    def t(self) -> Array:
        """The targets, ``(N,)``: read-only. `y` is another name for them."""
        return self._data.t

    @t.setter
    def t(self, t: ArrayLike) -> None:
        self._data = read_data(self._basis, self._data, t=t)

    y = t

    @property
    def alpha(self) -> Any:
        """The precision of the prior on the weights: a number, or a read-only ``(M,)``.

        In an array, ``inf`` is a pruned weight. To change `M`, set `basis` and `alpha` in turn.
        """
        return self._alpha if self._per_weight else np.float64(self._alpha)

    @alpha.setter
    def alpha(self, alpha: ArrayLike) -> None:
        self._alpha = _read_alpha(alpha)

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
        return np.concatenate([self._alpha, self._beta], axis=None)

    @params.setter
    def params(self, params: ArrayLike) -> None:
        if not self._per_weight:
            alpha, beta = read_params(params, self)
        else:
            values = read_params(_without_infinities(params), self)
            alpha, beta = values[:-1], math.inf if values[-1] > 1e308 else values[-1]
        self._alpha, self._beta = _read_alpha(alpha), read_scalar(beta, "beta")

    def set_param(self, name: str, val: ArrayLike) -> None:
        """As `GP.set_param`. ``inf`` prunes a weight that has its own α."""
        super().set_param(name, _without_infinities(val) if self._per_weight else val)

    def set_data(self, x: ArrayLike, t: ArrayLike) -> None:
        """Replace `x` and `t` together."""
        self._data = read_data(self._basis, vars(self).get("_data"), x=x, t=t)
        self._data_changed()

    @property
    def _layout(self) -> Layout:
        return self._data.layout

    @property
    def _size(self) -> int:
        return self._data.basis.size

    @property
    def _per_weight(self) -> bool:
        return isinstance(self._alpha, np.ndarray)

    def _alphas(self) -> Array:
        """(M,). The basis and `alpha` may disagree while they are being replaced."""
        if self._per_weight and len(self._alpha) != self._size:
            raise ValueError(
                f"alpha has {len(self._alpha)} values, but the basis has {self._size} functions, "
                f"any bias included: give it one number, or np.ones({self._size})"
            )
        return np.broadcast_to(self._alpha, self._size)

    def _noise_level(self, points: Array) -> tuple[float, float]:
        return 1 / self._beta, 0.0

    def _state(self) -> object:
        return self._data, self._alpha.tobytes() if self._per_weight else self._alpha, self._beta

    def _callables(self) -> tuple[Any, Any]:
        return None, self._basis

    def _renew_data(self) -> None:
        self._data = replace(self._data, basis=bind(self._basis, self.x, self._layout))

    def _slots(self) -> list[Slot]:
        return _slots_for(len(self._alpha)) if self._per_weight else SLOTS

    @operation
    def _likelihood(self) -> Spectrum | RelevanceLikelihood:
        if not self._per_weight:
            return self._data.decomposition.spectrum
        self._alphas()
        return RelevanceLikelihood(self._data.summary)

    @cached
    def _evidence(self) -> Evidence | RelevanceEvidence:
        return self._likelihood().at(self.params)

    @cached
    def _posterior(self) -> WeightPosterior:
        if self._per_weight:
            return PrunedPosterior(self._data.summary, self._alphas(), self._beta)
        return WeightPosterior(self._data.decomposition, self._alpha, self._beta)

    def _with_jackknife(self, low: Array, high: Array) -> Self:
        """A copy, not to be changed, whose `var` counts how fits within these bounds differ."""
        twin = self._snapshot()
        twin._jackknife = Jackknife(self._data, self._posterior.weights, low, high)
        return twin


def _without_infinities(given: Any) -> Any:
    """For the readers, which refuse them: the largest float stands for a pruned weight's α."""
    plain = isinstance(given, list | tuple | float) or type(given) is np.ndarray
    if hasattr(given, "iloc"):
        return given.replace(np.inf, _PRUNED)
    if plain and np.asarray(given).dtype.kind == "f":
        return np.minimum(given, _PRUNED)
    return given


def _read_alpha(given: Any) -> Any:
    """One precision for all the weights, or an array with one for each, which may be infinite."""
    if isinstance(given, float | int) or not np.ndim(given):
        return read_scalar(given, "alpha")
    values = read_values(_without_infinities(given), "alpha")
    for i in np.flatnonzero(values <= 0):
        raise ValueError(f"alpha must be positive, but alpha[{i}] is {values[i]}")
    return read_only(np.where(values == _PRUNED, np.inf, values))


@lru_cache(maxsize=4)
def _slots_for(size: int) -> list[Slot]:
    names = (f"alpha[{i}]" for i in range(size))
    return [*(Slot(name, ((name,),), SLOTS[0].role) for name in names), SLOTS[1]]
