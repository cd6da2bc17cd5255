"""Covariance functions, with exact first and second derivatives in their parameters."""

from gp.kernels.base import Kernel
from gp.kernels.check import check_kernel
from gp.kernels.composite import ProductKernel, ScaledKernel, SumKernel
from gp.kernels.formula import FormulaKernel
from gp.kernels.groups import GroupKernel
from gp.kernels.linear import ConstantKernel, LinearKernel
from gp.kernels.oscillator import RotationKernel, SHOKernel
from gp.kernels.periodic import CosineKernel, ExpSineSquaredKernel, PeriodicKernel
from gp.kernels.prml import PRMLKernel
from gp.kernels.stationary import GaussianKernel, MaternKernel, RationalQuadraticKernel, RBFKernel

__all__ = [
    "ConstantKernel",
    "CosineKernel",
    "ExpSineSquaredKernel",
    "FormulaKernel",
    "GaussianKernel",
    "GroupKernel",
    "Kernel",
    "LinearKernel",
    "MaternKernel",
    "PRMLKernel",
    "PeriodicKernel",
    "ProductKernel",
    "RBFKernel",
    "RationalQuadraticKernel",
    "RotationKernel",
    "SHOKernel",
    "ScaledKernel",
    "SumKernel",
    "check_kernel",
]
