"""NumPy's functions by name, on tensors. Where the libraries differ, NumPy's meaning holds."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike
from torch import Tensor

from gp._backend.torch.tensors import DTYPES
from gp._util.array_methods import polyval


def _matmul(a: Tensor, b: Tensor) -> Tensor:
    if a.ndim == 1 and b.ndim > 2:  # one product over the whole tile, and no copy of it
        return torch.tensordot(a, b.movedim(-2, 0), 1)
    return a @ b


def _dot(a: Tensor, b: Tensor) -> Tensor:
    if not (a.ndim and b.ndim):
        return a * b
    return torch.tensordot(a, b, ([a.ndim - 1], [max(b.ndim - 2, 0)]))


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(a: Tensor, axis: Any = None, *, keepdims: bool = False) -> Tensor:
        if axis == ():  # no axis to NumPy, but every axis to PyTorch
            return function(a[None], dim=0)
        return function(a, dim=tuple(range(a.ndim)) if axis is None else axis, keepdim=keepdims)

    return apply


def _prod(a: Tensor, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    return a.prod() if axis is None else a.prod(axis, keepdims)


def _norm(x: Tensor, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Tensor:
    return torch.linalg.norm(x, ord, axis, keepdims)


def _clip(
    a: Tensor, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Tensor:
    low, high = a_min if min is None else min, a_max if max is None else max
    return a.clone() if low is None and high is None else torch.clamp(a, low, high)


def _keeping_nan(step: Callable[..., Any]) -> Callable[..., Any]:
    return lambda a, *rest: torch.where(a.isnan(), a, step(a, *rest))


def _filled(value: int) -> Callable[..., Any]:
    return lambda a, dtype=None: torch.full_like(a, value, dtype=dtype and as_dtype(dtype))


def as_dtype(dtype: DTypeLike) -> torch.dtype:
    return DTYPES[np.dtype(dtype).kind]


_SAME_NAME = (
    *("add", "subtract", "multiply", "divide", "floor_divide", "remainder", "fmod", "negative"),
    *("square", "sqrt", "reciprocal", "absolute", "copysign", "hypot"),
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "logaddexp", "logaddexp2"),
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2", "deg2rad", "rad2deg"),
    *("sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh", "erf", "erfc"),
    *("floor", "ceil", "trunc", "maximum", "minimum", "fmax", "fmin", "isnan", "isinf", "isfinite"),
    *("less", "less_equal", "greater", "greater_equal", "not_equal"),
    *("logical_and", "logical_or", "logical_xor", "logical_not"),
    *("bitwise_and", "bitwise_or", "bitwise_xor"),
)

UFUNCS: dict[str, Callable[..., Any]] = {
    **{name: getattr(torch, name) for name in _SAME_NAME},
    "sign": _keeping_nan(torch.sign),
    "heaviside": _keeping_nan(torch.heaviside),
    "equal": torch.eq,
    "invert": torch.bitwise_not,
    "positive": torch.clone,
    "power": torch.pow,
    "float_power": torch.pow,
    "fabs": torch.abs,
    "rint": torch.round,
    "radians": torch.deg2rad,
    "degrees": torch.rad2deg,
    "expit": torch.special.expit,
    "matmul": _matmul,
}

# Each function comes with the names of its leading arguments that are arrays of numbers.
ON_NUMBERS: dict[str, tuple[Callable[..., Any], tuple[str, ...]]] = {
    "sum": (_reduction(torch.sum), ("a",)),
    "mean": (_reduction(torch.mean), ("a",)),
    "max": (_reduction(torch.amax), ("a",)),
    "min": (_reduction(torch.amin), ("a",)),
    "prod": (_prod, ("a",)),
    "norm": (_norm, ("x",)),
    "sinc": (torch.sinc, ("x",)),
    "round": (lambda a, decimals=0: torch.round(a, decimals=decimals), ("a",)),
    "clip": (_clip, ("a", "a_min", "a_max", "min", "max")),
    "isclose": (torch.isclose, ("a", "b")),
    "dot": (_dot, ("a", "b")),
    "vdot": (lambda a, b: torch.dot(a.ravel(), b.ravel()), ("a", "b")),
    "outer": (lambda a, b: torch.outer(a.ravel(), b.ravel()), ("a", "b")),
    "polyval": (polyval, ("p", "x")),
    "vander": (torch.vander, ("x",)),
}

# These keep the type of their arrays.
STRUCTURAL: dict[str, Callable[..., Any]] = {
    "shape": lambda a: tuple(a.shape),
    "ndim": lambda a: a.ndim,
    "size": lambda a, axis=None: a.numel() if axis is None else a.shape[axis],
    "zeros_like": _filled(0),
    "ones_like": _filled(1),
    "any": _reduction(torch.any),
    "all": _reduction(torch.all),
    "tril": lambda m, k=0: torch.tril(m, k),
    "copy": torch.clone,
    "ravel": torch.ravel,
    "einsum": torch.einsum,
    "broadcast_to": torch.broadcast_to,
    "expand_dims": lambda a, axis: a.unsqueeze(axis),
}

JOINS = {
    name: getattr(torch, name)
    for name in ("stack", "hstack", "vstack", "column_stack", "concatenate")
}
