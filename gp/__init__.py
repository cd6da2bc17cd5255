"""Gaussian-process regression with exact second derivatives."""

from gp import datasets, kernels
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

__all__ = [
    "GP",
    "ConstantKernel",
    "CosineKernel",
    "ExpSineSquaredKernel",
    "FitResult",
    "FitWarning",
    "FormulaKernel",
    "GaussianKernel",
    "Kernel",
    "LinearKernel",
    "MaternKernel",
    "Objective",
    "PRMLKernel",
    "PeriodicKernel",
    "ProductKernel",
    "RBFKernel",
    "RationalQuadraticKernel",
    "ScaledKernel",
    "SumKernel",
    "check_kernel",
    "datasets",
    "kernels",
]
