"""What a parameter means, and the values that it may take."""

import math
import numbers
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from gp._inputs import read_scalar
from gp._inputs.cells import describe
from gp._inputs.scalars import read_real
from gp._util.arrays import Array

Kind = Literal["amplitude", "noise", "length", "period", "shape", "location", "unknown"]
Owner = Literal["kernel", "mean", "noise"]


class Dimension(NamedTuple):
    """A parameter's unit, as powers of those of the data."""

    of_x: tuple[tuple[tuple[int, ...], float], ...]  # columns that share a unit, and its power
    of_y: float

    def size(self, x: Array, height: float) -> float:
        """Where x is (k, d), and y is about as large as ``height``."""
        extents = [(np.linalg.norm(x[:, js].std(axis=0)) or 1.0) ** k for js, k in self.of_x]
        return float(math.prod(extents) * height**self.of_y)


@dataclass(frozen=True)
class Role:
    """What a parameter θ means, from which fitting takes its starts and limits.

    ``unit * θ**power`` is a variance (for an amplitude or the noise), or a length or period in
    the units of x. A location is a position along x.
    """

    kind: Kind
    power: float = 1.0
    unit: float = 1.0
    most: float = 1e6  # of a shape, beyond which a fit has nothing to gain
    low: float = 0.0  # the ends of its domain
    high: float = math.inf
    owner: Owner = "kernel"
    dimension: Dimension | None = None  # of an unknown, if it can be found

    @property
    def positive(self) -> bool:
        return self.low == 0 and self.high == math.inf

    @property
    def real(self) -> bool:
        return self.low == -math.inf and self.high == math.inf

    @property
    def is_factor(self) -> bool:
        """Whether it has the units of y, as the a of a · exp(r x) has."""
        return self.dimension is not None and self.dimension.of_y == 1

    def read(self, value: Any, name: str, zero_ok: bool = False) -> float:
        """One number within the domain. A duration becomes days, and so does a location's date."""
        if self.positive:
            return read_scalar(value, name, zero_ok=zero_ok)
        number = read_real(value, name, date_ok=self.kind == "location")
        if math.isfinite(number) and self.low <= number <= self.high:
            return number
        bounded = math.isfinite(self.low) or math.isfinite(self.high)
        within = f" from {self.low:g} to {self.high:g}" * bounded
        raise ValueError(f"{name} must be one finite number{within}, but is {describe(value)}")


UNKNOWN = Role("unknown")
NOISE = Role("noise", power=2, owner="noise")

_DOMAINS = {
    "positive": UNKNOWN,
    "real": Role("unknown", low=-math.inf),
    "location": Role("location", low=-math.inf),
    "period": Role("period"),
}


def read_domain(domain: Any, name: str, owner: Owner) -> Role:
    """An entry of a formula's ``domains``."""
    if isinstance(domain, str) and domain in _DOMAINS:
        return replace(_DOMAINS[domain], owner=owner)
    if isinstance(domain, tuple | list) and len(domain) == 2:
        low, high = -math.inf if domain[0] is None else domain[0], domain[1]
        high = math.inf if high is None else high
        if isinstance(low, numbers.Real) and isinstance(high, numbers.Real) and low < high:
            return Role("unknown", low=float(low), high=float(high), owner=owner)
    raise ValueError(
        f"the domain of {name} must be one of {list(_DOMAINS)} or a pair (low, high), "
        f"not {domain!r}"
    )
