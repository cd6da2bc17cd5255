"""Gaussian-process regression with exact second derivatives."""

import importlib
from types import ModuleType

from gp import datasets, kernels
from gp.bases import Basis, FourierBasis, GaussianBasis, IndicatorBasis, PolynomialBasis
from gp.evidence import BasisComparison, CrossValidation, EvidenceApproximation, compare_bases
from gp.fitting import FitResult, FitWarning, Maximum, Objective, Prediction
from gp.gp import GP
from gp.inference.loo import LeaveOneOut
from gp.kernels import (
    ConstantKernel,
    CosineKernel,
    ExpSineSquaredKernel,
    FormulaKernel,
    GaussianKernel,
    GroupKernel,
    Kernel,
    LinearKernel,
    MaternKernel,
    PeriodicKernel,
    PRMLKernel,
    ProductKernel,
    RationalQuadraticKernel,
    RBFKernel,
    RotationKernel,
    ScaledKernel,
    SHOKernel,
    SumKernel,
    check_kernel,
)
from gp.likelihoods import Bernoulli, NegativeBinomial, Poisson, StudentT
from gp.means import FormulaMean
from gp.models.latent import LatentGP
from gp.models.neighbour import NeighbourGP
from gp.models.sparse import SparseGP
from gp.noise import FormulaNoise, GroupNoise, VaryingNoise
from gp.regression import GPRegression
from gp.storage import load

__all__ = [
    "GP",
    "Basis",
    "BasisComparison",
    "Bernoulli",
    "ConstantKernel",
    "CosineKernel",
    "CrossValidation",
    "EvidenceApproximation",
    "ExpSineSquaredKernel",
    "FitResult",
    "FitWarning",
    "FormulaKernel",
    "FormulaMean",
    "FormulaNoise",
    "FourierBasis",
    "GPRegression",
    "GaussianBasis",
    "GaussianKernel",
    "GroupKernel",
    "GroupNoise",
    "IndicatorBasis",
    "Kernel",
    "LatentGP",
    "LeaveOneOut",
    "LinearKernel",
    "MaternKernel",
    "Maximum",
    "NegativeBinomial",
    "NeighbourGP",
    "Objective",
    "PRMLKernel",
    "PeriodicKernel",
    "Poisson",
    "PolynomialBasis",
    "Prediction",
    "ProductKernel",
    "RBFKernel",
    "RationalQuadraticKernel",
    "RotationKernel",
    "SHOKernel",
    "ScaledKernel",
    "SparseGP",
    "StudentT",
    "SumKernel",
    "VaryingNoise",
    "check_kernel",
    "compare_bases",
    "datasets",
    "kernels",
    "load",
]


def __getattr__(name: str) -> ModuleType:
    """Modules with heavy imports load on first use."""
    if name in ("plotting", "sklearn"):
        return importlib.import_module(f"gp.{name}")
    raise AttributeError(f"module 'gp' has no attribute {name!r}")
