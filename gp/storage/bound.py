"""The kernel from ``to_gp()``, whose basis is already tied to the training inputs."""

from typing import Any

import numpy as np

from gp import bases
from gp._inputs import Layout
from gp.evidence.kernel import BasisKernel


def describe(kernel: BasisKernel) -> dict[str, Any]:
    layout = kernel.layout
    parts = _untied(kernel.basis, layout.n_columns)
    return {"parts": parts, "layout": layout, "h": kernel.h, "name": kernel.name}


def build(parts: list[Any], layout: Layout, h: float, name: str | None) -> BasisKernel:
    tied = [bases.bind(basis, rows, layout) for basis, rows in parts]
    return BasisKernel(tied[0] if len(tied) == 1 else bases._SideBySide(tied), layout, h, name=name)


def _untied(bound: Any, d: int) -> list[list[Any]]:
    """Pairs of a public basis and some inputs, which give the same functions when tied again."""
    if isinstance(bound, bases._SideBySide):
        return [pair for part in bound.parts for pair in _untied(part, d)]
    rows = np.zeros((0, d))
    if not isinstance(bound, bases._BuiltIn):
        return [[getattr(bound, "function", None), rows]]
    features = bound.features
    keywords: dict[str, Any] = {"columns": bound.positions, "bias": bool(bound.bias)}
    basis: bases.Basis
    match features:
        case bases._Bumps():
            basis = bases.GaussianBasis(features.centers, features.widths, **keywords)
        case bases._Monomials():
            basis = bases.PolynomialBasis(features.degree, **keywords)
        case bases._Waves():
            basis = bases.FourierBasis(features.periods[:, 0], features.harmonics, **keywords)
        case bases._Levels():
            basis, rows = bases.IndicatorBasis(**keywords), np.zeros((features.count, d))
            rows[:, bound.positions] = features.levels
        case _:
            raise ValueError(f"cannot save a kernel made of {type(features).__name__}")
    return [[basis, rows]]
