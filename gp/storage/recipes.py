"""How each built-in class is taken apart and rebuilt.

A recipe's field names are part of the file format. Rebuilding goes through the constructors, so
what a file holds is checked as a user's input is. A kernel in `gp.kernels.__all__` or a basis in
`gp.bases` needs no entry here, and a model needs one in `MODELS`.
"""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gp import bases, kernels
from gp._backend.rows import all_gathered, is_dask
from gp._inputs import Layout, read_errors, read_points, read_values
from gp._inputs.columns import Inputs
from gp._util.arrays import Array
from gp.evidence import EvidenceApproximation
from gp.evidence.kernel import BasisKernel
from gp.gp import GP
from gp.inference.data import Data
from gp.kernels import Kernel, ProductKernel, ScaledKernel, SumKernel
from gp.kernels.geometry import RotatedKernel, SphereKernel, Turn
from gp.likelihoods import Bernoulli, NegativeBinomial, Poisson, StudentT
from gp.models.kernel_model import KernelModel
from gp.models.latent import LatentGP
from gp.models.neighbour import NeighbourGP
from gp.models.sparse import SparseGP
from gp.noise import GroupNoise, VaryingNoise
from gp.parameters.base import Part
from gp.regression import GPRegression

Fields = dict[str, Any]

_DATA_FIELDS = {"x", "layout", "y", "yerr", "y_label", "y_unit"}


class Recipe(NamedTuple):
    describe: Callable[[Any], Fields]
    build: Callable[..., Any]  # takes the fields as keywords


# ---- Kernels, noise, bases and layouts


def _part_fields(part: Part) -> Fields:
    arguments: Fields
    match part:
        case ScaledKernel():
            arguments = {"factor": part.factor, "kernel": part.parts[0]}
        case RotatedKernel():
            arguments = {"kernel": part.parts[0], "angle": part.parts[1]}
        case SphereKernel():
            arguments = {"kernel": part.parts[0], "radius": part.radius}
        case _:
            arguments = part._arguments()
    return arguments | {"name": part.name, "columns": part.columns}


def _basis_kernel_fields(kernel: BasisKernel) -> Fields:
    names = ["basis", "x", "layout", "h", "name", *["scales"] * (kernel.scales is not None)]
    return {name: getattr(kernel, name) for name in names}


def _build_composite(kind: type[Kernel], parts: tuple[Kernel, ...], **keywords: Any) -> Kernel:
    return kind(*parts, **keywords)


def _dataclass_fields(value: Any, but: str = "") -> Fields:
    return {field.name: getattr(value, field.name) for field in fields(value) if field.name != but}


def _build_layout(**saved: Any) -> Layout:
    layout = Layout(**saved)
    per_column = layout.dated, layout.names or layout.dated, layout.units or layout.dated
    if set(map(len, (*per_column, layout.labels or layout.dated))) != {layout.n_columns}:
        raise ValueError(f"a layout does not describe each of its {layout.n_columns} column(s)")
    return layout


def _subclasses_in(module: Any, base: type) -> list[type]:
    return [k for k in vars(module).values() if isinstance(k, type) and issubclass(k, base)]


# ---- Models


def _read_x(x: Array, layout: Layout) -> Array:
    points, found = read_points(x, "x")
    if (found.ndim, found.n_columns) != (layout.ndim, layout.n_columns):
        raise ValueError(f"x has shape {points.shape}, which does not match {layout}")
    for j in layout.labelled:
        codes = points if points.ndim == 1 else points[:, j]
        if not np.isin(codes, range(len(set(layout.labels[j] or ())))).all():
            raise ValueError(f"x has a code without a label{layout.in_column(j)}")
    return points


def _data_fields(data: Any, *names: str) -> Fields:
    """Arrays are gathered at once, as Dask's may share a source that changes its order."""
    arrays = [getattr(data, name) for name in names]
    if any(map(is_dask, arrays)):
        arrays = all_gathered(arrays, "Saving")
    about = {name: getattr(data, name) for name in ("layout", "y_label", "y_unit")}
    return dict(zip(names, arrays, strict=True)) | about


def _kernel_model_fields(model: KernelModel, names: tuple[str, ...]) -> Fields:
    model._data.check_lengths("y", "yerr")
    values = {name.lstrip("_"): getattr(model, name) for name in ("K", *names, "prior_mean")}
    own = {k: float(v) if isinstance(v, np.float64) else v for k, v in values.items()}
    return own | _data_fields(model._data, "x", "y", "yerr")


def _with_data(
    model: KernelModel, x: Any, layout: Any, y: Any, yerr: Any, y_label: Any, y_unit: Any = None
) -> Any:
    """As ``set_data``, but x alone no longer says what its columns are."""
    if x is not None:
        x, y = _read_x(x, layout), read_values(y, "y")
        model.K._check(Inputs.of(layout))
    prior_mean = model.prior_mean
    model._adopt(Data(x, layout, y, read_errors(yerr, x), None, y_label, y_unit), "y", "yerr")
    # Adopting a mean also fits its M coefficients, at O(nM²). That can wait for the first use.
    model._data = replace(model._data, prior_mean=prior_mean)
    if x is not None and len(x):
        _ = model._data.mean  # whose columns must exist
        model._try_parts(model._parts, model._data)
    return model


def _build_kernel_model(kind: type[KernelModel], **saved: Any) -> Any:
    data = {name: saved.pop(name) for name in _DATA_FIELDS & saved.keys()}
    return _with_data(kind(x=None, y=None, yerr=None, **saved), **data)


def _of_model(build: Callable[..., Any], *names: str) -> Recipe:
    """``names`` are its attributes besides the kernel, the prior mean and the data."""
    return Recipe(partial(_kernel_model_fields, names=names), build)


def _build_sparse(inducing: Any, inducing_layout: Layout | None, **saved: Any) -> Any:
    model = _build_kernel_model(SparseGP, **saved)
    if inducing_layout is None:
        model.inducing = inducing
    else:
        model._hold(_read_x(inducing, inducing_layout), inducing_layout)
    return model


def _build_latent(classes: Any, **saved: Any) -> Any:
    likelihood, y = saved["likelihood"], saved["y"]
    labelled = isinstance(likelihood, Bernoulli) and y is not None and len(y)
    if len(set(classes or ())) not in ((1, 2) if labelled else (0,)):
        raise ValueError(f"{likelihood!r} with these data cannot have the classes {classes!r}")
    model = _build_kernel_model(LatentGP, **saved)
    model._classes = classes
    return model


def _regression_fields(model: GPRegression) -> Fields:
    # After a fit, s and β agree only to rounding.
    own = {"kernel": model.kernel, "beta": model.beta, "s": float(model._model.s)}
    return own | _data_fields(model._model._data, "x", "y", "yerr")


def _build_regression(kernel: Any, beta: float, s: float, **data: Any) -> GPRegression:
    model = GPRegression(kernel, beta)
    _with_data(model._model, **data).s = s
    return model


def _evidence_fields(model: EvidenceApproximation) -> Fields:
    data = model._data
    data.check_lengths()
    alpha = model._alphas().copy() if model._per_weight else float(model.alpha)
    own = {"basis": model.basis, "alpha": alpha, "beta": float(model.beta)}
    return own | _data_fields(data, "x", "t")


def _build_evidence(
    basis: Any,
    alpha: Any,
    x: Any,
    layout: Layout,
    y_label: Any,
    y_unit: Any = None,
    **keywords: Any,
) -> EvidenceApproximation:
    # The basis comes last, as it may ask for columns by name.
    model = EvidenceApproximation(None, _read_x(x, layout), **keywords)
    model._data = replace(model._data, layout=layout, y_label=y_label, y_unit=y_unit)
    model.basis, model.alpha = basis, alpha
    model._alphas()
    return model


MODELS: dict[type, Recipe] = {
    GP: _of_model(partial(_build_kernel_model, GP), "s", "solver"),
    NeighbourGP: _of_model(partial(_build_kernel_model, NeighbourGP), "s", "neighbours"),
    SparseGP: _of_model(_build_sparse, "s", "inducing", "_inducing_layout"),
    LatentGP: _of_model(_build_latent, "likelihood", "solver", "classes"),
    GPRegression: Recipe(_regression_fields, _build_regression),
    EvidenceApproximation: Recipe(_evidence_fields, _build_evidence),
}

_KERNELS = [*_subclasses_in(kernels, Kernel), ScaledKernel, RotatedKernel, SphereKernel, Turn]

RECIPES: dict[type, Recipe] = {
    **{k: Recipe(_part_fields, k) for k in (*_KERNELS, GroupNoise, VaryingNoise)},
    **{k: Recipe(_part_fields, partial(_build_composite, k)) for k in (SumKernel, ProductKernel)},
    **{k: Recipe(Part._arguments, k) for k in (Bernoulli, Poisson, NegativeBinomial, StudentT)},
    **{k: Recipe(_dataclass_fields, k) for k in _subclasses_in(bases, bases.Basis)},
    BasisKernel: Recipe(_basis_kernel_fields, BasisKernel),
    Layout: Recipe(partial(_dataclass_fields, but="large"), _build_layout),
    **MODELS,
}
