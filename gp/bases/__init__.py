"""Fixed functions of the inputs, whose weighted sum is a linear model."""

from gp.bases.bound import Bound
from gp.bases.families import (
    Basis,
    FourierBasis,
    GaussianBasis,
    IndicatorBasis,
    PolynomialBasis,
    bind,
)

__all__ = [
    "Basis",
    "Bound",
    "FourierBasis",
    "GaussianBasis",
    "IndicatorBasis",
    "PolynomialBasis",
    "bind",
]
