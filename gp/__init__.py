"""Gaussian-process regression with exact second derivatives."""

from gp import datasets, kernels
from gp.bases import Basis, FourierBasis, GaussianBasis, IndicatorBasis, PolynomialBasis
from gp.fitting import FitResult, FitWarning, Objective
from gp.gp import GP
from gp.kernels import (
    ConstantKernel,
    CosineKernel,
    ExpSineSquaredKernel,
    FormulaKernel,
    GaussianKernel,
    Kernel,
    LinearKernel,
    MaternKernel,
    PeriodicKernel,
    PRMLKernel,
    ProductKernel,
    RationalQuadraticKernel,
    RBFKernel,
    ScaledKernel,
    SumKernel,
    check_kernel,
)
from gp.loo import LeaveOneOut
from gp.regression import GPRegression

__all__ = [
    "GP",
    "Basis",
    "ConstantKernel",
    "CosineKernel",
    "ExpSineSquaredKernel",
    "FitResult",
    "FitWarning",
    "FormulaKernel",
    "FourierBasis",
    "GPRegression",
    "GaussianBasis",
    "GaussianKernel",
    "IndicatorBasis",
    "Kernel",
    "LeaveOneOut",
    "LinearKernel",
    "MaternKernel",
    "Objective",
    "PRMLKernel",
    "PeriodicKernel",
    "PolynomialBasis",
    "ProductKernel",
    "RBFKernel",
    "RationalQuadraticKernel",
    "ScaledKernel",
    "SumKernel",
    "check_kernel",
    "datasets",
    "kernels",
]
