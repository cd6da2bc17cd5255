"""Fixed functions of the inputs, whose weighted sum is a linear model."""

from gp.bases.base import Basis, bind
from gp.bases.bound import FeatureMap
from gp.bases.families import FourierBasis, GaussianBasis, PolynomialBasis
from gp.bases.indicator import IndicatorBasis

Bound = FeatureMap  # its former name

__all__ = [
    "Basis",
    "Bound",
    "FeatureMap",
    "FourierBasis",
    "GaussianBasis",
    "IndicatorBasis",
    "PolynomialBasis",
    "bind",
]
