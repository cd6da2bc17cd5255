"""What the sparse and the nearest-neighbour likelihood have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Self, TypeVar

from gp._util.arrays import Array
from gp.fitting.protocol import Survey
from gp.inference.likelihood import ExactLikelihood
from gp.inference.parts import Parts

P = TypeVar("P")


@dataclass(frozen=True)
class Approximation(ABC, Generic[P]):
    """It holds a choice of points or neighbours, made to suit the parameters of ``exact``."""

    exact: ExactLikelihood  # the same model without the approximation, perhaps of a sample
    # Each climb starts where the last one ended, and so do the check and the error bars.
    _last: dict[bytes, tuple[object, P]] = field(default_factory=dict, init=False, compare=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_last": {}}

    @property
    @abstractmethod
    def _choice(self) -> object:
        """The same object for as long as the choice is the same."""

    @abstractmethod
    def _conditioned(self, parts: Parts) -> P: ...

    @property
    def is_exact(self) -> bool:
        return False

    @property
    def cheap_rows(self) -> int:
        return self.exact.cheap_rows

    def survey(self) -> Survey:
        return self.exact.survey()

    def posterior(self) -> P:
        return self._conditioned(self.exact.parts)

    def at(self, params: Array) -> P:
        last = self._last.get(params.tobytes())
        if last is None or last[0] is not self._choice:
            self._last.clear()
            last = self._choice, self._conditioned(self.exact.parts.at(params))
            self._last[params.tobytes()] = last
        return last[1]

    def adapted(self, params: Array) -> Self:
        twin = replace(self, exact=replace(self.exact, parts=self.exact.parts.at(params)))
        vars(twin)["_last"] = self._last
        return twin
