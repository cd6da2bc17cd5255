"""All that fitting needs of a model."""

from typing import Protocol

from gp._inputs import Array
from gp._names import Slot


class Evaluation(Protocol):
    """The log likelihood at one point, and its derivatives in the plain parameters, on demand."""

    @property
    def log_lh(self) -> float: ...

    @property
    def gradient(self) -> Array: ...

    @property
    def hessian(self) -> Array: ...


class Likelihood(Protocol):
    """A model as a pure, picklable function of its parameters."""

    def at(self, params: Array) -> Evaluation: ...


class Fittable(Protocol):
    params: Array

    def _slots(self) -> list[Slot]: ...

    def _likelihood(self) -> Likelihood: ...
