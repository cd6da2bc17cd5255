"""Fixed functions of the inputs, whose weighted sum is a linear model."""

from gp.bases.base import Basis, bind
from gp.bases.bound import FeatureMap
from gp.bases.families import FourierBasis, GaussianBasis, PolynomialBasis
from gp.bases.indicator import IndicatorBasis

__all__ = [
    "Basis",
    "FeatureMap",
    "FourierBasis",
    "GaussianBasis",
    "IndicatorBasis",
    "PolynomialBasis",
    "bind",
]
